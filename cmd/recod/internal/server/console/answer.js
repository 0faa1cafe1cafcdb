// Ties what is shown to the request that asked for it. One request is under way at a time. Until it is answered, the
// parts of the page with the class "answer" are marked as old and cannot be used. A late answer is dropped.

import { byId, say } from "./dom.js";

// An answer that comes within this time replaces the old one with no notice between them.
const PATIENCE_MS = 250;

let current = new AbortController();
const shown = new Map(); // what each view's answer is an answer to, in words
const busy = new Set(); // the views whose answer is not that of their latest request
let focusKey; // the data-focus of the button that had the focus before it was locked

function lockAnswers() {
  focusKey = document.activeElement.dataset.focus ?? focusKey;
  const isUnasked = byId("request").matches(".unasked:not([hidden])");
  for (const part of document.querySelectorAll(".answer")) {
    part.inert = isUnasked || busy.has(part.closest("section").id);
  }
}

// restoreFocus gives the focus to the button that has taken the place of the one that had it.
function restoreFocus(view) {
  const successor = [...byId(view).querySelectorAll("[data-focus]")].find(({ dataset }) => dataset.focus === focusKey);
  if (document.activeElement === document.body) successor?.focus({ preventScroll: true });
  focusKey = undefined;
}

function markOld(view, subject, reason) {
  byId(view).classList.add("old");
  const whose = shown.get(view) === subject ? "" : `, for ${shown.get(view)}`;
  say(byId("old"), [reason, shown.has(view) && `This is the old answer${whose}.`].filter(Boolean).join(" "));
}

// setUnasked says whether the form has been changed since its request was made. The answer is then not the form's.
export function setUnasked(isChanged) {
  byId("request").classList.toggle("unasked", isChanged);
  lockAnswers();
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
  busy.add(view);
  lockAnswers();
  const timer = setTimeout(() => signal.aborted || markOld(view, subject, `Waiting for ${subject}.`), PATIENCE_MS);
  try {
    await fetchAndDraw(signal);
    if (signal.aborted) return;
    shown.set(view, subject);
    busy.delete(view);
    lockAnswers();
    restoreFocus(view);
    byId(view).classList.remove("old");
    say(byId("old"));
  } catch (error) {
    if (signal.aborted) return;
    showError(error);
    markOld(view, subject);
  } finally {
    clearTimeout(timer);
  }
}

export const showError = (error) => say(byId("error"), error.message);
