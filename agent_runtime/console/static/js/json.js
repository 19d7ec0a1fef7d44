// JSON that survives a round trip: an id of 19 digits does not fit a JavaScript number.

const LONGEST_LINE = 72;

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

/** Indented, with each short object or list on one line. */
export function formatJson(value, indent = "") {
  const isList = Array.isArray(value);
  if (!isList && !isObject(value)) return JSON.stringify(value) ?? "";
  const label = (key) => (isList ? "" : `${JSON.stringify(key)}: `);
  const members = Object.entries(value).map(([key, member]) => label(key) + formatJson(member, `${indent}  `));
  const [open, close] = isList ? "[]" : "{}";
  const line = open + members.join(", ") + close;
  if (!members.length || indent.length + line.length <= LONGEST_LINE) return line;
  return `${open}\n${indent}  ${members.join(`,\n${indent}  `)}\n${indent}${close}`;
}

/** What a person typed: JSON if it is, and otherwise text. */
export function jsonOrText(text) {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}
