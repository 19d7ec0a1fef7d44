// Replays the examples and test cases, and shows where the model departs from them.

import { stream } from "../api.js";
import { address, duration, fill, h } from "../dom.js";
import { button, form, submitButton } from "../parts/controls.js";
import { icon } from "../parts/icons.js";
import { attempt, badge, emptyState, notice } from "../parts/notices.js";
import { state } from "../state.js";

const ASPECTS = { tools: "Tool choice", arguments: "Arguments", transitions: "Transitions", state: "Final state" };
const SYMBOLS = { passed: "check", failed: "cross", skipped: "dash" };

export function evaluationView() {
  const hint =
    "Each example is withheld from the prompt while it is replayed. Tools answer from the recording, so nothing real is called.";
  const [summary, results, failure] = [
    h(".stack"),
    h(".stack.tight", emptyState("check", "Replay the examples and test cases", hint)),
    h("div"),
  ];
  const only = h("input", { type: "search", placeholder: "Filter by name or playbook", ariaLabel: "Filter" });
  const withExamples = h("input", { type: "checkbox", checked: true });
  const run = submitButton("Run", "play");
  let running;
  const stop = Object.assign(
    button("Stop", null, () => running.abort()),
    { hidden: true },
  );

  async function evaluate() {
    running = new AbortController();
    const [progress, line, tiles] = [
      h("progress", { value: 0, ariaLabel: "Progress" }),
      h(".row", { role: "status" }),
      h(".tiles"),
    ];
    fill(summary, tiles, progress, line);
    fill(results);
    stop.hidden = false;
    try {
      for await (const event of stream(
        "evaluate",
        { only: only.value, with_examples: withExamples.checked },
        running.signal,
      )) {
        if (event.count) progress.max = event.count;
        if (event.outcome) {
          progress.value += 1;
          results.append(outcomeCard(event.outcome));
          fill(tiles, scoreTiles(event.totals));
        }
        const report =
          event.junit &&
          h(
            "a",
            { href: `data:application/xml,${encodeURIComponent(event.junit)}`, download: "junit.xml" },
            "JUnit report",
          );
        fill(line, h("span.muted.grow", `${progress.value} of ${progress.max} replayed`), report);
      }
    } catch (error) {
      if (!progress.value) fill(summary);
      if (!running.signal.aborted) throw error;
      line.append(badge("Stopped", "warning"));
    } finally {
      stop.hidden = true;
    }
  }

  const controls = form(
    ".row.wrap",
    () => attempt(run, failure, evaluate),
    only,
    h("label.row", withExamples, "Prompt with examples"),
    stop,
    run,
  );
  const page = h(".scroll", h(".page.stack", failure, summary, results));
  return { element: h(".view.column", h("header.bar", h("h1", "Evaluation"), controls), page) };
}

function scoreTiles({ passed, failed, scores }) {
  const tile = (label, score) =>
    h(
      ".card.tile",
      h("span.caption", label),
      h("strong", score.total ? score.passed : "–"),
      score.total > 0 && h("span.muted", ` of ${score.total}`),
    );
  return [
    tile("Passed", { passed, total: passed + failed }),
    Object.entries(ASPECTS).map(([key, label]) => tile(label, scores[key])),
  ];
}

function outcomeCard({ verdict, name, file, group, checks, exchanges, error, seconds }) {
  const differences = checks.filter((check) => !check.passed);
  const isExample = state.agent.playbooks.some((playbook) =>
    playbook.examples.some((example) => example.file === file),
  );
  const summary = h(
    "summary",
    h(`span.symbol.${verdict}`, { role: "img", ariaLabel: verdict }, icon(SYMBOLS[verdict])),
    h("span.what", h("bdi.title", name), h("bdi.muted", group)),
    [...new Set(differences.map((check) => check.aspect))].map((aspect) => badge(ASPECTS[aspect], "error")),
    h("span.time", duration(seconds)),
  );
  const body = h(
    ".stack",
    error && notice("error", error),
    verdict === "skipped" && notice("info", "It records no tool call, transition or state to compare."),
    differences.map(difference),
    exchanges.length > 0 && comparison(exchanges),
    isExample && h("a", { href: address("examples", group, file) }, "Open this example"),
  );
  return h("details.card.outcome", summary, body);
}

function difference({ aspect, where, expected, actual }) {
  return h(
    ".difference",
    h("p", h("strong", ASPECTS[aspect]), " ", h("bdi.muted", where)),
    h("p.recorded", h("span.caption", "Recorded"), h("code", expected)),
    h("p.replayed", h("span.caption", "Replayed"), h("code", actual)),
  );
}

function comparison(exchanges) {
  const cell = (lines) =>
    h(
      "td",
      lines.map((line) => h("p", { dir: "auto" }, line)),
    );
  const head = h(
    "tr",
    ["Input", "Recorded", "Replayed"].map((title) => h("th", { scope: "col" }, title)),
  );
  const rows = exchanges.map(({ heard, recorded, replayed }) => h("tr", cell([heard]), cell(recorded), cell(replayed)));
  return h("table", h("thead", head), h("tbody", rows));
}
