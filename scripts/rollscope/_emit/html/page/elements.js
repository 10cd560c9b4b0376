// Text and DOM. Whatever comes from the input is set as text, never as markup.

const run = JSON.parse(document.getElementById("run").textContent);
const words = run.words;
const UNKNOWN = "–";

const byId = (id) => document.getElementById(id);

function number(value, decimals = 0) {
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return value == null ? UNKNOWN : value.toLocaleString("en", digits);
}

const rounded = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
const seconds = (value) => (value == null ? UNKNOWN : `${number(value, value < 10 ? 2 : 1)} s`);
const percent = (share) => (share == null ? UNKNOWN : `${number(share * 100)}%`);
const shortened = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function swatch(color) {
  return element("span", { className: "swatch", style: `background: ${color}` });
}

function meter(share) {
  return element("div", { className: "meter" }, element("div", { style: `width: ${share * 100}%` }));
}

// A cell is text, a node or a list of them. A column that is unknown in every row is left out.
function fillTable(id, headings, rows) {
  const isKnown = (_, column) => rows.some((row) => row[column] !== UNKNOWN);
  const line = (tag) => (cells) =>
    element("tr", {}, ...cells.filter(isKnown).map((cell) => element(tag, {}, ...[cell].flat())));
  const body = element("tbody", {}, ...rows.map(line("td")));
  byId(id).replaceChildren(element("thead", {}, line("th")(headings)), body);
  return [...body.rows];
}

function fillFigures(id, figures) {
  const known = figures.filter(([, value]) => value !== UNKNOWN);
  const item = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value));
  byId(id).replaceChildren(...known.map(item));
}
