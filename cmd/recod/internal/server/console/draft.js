// The draft view: edited copies of the rule files, and their page beside the page of the live rules.

import { call, latestOnly } from "./api.js";
import { byId, html, plural, show } from "./dom.js";
import { drawLines, goTo } from "./editor.js";
import { drawPage } from "./page.js";

// How long typing must pause before the draft is checked.
const PAUSE_MS = 350;

let live = []; // the files of the live rules
let files = []; // the draft's files, each with its original text
let open = 0; // the index of the file in the editor
let problems = [];
let asked; // the latest inquiry, with the live rules' answer to it
let timer;
let onChecked;

const edited = (file) => file.text !== file.original;
const baseName = (path) => path.split(/[\\/]/).pop();

function drawFiles() {
  show(byId("files"), files.map((file, i) =>
    html("button", { type: "button", title: file.path, "aria-pressed": String(i === open), click: () => openFile(i) }, baseName(file.path), edited(file) && " •")));
  drawLines(problems.filter(({ path }) => path === files[open].path));
  show(byId("problems"), problems.map((problem) => {
    const jump = () => {
      openFile(files.findIndex(({ path }) => path === problem.path));
      goTo(problem.line, problem.column);
    };
    return html("li", { class: problem.warning ? "warn" : "bad" },
      problem.path && html("button", { type: "button", class: "id", click: jump }, `${baseName(problem.path)}:${problem.line}:${problem.column}`),
      ` ${problem.message} `, html("small", {}, problem.hint));
  }));
}

function openFile(i) {
  open = i;
  byId("text").value = files[i].text;
  drawFiles();
}

function reset() {
  files = live.map((file) => ({ ...file, original: file.text }));
  problems = [];
  byId("outdated").hidden = true;
  openFile(Math.max(0, files.findIndex(({ text }) => /^scenes:/m.test(text))));
}

// setLiveFiles resets the draft to the live files, unless that would lose an edit.
// checked is called with the outline of each draft that has no errors.
export function setLiveFiles(liveFiles, checked) {
  live = liveFiles;
  onChecked = checked;
  if (!files.some(edited)) reset();
  byId("outdated").hidden = live.length === files.length && live.every(({ text }, i) => text === files[i].original);
}

function summarise(before, after) {
  const fresh = after.filter(({ id }) => !before.some((item) => item.id === id)).length;
  if (fresh > 0 || before.length !== after.length) return `${fresh} of ${plural(after.length, "item")} new`;
  return after.every(({ id }, i) => before[i].id === id) ? "the same page" : "in another order";
}

// compare sends the draft the request that the live rules were sent, and draws both pages.
// While the draft has errors, its last page stays, dimmed.
export const compare = latestOnly(async (isStale, latest = asked) => {
  asked = latest;
  if (!asked || byId("draft").hidden) return;
  const draft = files.map(({ path, text }) => ({ path, text }));
  const answer = await call("explain", { ...asked.inquiry, draft }).catch((error) => ({ errors: [{ message: error.message }] }));
  if (isStale()) return;
  problems = answer.errors ?? answer.draft.warnings;
  if (answer.draft) onChecked(answer.draft);
  drawFiles();
  byId("draft-page").classList.toggle("outdated", Boolean(answer.errors));
  const before = asked.answer.items ?? [];
  const after = answer.items ?? [];
  if (answer.errors) {
    drawPage(byId("live-page"), asked.answer);
    show(byId("draft-facts"), html("span", { class: "bad" }, plural(problems.length, "error")));
    return;
  }
  drawPage(byId("live-page"), asked.answer, { other: after, missing: "gone" });
  drawPage(byId("draft-page"), { ...answer, before: asked.answer.before }, { other: before, missing: "new" });
  show(byId("draft-facts"), summarise(before, after));
});

byId("text").addEventListener("input", () => {
  files[open].text = byId("text").value;
  drawFiles();
  clearTimeout(timer);
  timer = setTimeout(() => compare(), PAUSE_MS);
});

byId("reset").addEventListener("click", () => {
  reset();
  compare();
});

addEventListener("beforeunload", (event) => {
  if (files.some(edited)) event.preventDefault();
});
