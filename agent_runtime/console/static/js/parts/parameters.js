// Edits the session parameters that the simulator, the tool test and the example editor all send.

import { fill, h } from "../dom.js";
import { formatJson, jsonOrText } from "../json.js";
import { announce, on, state } from "../state.js";
import { form, iconButton } from "./controls.js";

export function givenParameters() {
  return Object.fromEntries(state.parameters);
}

export function parameterEditor() {
  const isSecret = (name) => state.agent.secret_parameters.includes(name.trim().toLowerCase().split(".")[0]);
  const rows = h(".pairs");
  const value = h("input", { placeholder: "Value: text or JSON", ariaLabel: "Parameter value", autocomplete: "off" });
  const name = h("input", { placeholder: "Name", ariaLabel: "Parameter name", required: true });
  name.oninput = () => (value.type = isSecret(name.value) ? "password" : "text");

  function change(key, given) {
    if (given === null) state.parameters.delete(key);
    else state.parameters.set(key, given);
    announce("parameters");
    name.focus();
  }

  function add() {
    const isText = isSecret(name.value) && !value.value.startsWith("{");
    change(name.value.trim(), isText ? value.value : jsonOrText(value.value));
    Object.assign(value, { value: "", type: "text" });
    name.value = "";
  }

  function draw() {
    const row = ([key, given]) =>
      h(
        ".pair",
        h("code", key),
        h("code.value", { dir: "auto" }, isSecret(key) ? "••••••••" : formatJson(given)),
        iconButton(`Remove ${key}`, "cross", () => change(key, null)),
      );
    fill(rows, [...state.parameters].map(row));
  }

  on("parameters", draw);
  draw();
  return h(".stack.tight", rows, form(".row", add, name, value, h("button", { type: "submit" }, "Set")));
}
