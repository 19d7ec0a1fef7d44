// Lays an agent's parts out in columns, from where a conversation starts to the tools.

export const NODE = { width: 196, height: 44 };
const GAP = { x: 76, y: 12 };
const MARGIN = 32;
const SWEEPS = 4;

export const keyOf = (kind, name) => `${kind}:${name}`;

export function layOut(parts, links) {
  const nodes = new Map(parts.map((part) => [keyOf(part.kind, part.name), { part, into: [], out: [] }]));
  const edges = links
    .map((link) => ({ from: nodes.get(keyOf(...link.source)), to: nodes.get(keyOf(...link.target)), how: link.how }))
    .filter(({ from, to }) => from && to && from !== to);
  for (const { from, to } of edges) {
    from.out.push(to);
    to.into.push(from);
  }
  const columns = inColumns([...nodes.values()]);
  const tallest = Math.max(...columns.map((column) => column.length));
  const place = (column, at) =>
    column.forEach((node, row) => {
      node.x = MARGIN + at * (NODE.width + GAP.x);
      node.y = MARGIN + (row + (tallest - column.length) / 2) * (NODE.height + GAP.y);
    });
  columns.forEach(place);
  // Moving each node towards its neighbours, a few times over, untangles most edges.
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    columns.forEach((column, at) => {
      for (const node of column)
        node.pull = meanHeight([...node.into, ...node.out].filter((other) => other.x !== node.x));
      place(
        column.sort((one, other) => one.pull - other.pull),
        at,
      );
    });
  }
  return {
    nodes,
    edges: edges.map((edge) => ({ ...edge, path: curve(edge.from, edge.to) })),
    width: 2 * MARGIN + columns.length * (NODE.width + GAP.x) - GAP.x,
    height: 2 * MARGIN + tallest * (NODE.height + GAP.y) - GAP.y,
  };
}

function inColumns(nodes) {
  const isCalled = ({ part }) => part.kind === "tool" || part.kind === "webhook";
  const steps = nodes.filter((node) => !isCalled(node));
  const columns = [];
  const seen = new Set();
  // From the start first, then from whatever nothing leads to.
  const rank = (node) => (node.part.starts ? 0 : node.into.length ? 2 : 1);
  for (const root of steps.sort((one, other) => rank(one) - rank(other))) {
    let level = seen.has(root) ? [] : [root];
    for (let depth = 0; level.length; depth++) {
      for (const node of level) seen.add(node);
      (columns[depth] ??= []).push(...level);
      level = [...new Set(level.flatMap((node) => node.out))].filter((node) => !seen.has(node) && !isCalled(node));
    }
  }
  // A few steps that lead nowhere can stand among the tools, and spare the other edges a column.
  const [last, called] = [columns.at(-1), nodes.filter(isCalled)];
  if (columns.length > 2 && last.every((node) => !node.out.length)) last.push(...called);
  else if (called.length) columns.push(called);
  return columns;
}

function meanHeight(nodes) {
  return nodes.length ? nodes.reduce((sum, node) => sum + node.y, 0) / nodes.length : Number.MAX_SAFE_INTEGER;
}

function curve(from, to) {
  const [startY, endY] = [from.y + NODE.height / 2, to.y + NODE.height / 2];
  const startX = to.x < from.x ? from.x : from.x + NODE.width;
  const endX = to.x > from.x ? to.x : to.x + NODE.width;
  const bend = to.x === from.x ? startX + Math.min(GAP.x - 12, 24 + Math.abs(endY - startY) / 8) : (startX + endX) / 2;
  return `M${startX} ${startY}C${bend} ${startY} ${bend} ${endY} ${endX} ${endY}`;
}
