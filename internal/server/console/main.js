import { drawReads, drawSteps } from "./account.js";
import { call, hasToken, latestOnly, setToken, Unauthorised } from "./api.js";
import { byId, plural, say, show } from "./dom.js";
import { compare, setLiveFiles } from "./draft.js";
import { drawGraph } from "./graph.js";
import { addSample, drawLive } from "./live.js";
import { drawPage } from "./page.js";
import { drawForm, readForm } from "./request.js";

const POLL_MS = 1000;

let rules;
let shown; // the inquiry whose page is shown, with its seed and time fixed so that it can be asked again

const report = (error) => say(byId("error"), error.message);

const ask = latestOnly(async (isStale, inquiry) => {
  try {
    const now = new Date().toISOString();
    const answer = await call("explain", { ...inquiry, now });
    if (isStale()) return;
    shown = { ...inquiry, now, params: { ...inquiry.params, seed: answer.seed }, next: answer.next };
    say(byId("error"));
    say(byId("because"));
    drawAnswer(answer);
    await compare({ inquiry: shown, answer });
  } catch (error) {
    if (!isStale()) report(error);
  }
});

function drawAnswer(answer) {
  const arms = Object.entries(answer.experiments ?? {}).map(([name, arm]) => `${name}: ${arm}`);
  show(byId("page-facts"), answer.items && [plural(answer.items.length, "item"), `seed ${answer.seed}`, ...arms].join(" · "));
  drawPage(byId("page"), answer);
  byId("next").hidden = !answer.next;
  drawGraph(byId("graph"), answer.graph, answer.explain.reads);
  drawReads(answer.explain);
  drawSteps(answer.explain, askWhy);
}

async function askWhy(id) {
  byId("why-id").value = id;
  try {
    const answer = await call("explain", { ...(shown ?? readForm()), why: id });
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
  drawForm(rules);
  setLiveFiles(rules.files);
  await ask(readForm());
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
byId("next").addEventListener("click", () => ask({ ...shown, params: { ...shown.params, cursor: shown.next } }));
addEventListener("hashchange", () => rules && loadRules().catch(report));
for (const button of document.querySelectorAll("[data-view]")) button.addEventListener("click", () => showView(button.dataset.view));
poll();
