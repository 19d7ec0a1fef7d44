// The card on which a person answers a function tool or an approval, as a client would.

import { h } from "../dom.js";
import { isEmpty } from "../json.js";
import { button, field, form, jsonArea, submitButton, textInput } from "./controls.js";
import { jsonBlock } from "./data.js";
import { icon } from "./icons.js";

/** `answer` takes a `toolCallResult`, and a line that says what was answered. */
export function pendingCall(call, answer) {
  const send = (outcome, line) => answer({ tool: call.tool_id, action: call.action, ...outcome }, line);
  return call.tool_id === "approval" ? approval(call.arguments, send) : functionCall(call, send);
}

function card(title, input, onSubmit, ...controls) {
  const element = form(
    ".card.pending.stack",
    onSubmit,
    h("h3", icon("tool"), title),
    !isEmpty(input) && jsonBlock(input),
    controls,
  );
  // The card takes the focus, and not its first button, lest an Enter meant for the message box approve something.
  return Object.assign(element, { dir: "ltr", tabIndex: -1, ariaLabel: title });
}

function approval({ tool, action, input }, send) {
  const decide = (approved) =>
    send({ outputParameters: { approved } }, `${approved ? "Approved" : "Denied"} ${action}`);
  const buttons = h(
    ".row",
    submitButton("Approve", "check"),
    button("Deny", "cross", () => decide(false)),
  );
  return card(`Approve ${tool} › ${action}?`, input, () => decide(true), buttons);
}

function functionCall({ action, arguments: input }, send) {
  let output = {};
  let error = "";
  const submit = () =>
    error
      ? send({ error: { message: error } }, `${action} failed`)
      : send({ outputParameters: output }, `Answered ${action}`);
  return card(
    `The agent calls your function ${action}`,
    input,
    submit,
    field(
      "Result",
      jsonArea(output, (value) => (output = value), { object: true, placeholder: '{"name": "value"}' }),
    ),
    field(
      "Or an error",
      textInput(error, (value) => (error = value)),
    ),
    h(".row", submitButton("Send result")),
  );
}
