// Draws a request's explanation: the waterfall of its reads, and the funnel of its steps.

import { byId, html, plural, show, swatch, tierColour } from "./dom.js";

const MAX_LISTED = 60;
const ms = (x) => `${x.toFixed(2)} ms`;
const percent = (share) => `${100 * share}%`;
const tierName = (tier) => tier || "no answer";

// listing draws the first MAX_LISTED of all, and says how many more there are.
function listing(all, draw) {
  return [all.slice(0, MAX_LISTED).map(draw), all.length > MAX_LISTED && html("span", {}, `and ${all.length - MAX_LISTED} more`)];
}

// line is one row of the waterfall or funnel, which opens to show its details.
const line = (name, track, figure, details) =>
  html("details", { class: "line" },
    html("summary", {}, html("span", { class: "name" }, name), html("span", { class: "track" }, track), html("small", {}, figure)),
    html("div", { class: "more" }, details));

function readLine(read, took) {
  const keys = read.keys ?? [];
  const parts = [...Map.groupBy(keys, (key) => key.tier)].map(([tier, group]) =>
    html("i", { style: { flex: String(group.length), background: tierColour(tier) } }));
  const place = { left: percent(read.start_ms / took), width: percent((read.end_ms - read.start_ms) / took) };
  return line(
    [read.source, keys.length > 1 && html("small", {}, ` × ${keys.length}`), read.pass && read.pass !== "recall" && html("small", {}, ` ${read.pass}`)],
    html("span", { class: `bar${read.failed ? " failed" : ""}`, style: place }, parts),
    read.failed ? html("span", { class: "bad" }, "failed") : ms(read.end_ms - read.start_ms),
    [html("p", {}, read.outcome), listing(keys, (key) => swatch(tierColour(key.tier), `${key.key}: ${key.state}, ${tierName(key.tier)}`))]);
}

export function drawReads({ reads, took_ms: took }) {
  const tiers = new Set(reads.flatMap((read) => read.keys ?? []).map((key) => key.tier));
  show(byId("tiers"), [...tiers].map((tier) => swatch(tierColour(tier), tierName(tier))));
  show(byId("took"), `the request took ${ms(took)}`);
  const asked = reads.filter((read) => read.keys || read.failed);
  const others = reads.filter((read) => !read.keys && !read.failed);
  show(byId("waterfall"),
    asked.map((read) => readLine(read, took)),
    others.length > 0 && line(html("small", {}, `${others.length} with no read`), "", "", others.map((read) => html("p", {}, `${read.source}: ${read.outcome}`))));
}

function stepLine(step, entries, most, askWhy) {
  const item = (id, label = id) => html("button", { type: "button", class: "id", click: () => askWhy(id) }, label);
  const figure = [step.out, step.in > step.out && html("span", { class: "lost" }, ` −${step.in - step.out}`)];
  return line(
    [step.name, step.rule && html("code", { title: step.rule }, step.rule)],
    html("span", { class: `bar kept${step.skipped ? " skipped" : ""}`, style: { width: percent(step.in / most), "--kept": percent(step.out / (step.in || 1)) } }),
    step.skipped ? "skipped" : figure,
    [
      step.place && html("p", {}, step.place),
      step.skipped && html("p", {}, `Skipped: ${step.skipped}`),
      step.merges && html("p", {}, entries.filter(({ pass }) => pass === step.pass).map((e) => `${e.name} ${e.skipped ? "skipped" : e.items}`).join(", ")),
      step.dropped && [html("p", {}, `Dropped ${plural(step.dropped.length, "item")}`), listing(step.dropped, (id) => item(id))],
      step.moved && [html("p", {}, `Moved ${plural(step.moved.length, "item")}`),
        listing(step.moved.toSorted((a, b) => a.to - b.to), (move) => item(move.id, `${move.id} ${move.from}→${move.to}`))],
    ]);
}

export function drawSteps({ steps, entries }, askWhy) {
  const most = Math.max(1, ...steps.map((step) => step.in));
  const passes = [...Map.groupBy(steps, (step) => step.pass)];
  show(byId("funnel"), passes.map(([pass, group]) => [passes.length > 1 && html("h3", {}, pass), group.map((step) => stepLine(step, entries, most, askWhy))]));
}
