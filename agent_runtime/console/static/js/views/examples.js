// Each playbook's examples, beside the editor.

import { call } from "../api.js";
import { address, fill, h } from "../dom.js";
import { icon } from "../parts/icons.js";
import { badge, emptyState, notice, problemMark, problemsWith } from "../parts/notices.js";
import { on, refreshAgent, state } from "../state.js";
import { blankDraft, exampleEditor } from "./example-editor.js";

const STRATEGY_LABELS = { STATIC: "Always", NEVER: "Never" };

export function examplesView() {
  const [list, content] = [h("nav.list", { ariaLabel: "Examples" }), h(".content")];
  const search = h("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter examples", oninput: drawList });
  let editor = null;
  let openings = 0;

  const addressOf = (draft) => address("examples", draft.playbook, draft.example.file || "new");

  function drawList() {
    const wanted = search.value.trim().toLowerCase();
    const groups = state.agent.playbooks.map((playbook) => {
      const matches = (example) => `${playbook.name} ${example.name}`.toLowerCase().includes(wanted);
      const examples = playbook.examples.filter(matches);
      const label = `New example in ${playbook.name}`;
      const add = h(
        "a.button.quiet.square",
        { href: address("examples", playbook.name, "new"), ariaLabel: label, title: label },
        icon("plus"),
      );
      const heading = h("h2.group", h("bdi.grow", playbook.name), state.agent.editable && add);
      return (!wanted || examples.length > 0) && [heading, examples.map((example) => entry(playbook, example))];
    });
    const hadFocus = list.contains(document.activeElement);
    fill(list, groups);
    if (hadFocus) list.querySelector("[aria-current]")?.focus();
  }

  function entry(playbook, { name, file, strategy }) {
    return h(
      "a",
      {
        href: address("examples", playbook.name, file),
        ariaCurrent: file === editor?.draft.example.file ? "true" : null,
      },
      h("bdi.name", name),
      strategy in STRATEGY_LABELS && badge(STRATEGY_LABELS[strategy]),
      problemMark(problemsWith(file)),
    );
  }

  function edit(draft, greeting) {
    editor = draft && exampleEditor(draft, afterSaving, greeting);
    const hint =
      "An example is a conversation that shows a playbook how to behave. Add one with +, or from the simulator.";
    fill(content, editor?.element ?? emptyState("example", "No example open", hint));
    if (!element.hidden) history.replaceState(null, "", draft ? addressOf(draft) : address("examples"));
    drawList();
    list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  }

  async function afterSaving(draft, greeting) {
    const scrolled = content.querySelector(".scroll").scrollTop;
    edit(draft, greeting);
    content.querySelector(".scroll")?.scrollTo(0, scrolled);
    editor?.focusSave();
    await refreshAgent();
  }

  async function open(playbook, file) {
    const own = ++openings;
    try {
      const { draft } = await call("open_example", { playbook, file });
      const isShown =
        draft.example.file === editor?.draft.example.file && (editor.dirty || draft.version === editor.draft.version);
      if (own === openings && !isShown) edit(draft);
    } catch (error) {
      if (own !== openings) return;
      edit(null);
      fill(content, h(".page", notice("error", error.message)));
    }
  }

  function show(name, file) {
    const { handedOver } = state;
    state.handedOver = null;
    if (editor && !handedOver && (!name || location.hash === addressOf(editor.draft))) return;
    if (editor?.dirty && !confirm("Discard your changes to the open example?")) {
      history.replaceState(null, "", addressOf(editor.draft));
      return;
    }
    const playbook = state.agent.playbooks.find((each) => (name ? each.name === name : each.examples.length));
    const chosen = file ?? playbook?.examples[0]?.file;
    openings++;
    if (!playbook) edit(null);
    else if (chosen && chosen !== "new") open(playbook.name, chosen);
    else edit(handedOver ?? blankDraft(playbook.name));
  }

  on("agent", () => {
    drawList();
    // A file that was edited elsewhere is shown afresh, unless it was edited here too.
    if (editor?.draft.version && !editor.dirty) open(editor.draft.playbook, editor.draft.example.file);
  });
  addEventListener("beforeunload", (event) => editor?.dirty && event.preventDefault());
  drawList();
  const element = h(".view.split", h("section.side", h("header.bar", h("h1", "Examples"), search), list), content);
  return { element, show };
}
