// An example's actions as cards, to add, edit, reorder and delete.

import { h } from "../dom.js";
import { actionFields, symbolOf, titleOf } from "./action-fields.js";
import { iconButton } from "./controls.js";
import { icon } from "./icons.js";

export function createActionList(actions, origins, onChange) {
  const element = h("ol.actions", { ariaLabel: "Actions" });
  const entries = new WeakMap();

  function append(action, origin = null) {
    const card = h(`li.card.action.${action.kind}`, { ariaLabel: titleOf(action) });
    const move = (towards) => (event) => {
      // The neighbour moves, so that this card keeps the focus.
      if (towards === "up" && card.previousElementSibling) card.after(card.previousElementSibling);
      if (towards === "down" && card.nextElementSibling) card.before(card.nextElementSibling);
      event.currentTarget.scrollIntoView({ block: "nearest" });
      onChange();
    };
    const remove = () => {
      (card.nextElementSibling ?? card.previousElementSibling)?.querySelector("button").focus();
      card.remove();
      onChange();
    };
    const title = h("h3.grow", h(`span.symbol.${symbolOf(action)}`, icon(symbolOf(action))), titleOf(action));
    const buttons = [
      iconButton("Move up", "up", move("up")),
      iconButton("Move down", "down", move("down")),
      iconButton("Delete action", "trash", remove),
    ];
    card.append(h("header.row", title, buttons), actionFields(action, onChange));
    entries.set(card, { action, origin });
    element.append(card);
    return card;
  }

  actions.forEach((action, at) => append(action, origins[at]));
  return {
    element,
    add(action) {
      onChange();
      return append(action);
    },
    read() {
      const current = [...element.children].map((card) => entries.get(card));
      return { actions: current.map(({ action }) => action), origins: current.map(({ origin }) => origin) };
    },
  };
}
