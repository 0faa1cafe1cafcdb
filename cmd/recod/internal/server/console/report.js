// Draws an experiment's report: the conclusion, and for each goal a table and a chart of the lift over time.

import { ceiling, chart } from "./chart.js";
import { nthColour } from "./colours.js";
import { html, notice, show, swatch, table } from "./dom.js";
import { clock, moment, short, signed, whole } from "./format.js";

const DAY_MS = 86_400_000;
const VERDICT_CLASSES = { better: "good", worse: "bad" };

const asPercent = (share) => `${short(100 * share)}%`;
const asLift = (lift) => `${signed(100 * lift)}%`;
const armColour = (report, arm) => nthColour(report.arm_names.indexOf(arm));

export const sharesOf = (phase) => phase.arm_names.map((arm) => `${arm} ${asPercent(phase.shares[arm])}`).join(", ");

// MEASURES are the two ways to compare an arm with the control. The lift has no interval while the control's mean cannot be told from 0.
const MEASURES = {
  lift: { name: "lift", value: "lift", low: "lift_low", high: "lift_high", write: asLift },
  difference: { name: "difference", value: "difference", low: "low", high: "high", write: signed },
};

function armRow(report, goal, measure, arm) {
  const result = report.arms[arm].goals[goal.name];
  const mean = result.mean === undefined ? "–" : (goal.share ? asPercent : short)(result.mean);
  if (arm === report.arm_names[0]) return [arm, mean, "", "", "", ""];
  const [value, low, high] = [measure.value, measure.low, measure.high].map((member) => result[member]);
  return [
    swatch(armColour(report, arm), arm),
    mean,
    low === undefined ? "–" : measure.write(value),
    low === undefined ? (report.withheld ? "–" : "none yet") : `${measure.write(low)} to ${measure.write(high)}`,
    html("b", { class: VERDICT_CLASSES[result.verdict] }, report.withheld ? "withheld" : result.verdict),
    result.more_users ? `about ${whole(result.more_users)}` : low !== undefined && result.verdict === "undecided" && "too many to tell",
  ];
}

function historyChart(report, goal, measure, width) {
  const series = report.arm_names.slice(1).map((arm) => ({
    colour: armColour(report, arm),
    points: report.history.map(({ time, arms }) => {
      const result = arms[arm]?.goals[goal.name] ?? {};
      return { time: Date.parse(time), value: result[measure.value], low: result[measure.low], high: result[measure.high] };
    }),
  }));
  // The first intervals are so wide that a scale which fitted them would flatten the rest.
  const latest = series.flatMap(({ points }) => points.findLast(({ low }) => low !== undefined) ?? []);
  if (latest.length === 0) return html("p", { class: "hint" }, "There is no interval to draw.");
  const top = ceiling(1.5 * Math.max(...latest.flatMap(({ low, high }) => [-low, high])));
  const lowest = Math.min(...latest.map(({ low }) => low));
  const bottom = measure === MEASURES.lift && lowest >= -1 ? Math.max(-top, -1) : -top;
  const times = [report.history[0], report.history.at(-1)].map(({ time }) => Date.parse(time));
  const writeTime = times[1] - times[0] < DAY_MS ? clock : moment;
  return chart(series, {
    width,
    timeAxis: times.map((time) => [time, writeTime(time)]),
    valueAxis: [bottom, 0, top].map((value) => [value, value === 0 ? "0" : measure.write(value)]),
    label: `The ${measure.name} of ${goal.name} and its interval, over time`,
  });
}

function goalCard(report, goal, i) {
  const lacksLift = ({ low, lift_low }) => low !== undefined && lift_low === undefined;
  const measure = report.arm_names.some((arm) => lacksLift(report.arms[arm].goals[goal.name])) ? MEASURES.difference : MEASURES.lift;
  const role = [i === 0 ? "decides" : "guards", goal.less_is_better && "less is better"].filter(Boolean).join(" · ");
  const headings = ["arm", "mean", measure.name, "95% interval", "verdict", "more users needed"];
  const plot = html("div", {});
  const card = html("div", { class: "card goal" },
    html("h2", {}, goal.name, html("small", {}, role)),
    html("div", { class: "scrolls" }, table(headings, report.arm_names.map((arm) => armRow(report, goal, measure, arm)))),
    plot);
  return { card, drawPlot: () => show(plot, historyChart(report, goal, measure, plot.clientWidth)) };
}

export function drawReport(element, report) {
  const users = report.arm_names.map((arm) => `${whole(report.arms[arm].users)} in ${arm}`).join(", ");
  const goals = report.goals.map((goal, i) => goalCard(report, goal, i));
  show(element,
    html("div", { class: "card", id: "conclusion" },
      report.withheld ? notice("warn", report.conclusion) : html("p", { class: "lead" }, report.conclusion),
      report.notes?.map((note) => html("p", {}, note)),
      html("small", {}, `Users: ${users}. A band begins once the arms have enough users, and stays valid however often you look. A goal is decided once its band leaves the line at 0.`)),
    html("div", { class: "goals" }, goals.map(({ card }) => card)));
  for (const { drawPlot } of goals) drawPlot(); // A plot's width is known only now.
}
