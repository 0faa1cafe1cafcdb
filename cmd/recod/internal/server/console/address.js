// The page's address holds the state of the console, so that a reload, Back and a shared link all show the same view:
//
//   #home?uid=7&seed=42&_arm=freshness:fresh&_page=3&_why=v1
//   #draft/home?uid=7&seed=42&_file=rules/scenes.yaml
//
// A name that starts with _ is the console's own, since no param's name can start so.

const VIEWS = ["explain", "draft", "experiments", "live"];
const SETTINGS = ["_page", "_why", "_event", "_file", "_experiment", "_phase"];

// PAGE_INPUTS are what any request can have, beside the params of the rules.
export const PAGE_INPUTS = [{ name: "limit", type: "default" }, { name: "seed", type: "random" }];

let scenes = [];
let onChange;

export function watchAddress(changed) {
  onChange = changed;
  addEventListener("popstate", changed);
}

// setScenes tells the address which scenes the rules have.
export function setScenes(outline) {
  scenes = outline.scenes.map(({ name }) => name);
}

const defaultScene = () => (scenes.includes("home") ? "home" : (scenes[0] ?? ""));

// readAddress returns the view, the scene and the query, as URLSearchParams.
export function readAddress() {
  const [path, ...query] = location.hash.slice(1).split("?");
  // Unlike decodeURIComponent, URLSearchParams accepts a stray %.
  const [first, ...rest] = new URLSearchParams(`path=${path}`).get("path").split("/");
  const namesView = VIEWS.includes(first) && (rest.length > 0 || !scenes.includes(first));
  const scene = (namesView ? rest : [first, ...rest]).join("/");
  return { view: namesView ? first : "explain", scene: scene || defaultScene(), query: new URLSearchParams(query.join("?")) };
}

function changed({ view, scene, ...names }) {
  const address = readAddress();
  const query = names.query ?? address.query;
  for (const [name, value] of Object.entries(names).filter(([name]) => name !== "query")) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  const prefix = (view ?? address.view) === "explain" ? "" : `${view ?? address.view}/`;
  const url = new URL(location);
  url.hash = `${prefix}${encodeURIComponent(scene ?? address.scene)}${query.size > 0 ? "?" : ""}${query}`;
  return url.href;
}

// go changes the address, as a step that Back undoes, and shows it. changes can have a view, a scene, a whole query,
// and names to set in the query. A name with no value is removed.
export function go(changes) {
  const url = changed(changes);
  if (url !== location.href) history.pushState(null, "", url);
  onChange();
}

// amend is like go, but adds no step and shows nothing anew.
export const amend = (changes) => history.replaceState(null, "", changed(changes));

export const randomSeed = () => String(1 + Math.floor(Math.random() * 999_999));

// settingsOf returns the console's own part of a query, without the arms.
export const settingsOf = (query) => new URLSearchParams([...query].filter(([name]) => SETTINGS.includes(name)));

// requestOf returns the request that an address makes of rules with some outline, and the number of its page. ignored
// has a sentence for each part of the address that is left out.
export function requestOf({ scene, query }, outline) {
  const ignored = [];
  const params = [];
  for (const name of new Set(query.keys()).difference(new Set(["_arm"]))) {
    const input = [...outline.params, ...PAGE_INPUTS].find((known) => known.name === name);
    const values = query.getAll(name);
    if (!input && !SETTINGS.includes(name)) {
      ignored.push(`The rules have no param "${name}", so it is left out.`);
    } else if (values.length > 1 && input?.type !== "list") {
      ignored.push(`The address has ${name} ${values.length} times, and only the first is used.`);
    }
    const value = input?.type === "list" ? values.join(",") : values[0];
    if (input && value !== "") params.push([name, value]);
  }
  const choices = { event: outline.events.map(({ name }) => name), file: outline.files.map(({ path }) => path) };
  for (const [kind, known] of Object.entries(choices)) {
    const chosen = query.get(`_${kind}`);
    if (chosen && !known.includes(chosen)) ignored.push(`The rules have no ${kind} "${chosen}", so another is chosen.`);
  }
  const page = Number(query.get("_page") ?? 1);
  const isPage = Number.isInteger(page) && page >= 1;
  if (!isPage) ignored.push(`"${query.get("_page")}" is not the number of a page, so this is the first page.`);
  const arms = armsOf(query, outline, ignored);
  return { request: { scene, params: Object.fromEntries(params), arms }, page: isPage ? page : 1, ignored };
}

function armsOf(query, outline, ignored) {
  const arms = new Map();
  for (const forced of query.getAll("_arm")) {
    const [name, ...rest] = forced.split(":");
    const arm = rest.join(":");
    if (!outline.experiments.find((known) => known.name === name)?.arms.includes(arm)) {
      ignored.push(`The rules have no arm "${forced}", so it is left out.`);
    } else if (arms.has(name)) {
      ignored.push(`The address has several arms of ${name}, and only the first is used.`);
    } else {
      arms.set(name, arm);
    }
  }
  return Object.fromEntries(arms);
}
