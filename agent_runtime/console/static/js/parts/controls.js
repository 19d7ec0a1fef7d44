// Buttons and labelled inputs.

import { h } from "../dom.js";
import { formatJson, isEmpty, isObject, parseJson } from "../json.js";
import { icon } from "./icons.js";

export function button(label, symbol, onclick, style = "") {
  return h(`button.${style}`, { type: "button", onclick }, symbol && icon(symbol), label);
}

export function submitButton(label, symbol) {
  return h("button.primary", { type: "submit" }, symbol && icon(symbol), label);
}

export function iconButton(label, symbol, onclick) {
  return h("button.quiet.square", { type: "button", ariaLabel: label, title: label, onclick }, icon(symbol));
}

export function form(selector, onSubmit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    onSubmit();
  };
  return h(`form${selector}`, { onsubmit }, children);
}

/** For a button that is not its form's own: false, with the reason shown, if some JSON in `container` is broken. */
export function jsonIsValid(container) {
  return container.querySelector("textarea:invalid")?.reportValidity() ?? true;
}

let fields = 0;

export function field(label, control, hint) {
  control.id = `field-${++fields}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  const help = hint && h("small", { id: `${control.id}-hint`, dir: "auto" }, hint);
  return h(".field", h("label", { htmlFor: control.id }, label), control, help);
}

export function textInput(value, onChange, properties = {}) {
  // An <input> drops line breaks.
  if (value.includes("\n")) return textArea(value, onChange, properties);
  return h("input", { dir: "auto", value, oninput: (event) => onChange(event.target.value), ...properties });
}

export function textArea(value, onChange, properties = {}) {
  const oninput = (event) => onChange(event.target.value);
  return h("textarea", { dir: "auto", rows: 1, value, oninput, ...properties });
}

/** Each choice is a value, or `[value, label]`. A value that is not among them is kept, as one more choice. */
export function select(choices, value, onChange, properties = {}) {
  const pairs = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  if (!pairs.some(([own]) => own === value)) pairs.push([value, value]);
  const options = pairs.map(([own, label]) => h("option", { value: own }, label));
  return h("select", { value, onchange: (event) => onChange(event.target.value), ...properties }, options);
}

/** While its text is not JSON it is invalid, which stops its form. With `object`, blank means `{}`. */
export function jsonArea(value, onChange, { object = false, ...properties } = {}) {
  const read = (text) => {
    try {
      const parsed = text.trim() ? parseJson(text) : object ? {} : null;
      if (object && !isObject(parsed)) throw new Error('Write an object, such as {"name": "value"}.');
      area.setCustomValidity("");
      onChange(parsed);
    } catch (error) {
      area.setCustomValidity(`This is not valid JSON. ${error.message}`);
    }
  };
  const text = value === null || (object && isEmpty(value)) ? "" : formatJson(value);
  const area = textArea(text, read, { className: "code", dir: "ltr", spellcheck: false, ...properties });
  return area;
}
