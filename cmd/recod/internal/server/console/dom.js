// Helpers that build everything on the page from nodes and text, so that no data can become markup.

export const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") {
      for (const [property, text] of Object.entries(value)) element.style.setProperty(property, text);
    } else if (typeof value === "function") {
      element.addEventListener(name, value);
    } else if (value !== undefined) {
      element.setAttribute(name, value);
    }
  }
  return show(element, children);
}

// html returns a new element. An attribute whose value is a function becomes an event listener.
export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// show replaces an element's children. It flattens arrays, and leaves out the falsy result of `condition && child`.
export function show(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

// say shows a message in an element, or hides the element if the message is empty.
export function say(element, message) {
  element.textContent = message ?? "";
  element.hidden = !message;
}

export const plural = (n, thing) => `${n.toLocaleString("en")} ${thing}${n === 1 ? "" : "s"}`;

// short formats a number to three significant digits.
export const short = (x) => String(Number(x.toPrecision(3)));

const COLOURS = 8;

// palette returns a function that gives each name a colour, the same from one request to the next.
export function palette() {
  const seen = [];
  return (name) => {
    if (!seen.includes(name)) seen.push(name);
    return `var(--c${seen.indexOf(name) % COLOURS})`;
  };
}

const storeColour = palette();
storeColour("local");

export function tierColour(tier) {
  if (!tier) return "var(--bad)";
  return tier.startsWith("bloom ") ? "var(--faint)" : storeColour(tier);
}

export const swatch = (colour, label) => html("span", { class: "swatch", style: { "--colour": colour } }, label);
