// Draws how many candidates are left after each step of a request.

import { button, byId, html } from "./dom.js";
import { percent, plural } from "./format.js";
import { line, listing, showLines } from "./lines.js";

// distinctIn returns how many items a step was given. An item that several entries brought counts once.
const distinctIn = (step) => step.in - (step.duplicates ?? 0);

function stepLine(step, entries, most, askWhy) {
  const item = (id, label = id) => button({ class: "id" }, () => askWhy(id), label);
  const given = distinctIn(step);
  const figure = [step.out, given > step.out && html("span", { class: "lost" }, ` −${given - step.out}`)];
  const brought = entries.filter(({ pass }) => pass === step.pass).map((entry) => `${entry.name} ${entry.skipped ? "skipped" : entry.items}`);
  return line(`${step.pass} ${step.name} ${step.rule}`,
    [step.name, step.rule && html("code", {}, step.rule)],
    given > 0 && html("span", { class: `bar kept${step.skipped ? " skipped" : ""}`, style: { width: percent(given / most), "--kept": percent(step.out / given) } }),
    step.skipped ? "skipped" : figure,
    [
      step.place && html("p", {}, step.place),
      step.skipped && html("p", {}, `Skipped: ${step.skipped}`),
      step.merges && html("p", {}, brought.join(", ")),
      step.duplicates > 0 && html("p", {}, `Merged ${plural(step.duplicates, "duplicate")}, which loses no item`),
      step.dropped && [html("p", {}, `Dropped ${plural(step.dropped.length, "item")}`), listing(step.dropped, (id) => item(id))],
      step.moved && [html("p", {}, `Moved ${plural(step.moved.length, "item")}`),
        listing(step.moved.toSorted((a, b) => a.to - b.to), (move) => item(move.id, `${move.id} ${move.from}→${move.to}`))],
    ]);
}

export function drawSteps({ steps, entries }, askWhy) {
  const most = Math.max(1, ...steps.map(distinctIn));
  const passes = [...Map.groupBy(steps, (step) => step.pass)];
  showLines(byId("funnel"), passes.map(([pass, group]) =>
    [passes.length > 1 && html("h3", {}, pass), group.map((step) => stepLine(step, entries, most, askWhy))]));
}
