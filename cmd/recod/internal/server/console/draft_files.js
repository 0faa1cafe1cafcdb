// The draft's files. Each has a path, its text, and the base: the live text that its edits began from.

import { call } from "./api.js";

let files = [];
let followed; // the live files that the draft has followed
const discarded = new Map(); // each file as it was before a reset, by path

export const draftFiles = () => files;

const fileAt = (path) => files.find((file) => file.path === path);

export const isEdited = (file) => file.text !== file.base;

// followLiveFiles carries the draft's edits over to the live files, if those have changed.
export async function followLiveFiles(live, signal) {
  if (followed === live) return;
  const sent = files;
  const rebased = await call("rebase", { body: { files: files.filter(isEdited) }, signal });
  if (sent !== files) return followLiveFiles(live, signal); // The user has typed meanwhile.
  files = rebased.files;
  followed = live;
}

// replace puts a file in the place of the one with some path. With no file, it removes that one.
function replace(path, file) {
  files = files.flatMap((old) => (old.path === path ? (file ?? []) : old));
}

export function editFile(path, text) {
  replace(path, { ...fileAt(path), text });
  discarded.delete(path);
}

// resetFile returns one file to its live text. undoReset can bring its edits back, until the file is edited again.
export function resetFile(path) {
  discarded.set(path, fileAt(path));
  const live = followed.find((file) => file.path === path);
  replace(path, live && { path, base: live.text, text: live.text });
}

export const canUndoReset = (path) => discarded.has(path);

export function undoReset(path) {
  replace(path, discarded.get(path));
  discarded.delete(path);
  followed = [...followed]; // The live text may have changed since the reset, so it must be followed again.
}

addEventListener("beforeunload", (event) => {
  if (files.some(isEdited)) event.preventDefault();
});
