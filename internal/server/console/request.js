// The form that says what to ask for. The address keeps it, as #home?uid=7, so that it can be shared.

import { byId, html, show } from "./dom.js";

function fromAddress() {
  const [scene, ...query] = location.hash.slice(1).split("?");
  return { scene: decodeURI(scene), given: new URLSearchParams(query.join("?")) };
}

export function drawForm(rules) {
  const { scene, given } = fromAddress();
  const option = (value, chosen, label = value) => html("option", { value, selected: value === chosen ? "" : undefined }, label);
  const input = ({ name, hint }) =>
    html("label", {}, name, html("input", { name, placeholder: hint, value: given.get(name) ?? "", autocomplete: "off" }));
  const arms = ({ name, arms }) => {
    const chosen = given.get(`_${name}`);
    return html("label", {}, `${name} arm`, html("select", { name: `_${name}` }, option("", chosen, "as it falls"), arms.map((arm) => option(arm, chosen))));
  };
  show(byId("scene"), rules.scenes.map((name) => option(name, scene)));
  show(byId("inputs"), [...rules.params, { name: "limit", hint: "default" }, { name: "seed", hint: "random" }].map(input), rules.experiments.map(arms));
}

// readForm returns the inquiry. Names that start with _ are experiments, since no param's can.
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
