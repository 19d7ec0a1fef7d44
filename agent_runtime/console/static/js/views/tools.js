// Runs one action of a tool for real.

import { call } from "../api.js";
import { address, duration, fill, h } from "../dom.js";
import { field, form, select, submitButton } from "../parts/controls.js";
import { fileView, jsonBlock } from "../parts/data.js";
import { icon } from "../parts/icons.js";
import { inputForm } from "../parts/input-form.js";
import { attempt, badge, emptyState, notice, problemMark, problemNotices, problemsOf } from "../parts/notices.js";
import { givenParameters, parameterEditor } from "../parts/parameters.js";
import { on, partsOf, state } from "../state.js";
import { varietyOf } from "./map.js";
import { newToolPage } from "./new-tool.js";

export function toolsView() {
  const [list, content] = [h("nav.list", { ariaLabel: "Tools" }), h(".scroll")];
  const parameters = h("details.card", h("summary", "Session parameters"), parameterEditor());
  // What was typed and seen on each tool's page, which outlasts a reload of the agent.
  const forms = new Map();
  let drafting;
  let chosen = [];

  function draw() {
    const tools = partsOf("tool");
    const tool = chosen[0] === "new" ? null : (tools.find(({ name }) => name === chosen[1]) ?? tools[0]);
    const entry = (part) =>
      h(
        "a",
        { href: address("tools", "test", part.name), ariaCurrent: part === tool ? "true" : null },
        h("span.name", h("bdi", part.name), h("small", varietyOf(part))),
        problemMark(problemsOf(part)),
      );
    const hadFocus = list.contains(document.activeElement);
    fill(list, tools.map(entry));
    if (hadFocus) list.querySelector("[aria-current]")?.focus();
    list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
    if (chosen[0] === "new") {
      drafting ??= newToolPage(() => (drafting = null));
      if (!drafting.isConnected) fill(content, drafting);
    } else if (tool) {
      if (!forms.has(tool.name))
        forms.set(tool.name, { inputs: new Map(), result: h(".stack", { ariaLive: "polite" }) });
      fill(content, testPage(tool, forms.get(tool.name), parameters));
    } else {
      fill(content, emptyState("tool", "No tools yet", "Draft one from a sample call."));
    }
  }

  on("agent", draw);
  const add = state.agent.editable && h("a.button", { href: address("tools", "new") }, icon("plus"), "New tool");
  return {
    element: h(".view.split", h("section.side", h("header.bar", h("h1", "Tools"), add), list), content),
    show(...where) {
      chosen = where;
      draw();
    },
  };
}

function testPage(tool, kept, parameters) {
  const body = h(".stack");
  call("actions", { tool: tool.name }).then(
    ({ actions }) =>
      fill(body, actions.length ? tester(tool, actions, kept) : notice("warning", "The tool has no actions.")),
    (error) => fill(body, notice("error", error.message)),
  );
  const title = h(".row", h("h2", h("bdi", tool.name)), badge(varietyOf(tool), "tool"));
  const about = h("div", title, h("p.muted", { dir: "auto" }, tool.description));
  return h(".page.stack", about, problemNotices(problemsOf(tool)), body, parameters);
}

function tester(tool, actions, kept) {
  const [inputs, footer, run] = [h(".stack"), h(".row.wrap"), submitButton("Run", "play")];
  let action;

  function chooseAction(name) {
    action = actions.find((each) => each.name === name) ?? actions[0];
    kept.action = action.name;
    if (!kept.inputs.has(action.name)) kept.inputs.set(action.name, {});
    const description = action.description !== tool.description && h("p", { dir: "auto" }, action.description);
    fill(
      inputs,
      description,
      inputForm(action.input_schema, kept.inputs.get(action.name), () => {}),
    );
    if (action.runs_on === "client")
      fill(footer, notice("info", "Your client runs a function tool. Try it in the simulator."));
    else fill(footer, run, action.effect === "read" ? badge("Only reads") : badge("May change real data", "warning"));
  }

  const submit = () =>
    attempt(run, kept.result, async () => {
      const given = { tool: tool.name, action: action.name, arguments: kept.inputs.get(action.name) };
      fill(kept.result, outcome(await call("run_tool", { ...given, parameters: givenParameters() })));
    });
  chooseAction(kept.action);
  const choice = field(
    "Action",
    select(
      actions.map(({ name }) => name),
      action.name,
      chooseAction,
    ),
  );
  return [form(".card.stack", submit, choice, inputs, footer), kept.result];
}

function outcome({ use, seconds, files }) {
  const status = use.status && badge(`HTTP ${use.status}`, use.error ? "error" : "success");
  return h(
    "section.card.stack",
    { ariaLabel: "Output" },
    h(".row", h("h3", "Output"), status, h("span.muted", duration(seconds))),
    use.error ? notice("error", use.error) : jsonBlock(use.output),
    files.map(fileView),
  );
}
