// Draws line charts over time, in SVG.

import { svg } from "./dom.js";

// A chart's height and margins, in pixels.
const HEIGHT = 170;
const LEFT = 48;
const RIGHT = 4;
const TOP = 10;
const BOTTOM = 20;

// ceiling returns a round number that is at least x.
export function ceiling(x) {
  const unit = 10 ** Math.floor(Math.log10(x || 1));
  return unit * [1, 2, 4, 6, 8, 10].find((step) => step * unit >= x);
}

// runsOf splits points into runs. A point that is not known leaves a gap between two runs.
function runsOf(points, isKnown) {
  const runs = [[]];
  for (const point of points) {
    if (isKnown(point)) runs.at(-1).push(point);
    else runs.push([]);
  }
  return runs.filter((run) => run.length > 0);
}

// chart returns a chart of series, each of which has a colour and points of { time, value }. A point can also have the
// low and the high of an interval. Each axis is a list of [position, label], whose ends are the ends of the axis.
export function chart(series, { width, timeAxis, valueAxis, label }) {
  const share = (axis, position) => (position - axis[0][0]) / (axis.at(-1)[0] - axis[0][0] || 1);
  const x = (time) => LEFT + share(timeAxis, time) * (width - LEFT - RIGHT);
  const y = (value) => TOP + (1 - Math.min(1, Math.max(0, share(valueAxis, value)))) * (HEIGHT - TOP - BOTTOM);
  const through = (run, member) => run.map((point) => `${x(point.time)},${y(point[member])}`).join("L");
  // h0 makes a lone point show as a dot.
  const line = (points) => runsOf(points, ({ value }) => Number.isFinite(value)).map((run) => `M${through(run, "value")}h0`).join("");
  const band = (points) =>
    runsOf(points, ({ low }) => Number.isFinite(low)).map((run) => `M${through(run, "high")}L${through(run.toReversed(), "low")}Z`).join("");
  const anchor = (i) => (i === 0 ? "start" : i === timeAxis.length - 1 ? "end" : "middle");
  return svg("svg", { class: "chart", width, height: HEIGHT, role: "img", "aria-label": label },
    valueAxis.map(([value, text]) => [
      svg("line", { class: value === 0 && "zero", x1: LEFT, x2: width, y1: y(value), y2: y(value) }),
      svg("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, text),
    ]),
    timeAxis.map(([time, text], i) => svg("text", { x: x(time), y: HEIGHT - 3, "text-anchor": anchor(i) }, text)),
    series.map(({ colour, points }) => svg("path", { class: "band", d: band(points), style: { "--colour": colour } })),
    series.map(({ colour, points }) => svg("path", { class: "curve", d: line(points), style: { "--colour": colour } })));
}
