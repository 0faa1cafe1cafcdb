// Draws an item's features, and what each contributed to the score that a model gave it.

import { byId, html, show, table } from "./dom.js";
import { fieldValue, percent, short, signed } from "./format.js";
import { titleOf } from "./page.js";

function drawScore({ model, score, expected, features }) {
  const largest = Math.max(...features.map(({ contribution }) => Math.abs(contribution))) || 1;
  const bar = (contribution) =>
    html("span", { class: "contribution" },
      html("i", { class: contribution < 0 ? "lowers" : "raises", style: { width: percent(Math.abs(contribution) / largest / 2) } }));
  const raw = features.reduce((sum, { contribution }) => sum + contribution, expected);
  const link = short(raw) === short(score) ? "" : `, which the model turns into ${short(score)}`;
  return [
    html("p", {}, html("b", {}, model), ` starts every item at ${short(expected)}. These features bring it to ${short(raw)}${link}.`),
    html("div", { class: "features" }, table(["feature", "value", "contribution", ""], features.map(({ name, value, contribution }) =>
      [name, value === null ? "missing" : fieldValue(value), signed(contribution), bar(contribution)]))),
  ];
}

// drawScores draws the scores of the item that was asked about, or else of the first item that has any.
export function drawScores({ items = [], explain: { models = [], why_item: asked } }) {
  const id = asked ?? items.find((item) => models.some((score) => score.item === item.id))?.id;
  const scores = models.filter((score) => score.item === id);
  byId("scores-card").hidden = scores.length === 0;
  const item = items.find((known) => known.id === id) ?? { id };
  show(byId("scored-item"), scores.length > 0 && `${titleOf(item)} · press Why? on any other item`);
  show(byId("scores"), scores.map(drawScore));
}
