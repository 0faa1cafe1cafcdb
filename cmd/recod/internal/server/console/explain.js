// The Explain view: one page, and how it was made.

import { readAddress } from "./address.js";
import { answerWith } from "./answer.js";
import { call } from "./api.js";
import { markNew } from "./difference.js";
import { button, byId, onSubmit, say, show } from "./dom.js";
import { eventButton, offerEvents } from "./events.js";
import { describe, drawPager, findPage, noteNextPage, withCursor } from "./feed.js";
import { ask, showRequest } from "./form.js";
import { drawSteps } from "./funnel.js";
import { drawGraph } from "./graph.js";
import { drawPage, factsOf, titleOf } from "./page.js";
import { drawScores } from "./scores.js";
import { drawReads } from "./waterfall.js";

let askedWhy = ""; // the item that the address last asked about

const askWhy = (idOrTitle) => ask({ _why: idOrTitle });

// showExplain shows the address's page. After an event, sent has its description and the items of the page before it.
export function showExplain(rules, sent) {
  const { request, page } = showRequest(rules);
  const why = readAddress().query.get("_why") ?? "";
  const isNewQuestion = why !== askedWhy;
  askedWhy = why;
  if (isNewQuestion) byId("why-id").value = why;
  const event = offerEvents(rules.events);

  answerWith("explain", describe(request, page), async (signal) => {
    const place = await findPage(request, page, signal);
    const answer = await call("explain", { body: { ...withCursor(request, place.cursor), why }, signal });
    noteNextPage(place, answer);
    const afterEvent = (description) => signal.aborted || showExplain(rules, { description, items: answer.items });
    const actions = (item, position) => [
      button({ class: "why", "aria-label": `Why ${titleOf(item)}?`, "data-focus": `why ${item.id}` }, () => askWhy(item.id), "Why?"),
      event && eventButton(event, request, item, position, afterEvent),
    ];
    byId("explain").classList.toggle("has-rows", Boolean(answer.rows));
    show(byId("page-facts"), factsOf(answer, place.page));
    drawPage(byId("page"), answer, { before: place.before, actions, mark: sent && markNew(sent.items), chosen: answer.explain.why_item });
    drawPager(byId("pager"), place, answer);
    drawScores(answer.explain);
    drawGraph(byId("graph"), answer.graph, answer.explain.reads);
    drawReads(answer.explain);
    drawSteps(answer.explain, askWhy);
    say(byId("sent"), sent && `${sent.description} This is the page now.`);
    say(byId("because"), why && (answer.explain.why ?? answer.refused));
    if (sent || isNewQuestion) byId("why").scrollIntoView({ block: "nearest" });
  });
}

onSubmit("why", () => askWhy(byId("why-id").value.trim()));
