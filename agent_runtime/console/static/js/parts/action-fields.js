// The fields of each kind of action in an example. They change the action in place.

import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { partsOf } from "../state.js";
import { button, field, jsonArea, jsonIsValid, select, textArea, textInput } from "./controls.js";
import { inputForm } from "./input-form.js";
import { attempt, badge } from "./notices.js";
import { givenParameters } from "./parameters.js";

export const STATES = [["", "Not set"], "OK", "PENDING", "CANCELLED", "FAILED", "ESCALATED"];

const handover = (target, transition) => () => ({
  kind: "handover",
  target,
  transition,
  name: partsOf(target)[0]?.name ?? "",
  input_summary: "",
  inputs: {},
  output_summary: "",
  outputs: {},
  state: transition ? null : "OK",
});

/** By title, what makes a blank action. */
export const NEW_ACTIONS = {
  User: () => ({ kind: "user", text: "" }),
  Agent: () => ({ kind: "agent", text: "" }),
  "Tool use": () => ({
    kind: "tool",
    tool: partsOf("tool")[0]?.name ?? "",
    action: "",
    input: {},
    output: null,
    error: null,
  }),
  Event: () => ({ kind: "event", event: "" }),
  "Playbook invocation": handover("playbook", false),
  "Playbook transition": handover("playbook", true),
  "Flow invocation": handover("flow", false),
  "Flow transition": handover("flow", true),
};

export function titleOf(action) {
  if (action.kind !== "handover")
    return { user: "User", agent: "Agent", tool: "Tool use", event: "Event" }[action.kind];
  return `${action.target === "flow" ? "Flow" : "Playbook"} ${action.transition ? "transition" : "invocation"}`;
}

export function symbolOf(action) {
  return { user: "user", agent: "chat", tool: "tool", event: "flag", handover: action.target }[action.kind];
}

/** Returns a function that makes the change listener of one of the object's fields. */
export function setterFor(object, onChange) {
  return (key, convert = (value) => value) =>
    (value) => {
      object[key] = convert(value);
      onChange();
    };
}

export const orNull = (text) => text || null;

/** The summary and parameters that go into (`side` is "input") or come out of a playbook or a flow. */
export function boundaryFields(owner, side, set, names = []) {
  const title = side === "input" ? "Input" : "Output";
  const placeholder = JSON.stringify(Object.fromEntries(names.map((name) => [name, "…"])));
  return [
    field(`${title} summary`, textArea(owner[`${side}_summary`], set(`${side}_summary`))),
    field(`${title} parameters`, jsonArea(owner[`${side}s`], set(`${side}s`), { object: true, placeholder })),
  ];
}

export function actionFields(action, onChange) {
  const set = setterFor(action, onChange);
  if (action.kind === "tool") return toolFields(action, set, onChange);
  if (action.kind === "event")
    return textInput(action.event, set("event"), { ariaLabel: "Event name", required: true });
  if (action.kind !== "handover") return textArea(action.text, set("text"), { ariaLabel: `${titleOf(action)} says` });
  const targets = partsOf(action.target).map((part) => part.name);
  return h(
    ".fields",
    field(action.target === "flow" ? "Flow" : "Playbook", select(targets, action.name, set("name"))),
    action.transition ? h("div") : field("State", select(STATES, action.state ?? "", set("state", orNull))),
    boundaryFields(action, "input", set),
    !action.transition && boundaryFields(action, "output", set),
  );
}

function toolFields(use, set, onChange) {
  const [choice, inputs, result, runner, failure] = [h("div"), h("div"), h(".stack.tight"), h(".row"), h("div")];
  let actions = [];

  async function loadActions() {
    const { tool } = use;
    const found = await call("actions", { tool }).catch(() => ({ actions: [] }));
    if (tool !== use.tool) return;
    ({ actions } = found);
    use.action ||= actions[0]?.name ?? "";
    fill(
      choice,
      field(
        "Action",
        select(
          actions.map(({ name }) => name),
          use.action,
          chooseAction,
        ),
      ),
    );
    drawInputs();
  }

  function chooseTool(tool) {
    Object.assign(use, { tool, action: "", input: {} });
    onChange();
    loadActions();
  }

  function chooseAction(action) {
    Object.assign(use, { action, input: {} });
    onChange();
    drawInputs();
  }

  function drawInputs() {
    const action = actions.find(({ name }) => name === use.action);
    const whole = () => field("Input", jsonArea(use.input, set("input"), { object: true }));
    fill(inputs, action?.input_schema.properties ? inputForm(action.input_schema, use.input, onChange) : whole());
    const runs = action && action.runs_on !== "client";
    fill(runner, runs && [run, action.effect !== "read" && badge("May change real data", "warning")]);
  }

  function drawResult() {
    fill(
      result,
      field("Output", jsonArea(use.output, set("output"), { placeholder: "JSON" })),
      field("Or an error", textInput(use.error ?? "", set("error", orNull))),
    );
  }

  const run = button("Run to fill in the output", "play", () =>
    attempt(run, failure, async () => {
      if (!jsonIsValid(inputs)) return;
      const given = { tool: use.tool, action: use.action, arguments: use.input, parameters: givenParameters() };
      const { output, error, status } = (await call("run_tool", given)).use;
      Object.assign(use, { output, error, status });
      onChange();
      drawResult();
    }),
  );
  loadActions();
  drawResult();
  const tools = select(
    partsOf("tool").map((part) => part.name),
    use.tool,
    chooseTool,
  );
  return h(".stack", h(".fields", field("Tool", tools), choice), inputs, result, runner, failure);
}
