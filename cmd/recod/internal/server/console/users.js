// Suggests some stored users while the request names none.

import { go, readAddress } from "./address.js";
import { call } from "./api.js";
import { button, byId, show } from "./dom.js";

let sample; // a promise of some values of each param that identifies a user
let latest;

export function forgetUsers() {
  sample = undefined;
}

function choose(name, id) {
  const { query } = readAddress();
  query.set(name, id);
  go({ query, _page: "" });
}

export async function suggestUsers(request) {
  latest = request;
  sample ??= call("users").catch(forgetUsers); // The page's own request reports a daemon that fails.
  const users = await sample;
  if (latest !== request) return;
  const sampled = Object.entries(users ?? {});
  const element = byId("users");
  element.hidden = sampled.every(([, ids]) => ids.length === 0) || sampled.some(([name]) => Object.hasOwn(request.params, name));
  show(element, "This is an anonymous visitor's page. Try a user: ",
    sampled.map(([name, ids]) => ids.map((id) => button({ class: "id" }, () => choose(name, id), `${name}=${id}`))));
}
