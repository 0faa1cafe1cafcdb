// The Draft view: the page of edited copies of the rule files, beside the page of the live rules.

import { readAddress, requestOf } from "./address.js";
import { answerWith } from "./answer.js";
import { call } from "./api.js";
import { markChanges, markGone, summarise } from "./difference.js";
import { byId, html, show } from "./dom.js";
import { drawEditor, watchEditor } from "./draft_editor.js";
import { draftFiles, followLiveFiles } from "./draft_files.js";
import { describe, drawPager, findPage, noteNextPage, withCursor } from "./feed.js";
import { showRequest } from "./form.js";
import { plural } from "./format.js";
import { drawPage, factsOf } from "./page.js";
import { showPatch } from "./patch.js";

const ONLY_IN_DRAFT = { refused: "The live rules do not have this scene." };

let rules;
let drafted; // the outline of the latest draft with no errors

// bothOutlines returns the scenes, params and experiments that the live rules or the draft have.
function bothOutlines() {
  const all = (kind) => [...new Map([...rules[kind], ...(drafted?.[kind] ?? [])].map((input) => [input.name, input])).values()];
  return { ...rules, files: [...rules.files, ...draftFiles()], scenes: all("scenes"), params: all("params"), experiments: all("experiments") };
}

function drawPair(place, live, { draft, errors }) {
  const { before } = place;
  const isComparable = live.items && draft?.items;
  show(byId("live-facts"), factsOf(live, place.page));
  drawPage(byId("live-page"), live, { before, mark: isComparable && markGone(draft.items) });
  drawPager(byId("draft-pager"), place, live);
  if (errors) {
    show(byId("draft-facts"), html("span", { class: "bad" }, plural(errors.length, "error")));
    show(byId("draft-page"), html("p", { class: "hint" }, "The draft has no page until its errors are corrected."));
    return;
  }
  show(byId("draft-facts"), summarise(live, draft));
  drawPage(byId("draft-page"), draft, { before, mark: isComparable && markChanges(live.items, draft.items) });
}

function compare() {
  const { request, page } = showRequest(bothOutlines());
  answerWith("draft", describe(request, page), async (signal) => {
    await followLiveFiles(rules.files, signal);
    drawEditor();
    const place = await findPage(requestOf(readAddress(), rules).request, page, signal); // in the feed of the live rules
    const draft = draftFiles().map(({ path, text }) => ({ path, text }));
    const answer = await call("compare", { body: { ...withCursor(request, place.cursor), draft }, signal });
    noteNextPage(place, answer.live);
    drafted = answer.draft?.draft ?? drafted;
    drawEditor(answer.errors ?? drafted.warnings);
    drawPair(place, answer.live ?? ONLY_IN_DRAFT, answer);
    showRequest(bothOutlines());
  });
}

export function showDraft(liveRules) {
  rules = liveRules;
  compare();
}

watchEditor(() => byId("draft").hidden || compare());
byId("get-patch").addEventListener("click", showPatch);
