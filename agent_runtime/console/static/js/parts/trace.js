// One turn's trace: each step with its time, and its details when opened.

import { count, duration, h } from "../dom.js";
import { isEmpty } from "../json.js";
import { jsonBlock, labelled } from "./data.js";
import { icon } from "./icons.js";
import { badge, notice, stateBadge } from "./notices.js";

export function turnTrace(number, heard, result) {
  const first = Math.min(...result.trace.map((step) => step.started));
  const seconds = Math.max(0, ...result.trace.map((step) => step.ended - first));
  const usage = result.trace.flatMap((step) => step.action.usage ?? []);
  const tokens = usage.reduce((sum, used) => sum + used.input_tokens + used.output_tokens, 0);
  const totals = [duration(seconds), tokens > 0 && count(tokens, "token")].filter(Boolean).join(" · ");
  // A start that follows a handover only repeats it.
  const isNews = ({ action }, at) => action.kind !== "started" || result.trace[at - 1]?.action.kind !== "handover";
  const steps = result.trace.filter(isNews).map((step) => stepRow(step, first, seconds));
  const title = h("header", h("span.number", number), h("bdi.heard", heard), h("span.muted", totals));
  return h("section.turn", { ariaLabel: `Turn ${number}` }, title, steps, flowLine(result));
}

function flowLine({ match, page }) {
  const matched = match && (match.intent || match.event || match.type.toLowerCase().replace("_", " "));
  const facts = [
    matched && [h("span.caption", "Match"), badge(matched)],
    page && [h("span.caption", "Page"), badge(page.name, "flow")],
  ];
  return (match || page) && h("footer.row.wrap", facts);
}

function stepRow({ place, action, started, ended }, first, seconds) {
  const step = (DESCRIBERS[action.kind] ?? describeOther)(action, place);
  if (!step) return null;
  const percent = (part) => `${(100 * part) / (seconds || 1)}%`;
  const isTimed = action.kind === "model" || action.kind === "tool";
  const bar = h("i", { style: { insetInlineStart: percent(started - first), width: percent(ended - started) } });
  const summary = h(
    "summary",
    h(`span.symbol.${step.symbol}`, icon(step.symbol)),
    h("span.what", h("bdi.title", step.title), step.tag, h("bdi.muted", step.note)),
    isTimed && [h(`span.bar.${step.symbol}`, bar), h("span.time", duration(ended - started))],
  );
  const details = h(
    ".details",
    labelled(place.kind === "flow" ? "Flow" : "Playbook", h("bdi", place.name)),
    step.details,
  );
  return h("details.step", { open: action.kind === "tool" }, summary, details);
}

const text = (label, value) => value && labelled(label, h("p", { dir: "auto" }, value));
const data = (label, value) => !isEmpty(value) && labelled(label, jsonBlock(value));

const DESCRIBERS = {
  // The conversation beside the trace shows these.
  user: () => null,
  agent: () => null,
  event: ({ event }) => ({ symbol: "flag", title: "Event", note: event }),
  model: ({ model, usage, examples }, place) => ({
    symbol: "model",
    title: place.name,
    note: `${usage.input_tokens} tokens in, ${usage.output_tokens} out · ${count(examples.length, "example")}`,
    details: [
      text("Model", model),
      text("Tokens", `${usage.input_tokens} in (${usage.cached_tokens} cached), ${usage.output_tokens} out`),
      examples.length > 0 &&
        labelled(
          "Examples",
          h(
            ".row.wrap",
            examples.map((name) => badge(name)),
          ),
        ),
    ],
  }),
  tool: ({ tool, action, input, output, error, status }) => ({
    symbol: "tool",
    title: action === tool ? tool : `${tool} › ${action}`,
    tag: (status || error) && badge(String(status ?? "failed"), error ? "error" : "success"),
    details: [data("Input", input), error ? notice("error", error) : labelled("Output", jsonBlock(output))],
  }),
  handover: (move) => ({
    symbol: move.target,
    title: `${move.state ? "Back from" : move.transition ? "Transition to" : "Invoke"} ${move.name}`,
    tag: move.state && stateBadge(move.state),
    details: move.state
      ? [text("Summary", move.output_summary), data("Outputs", move.outputs)]
      : [text("Summary", move.input_summary), data("Inputs", move.inputs)],
  }),
  started: ({ summary, parameters }, place) => ({
    symbol: place.kind,
    title: `${place.name} starts`,
    details: [text("Summary", summary), data("Inputs", parameters)],
  }),
  ended: ({ state, summary, parameters }, place) => ({
    symbol: place.kind,
    title: `${place.name} ends`,
    tag: stateBadge(state),
    details: [text("Summary", summary), data("Outputs", parameters)],
  }),
};

function describeOther({ kind, ...fields }) {
  const note = Object.values(fields).find((value) => value && typeof value === "string");
  return { symbol: "flow", title: kind[0].toUpperCase() + kind.slice(1), note, details: data("Details", fields) };
}
