// Suggests some stored users while the request names none.

import { go, readAddress } from "./address.js";
import { call } from "./api.js";
import { button, byId, show } from "./dom.js";

let users; // some values of each param that identifies a user
let latest;

function choose(name, id) {
  const { query } = readAddress();
  query.set(name, id);
  go({ query, _page: "" });
}

export async function suggestUsers(request) {
  latest = request;
  // The page's own request reports a daemon that fails, and the next request tries again.
  users ??= await call("users").catch(() => undefined);
  if (latest !== request) return;
  const sampled = Object.entries(users ?? {});
  const element = byId("users");
  element.hidden = sampled.every(([, ids]) => ids.length === 0) || sampled.some(([name]) => Object.hasOwn(request.params, name));
  show(element, "This is an anonymous visitor's page. Try a user: ",
    sampled.map(([name, ids]) => ids.map((id) => button({ class: "id" }, () => choose(name, id), `${name}=${id}`))));
}
