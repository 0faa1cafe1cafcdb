// The console's entry point. It shows the view that the address names, and again whenever the address or the rules change.

import { go, readAddress, setScenes, watchAddress } from "./address.js";
import { cancel } from "./answer.js";
import { followDaemon } from "./daemon.js";
import { byId, say } from "./dom.js";
import { showDraft } from "./draft.js";
import { showExperiments } from "./experiments.js";
import { showExplain } from "./explain.js";
import { forgetCursors } from "./feed.js";
import { addSample, drawLive } from "./live.js";
import { forgetUsers } from "./users.js";

const VIEWS = { explain: showExplain, draft: showDraft, experiments: showExperiments, live: drawLive };
const tabs = document.querySelectorAll("[data-view]");

let rules;

function showView() {
  if (!rules) return;
  const { view, scene } = readAddress();
  const hasRequest = view === "explain" || view === "draft";
  document.title = `${view}${hasRequest ? ` ${scene}` : ""} · recod console`;
  for (const tab of tabs) {
    tab.setAttribute("aria-pressed", String(tab.dataset.view === view));
    byId(tab.dataset.view).hidden = tab.dataset.view !== view;
  }
  byId("request").hidden = !hasRequest;
  say(byId("ignored"));
  cancel();
  VIEWS[view](rules);
}

function setRules(loaded) {
  if (loaded.digest !== rules?.digest) forgetCursors();
  forgetUsers();
  rules = loaded;
  setScenes(rules);
  showView();
}

for (const tab of tabs) tab.addEventListener("click", () => go({ view: tab.dataset.view }));
watchAddress(showView);
followDaemon(setRules, addSample);
