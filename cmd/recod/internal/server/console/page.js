// Draws a page of recommendations, as a list or as rows.

import { html, notice, show } from "./dom.js";
import { fieldValue, plural, short } from "./format.js";

const shownFields = (item) => Object.entries(item.fields ?? {}).filter(([, value]) => value !== null && value !== "");

function titleField(item) {
  const fields = shownFields(item);
  return fields.find(([name]) => name === "title") ?? fields.find(([name]) => name === "name");
}

export const titleOf = (item) => fieldValue(titleField(item)?.[1] ?? item.id);

function describeItem(item) {
  const [titleName] = titleField(item) ?? [];
  const others = shownFields(item).filter(([name]) => name !== titleName).map(([name, value]) => `${name} ${fieldValue(value)}`);
  return html("div", { class: "what" },
    html("b", {}, titleOf(item)),
    html("small", {}, [titleName && item.id, ...others].filter(Boolean).join(" · ")));
}

// factsOf returns a line about a page, which is the page-th of its feed.
export function factsOf(answer, page) {
  if (!answer?.items) return "";
  const arms = Object.entries(answer.experiments ?? {}).map(([name, arm]) => `${name}: ${arm}`);
  return [(page > 1 || answer.next) && `page ${page}`, plural(answer.items.length, "item"), ...arms].filter(Boolean).join(" · ");
}

function fallbackNotice({ items, explain }) {
  const count = explain.fallback.length;
  const share = count === items.length ? "The whole page is fallback." : `The fallback filled ${count} of the ${items.length} places.`;
  return html("p", { class: "notice fallback" }, `${share} ${explain.fallback_reason ?? ""}`);
}

// drawPage draws an answer. before is the number of items on the feed's earlier pages. mark and actions each return what
// to add to an item. chosen is the id of an item to highlight.
export function drawPage(element, answer, { before, mark, actions, chosen }) {
  if (answer.refused) return show(element, notice("bad", `There is no page. ${answer.refused}`));
  const positions = new Map(answer.items.map(({ id }, i) => [id, i]));
  const fallback = new Set(answer.explain.fallback);
  const line = (item, rank) =>
    html("li", { "data-id": item.id, class: item.id === chosen && "chosen" },
      html("span", { class: "rank" }, rank),
      describeItem(item),
      mark?.(item),
      html("div", { class: "origin" },
        html("span", { class: "source" }, item.source, fallback.has(item.id) && " (fallback)"),
        html("small", {}, short(item.score))),
      actions && html("div", { class: "actions" }, actions(item, positions.get(item.id))));
  // A row that is a scene has a ranking of its own.
  const list = (items, isScene) =>
    html("ol", { class: "items" }, items.map((item, i) => line(item, 1 + (isScene ? i : before + positions.get(item.id)))));
  const row = ({ title, scene, ids }) =>
    html("div", { class: "row" },
      html("h3", {}, title, scene && html("small", {}, scene)),
      list(ids.map((id) => answer.items[positions.get(id)]), scene));
  return show(element,
    answer.degraded && notice("warn", `Degraded: served without ${answer.degraded.join(", ")}.`),
    fallback.size > 0 && fallbackNotice(answer),
    answer.items.length === 0 && html("p", { class: "hint" }, "The page is empty."),
    answer.rows?.map(row) ?? list(answer.items));
}
