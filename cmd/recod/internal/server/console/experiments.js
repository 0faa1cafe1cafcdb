// The Experiments view: which experiment and phase to judge, and when to judge it again.

import { go, readAddress } from "./address.js";
import { answerWith } from "./answer.js";
import { call } from "./api.js";
import { byId, offer, onSubmit, show } from "./dom.js";
import { clock, moment } from "./format.js";
import { drawReport, sharesOf } from "./report.js";

const REFRESH_MS = 5000;
// Judging reads the whole journal, so a report that takes longer is refreshed only on request.
const CHEAP_MS = 250;

let report;

function offerPhases(phases, chosen) {
  const options = phases.map((phase) => [String(phase.number), `${phase.number}: ${sharesOf(phase)}, from ${moment(phase.from)}`]);
  offer(byId("phase"), [["", "the latest"], ...options], chosen);
}

// refreshSoon judges again after a pause. It waits while text is selected, since drawing would undo the selection.
function refreshSoon(rules, signal) {
  setTimeout(() => {
    if (signal.aborted) return;
    if (getSelection().isCollapsed) showExperiments(rules);
    else refreshSoon(rules, signal);
  }, REFRESH_MS);
}

export function showExperiments(rules) {
  const names = rules.experiments.map(({ name }) => name);
  const { query } = readAddress();
  const name = query.get("_experiment") ?? names[0];
  const phase = query.get("_phase") ?? "";
  byId("no-experiments").hidden = Boolean(name);
  byId("judge").hidden = !name;
  byId("report").hidden = !name;
  if (!name) return;
  offer(byId("experiment"), [...new Set([...names, name])].map((known) => [known, known]), name);
  offerPhases(report?.experiment === name ? report.phases : [], phase);

  answerWith("experiments", `the report on ${name}${phase && `, phase ${phase}`}`, async (signal) => {
    const began = Date.now();
    report = await call(`experiment?${new URLSearchParams(phase ? { name, phase } : { name })}`, { signal });
    offerPhases(report.phases, phase);
    const isCheap = Date.now() - began < CHEAP_MS;
    show(byId("judged-at"), `from the journal at ${clock(began)}${isCheap ? `, and again every ${REFRESH_MS / 1000} seconds` : ""}`);
    drawReport(byId("report"), report);
    if (isCheap) refreshSoon(rules, signal);
  });
}

byId("experiment").addEventListener("change", ({ target }) => go({ _experiment: target.value, _phase: "" }));
byId("phase").addEventListener("change", ({ target }) => go({ _phase: target.value }));
onSubmit("judge", () => go({}));
addEventListener("resize", () => report && !byId("experiments").hidden && drawReport(byId("report"), report));
