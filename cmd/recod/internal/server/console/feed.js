// Finds a page of a feed by its number, and draws the buttons that go from page to page.

import { amend, go } from "./address.js";
import { call } from "./api.js";
import { button, html, show } from "./dom.js";

let feed; // the request whose pages start at starts, as JSON
let starts; // for each page so far, its cursor and the number of items before it

export function forgetCursors() {
  feed = undefined;
}

// describe says in words what a request asks for.
export function describe({ scene, params, arms }, page) {
  const pairs = Object.entries({ ...params, ...arms }).map(([name, value]) => `${name}=${value}`);
  return [scene, ...pairs].join(" ") + (page > 1 ? `, page ${page}` : "");
}

export const withCursor = (request, cursor) => ({ ...request, params: { ...request.params, cursor } });

// noteNextPage records where the page after an answer starts.
export function noteNextPage({ page, before }, answer) {
  starts.length = page;
  if (answer?.next) starts.push({ cursor: answer.next, before: before + answer.items.length });
}

// findPage returns the place of a page: its number, its cursor, and the number of items before it. It asks for any earlier
// pages that it has not seen. If the feed ends sooner, the place is that of its last page.
export async function findPage(request, wanted, signal) {
  if (feed !== JSON.stringify(request)) {
    feed = JSON.stringify(request);
    starts = [{ before: 0 }];
  }
  while (starts.length < wanted) {
    const last = { ...starts.at(-1), page: starts.length };
    const answer = await call("explain", { body: withCursor(request, last.cursor), signal });
    if (answer.refused) throw new Error(`Page ${last.page} is refused, so page ${wanted} cannot be reached. ${answer.refused}`);
    noteNextPage(last, answer);
    if (!answer.next) break;
  }
  const page = Math.min(wanted, starts.length);
  if (page < wanted) amend({ _page: page > 1 && page });
  return { ...starts[page - 1], page, wanted };
}

export function drawPager(element, { page, wanted }, answer) {
  const turnTo = (number) => () => {
    go({ _page: number > 1 && number });
    scrollTo(0, 0);
  };
  show(element,
    page < wanted && html("p", { class: "hint" }, `There is no page ${wanted}, so this is the last page.`),
    answer.explain?.end && html("p", { class: "hint" }, answer.explain.end),
    page > 1 && button({ class: "previous", "data-focus": "previous" }, turnTo(page - 1), "Previous page"),
    answer.next && button({ class: "next", "data-focus": "next" }, turnTo(page + 1), "Next page"));
}
