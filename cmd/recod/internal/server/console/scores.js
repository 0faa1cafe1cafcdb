// Draws an item's features, and what each contributed to the score that a model gave it.

import { byId, html, show, table } from "./dom.js";
import { fieldValue, percent, plural, short, signed } from "./format.js";

function drawScore({ model, score, expected, features }) {
  const largest = Math.max(...features.map(({ contribution }) => Math.abs(contribution))) || 1;
  const bar = (contribution) =>
    html("span", { class: "contribution" },
      html("i", { class: contribution < 0 ? "lowers" : "raises", style: { width: percent(Math.abs(contribution) / largest / 2) } }));
  const raw = features.reduce((sum, { contribution }) => sum + contribution, expected);
  const link = short(raw) === short(score) ? "" : `, which the model turns into ${short(score)}`;
  return [
    html("p", {}, html("b", {}, model), ` starts every item at ${short(expected)}. With its ${plural(features.length, "feature")}, this one comes to ${short(raw)}${link}.`),
    html("div", { class: "features" }, table(["feature", "value", "contribution", ""], features.map(({ name, value, contribution }) =>
      [name, value === null ? "missing" : fieldValue(value), signed(contribution), bar(contribution)]))),
  ];
}

// drawScores draws the scores of the item that was asked about.
export function drawScores({ models = [], why_item: asked }) {
  const hint = !asked && models.length > 0 && html("p", { class: "hint" }, "Why? also shows an item's features, and what each adds to its model score.");
  show(byId("scores"), hint, models.filter(({ item }) => item === asked).map(drawScore));
}
