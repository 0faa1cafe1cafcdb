// Helpers that build everything on the page from nodes and text, so that no data can become markup.

export const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") {
      for (const [property, text] of Object.entries(value)) element.style.setProperty(property, text);
    } else if (typeof value === "function") {
      element.addEventListener(name, value);
    } else if (value !== undefined && value !== false) {
      element.setAttribute(name, value === true ? "" : value);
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
  element.textContent = message || "";
  element.hidden = !message;
}

export const notice = (kind, text) => html("p", { class: `notice ${kind}` }, text);

export const swatch = (colour, label) => html("span", { class: "swatch", style: { "--colour": colour } }, label);

// button returns a button that ignores the second click of a double click, since by then another may be under the pointer.
export const button = (attributes, act, ...label) =>
  html("button", { type: "button", ...attributes, click: (event) => event.detail <= 1 && act() }, label);

// table returns a table whose rows are arrays of cells. The first cell of a row is its name.
export function table(headings, rows) {
  const line = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  return html("table", {}, line("th", headings), rows.map((cells) => line("td", cells)));
}

// offer gives a select its options, as [value, label]. It leaves unchanged options alone, so an open menu stays open.
export function offer(select, options, chosen) {
  const offered = [...select.options].map((option) => [option.value, option.textContent]);
  if (JSON.stringify(offered) !== JSON.stringify(options)) {
    show(select, options.map(([value, label]) => html("option", { value }, label)));
  }
  select.value = chosen;
}

export function onSubmit(id, act) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    act();
  });
}
