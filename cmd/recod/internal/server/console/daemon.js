// Polls the daemon, shows its status, and asks for the token when the daemon wants one.

import { cancel, showError } from "./answer.js";
import { call, Forbidden, setToken, Unauthorised } from "./api.js";
import { byId, onSubmit, say } from "./dom.js";
import { clock } from "./format.js";

const POLL_MS = 1000;
// A frozen daemon keeps its connections open, so only a timeout shows that it is gone.
const TIMEOUT_MS = 3000;

let tokenEntered = () => {};

function showStatus(kind, text) {
  byId("status").className = `pill ${kind}`;
  say(byId("status"), text);
}

// awaitToken shows the form in place of the console, and waits for a token to be entered.
function awaitToken(wasWrong) {
  document.querySelector("main").hidden = true;
  cancel();
  byId("login").hidden = false;
  byId("token").focus();
  say(byId("login-error"), wasWrong && "That is not the token.");
  showStatus("warn", "locked");
  return new Promise((resolve) => {
    tokenEntered = resolve;
  });
}

function unlock() {
  document.querySelector("main").hidden = false;
  byId("login").hidden = true;
  byId("login").reset();
}

// poll returns the daemon's counters. It adds the rules, unless their last reload was at loadedAt. It returns neither if
// the daemon does not answer.
async function poll(loadedAt, hasTriedToken = false) {
  try {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const counters = await call("counters", { signal });
    return { counters, rules: counters.reload.at !== loadedAt && (await call("rules", { signal })) };
  } catch (error) {
    if (error instanceof Forbidden) showError(error);
    if (!(error instanceof Unauthorised)) return {};
    await awaitToken(hasTriedToken);
    return poll(undefined, true);
  }
}

// followDaemon polls for as long as the tab is open. It calls onRules with the rules at first, after each reload and
// after each outage. It calls onPoll after each poll, with the counters, or with nothing if there was no answer.
export function followDaemon(onRules, onPoll) {
  let answeredAt;
  async function pollOnce(loadedAt) {
    const { counters, rules } = await poll(loadedAt);
    setTimeout(pollOnce, POLL_MS, counters?.reload.at);
    if (counters) answeredAt = Date.now();
    if (!counters) showStatus("bad", answeredAt ? `no answer since ${clock(answeredAt)}` : "no answer");
    else if (counters.reload.problems.length > 0) showStatus("bad", "reload failed");
    else showStatus("good", `rules ${counters.digest}`);
    if (rules) {
      unlock();
      onRules(rules);
    }
    onPoll(counters);
  }
  pollOnce();
}

onSubmit("login", () => {
  setToken(byId("token").value.trim());
  tokenEntered();
});
