// Draws the graph of what a scene depends on.

import { tierColour } from "./colours.js";
import { show, svg } from "./dom.js";

const HEIGHT = 22;
const ROW = 27;
const GAP = 48;
const widthOf = (node) => 22 + 6.6 * node.name.length;

// columnsOf returns the nodes' indexes by column. Each node is just left of the first node that needs it,
// which keeps most edges short.
function columnsOf({ nodes, edges }) {
  const before = nodes.map(() => 0); // how many columns before the scene
  for (const { from, to } of edges.toReversed()) before[from] = Math.max(before[from], before[to] + 1);
  const depth = before.map((n) => Math.max(...before) - n);
  const columns = Array.from({ length: Math.max(...depth) + 1 }, () => []);
  for (const i of nodes.keys()) columns[depth[i]].push(i);
  return columns;
}

// layOut places each node as near as it can to the mean height of the nodes that it depends on.
function layOut(graph) {
  const places = [];
  let x = 2;
  for (const column of columnsOf(graph)) {
    const wanted = (i) => {
      const above = graph.edges.filter(({ to }) => to === i).map(({ from }) => places[from].y);
      return above.length > 0 ? above.reduce((a, b) => a + b) / above.length : Infinity;
    };
    let free = 2;
    for (const i of column.sort((a, b) => wanted(a) - wanted(b) || a - b)) {
      const y = column.length <= 2 && Number.isFinite(wanted(i)) ? Math.max(free, wanted(i)) : free;
      places[i] = { x, y, width: widthOf(graph.nodes[i]) };
      free = y + ROW;
    }
    x += Math.max(0, ...column.map((i) => places[i].width)) + GAP;
  }
  lowerRoots(graph, places);
  return { places, width: x - GAP + 2, height: Math.max(...places.map(({ y }) => y)) + HEIGHT + 2 };
}

// lowerRoots moves each node that depends on nothing down beside the first node that needs it, if there is room.
function lowerRoots({ nodes, edges }, places) {
  for (const i of [...nodes.keys()].sort((a, b) => places[b].y - places[a].y)) {
    const user = edges.find(({ from }) => from === i)?.to;
    if (user === undefined || edges.some(({ to }) => to === i)) continue;
    const below = places.filter(({ x, y }) => x === places[i].x && y > places[i].y).map(({ y }) => y - ROW);
    places[i].y = Math.max(places[i].y, Math.min(places[user].y, ...below));
  }
}

// stateOf returns how a node is drawn, given all its reads. A source has a read for each pass, and any of them may be empty.
function stateOf(node, reads) {
  if (reads.some(({ failed }) => failed)) return { state: "broken", colour: "var(--bad)" };
  const keys = reads.flatMap((read) => read.keys ?? []);
  const isUnread = node.kind === "stored" || (node.kind === "nearest" && reads.every(({ outcome }) => outcome.startsWith("not read")));
  if (keys.length === 0) return { state: isUnread ? "unread" : "", colour: "var(--line)" };
  const slowest = keys.reduce((a, b) => (b.at_ms > a.at_ms ? b : a));
  return { state: "read", colour: tierColour(slowest.tier) };
}

export function drawGraph(element, graph, reads) {
  const { places, width, height } = layOut(graph);
  const edges = graph.edges.map(({ from, to }) => {
    const x1 = places[from].x + places[from].width;
    const y1 = places[from].y + HEIGHT / 2;
    const x2 = places[to].x;
    const y2 = places[to].y + HEIGHT / 2;
    return svg("path", { class: "edge", d: `M${x1},${y1} C${x1 + GAP},${y1} ${x2 - GAP},${y2} ${x2},${y2}` });
  });
  const highlight = (i) => () => {
    for (const [at, { from, to }] of graph.edges.entries()) edges[at].classList.toggle("near", from === i || to === i);
  };
  const nodes = graph.nodes.map((node, i) => {
    const own = node.kind === "scene" ? [] : reads.filter(({ source }) => source === node.name);
    const { state, colour } = stateOf(node, own);
    const outcomes = own.map(({ pass, outcome }) => (pass ? `${pass}: ${outcome}` : outcome));
    const uses = graph.edges.find(({ from, uses }) => from === i && uses)?.uses;
    return svg("g", {
      class: `node ${node.kind} ${state}`, transform: `translate(${places[i].x},${places[i].y})`,
      style: { "--colour": colour }, mouseenter: highlight(i), mouseleave: highlight(-1),
    },
    svg("title", {}, [node.name, ...outcomes, state === "unread" && own.length === 0 && "not needed", uses && `in ${uses.join(", ")}`].filter(Boolean).join("\n")),
    svg("rect", { width: places[i].width, height: HEIGHT, rx: node.kind === "param" ? HEIGHT / 2 : 5 }),
    svg("text", { x: places[i].width / 2, y: HEIGHT / 2 + 4 }, node.name));
  });
  const size = { "max-width": `${width}px`, "min-width": `${Math.round(width * 0.7)}px` };
  show(element, svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "What the scene depends on", style: size }, edges, nodes));
  element.scrollLeft = element.scrollWidth; // if the graph does not fit, the end with the scene matters most
}
