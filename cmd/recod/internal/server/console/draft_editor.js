// The draft's editor: a tab for each file, the open file, its problems, and Reset.

import { amend, readAddress } from "./address.js";
import { button, byId, html, say, show } from "./dom.js";
import { canUndoReset, draftFiles, editFile, isEdited, resetFile, undoReset } from "./draft_files.js";
import { drawText, goTo } from "./editor.js";

// How long typing must pause before the draft is checked.
const PAUSE_MS = 350;

let open; // the file in the editor
let problems = [];

const baseName = (path) => path.split(/[\\/]/).pop();

function openFile(path) {
  if (readAddress().query.get("_file") !== path) amend({ _file: path });
  drawEditor();
}

function problemLine(problem) {
  const jump = () => {
    openFile(problem.path);
    goTo(problem.line, problem.column);
  };
  return html("li", { class: problem.warning ? "warn" : "bad" },
    problem.path && button({ class: "id" }, jump, `${baseName(problem.path)}:${problem.line}:${problem.column}`),
    ` ${problem.message}`, problem.hint && html("small", {}, ` (${problem.hint})`));
}

// fileToOpen returns the file that the address names, or else the one that seems to declare the address's scene.
function fileToOpen(files) {
  const { scene, query } = readAddress();
  const withScenes = files.filter(({ base }) => /^scenes:/m.test(base));
  const named = files.find(({ path }) => path === query.get("_file"));
  return named ?? withScenes.find(({ base }) => base.includes(`\n  ${scene}:`)) ?? withScenes[0] ?? files[0];
}

export function drawEditor(found = problems) {
  problems = found;
  const files = draftFiles();
  open = fileToOpen(files);
  show(byId("files"), files.map((file) =>
    button({ title: file.path, "aria-pressed": String(file === open) }, () => openFile(file.path), baseName(file.path), isEdited(file) && " •")));
  drawText(open, problems.filter(({ path }) => path === open.path));
  show(byId("problems"), problems.map(problemLine));
  const conflicts = files.filter((file) => file.conflict).map(({ path }) => baseName(path));
  say(byId("conflict"), conflicts.length > 0 &&
    `The lines that you edited in ${conflicts.join(" and ")} have also changed on disk, or the file is gone. Reset it to follow the disk, and edit again.`);
  show(byId("reset"), canUndoReset(open.path) ? "Undo reset" : `Reset ${baseName(open.path)}`);
  byId("reset").disabled = !isEdited(open) && !canUndoReset(open.path);
  byId("get-patch").disabled = !files.some(isEdited) || problems.some(({ warning }) => !warning);
}

// watchEditor calls changed after each change to the draft.
export function watchEditor(changed) {
  let timer;
  byId("text").addEventListener("input", () => {
    editFile(open.path, byId("text").value);
    openFile(open.path); // so that it stays open if the scene changes
    clearTimeout(timer);
    timer = setTimeout(changed, PAUSE_MS);
  });
  byId("reset").addEventListener("click", (event) => {
    if (event.detail > 1) return; // A double click would undo itself.
    if (canUndoReset(open.path)) undoReset(open.path);
    else resetFile(open.path);
    drawEditor([]);
    changed();
  });
}
