// The lines of the waterfall and the funnel. Each opens to show its details.

import { html, show } from "./dom.js";

const MAX_LISTED = 60;

// listing draws the first MAX_LISTED of all, and says how many more there are.
export function listing(all, draw) {
  return [all.slice(0, MAX_LISTED).map(draw), all.length > MAX_LISTED && html("span", {}, `and ${all.length - MAX_LISTED} more`)];
}

// line returns one line. key identifies it from one answer to the next.
export const line = (key, name, track, figure, details) =>
  html("details", { class: "line", "data-key": key },
    html("summary", {}, html("span", { class: "name" }, name), html("span", { class: "track" }, track), html("small", {}, figure)),
    html("div", { class: "more" }, details));

// showLines is like show, and keeps open the lines that were open.
export function showLines(element, ...children) {
  const open = new Set([...element.querySelectorAll("[open]")].map(({ dataset }) => dataset.key));
  show(element, children);
  for (const details of element.querySelectorAll("details")) details.open = open.has(details.dataset.key);
}
