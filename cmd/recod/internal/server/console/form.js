// The request form. Asking writes the request to the address, and the form follows the address.

import { amend, go, PAGE_INPUTS, randomSeed, readAddress, requestOf, settingsOf } from "./address.js";
import { setUnasked } from "./answer.js";
import { byId, html, offer, onSubmit, say, show } from "./dom.js";
import { forgetCursors } from "./feed.js";
import { suggestUsers } from "./users.js";

const fields = new Map(); // each label by its control's name. A field outlives a change of rules, with what was typed in it.
let filledWith; // the request that the form was last filled with

const own = (object, name) => (Object.hasOwn(object, name) ? object[name] : "");

function field(name, label, tag) {
  if (!fields.has(name)) fields.set(name, html("label", {}, label, html(tag, { name, autocomplete: "off" })));
  return fields.get(name);
}

// fillForm draws the fields of an outline. It overwrites a field only if the request's value for it has changed.
function fillForm(outline, request) {
  const inputs = [...outline.params, ...PAGE_INPUTS].map(({ name, type }) => {
    const label = field(name, name, "input");
    label.lastChild.placeholder = type;
    const value = own(request.params, name);
    if (!label.isConnected || own(filledWith.params, name) !== value) label.lastChild.value = value;
    return label;
  });
  const selects = outline.experiments.map(({ name, arms }) => {
    const label = field(`_arm.${name}`, `${name} arm`, "select");
    const options = [["", "auto"], ...arms.map((arm) => [`${name}:${arm}`, arm])];
    offer(label.lastChild, options, own(request.arms, name) && `${name}:${request.arms[name]}`);
    return label;
  });
  const scenes = new Set([...outline.scenes.map(({ name }) => name), request.scene]);
  offer(byId("scene"), [...scenes].map((name) => [name, name]), request.scene);
  const labels = [...inputs, ...selects];
  const drawn = [...byId("inputs").children];
  // Drawing the same fields again would take the focus away.
  if (labels.length !== drawn.length || labels.some((label, i) => label !== drawn[i])) show(byId("inputs"), labels);
  filledWith = request;
}

// showRequest fills the form from the address, and returns the address's request and page number. An address with no
// seed is given one, so that only a change of the request, the rules or the data changes the page.
export function showRequest(outline) {
  if (!readAddress().query.get("seed")) amend({ seed: randomSeed() });
  const { request, page, ignored } = requestOf(readAddress(), outline);
  fillForm(outline, request);
  setUnasked(hasOtherParams());
  say(byId("ignored"), ignored.join(" "));
  suggestUsers(request);
  return { request, page };
}

const filledFields = () => [...new FormData(byId("request"))].filter(([, value]) => value !== "");
const typedParams = () => filledFields().filter(([name]) => !name.startsWith("_"));

// hasOtherParams reports whether the form's params are not those of the address.
function hasOtherParams() {
  const typed = typedParams();
  return typed.length !== Object.keys(filledWith.params).length || typed.some(([name, value]) => own(filledWith.params, name) !== value);
}

// ask goes to the request in the form, with any other changes that go takes. If no more than an arm has changed, it stays on
// the same page of the feed.
export function ask(changes = {}) {
  const arms = filledFields().filter(([name]) => name.startsWith("_")).map(([, forced]) => ["_arm", forced]);
  const scene = byId("scene").value;
  const settings = settingsOf(readAddress().query);
  if (scene !== filledWith.scene || hasOtherParams()) settings.delete("_page");
  go({ scene, query: new URLSearchParams([...typedParams(), ...arms, ...settings]), ...changes });
}

onSubmit("request", () => {
  forgetCursors();
  ask();
});
byId("request").addEventListener("input", ({ target }) => target.matches("input") && setUnasked(hasOtherParams()));
byId("request").addEventListener("change", ({ target }) => target.matches("select") && ask());
byId("reseed").addEventListener("click", () => {
  fields.get("seed").lastChild.value = randomSeed();
  ask();
});
