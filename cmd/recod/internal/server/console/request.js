// The request form. The page's address keeps the request, as #home?uid=7, so that it can be shared.

import { byId, html, show } from "./dom.js";

function fromAddress() {
  const [scene, ...query] = location.hash.slice(1).split("?");
  return { scene: decodeURI(scene), given: new URLSearchParams(query.join("?")) };
}

const KINDS = ["scenes", "params", "experiments"];

// drawForm offers the scenes, params and experiments of all the outlines. If the address names a scene that
// no outline has, drawForm returns that name.
export function drawForm(...outlines) {
  const all = (kind) => [...new Map(outlines.flatMap((outline) => outline[kind]).map((input) => [input.name, input])).values()];
  const [scenes, params, experiments] = KINDS.map(all);
  const { scene, given } = fromAddress();
  const option = (value, chosen, label = value) => html("option", { value, selected: value === chosen ? "" : undefined }, label);
  const input = ({ name, type }) =>
    html("label", {}, name, html("input", { name, placeholder: type, value: given.get(name) ?? "", autocomplete: "off" }));
  const arms = ({ name, arms }) => {
    const chosen = given.get(`_${name}`);
    return html("label", {}, `${name} arm`, html("select", { name: `_${name}` }, option("", chosen, "as it falls"), arms.map((arm) => option(arm, chosen))));
  };
  show(byId("scene"), scenes.map(({ name }) => option(name, scene)));
  show(byId("inputs"), [...params, { name: "limit", type: "default" }, { name: "seed", type: "random" }].map(input), experiments.map(arms));
  return scenes.some(({ name }) => name === scene) ? "" : scene;
}

// within returns an inquiry without the params and arms that an outline lacks. The live rules would refuse
// those that only a draft has.
export function within(outline, inquiry) {
  const known = (given, inputs, others) =>
    Object.fromEntries(Object.entries(given).filter(([name]) => others.includes(name) || inputs.some((input) => input.name === name)));
  return { ...inquiry, params: known(inquiry.params, outline.params, ["limit", "seed", "cursor"]), arms: known(inquiry.arms, outline.experiments, []) };
}

// readForm returns the form's inquiry, and saves it in the address. A field whose name starts with _ is an
// experiment, since no param's name can start so.
export function readForm() {
  const filled = [...new FormData(byId("request"))].filter(([, value]) => value !== "");
  const scene = byId("scene").value;
  history.replaceState(null, "", `#${scene}?${new URLSearchParams(filled)}`);
  return {
    scene,
    params: Object.fromEntries(filled.filter(([name]) => !name.startsWith("_"))),
    arms: Object.fromEntries(filled.filter(([name]) => name.startsWith("_")).map(([name, arm]) => [name.slice(1), arm])),
  };
}
