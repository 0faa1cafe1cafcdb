// Keeps the last minutes of the daemon's counters, and works out what happened between each two samples.

const KEPT_MS = 300_000;
// Between two samples that are further apart, it is not known when anything happened.
export const LONGEST_STEP_MS = 3000;

let samples = [];

// keepSample adds a sample. Its place on a chart is by the browser's clock, since "now" is by that clock too.
export function keepSample(counters) {
  const now = Date.now();
  samples = [...samples.filter(({ seenAt }) => now - seenAt < KEPT_MS), { ...counters, seenAt: now }];
}

export const latestSample = () => samples.at(-1);

// timeSpan returns the first and the last time of the charts.
export function timeSpan() {
  const now = Date.now();
  return [Math.max(now - KEPT_MS, Math.min(now - 30_000, samples[0].seenAt)), now];
}

// between returns a point for each two consecutive samples. figure is given growth, which says how much a counter rose,
// and the seconds between the samples. A silence or a restart gives a point with no value.
function between(figure) {
  const [from] = timeSpan();
  const points = samples.slice(1).map((sample, i) => {
    const earlier = samples[i];
    const isGap = sample.seenAt - earlier.seenAt > LONGEST_STEP_MS || sample.started !== earlier.started;
    const growth = (read) => Math.max(0, (read(sample) ?? 0) - (read(earlier) ?? 0));
    return { time: sample.seenAt, value: isGap ? NaN : figure(growth, (sample.time - earlier.time) / 1000) };
  });
  return points.filter(({ time }) => time >= from);
}

// rates returns how fast a counter of a group rose, per second.
export const rates = (group, name) => between((growth, seconds) => growth((sample) => sample[group][name]) / seconds);

// latencies returns a quantile of latency, in ms. It interpolates within the histogram's bucket, as Prometheus does.
export function latencies(share) {
  const { seconds, within } = latestSample();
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

// hitRates returns the percentage of the keys asked of a tier that it had.
export const hitRates = (tier) =>
  between((growth) => {
    const [hit, stale, miss, failure] = ["hit", "stale", "miss", "failure"].map((result) => growth((sample) => sample.reads[tier]?.[result]));
    return (100 * (hit + stale)) / (hit + stale + miss + failure);
  });
