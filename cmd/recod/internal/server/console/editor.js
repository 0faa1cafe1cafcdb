// A plain text area over a coloured copy of its lines, in which errors are marked.

import { byId, html, show } from "./dom.js";

// The daemon sends this in place of a line that may hold a secret.
const HIDDEN = "# (hidden)";
// Matches a YAML comment, quoted text or key, each in its own group.
const TOKENS = /((?:^|\s)#.*$)|("(?:[^"\\]|\\.)*"|'[^']*')|([\p{L}_][\p{L}\p{N}_]*(?=:(?:\s|$)))/gu;

let openPath;

// startOf returns the offset of a line, which counts from 0.
const startOf = (lines, line) => lines.slice(0, line).reduce((sum, above) => sum + above.length + 1, 0);

function coloured(line) {
  const parts = [];
  let end = 0;
  for (const match of line.matchAll(TOKENS)) {
    const kind = ["comment", "quoted", "key"][match.slice(1).findIndex(Boolean)];
    parts.push(line.slice(end, match.index), html("span", { class: kind }, match[0]));
    end = match.index + match[0].length;
  }
  return [...parts, line.slice(end)];
}

function syncScroll() {
  const { scrollLeft, scrollTop } = byId("text");
  byId("lines").style.transform = `translate(${-scrollLeft}px, ${-scrollTop}px)`;
}

// changeText replaces the open file's text with a later version. The caret stays in its line, wherever that has moved to.
function changeText(text) {
  const area = byId("text");
  const { value, selectionStart, scrollTop } = area;
  const aboveCaret = value.slice(0, selectionStart).split("\n");
  const was = aboveCaret.length - 1;
  const line = value.split("\n")[was];
  const lines = text.split("\n");
  const copies = [...lines.keys()].filter((i) => lines[i] === line);
  const now = copies.sort((a, b) => Math.abs(a - was) - Math.abs(b - was))[0] ?? was;
  const at = startOf(lines, now) + aboveCaret.at(-1).length;
  area.value = text;
  area.setSelectionRange(at, at);
  area.scrollTop = scrollTop;
}

// drawText shows a file, and marks its problems. If the editor has that text, it keeps its undo history.
export function drawText({ path, text }, problems) {
  if (path !== openPath) {
    openPath = path;
    byId("text").disabled = false;
    byId("text").value = text;
    byId("text").setSelectionRange(0, 0);
    byId("text").scrollTo(0, 0);
  } else if (byId("text").value !== text) {
    changeText(text);
  }
  byId("not-copied").hidden = true;
  show(byId("lines"), text.split("\n").map((line, i) => {
    const here = problems.filter((problem) => problem.line === i + 1);
    const mark = here.length === 0 ? undefined : here.every((problem) => problem.warning) ? "warned" : "invalid";
    return html("div", { class: mark, "data-line": i + 1 }, coloured(line), here.length > 0 && html("em", {}, here[0].message));
  }));
  syncScroll();
}

// goTo moves the caret to a line and column, which count from 1. A column counts code points.
export function goTo(line, column = 1) {
  const text = byId("text");
  const lines = text.value.split("\n");
  const at = startOf(lines, line - 1) + [...(lines[line - 1] ?? "")].slice(0, column - 1).join("").length;
  text.focus();
  text.setSelectionRange(at, at);
  text.scrollTop = (byId("lines").children[line - 1]?.offsetTop ?? 0) - text.clientHeight / 2;
}

byId("text").addEventListener("scroll", syncScroll);

// refuseHiddenLines stops a copy of text that lacks its hidden lines, since pasting that over the file would delete them.
function refuseHiddenLines(event) {
  const { value, selectionStart, selectionEnd } = byId("text");
  const hasHidden = value.slice(selectionStart, selectionEnd).includes(HIDDEN);
  byId("not-copied").hidden = !hasHidden;
  if (hasHidden) event.preventDefault();
}

for (const name of ["copy", "cut", "dragstart"]) byId("text").addEventListener(name, refuseHiddenLines);
