// Finding rows: by their words, by lobe or network, and by the chosen region.

import { all, element, find } from "page/dom.js";
import { choose, onChoice, regionNamed, regionsIn } from "page/regions.js";

const FEWEST_TO_SEARCH = 21;

const linkedRows = all("tr[data-region]");

export const rowsOf = (name) => linkedRows.filter((row) => row.dataset.region === name);

function regionButton(name) {
  const button = element("button", { className: "link region" }, name);
  button.onclick = () => choose(name, button);
  return button;
}

/** Bring a row into sight within its table, without moving the page. */
function reveal(row) {
  const listing = row.closest("details"), box = row.closest(".scroll");
  listing.open = true;
  if (row.hidden) listing.querySelector("form").reset();
  box.scrollTop = row.offsetTop - box.clientHeight / 3;
}

export function goTo(row) {
  find("dialog[open]")?.close();
  reveal(row);
  row.scrollIntoView({ block: "center", inline: "start" });
  row.querySelector("button")?.focus({ preventScroll: true });
}

function filterBy(field, rows) {
  const values = new Set(rows.map((row) => regionNamed.get(row.dataset.region)?.[field] || ""));
  values.delete("");
  const options = [...values].sort().map((value) => element("option", {}, value));
  const any = element("option", { value: "" }, `Any ${field}`);
  return options.length
    ? [element("select", { name: field, ariaLabel: field }, any, ...options)]
    : [];
}

function addSearch(table) {
  const rows = [...table.tBodies[0].rows];
  const search = element("input", { type: "search", placeholder: "Search", ariaLabel: "Search" });
  const filters = ["lobe", "network"].flatMap((field) => filterBy(field, rows));
  const count = element("span", { role: "status" });
  const form = element("form", { className: "search" }, search, ...filters, count);

  function show(text, wanted) {
    const terms = text.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const region = regionNamed.get(row.dataset.region);
      const said = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
      row.hidden = !terms.every((term) => said.includes(term)) ||
        wanted.some(({ name, value }) => value && region?.[name] !== value);
    }
    const n = rows.filter((row) => !row.hidden).length;
    count.textContent = n < rows.length ? `${n} of ${rows.length} rows` : "";
  }

  form.oninput = () => show(search.value, filters);
  form.onreset = () => show("", []);
  form.onsubmit = (event) => event.preventDefault();
  table.parentElement.before(form);
}

for (const row of linkedRows) {
  const name = row.dataset.region, cell = row.cells[row.closest("table").dataset.regionColumn];
  if (!regionsIn(name).length) continue;
  const words = regionNamed.get(name)?.words;
  cell.replaceChildren(regionButton(name), " ", words ? element("small", {}, words) : "");
  cell.className = "named";
  row.onclick = ({ target }) => target.closest("button") || choose(name, row);
}

for (const table of all("table.sortable")) {
  if (table.tBodies[0].rows.length >= FEWEST_TO_SEARCH) addSearch(table);
}

onChoice((name, source) => {
  for (const row of all("tr.chosen")) row.classList.remove("chosen");
  for (const row of rowsOf(name).reverse()) {
    row.classList.add("chosen");
    if (!source.closest("table") && source.closest("section")?.contains(row)) reveal(row);
  }
});
