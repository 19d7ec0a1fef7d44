// JSON that survives a round trip: an id of 19 digits does not fit a JavaScript number.

export function parseJson(text) {
  return JSON.parse(text, (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && context ? JSON.rawJSON(context.source) : value,
  );
}

export function isObject(value) {
  return value !== null && Object.getPrototypeOf(value ?? 0) === Object.prototype;
}

export function isEmpty(value) {
  return value === null || value === undefined || (isObject(value) && !Object.keys(value).length);
}

/** On one line if it is short. */
export function formatJson(value) {
  const indented = JSON.stringify(value, null, 2) ?? "";
  const line = indented.replace(/([[{])\n\s*/g, "$1").replace(/\n\s*([\]}])/g, "$1").replace(/\n\s*/g, " ");
  return line.length <= 72 ? line : indented;
}

/** What a person typed: JSON if it is, and otherwise text. */
export function jsonOrText(text) {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}
