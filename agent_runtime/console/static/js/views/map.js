// How playbooks, flows and tools connect.

import { address, count, fill, h, svg } from "../dom.js";
import { labelled } from "../parts/data.js";
import { NODE, keyOf, layOut } from "../parts/graph-layout.js";
import { icon } from "../parts/icons.js";
import { badge, problemMark, problemNotices, problemsOf } from "../parts/notices.js";
import { on, partsOf, state } from "../state.js";

const VARIETIES = { openapi: "OpenAPI", datastore: "data store", code_interpreter: "code interpreter" };

export function varietyOf(part) {
  return part.variety ? (VARIETIES[part.variety] ?? part.variety) : part.kind;
}

export function mapView() {
  const [canvas, panel, totals] = [h(".canvas"), h("aside.panel.stack", { ariaLabel: "Details" }), h("span.muted")];
  let graph;
  let chosen;

  function draw() {
    graph = layOut(state.agent.parts, state.agent.links);
    const { width, height } = graph;
    for (const edge of graph.edges) {
      edge.element = svg("path", { d: edge.path, class: `edge ${edge.how.split(" ")[0]}`, "marker-end": "url(#head)" });
    }
    const head = { id: "head", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" };
    const arrow = svg("marker", head, svg("path", { d: "M0 0l8 4-8 4z" }));
    const lines = svg(
      "svg",
      { width, height, "aria-hidden": "true" },
      arrow,
      graph.edges.map((edge) => edge.element),
    );
    const inReadingOrder = [...graph.nodes.values()].sort((one, other) => one.x - other.x || one.y - other.y);
    fill(canvas, h(".graph", lines, inReadingOrder.map(nodeLink)));
    totals.textContent = ["playbook", "flow", "tool"].map((kind) => count(partsOf(kind).length, kind)).join(" · ");
    choose();
  }

  function nodeLink(node) {
    const { part } = node;
    const style = { left: `${node.x}px`, top: `${node.y}px`, width: `${NODE.width}px`, height: `${NODE.height}px` };
    const [light, unlight] = [() => highlight(node), () => highlight(graph.nodes.get(chosen))];
    const events = { onmouseenter: light, onfocus: light, onmouseleave: unlight, onblur: unlight };
    node.element = h(
      "a.node",
      { href: address("map", part.kind, part.name), title: part.name, style, ...events },
      h(`span.symbol.${part.kind}`, icon(part.kind)),
      h("span.name", h("bdi", part.name), h("small", varietyOf(part), part.starts && " · start")),
      problemMark(problemsOf(part)),
    );
    return node.element;
  }

  function highlight(node) {
    const near = node && new Set([node, ...node.into, ...node.out]);
    for (const other of graph.nodes.values()) other.element.classList.toggle("far", Boolean(near && !near.has(other)));
    for (const { element, from, to } of graph.edges) {
      element.classList.toggle("near", from === node || to === node);
      element.classList.toggle("far", Boolean(node) && from !== node && to !== node);
    }
  }

  function choose() {
    const node = graph.nodes.get(chosen);
    const shown = node ?? [...graph.nodes.values()].find(({ part }) => part.starts);
    for (const other of graph.nodes.values()) other.element.ariaCurrent = other === shown ? "true" : null;
    highlight(node);
    shown.element.scrollIntoView({ block: "nearest", inline: "nearest" });
    fill(panel, details(shown));
  }

  on("agent", draw);
  draw();
  const legend = h(
    ".legend",
    ["invokes", "transitions", "uses"].map((how) => h(`span.${how}`, how)),
  );
  return {
    element: h(".view.map", h("section", h("header.bar", h("h1", "Map"), totals, legend), canvas), panel),
    show(kind, name) {
      chosen = keyOf(kind, name);
      choose();
    },
  };
}

function details({ part, into, out }) {
  const playbook = part.kind === "playbook" && state.agent.playbooks.find(({ name }) => name === part.name);
  const link = ({ part: other }) =>
    h("a", { href: address("map", other.kind, other.name) }, badge(other.name, other.kind));
  const row = (label, items) => items?.length > 0 && labelled(label, h(".row.wrap", items));
  const prose = (label, text) => text && labelled(label, h("p.prose", { dir: "auto" }, text));
  return [
    h("div", h("h2", h("bdi", part.name)), h("code.muted", part.file)),
    problemNotices(problemsOf(part)),
    part.kind === "tool" &&
      h("a.button", { href: address("tools", "test", part.name) }, icon("play"), "Test this tool"),
    playbook &&
      h(
        "a.button",
        { href: address("examples", part.name) },
        icon("example"),
        count(playbook.examples.length, "example"),
      ),
    prose(playbook ? "Goal" : "Description", part.description),
    row("Reached from", into.map(link)),
    row("Leads to", out.map(link)),
    playbook && [
      row(
        "Inputs",
        playbook.inputs.map((name) => badge(name)),
      ),
      row(
        "Outputs",
        playbook.outputs.map((name) => badge(name)),
      ),
      prose("Instructions", playbook.instructions),
    ],
  ];
}
