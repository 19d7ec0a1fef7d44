// Messages, badges and empty states.

import { fill, h } from "../dom.js";
import { state } from "../state.js";
import { icon } from "./icons.js";

const ICONS = { error: "warning", warning: "warning", success: "check", info: "info" };

export function notice(tone, ...content) {
  return h(`.notice.${tone}`, { role: tone === "error" ? "alert" : "status" }, icon(ICONS[tone]), h("div", content));
}

export function badge(text, tone = "") {
  return h(`span.badge.${tone}`, { dir: "auto" }, text);
}

export function stateBadge(name) {
  return badge(name, { OK: "success", FAILED: "error", ESCALATED: "warning" }[name]);
}

export function emptyState(symbol, title, ...text) {
  return h(".empty", icon(symbol), h("h2", title), h("p", text));
}

/** `check`'s problems with a part's own file, or any file in its folder other than an example's. */
export function problemsOf(part) {
  const folder = part.file.split("/").slice(0, 2).join("/");
  const isOwn = (file) => file === part.file || (file.startsWith(`${folder}/`) && !/\/examples\//i.test(file));
  return state.agent.problems.filter((problem) => isOwn(problem.file));
}

export function problemsWith(file) {
  return state.agent.problems.filter((problem) => problem.file === file);
}

export function problemNotices(problems) {
  return problems.map((problem) => notice(problem.severity, problem.message));
}

export function problemMark(problems) {
  if (!problems.length) return null;
  const tone = problems.some((problem) => problem.severity === "error") ? "error" : "warning";
  return h(
    `span.mark.${tone}`,
    { role: "img", ariaLabel: `Has ${tone}s`, title: problems[0].message },
    icon("warning"),
  );
}

/** Does some work for a button, and shows a failure in `outlet`. The button keeps the focus meanwhile. */
export async function attempt(button, outlet, work) {
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  fill(outlet);
  try {
    await work();
  } catch (error) {
    fill(outlet, notice("error", error.message));
  } finally {
    button.ariaBusy = null;
  }
}
