// A form for an action's input: a field for each path, query and header parameter, and for the body.

import { h } from "../dom.js";
import { formatJson, isObject, jsonOrText } from "../json.js";
import { field, jsonArea, select, textInput } from "./controls.js";

/** Changes `values` in place. A value that the schema does not name still gets a field, so nothing is hidden. */
export function inputForm(schema, values, onChange) {
  const properties = schema?.properties ?? {};
  const names = [...new Set([...Object.keys(properties), ...Object.keys(values)])];
  const fields = names.map((name) => {
    const set = (value) => {
      if (value === null) delete values[name];
      else values[name] = value;
      onChange();
    };
    const own = properties[name] ?? {};
    const hint = [schema?.required?.includes(name) && "Required.", own.description].filter(Boolean).join(" ");
    const input = control(own, values[name] ?? null, set);
    const element = field(name, input, hint);
    element.classList.toggle("wide", input.tagName === "TEXTAREA");
    return element;
  });
  return fields.length ? h(".fields", fields) : h("p.muted", "It takes no input.");
}

function control(schema, value, set) {
  const type = typeOf(schema);
  const isData = Array.isArray(value) || isObject(value);
  if (isData || !["string", "integer", "number", "boolean"].includes(type)) {
    const area = jsonArea(value, set, { placeholder: type ? formatJson(outline(schema)) : "JSON" });
    // An outline is easier to fill in than to copy.
    area.addEventListener("focus", () => {
      if (area.value || !schema.properties) return;
      area.value = area.placeholder;
      area.onblur = () => area.value === area.placeholder && (area.value = "");
    });
    return area;
  }
  const choices = schema.enum ?? (type === "boolean" ? [true, false] : null);
  if (choices) {
    const options = [["null", "Not set"], ...choices.map((choice) => [JSON.stringify(choice), String(choice)])];
    return select(options, JSON.stringify(value), (chosen) => set(jsonOrText(chosen)));
  }
  const text = value === null || typeof value === "string" ? (value ?? "") : JSON.stringify(value);
  const read = (typed) => set(typed === "" ? null : type === "string" ? typed : jsonOrText(typed));
  return textInput(text, read, { placeholder: type });
}

function typeOf(schema) {
  const types = [schema, ...(schema.anyOf ?? [])].flatMap((choice) => choice.type ?? []);
  return types.find((type) => type !== "null");
}

/** A value of the schema's shape, with its required fields. */
function outline(schema, depth = 0) {
  const type = typeOf(schema ?? {});
  if (schema?.properties && depth < 4) {
    const names = schema.required?.length ? schema.required : Object.keys(schema.properties);
    return Object.fromEntries(names.map((name) => [name, outline(schema.properties[name], depth + 1)]));
  }
  return schema?.enum?.[0] ?? { object: {}, array: [], integer: 0, number: 0, boolean: false }[type] ?? "";
}
