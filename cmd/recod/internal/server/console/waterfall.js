// Draws a request's reads on a time axis.

import { tierColour } from "./colours.js";
import { byId, html, show, swatch } from "./dom.js";
import { percent } from "./format.js";
import { line, listing, showLines } from "./lines.js";

const ms = (x) => `${x.toFixed(2)} ms`;
const tierName = (tier) => tier || "no answer";

function readLine(read, took) {
  const keys = read.keys ?? [];
  const parts = [...Map.groupBy(keys, (key) => key.tier)].map(([tier, group]) =>
    html("i", { style: { flex: String(group.length), background: tierColour(tier) } }));
  const place = { left: percent(read.start_ms / took), width: percent((read.end_ms - read.start_ms) / took) };
  return line(`${read.source} ${read.pass}`,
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
  const outcomes = others.map((read) => html("p", {}, `${read.source}: ${read.outcome}`));
  showLines(byId("waterfall"),
    asked.map((read) => readLine(read, took)),
    others.length > 0 && line("others", html("small", {}, `${others.length} with no read`), "", "", outcomes));
}
