// The console's entry point. It polls the daemon, and connects the forms to the views.

import { call, hasToken, latestOnly, setToken, Unauthorised } from "./api.js";
import { byId, plural, say, show } from "./dom.js";
import { compare, setLiveFiles } from "./draft.js";
import { drawReads, drawSteps } from "./explanation.js";
import { drawGraph } from "./graph.js";
import { addSample, drawLive } from "./live.js";
import { drawPage } from "./page.js";
import { drawForm, readForm, within } from "./request.js";

const POLL_MS = 1000;
// Stands in for the live rules' answer when only the draft has the scene.
const ONLY_IN_DRAFT = {
  refused: "Only the draft has this scene.", graph: { nodes: [{ name: "no such scene", kind: "scene" }], edges: [] },
  explain: { reads: [], entries: [], steps: [], took_ms: 0 },
};

let rules;
let drafted; // the outline of the latest draft with no errors, as JSON
let shown; // the answer that is shown, and its inquiry, with the seed and time fixed so that it can be asked again

const report = (error) => say(byId("error"), error.message);

// ask requests a page and shows it. before is the number of items on the feed's earlier pages.
const ask = latestOnly(async (isStale, inquiry, before = 0) => {
  try {
    const now = new Date().toISOString();
    const isLive = rules.scenes.some(({ name }) => name === inquiry.scene);
    const answer = isLive ? await call("explain", { ...within(rules, inquiry), now }) : ONLY_IN_DRAFT;
    if (isStale()) return;
    answer.before = before;
    shown = { inquiry: { ...inquiry, now, params: { seed: answer.seed, ...inquiry.params } }, answer };
    say(byId("error"));
    say(byId("because"));
    drawAnswer(answer);
    await compare(shown);
  } catch (error) {
    if (!isStale()) report(error);
  }
});

function askNext() {
  const { inquiry, answer } = shown;
  ask({ ...inquiry, params: { ...inquiry.params, cursor: answer.next } }, answer.before + answer.items.length);
}

function drawAnswer(answer) {
  const arms = Object.entries(answer.experiments ?? {}).map(([name, arm]) => `${name}: ${arm}`);
  show(byId("page-facts"), answer.items && [plural(answer.items.length, "item"), `seed ${answer.seed}`, ...arms].join(" · "));
  drawPage(byId("page"), answer);
  byId("next").hidden = !answer.next;
  drawGraph(byId("graph"), answer.graph, answer.explain.reads);
  drawReads(answer.explain);
  drawSteps(answer.explain, askWhy);
}

async function askWhy(idOrTitle) {
  const id = shown?.answer.items?.find(({ fields }) => fields?.title === idOrTitle)?.id ?? idOrTitle;
  byId("why-id").value = id;
  try {
    const answer = await call("explain", { ...within(rules, shown?.inquiry ?? readForm()), why: id });
    say(byId("because"), answer.explain.why ?? answer.refused);
    byId("because").scrollIntoView({ block: "nearest", behavior: "smooth" });
  } catch (error) {
    report(error);
  }
}

async function loadRules() {
  rules = await call("rules");
  document.querySelector("main").hidden = false;
  byId("login").hidden = true;
  const unknown = drawForm(rules);
  drafted = outlineOf(rules);
  setLiveFiles(rules.files, offerDraft);
  await ask(readForm());
  if (unknown) say(byId("error"), `The rules have no scene "${unknown}", so this is the first that they have.`);
}

const outlineOf = ({ scenes, params, experiments }) => JSON.stringify([scenes, params, experiments]);

// offerDraft adds a draft's own scenes, params and experiments to the form.
function offerDraft(draft) {
  if (outlineOf(draft) === drafted) return;
  drafted = outlineOf(draft);
  readForm(); // saves what has been typed in the address, where drawForm finds it
  drawForm(rules, draft);
}

function showStatus(kind, text) {
  byId("status").className = `pill ${kind}`;
  say(byId("status"), text);
}

async function poll() {
  try {
    const sample = await call("counters");
    if (sample.digest !== rules?.digest) await loadRules();
    addSample(sample);
    const failed = sample.reload.problems.length > 0;
    showStatus(failed ? "bad" : "good", failed ? "reload failed" : `rules ${sample.digest}`);
  } catch (error) {
    if (error instanceof Unauthorised) {
      byId("login").hidden = false;
      say(byId("login-error"), hasToken() ? error.message : "");
      showStatus("warn", "locked");
      return;
    }
    showStatus("bad", "no answer");
  }
  setTimeout(poll, POLL_MS);
}

function onSubmit(id, act) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    act();
  });
}

function showView(view) {
  for (const button of document.querySelectorAll("[data-view]")) {
    button.setAttribute("aria-pressed", String(button.dataset.view === view));
    byId(button.dataset.view).hidden = button.dataset.view !== view;
  }
  byId("request").hidden = view === "live";
  drawLive();
  compare();
}

onSubmit("request", () => ask(readForm()));
onSubmit("why", () => askWhy(byId("why-id").value.trim()));
onSubmit("login", () => {
  setToken(byId("token").value.trim());
  poll();
});
byId("request").addEventListener("change", ({ target }) => target.matches("select") && ask(readForm()));
byId("next").addEventListener("click", askNext);
addEventListener("hashchange", () => rules && loadRules().catch(report));
for (const button of document.querySelectorAll("[data-view]")) button.addEventListener("click", () => showView(button.dataset.view));
poll();
