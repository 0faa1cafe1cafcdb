// Charts of the daemon's counters, from when the console was opened.

import { drawChart } from "./chart.js";
import { byId, html, palette, short, show, tierColour } from "./dom.js";

const POINTS = 300;
const samples = [];
const nameColour = palette();
const OUTCOME_COLOURS = { ok: "var(--c0)", degraded: "var(--warn)", unavailable: "var(--bad)", overload: "var(--c5)", invalid: "var(--c4)", canceled: "var(--faint)" };

// between returns a figure for each two consecutive samples. The function figure is given growth, which says
// how much a counter rose, and the seconds between the samples. A counter that falls, after a restart, rose by 0.
function between(figure) {
  return samples.slice(1).map((sample, i) => {
    const growth = (read) => Math.max(0, (read(sample) ?? 0) - (read(samples[i]) ?? 0));
    return figure(growth, (sample.time - samples[i].time) / 1000);
  });
}

const rates = (group, colour) =>
  Object.keys(samples.at(-1)[group]).map((name) =>
    ({ name, colour: colour(name), values: between((growth, seconds) => growth((sample) => sample[group][name]) / seconds) }));

// quantile interpolates within the histogram's bucket, as Prometheus does.
function quantile(share) {
  const { seconds, within } = samples.at(-1);
  return between((growth) => {
    const counts = within.map((_, i) => growth((sample) => sample.within[i]));
    const rank = share * counts.at(-1);
    if (rank === 0) return NaN;
    const i = counts.findIndex((count) => count >= rank);
    const low = seconds[i - 1] ?? 0;
    const below = counts[i - 1] ?? 0;
    return 1000 * (low + (((seconds[i] ?? low) - low) * (rank - below)) / (counts[i] - below));
  });
}

const hitRates = () =>
  Object.keys(samples.at(-1).reads).map((tier) => ({
    name: tier,
    colour: tierColour(tier),
    values: between((growth) => {
      const [hit, stale, miss, failure] = ["hit", "stale", "miss", "failure"].map((result) => growth((sample) => sample.reads[tier]?.[result]));
      return (100 * (hit + stale)) / (hit + stale + miss + failure);
    }),
  }));

function drawReload({ digest, reload }) {
  const when = new Date(reload.at).toLocaleString();
  show(byId("reload"),
    reload.problems.length === 0
      ? html("p", {}, `The rules ${digest} were loaded at ${when}.`)
      : html("p", { class: "notice bad" }, `The files were refused at ${when}. The rules ${digest} stay active.`),
    reload.problems.map(({ path, line, column, message, hint }) =>
      html("p", {}, path && html("code", {}, `${path}:${line}:${column}`), ` ${message} `, html("small", {}, hint))));
}

const whole = (n) => n.toLocaleString("en");

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${short(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

function drawCache({ cache, cache_size }) {
  const used = cache.reduce((sum, row) => sum + row.bytes, 0);
  show(byId("cache-facts"), `${size(used)} of ${size(cache_size)}; counts are since the daemon started`);
  const line = (tag, name, figures) => html("tr", {}, html(tag, {}, name), figures.map((figure) => html(tag, { class: "number" }, figure)));
  show(byId("cache"), html("table", {},
    line("th", "source", ["entries", "size", "hits", "hit rate", "evictions"]),
    cache.map(({ source, entries, bytes, hits, misses, evictions }) =>
      line("td", source, [whole(entries), size(bytes), whole(hits), hits + misses ? `${short((100 * hits) / (hits + misses))}%` : "", whole(evictions)]))));
}

function drawAlarms({ alarms }) {
  show(byId("alarms"), alarms.length === 0 ? html("p", {}, "None is firing.") : alarms.map((alarm) => html("p", { class: "notice bad" }, alarm)));
}

export function drawLive() {
  if (byId("live").hidden || samples.length === 0) return;
  const latency = [["median", 0.5, "var(--c1)"], ["p99", 0.99, "var(--c3)"]].map(([name, share, colour]) => ({ name, colour, values: quantile(share) }));
  drawChart(byId("traffic"), rates("requests", (outcome) => OUTCOME_COLOURS[outcome]), {});
  drawChart(byId("latency"), latency, {});
  drawChart(byId("hits"), hitRates(), { max: 100 });
  drawChart(byId("degraded"), rates("degraded", nameColour), { emptyText: "No page has been degraded." });
  for (const draw of [drawCache, drawAlarms, drawReload]) draw(samples.at(-1));
}

export function addSample(sample) {
  samples.push(sample);
  samples.splice(0, samples.length - POINTS - 1);
  drawLive();
}
