// What `agent-runtime check` says, file by file.

import { count, fill, h } from "../dom.js";
import { emptyState, problemNotices } from "../parts/notices.js";
import { on, state } from "../state.js";

export function problemsView() {
  const [list, totals] = [h(".page.stack"), h("span.muted")];

  function draw() {
    const { problems } = state.agent;
    const errors = problems.filter((problem) => problem.severity === "error").length;
    totals.textContent = `${count(errors, "error")} · ${count(problems.length - errors, "warning")}`;
    const cards = [...Map.groupBy(problems, (problem) => problem.file)].map(([file, found]) =>
      h("section.card.stack.tight", h("h2.file", h("code", file)), problemNotices(found)),
    );
    fill(
      list,
      cards.length ? cards : emptyState("check", "Everything will run", "The files are checked on every change."),
    );
  }

  on("agent", draw);
  draw();
  return { element: h(".view.column", h("header.bar", h("h1", "Problems"), totals), h(".scroll", list)) };
}
