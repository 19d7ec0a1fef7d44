// The conversation, as its user would see it.

import { fill, h } from "../dom.js";
import { fileView, jsonBlock } from "./data.js";

const RIGHT_TO_LEFT = /^\P{L}*[\p{Script=Hebrew}\p{Script=Arabic}\p{Script=Syriac}\p{Script=Thaana}]/u;

export function createTranscript(whenEmpty) {
  const element = h(".transcript", { role: "log", ariaLabel: "Conversation", tabIndex: 0 }, whenEmpty);

  function add(...entries) {
    whenEmpty.remove();
    element.append(...entries.flat(Infinity).filter(Boolean));
    element.scrollTop = element.scrollHeight;
    return entries[0];
  }

  return {
    element,
    add,
    addNote: (text) => add(note(text)),
    addReplies: (messages) => add(messages.map(reply)),
    addUser(text) {
      // The first words decide which way the conversation runs.
      if (!element.dir && /\p{L}/u.test(text)) element.dir = RIGHT_TO_LEFT.test(text) ? "rtl" : "ltr";
      return add(bubble("user", text));
    },
    /** A reply that grows as the model writes it. */
    addDraft() {
      const draft = add(Object.assign(bubble("agent.writing", ""), { ariaHidden: "true" }));
      const write = (text) => {
        draft.append(text);
        element.scrollTop = element.scrollHeight;
      };
      return { write, remove: () => draft.remove() };
    },
    clear() {
      fill(element, whenEmpty).removeAttribute("dir");
    },
  };
}

function bubble(speaker, text) {
  return h(`p.bubble.${speaker}`, { dir: "auto" }, text);
}

function note(text) {
  return h("p.note", { dir: "auto" }, text);
}

function reply(message) {
  if (message.text) return (message.text.text ?? []).map((text) => bubble("agent", text));
  // A flow's own payload may have `files` too.
  const files = message.payload?.files;
  if (Array.isArray(files) && files.every((file) => file?.contents !== undefined)) return files.map(fileView);
  const [kind] = Object.keys(message).filter((key) => key !== "channel" && key !== "responseType");
  return h("details.card.payload", { dir: "ltr" }, h("summary", kind), jsonBlock(message[kind]));
}
