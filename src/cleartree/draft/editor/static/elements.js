// Making elements. Text always goes in as text, so no name in the data can become markup.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return refill(element, children);
}

function refill(element, ...children) {
  element.replaceChildren(...children.flat(3).filter(Boolean));
  return element;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function button(text, onclick, attributes = {}) {
  return html("button", { type: "button", onclick, ...attributes }, text);
}

// `choices` are pairs of a value and its words.
function menu(label, choices, chosen, onChoice) {
  const onchange = ({ target }) => onChoice(choices[target.selectedIndex][0]);
  const options = choices.map(([value, words]) => html("option", { selected: value === chosen }, words));
  return html("label", { class: "field" }, label, html("select", { onchange, "data-key": label }, options));
}

// Rebuilding part of the page must not take the keyboard's place away, so controls have a lasting key.
function keepingFocus(area, rebuild) {
  const key = area.getRootNode().activeElement?.dataset?.key;
  rebuild();
  if (key) area.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

const letterOf = (branch) => (branch < 26 ? String.fromCharCode(65 + branch) : String(branch + 1));

// The outcome of some rows: their shares side by side, or else one bar as long as their value.
function outcomeBar({ stripes }) {
  const parts = stripes.map(([share, background]) => html("i", { style: { width: `${100 * share}%`, background } }));
  return html("span", { class: "outcome" }, parts);
}
