// Shows JSON and files.

import { h } from "../dom.js";
import { formatJson } from "../json.js";

const TOKEN = /("(?:[^"\\]|\\.)*"(?:: )?|-?\d[\d.eE+-]*|true|false|null)/;
const LONGEST_COLOURED = 50_000;
const IMAGES = ["image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml"];

export function jsonBlock(value) {
  const text = formatJson(value);
  const pieces = text.length > LONGEST_COLOURED ? [text] : text.split(TOKEN);
  return h(
    "pre.json",
    { tabIndex: 0, dir: "ltr" },
    pieces.map((piece, at) => (at % 2 ? token(piece) : piece)),
  );
}

// <bdi> keeps a Hebrew string from reordering the punctuation around it.
function token(text) {
  if (text.endsWith(": ")) return [h("bdi.key", text.slice(0, -2)), ": "];
  return h(text.startsWith('"') ? "bdi.string" : "span.literal", text);
}

export function labelled(label, content) {
  return h(".labelled", h("span.caption", label), content);
}

/** An image goes in <img>, where an SVG's scripts do not run. */
export function fileView({ name, mimeType, contents }) {
  const isImage = IMAGES.includes(mimeType);
  const href = `data:${isImage ? mimeType : "application/octet-stream"};base64,${contents}`;
  const link = h("a", { href, download: name }, String(name));
  return h("figure.file", isImage && h("img", { src: href, alt: name }), h("figcaption", link));
}
