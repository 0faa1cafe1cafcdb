// Ties what is shown to the request that asked for it. One request is under way at a time. Until it is answered, the
// parts of the page with the class "answer" are marked as old and cannot be used. A late answer is dropped.

import { byId, say } from "./dom.js";

// An answer that comes within this time replaces the old one with no notice between them.
const PATIENCE_MS = 250;

let current = new AbortController();
const shown = new Map(); // what each view's answer is an answer to, in words

function setBusy(view, isBusy) {
  for (const part of byId(view).querySelectorAll(".answer")) part.inert = isBusy;
}

function markOld(view, reason) {
  byId(view).classList.add("old");
  say(byId("old"), [reason, shown.has(view) && `This is the old answer, for ${shown.get(view)}.`].filter(Boolean).join(" "));
}

// cancel drops the request that is under way, and the notices about it.
export function cancel() {
  current.abort();
  current = new AbortController();
  say(byId("error"));
  say(byId("old"));
}

// answerWith fills a view. subject says what is asked. fetchAndDraw is given a signal that is aborted once its answer
// is no longer wanted.
export async function answerWith(view, subject, fetchAndDraw) {
  cancel();
  const { signal } = current;
  setBusy(view, true);
  const timer = setTimeout(() => signal.aborted || markOld(view, `Waiting for ${subject}.`), PATIENCE_MS);
  try {
    await fetchAndDraw(signal);
    if (signal.aborted) return;
    shown.set(view, subject);
    setBusy(view, false);
    byId(view).classList.remove("old");
    say(byId("old"));
  } catch (error) {
    if (signal.aborted) return;
    showError(error);
    markOld(view);
  } finally {
    clearTimeout(timer);
  }
}

export const showError = (error) => say(byId("error"), error.message);
