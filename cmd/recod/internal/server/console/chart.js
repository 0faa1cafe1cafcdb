// Draws line charts in SVG.

import { html, short, show, svg, swatch } from "./dom.js";

// A chart's height and margins, in pixels.
const HEIGHT = 170;
const LEFT = 42;
const TOP = 10;
const BOTTOM = 20;

// ceiling returns a round number that is at least x.
function ceiling(x) {
  const unit = 10 ** Math.floor(Math.log10(x || 1));
  return unit * [1, 2, 4, 6, 8, 10].find((step) => step * unit >= x);
}

// drawChart draws series of { name, colour, values }, with the latest value last and NaN for a gap.
// max fixes the top of the scale. emptyText is shown if there are no series.
export function drawChart(element, series, { max, emptyText }) {
  const width = element.clientWidth;
  const top = max ?? ceiling(Math.max(0, ...series.flatMap(({ values }) => values.filter(Number.isFinite))));
  const y = (value) => TOP + (1 - value / top) * (HEIGHT - TOP - BOTTOM);
  const span = Math.max(30, ...series.map(({ values }) => values.length)); // in seconds, since there is a point each second
  const x = (ago) => width - 4 - (ago / (span - 1)) * (width - LEFT - 4);
  const path = (values) =>
    values.map((value, i) => {
      const point = `${x(values.length - 1 - i)},${y(value)}`;
      if (!Number.isFinite(value)) return "";
      return Number.isFinite(values[i - 1]) ? `L${point}` : `M${point}h0`; // h0 makes a lone point show as a dot
    }).join("");
  const latest = (values) => (values.some(Number.isFinite) ? short(values.findLast(Number.isFinite)) : "–");
  show(element,
    svg("svg", { class: "chart", width, height: HEIGHT, role: "img", "aria-label": `The last ${span} seconds` },
      [0, top / 2, top].map((value) => [
        svg("line", { x1: LEFT, x2: width, y1: y(value), y2: y(value) }),
        svg("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, short(value)),
      ]),
      svg("text", { x: LEFT, y: HEIGHT - 3 }, `${span} s ago`),
      svg("text", { x: width, y: HEIGHT - 3, "text-anchor": "end" }, "now"),
      series.map(({ colour, values }) => svg("path", { d: path(values), style: { stroke: colour } }))),
    html("div", { class: "legend" },
      series.map(({ name, colour, values }) => swatch(colour, [`${name} `, html("b", {}, latest(values))])),
      series.length === 0 && emptyText));
}
