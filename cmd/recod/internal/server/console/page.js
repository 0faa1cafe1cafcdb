// Draws a page of recommendations.

import { html, palette, short, show, swatch } from "./dom.js";

const sourceColour = palette();

function format(value) {
  if (Array.isArray(value)) return value.join(", ");
  if (typeof value === "number") return short(value);
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

function describe(item) {
  const fields = Object.entries(item.fields ?? {}).filter(([, value]) => value !== null && value !== "");
  const title = fields.find(([name]) => name === "title") ?? fields.find(([name]) => name === "name");
  const others = fields.filter((field) => field !== title).map(([name, value]) => `${name} ${format(value)}`);
  return html("div", { class: "what" },
    html("b", {}, title ? format(title[1]) : item.id),
    html("small", {}, [title && item.id, ...others].filter(Boolean).join(" · ")));
}

// change returns a mark that says how far an item has moved from the other page, or that the other page lacks it.
function change(item, position, { other, missing }) {
  const before = other.findIndex(({ id }) => id === item.id);
  if (before < 0) return html("span", { class: `change ${missing}` }, missing);
  const risen = missing === "new" ? before - position : 0;
  return html("span", { class: "change" }, risen !== 0 && `${risen > 0 ? "↑" : "↓"}${Math.abs(risen)}`);
}

// drawPage draws an answer. With a comparison, it marks how the items differ from those of another page.
export function drawPage(element, answer, comparison) {
  if (answer.refused) return show(element, html("p", { class: "notice bad" }, `There is no page. ${answer.refused}`));
  const line = (item) => {
    const position = answer.items.indexOf(item);
    return html("li", {},
      html("span", { class: "rank" }, (answer.before ?? 0) + position + 1),
      describe(item),
      comparison && change(item, position, comparison),
      html("div", { class: "origin" }, swatch(sourceColour(item.source), item.source), html("small", {}, short(item.score))));
  };
  const list = (items) => html("ol", { class: "items" }, items.map(line));
  const byItemId = new Map(answer.items.map((item) => [item.id, item]));
  return show(element,
    answer.degraded && html("p", { class: "notice warn" }, `Degraded: served without ${answer.degraded.join(", ")}.`),
    answer.items.length === 0 && html("p", { class: "hint" }, "The page is empty."),
    answer.rows?.map((row) => [html("h3", {}, row.title), list(row.ids.map((id) => byItemId.get(id)))]) ?? list(answer.items));
}
