// The button on each item, which sends an event as the user whose page it is.

import { go, PAGE_INPUTS, readAddress } from "./address.js";
import { showError } from "./answer.js";
import { call } from "./api.js";
import { button, byId, offer } from "./dom.js";
import { titleOf } from "./page.js";

// offerEvents lists the events of the rules, and returns the name of the one that is chosen, if there are any.
export function offerEvents(events) {
  const names = events.map(({ name }) => name);
  const chosen = [readAddress().query.get("_event"), "watch", names[0]].find((name) => names.includes(name));
  offer(byId("event"), names.map((name) => [name, name]), chosen);
  byId("event-choice").hidden = !chosen;
  return chosen;
}

// eventButton returns a button that sends an event with a request's params. It then calls done with a sentence that says so.
export function eventButton(event, request, item, position, done) {
  const params = Object.entries(request.params).filter(([name]) => !PAGE_INPUTS.some((input) => input.name === name));
  const sender = params.map(([name, value]) => `${name}=${value}`).join(" ") || "an anonymous visitor";
  const title = `Record ${event} of ${titleOf(item)} as ${sender}`;
  let isSending = false;
  return button({ class: "send", title, "aria-label": title, "data-focus": `send ${position}` }, async () => {
    if (isSending) return;
    isSending = true;
    try {
      await call(`events/${encodeURIComponent(event)}`, { body: { ...Object.fromEntries(params), item: item.id } });
      done(`Recorded ${event} of “${titleOf(item)}” as ${sender}.`);
    } catch (error) {
      showError(error);
    }
    isSending = false;
  }, event);
}

byId("event").addEventListener("change", ({ target }) => go({ _event: target.value }));
