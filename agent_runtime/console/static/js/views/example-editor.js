// Edits one example.

import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { NEW_ACTIONS, STATES, boundaryFields, orNull, setterFor } from "../parts/action-fields.js";
import { createActionList } from "../parts/action-list.js";
import { button, field, form, iconButton, jsonIsValid, select, submitButton, textInput } from "../parts/controls.js";
import { attempt, badge, notice, problemNotices, problemsWith } from "../parts/notices.js";
import { givenParameters } from "../parts/parameters.js";
import { state } from "../state.js";

const STRATEGIES = [
  ["DEFAULT", "When relevant"],
  ["STATIC", "Always"],
  ["NEVER", "Never"],
];

export function blankDraft(playbook) {
  const texts = { id: "", name: "", file: "", description: "", language: "", input_summary: "", output_summary: "" };
  const example = { ...texts, strategy: "DEFAULT", inputs: {}, outputs: {}, state: "PENDING", actions: [] };
  return { playbook, example, version: null, origins: [] };
}

/** `reopen` shows a draft in a new editor, or nothing if given null. */
export function exampleEditor(draft, reopen, greeting) {
  const { example, playbook, version } = draft;
  const declared = state.agent.playbooks.find(({ name }) => name === playbook);
  const [status, messages] = [h("span"), h(".stack.tight.messages", greeting)];
  const editor = { draft, dirty: false };

  function changed() {
    editor.dirty = true;
    fill(status, badge("Unsaved", "warning"));
  }

  const set = setterFor(example, changed);
  const list = createActionList(example.actions, draft.origins, changed);
  const current = () => {
    const { actions, origins } = list.read();
    return { playbook, version, origins, example: { ...example, actions } };
  };

  function save(given = current()) {
    attempt(saveButton, messages, async () => {
      try {
        const saved = (await call("save_example", { draft: given, parameters: givenParameters() })).draft;
        await reopen(saved, notice("success", `Saved ${saved.example.file}`));
      } catch (error) {
        if (error.status !== "ABORTED" || !given.version) throw error;
        const choices = h(".row", button("Save a copy", null, saveCopy), button("Discard my changes", null, discard));
        fill(messages, notice("error", h("p", error.message), choices));
      }
    });
  }

  function saveCopy() {
    const copy = current();
    save({ ...copy, version: null, example: { ...copy.example, name: `${example.name} copy` } });
  }

  function discard() {
    attempt(saveButton, messages, async () =>
      reopen((await call("open_example", { playbook, file: example.file })).draft),
    );
  }

  function remove() {
    if (!confirm(`Delete ${example.file}?`)) return;
    attempt(saveButton, messages, async () => {
      await call("delete_example", { playbook, file: example.file, version });
      await reopen(null);
    });
  }

  const saveButton = submitButton("Save", "check");
  saveButton.disabled = !state.agent.editable;
  const adders = Object.entries(NEW_ACTIONS).map(([title, blank]) =>
    button(title, "plus", () => list.add(blank()).querySelector("textarea, input, select").focus(), "small"),
  );
  const ending = h(".fields");
  const drawEnding = () =>
    fill(
      ending,
      boundaryFields(example, "output", set, declared?.outputs),
      field("Final state", select(STATES, example.state ?? "", set("state", orNull))),
    );
  drawEnding();

  const generator = nextActions(list, current, (run) => {
    Object.assign(example, { state: run.state, output_summary: run.output_summary, outputs: run.outputs });
    drawEnding();
  });
  const about = h(
    ".card.fields",
    field("Name", textInput(example.name, set("name"), { required: true })),
    field("Include in the prompt", select(STRATEGIES, example.strategy, set("strategy"))),
    field("Description", textInput(example.description, set("description"))),
    field("Language", select([["", "Any"], ...state.agent.languages], example.language, set("language"))),
    boundaryFields(example, "input", set, declared?.inputs),
  );
  const title = h(
    ".grow.name",
    h("h2", h("bdi", example.name || "New example")),
    h("small", h("bdi", example.file || playbook)),
  );
  editor.element = form(
    ".editor",
    save,
    h(
      "header.bar",
      title,
      status,
      version && state.agent.editable && iconButton("Delete example", "trash", remove),
      saveButton,
    ),
    messages,
    h(
      ".scroll",
      h(
        ".page.stack",
        !state.agent.editable && notice("info", "This agent is a zip. Unzip it to save changes."),
        problemNotices(problemsWith(example.file)),
        about,
        list.element,
        h(".card.stack.add", generator, h(".row.wrap", { role: "group", ariaLabel: "Add an action" }, adders)),
        h(".card", ending),
      ),
    ),
  );
  editor.focusSave = () => saveButton.focus();
  if (!version && example.actions.length) changed();
  return editor;
}

/** The user's next line goes in, and the model's actions come out. */
function nextActions(list, current, onEnded) {
  const outlet = h("div");
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    generate.click();
  };
  const line = textInput("", () => {}, { placeholder: "What the user says next", ariaLabel: "User input", onkeydown });
  const generate = button("Generate", "model", () =>
    attempt(generate, outlet, async () => {
      if (!jsonIsValid(generate.form)) return;
      if (line.value.trim()) list.add({ kind: "user", text: line.value.trim() });
      line.value = "";
      const { generated } = await call("generate", { draft: current(), parameters: givenParameters() });
      generated.actions.forEach((action) => list.add(action));
      if (generated.state !== "PENDING") onEnded(generated);
      else if (["tool", "handover"].includes(generated.actions.at(-1)?.kind)) {
        fill(outlet, notice("info", "The last call was not made. Fill in its outcome, then generate again to go on."));
      }
      line.scrollIntoView({ block: "nearest" });
    }),
  );
  return [h(".row", line, generate), outlet];
}
