// Making elements and writing numbers. Users' text is only ever appended as text, never parsed as markup.
const $ = (selector) => document.querySelector(selector);

function fill(node, attributes, children = []) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}
const SVG_NAMESPACE = $(".mark").namespaceURI;
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) => fill(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);

// Makes anything act as a button, for the mouse and the keyboard.
function clickable(node, action) {
  const onkeydown = (event) => {
    if (event.key === "Enter") action();
  };
  return fill(node, { tabindex: 0, onclick: action, onkeydown });
}

const NOTHING = "\u2013";
const DOT = " \u00b7 ";
const fixed = (value) => (value == null ? NOTHING : value.toFixed(Math.abs(value) < 10 ? 3 : 1));
const signed = (value) => (value > 0 ? "+" : "") + fixed(value);
const brief = (value) => (value == null ? NOTHING : String(Number(value.toPrecision(4))));
const percent = (share) => `${(100 * share).toFixed(share < 0.001 ? 3 : 1)}%`;
const wholeNumbers = new Intl.NumberFormat("en");
const whole = (value) => (value == null ? NOTHING : wholeNumbers.format(value));
const metric = (value) => (Number.isInteger(value) && value > 1 ? whole : fixed)(value); // Some are counts.
const counted = (count, one, many = `${one}s`) => `${whole(count)} ${count === 1 ? one : many}`;
const bar = (share) =>
  html("span", { class: "bar" }, html("i", { style: `width: ${100 * Math.min(share || 0, 1)}%` }));
const alphabet = new Intl.Collator("en", { numeric: true });
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
