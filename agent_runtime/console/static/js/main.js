// The shell: navigation, and one view at a time. A view is built when first shown, and keeps its state after.

import { address, fill, h } from "./dom.js";
import { icon } from "./parts/icons.js";
import { notice } from "./parts/notices.js";
import { followAgent, on, refreshAgent, state } from "./state.js";
import { evaluationView } from "./views/evaluation.js";
import { examplesView } from "./views/examples.js";
import { mapView } from "./views/map.js";
import { problemsView } from "./views/problems.js";
import { simulatorView } from "./views/simulator.js";
import { toolsView } from "./views/tools.js";

const VIEWS = [
  { name: "simulator", title: "Simulator", icon: "chat", build: simulatorView },
  { name: "map", title: "Map", icon: "map", build: mapView },
  { name: "examples", title: "Examples", icon: "example", build: examplesView },
  { name: "tools", title: "Tools", icon: "tool", build: toolsView },
  { name: "evaluation", title: "Evaluation", icon: "check", build: evaluationView },
  { name: "problems", title: "Problems", icon: "warning", build: problemsView },
];

const agentName = h("strong", { dir: "auto" });
const modelName = h("span");
const problemCount = h("span.count");
const banner = h(".banner");
const main = h("main", { tabIndex: -1 });

for (const view of VIEWS) {
  const badge = view.name === "problems" && problemCount;
  view.link = h("a", { href: address(view.name) }, icon(view.icon), h("span.label", view.title), badge);
}

function route() {
  const [name, ...rest] = location.hash.slice(2).split("/").map(decodeURIComponent);
  const current = VIEWS.find((view) => view.name === name) ?? VIEWS[0];
  if (!current.built) main.append((current.built = current.build()).element);
  for (const view of VIEWS) {
    view.link.ariaCurrent = view === current ? "page" : null;
    if (view.built) view.built.element.hidden = view !== current;
  }
  document.title = `${current.title} · ${state.agent.name}`;
  current.built.show?.(...rest);
}

function showStatus() {
  const { agent, connected } = state;
  agentName.textContent = agent.name;
  modelName.textContent = modelName.title = `Model: ${agent.model}`;
  problemCount.textContent = agent.problems.length || "";
  problemCount.classList.toggle(
    "bad",
    agent.problems.some((problem) => problem.severity === "error"),
  );
  const stale = `The edited files do not load, so the last version that did is running. ${agent.problems[0]?.message}`;
  fill(
    banner,
    !connected && notice("error", "The server does not answer. Start `agent-runtime serve` again."),
    connected && !agent.is_current && notice("error", stale),
  );
}

await refreshAgent();
const logo = h("img", { src: "/console/static/logo.svg", alt: "" });
document.body.append(
  h("button.skip", { onclick: () => main.focus() }, "Skip to content"),
  h(
    "aside.rail",
    h(".brand", logo, h("div", agentName, h("small", "agent-runtime"))),
    h(
      "nav",
      { ariaLabel: "Views" },
      VIEWS.map((view) => view.link),
    ),
    h("footer", icon("model"), modelName),
  ),
  h(".stage", banner, main),
);
on("agent", showStatus);
on("connection", showStatus);
addEventListener("hashchange", route);
showStatus();
route();
followAgent();
