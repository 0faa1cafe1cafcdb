// The draft's files. Each has a path, its text, and the base: the live text that its edits began from.

import { call } from "./api.js";

const KEPT = "recod-draft";

let files = JSON.parse(sessionStorage.getItem(KEPT)) ?? [];
let followed; // the live files that the draft has followed
const discarded = new Map(); // each file as it was before a reset, by path

export const draftFiles = () => files;

const fileAt = (path) => files.find((file) => file.path === path);

export const isEdited = (file) => file.text !== file.base || Boolean(file.conflict);

// followLiveFiles carries the draft's edits over to the live files, if those have changed.
export async function followLiveFiles(live, signal) {
  if (followed === live) return;
  const sent = files;
  const rebased = await call("rebase", { body: { files: files.filter(isEdited) }, signal });
  if (sent !== files) return followLiveFiles(live, signal); // The user has typed meanwhile.
  files = rebased.files;
  followed = live;
}

function replace(file) {
  files = files.map((old) => (old.path === file.path ? file : old));
}

export function editFile(path, text) {
  replace({ ...fileAt(path), text });
  discarded.delete(path);
}

// resetFile returns one file to its live text. undoReset can bring its edits back, until the file is edited again.
export function resetFile(path) {
  discarded.set(path, fileAt(path));
  const text = followed.find((file) => file.path === path)?.text ?? ""; // A file that is gone keeps its tab, for the undo.
  replace({ path, base: text, text });
}

export const canUndoReset = (path) => discarded.has(path);

export function undoReset(path) {
  replace(discarded.get(path));
  discarded.delete(path);
  followed = [...followed]; // The live text may have changed since the reset, so it must be followed again.
}

addEventListener("beforeunload", (event) => {
  if (files.some(isEdited)) event.preventDefault();
});
// The edits outlive a reload, but not the tab.
addEventListener("pagehide", () => sessionStorage.setItem(KEPT, JSON.stringify(files.filter(isEdited))));
