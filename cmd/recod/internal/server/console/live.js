// The Live view: charts of the daemon's counters, its alarms, its last reload and its cache.

import { ceiling, chart } from "./chart.js";
import { palette, tierColour } from "./colours.js";
import { byId, html, notice, say, show, swatch, table } from "./dom.js";
import { clock, short, size, whole } from "./format.js";
import { hitRates, keepSample, LONGEST_STEP_MS, latencies, latestSample, rates, timeSpan } from "./samples.js";

const causeColour = palette();
const OUTCOME_COLOURS = { ok: "var(--c0)", degraded: "var(--warn)", unavailable: "var(--bad)", overload: "var(--c5)", invalid: "var(--c4)", canceled: "var(--faint)" };

let isAnswering = true;

// drawChart draws series of { name, colour, points }, with each one's present value. max fixes the top of the scale.
// emptyText is shown if there are no series.
function drawChart(id, series, { max, emptyText } = {}) {
  const values = series.flatMap(({ points }) => points.map(({ value }) => value)).filter(Number.isFinite);
  const top = max ?? ceiling(Math.max(0, ...values));
  const [from, now] = timeSpan();
  const present = (points) => {
    const last = points.findLast(({ value }) => Number.isFinite(value));
    return isAnswering && last && now - last.time <= LONGEST_STEP_MS ? short(last.value) : "–";
  };
  show(byId(id),
    chart(series, {
      width: byId(id).clientWidth,
      timeAxis: [[from, clock(from)], [now, "now"]],
      valueAxis: [0, top / 2, top].map((value) => [value, short(value)]),
      label: `From ${clock(from)} to now`,
    }),
    html("div", { class: "legend" },
      series.map(({ name, colour, points }) => swatch(colour, [`${name} `, html("b", {}, present(points))])),
      series.length === 0 && emptyText));
}

function drawCharts({ requests, reads, degraded }) {
  const seriesOf = (group, colour, points) => Object.keys(group).map((name) => ({ name, colour: colour(name), points: points(name) }));
  drawChart("traffic", seriesOf(requests, (outcome) => OUTCOME_COLOURS[outcome], (outcome) => rates("requests", outcome)));
  drawChart("latency", [{ name: "median", colour: "var(--c1)", points: latencies(0.5) }, { name: "p99", colour: "var(--c3)", points: latencies(0.99) }]);
  drawChart("hits", seriesOf(reads, tierColour, hitRates), { max: 100 });
  drawChart("degraded", seriesOf(degraded, causeColour, (cause) => rates("degraded", cause)), { emptyText: "No page has been degraded." });
}

function drawReload({ digest, reload }) {
  const when = new Date(reload.at).toLocaleString();
  show(byId("reload"),
    reload.problems.length === 0
      ? html("p", {}, `The rules ${digest} were loaded at ${when}.`)
      : notice("bad", `The files were refused at ${when}. The rules ${digest} stay active.`),
    reload.problems.map(({ path, line, column, message, hint }) =>
      html("p", {}, path && html("code", {}, `${path}:${line}:${column}`), ` ${message}`, hint && html("small", {}, ` (${hint})`))));
}

function drawCache({ cache, cache_size }) {
  const used = cache.reduce((sum, row) => sum + row.bytes, 0);
  show(byId("cache-facts"), `${size(used)} of ${size(cache_size)}; counts are since the daemon started`);
  show(byId("cache"), table(["source", "entries", "size", "hits", "hit rate", "evictions"],
    cache.map(({ source, entries, bytes, hits, misses, evictions }) =>
      [source, whole(entries), size(bytes), whole(hits), hits + misses ? `${short((100 * hits) / (hits + misses))}%` : "", whole(evictions)])));
}

function drawAlarms({ alarms }) {
  show(byId("alarms"), alarms.length === 0 ? html("p", {}, "None is firing.") : alarms.map((alarm) => notice("bad", alarm)));
}

export function drawLive() {
  const sample = latestSample();
  if (byId("live").hidden || !sample) return;
  for (const draw of [drawCharts, drawCache, drawAlarms, drawReload]) draw(sample);
  byId("latest").classList.toggle("faded", !isAnswering);
  say(byId("error"), !isAnswering && `The daemon has not answered since ${clock(sample.seenAt)}. Its alarms, reload and cache are as of then.`);
}

// addSample takes the counters of a poll, or nothing if the poll had no answer.
export function addSample(counters) {
  isAnswering = Boolean(counters);
  if (counters) keepSample(counters);
  drawLive();
}
