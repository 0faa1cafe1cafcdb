// Gives the draft out as a patch, which leaves the hidden lines of the real files as they are.

import { showError } from "./answer.js";
import { call } from "./api.js";
import { byId, html, show } from "./dom.js";
import { draftFiles, isEdited } from "./draft_files.js";

let patch; // A text area would change its line ends.

export async function showPatch() {
  try {
    const answer = await call("patch", { body: { files: draftFiles().filter(isEdited) } });
    if (!answer.patch) throw new Error("The draft changes nothing in the files, so there is no patch.");
    patch = answer.patch;
    byId("patch-text").value = patch;
    show(byId("patch-command"), answer.command);
    byId("patch").showModal();
  } catch (error) {
    showError(error);
  }
}

byId("save-patch").addEventListener("click", () => {
  const href = URL.createObjectURL(new Blob([patch], { type: "text/x-diff" }));
  html("a", { href, download: "draft.patch" }).click();
  URL.revokeObjectURL(href);
});
byId("close-patch").addEventListener("click", () => byId("patch").close());
