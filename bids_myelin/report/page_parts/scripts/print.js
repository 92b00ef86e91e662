// Printing all of a page, whatever is folded and however wide its tables are.

import { all, element, find } from "page/dom.js";

const SHEET_PIXELS = 680; // what print.css leaves of an A4 sheet's width
const MOST_ROWS_IN_PLACE = 60; // about a sheet

let undo = [];

function unfold(details) {
  details.open = true;
  undo.push(() => details.open = false);
}

function fit(table) {
  table.classList.add("measured");
  table.style.setProperty("--fit", Math.min(1, SHEET_PIXELS / table.offsetWidth));
  table.classList.remove("measured");
}

/** Move tables to the end, where their many sheets part no figure from the next. */
function setApart(listings) {
  const appendix = element("section", { id: "appendix" }, element("h2", {}, "Long tables"));
  for (const listing of listings) {
    const said = `“${listing.dataset.title}” is among the long tables at the end.`;
    const pointer = element("p", { className: "note" }, said);
    listing.replaceWith(pointer);
    appendix.append(listing);
    undo.push(() => pointer.replaceWith(listing));
  }
  find("main").append(appendix);
  undo.push(() => appendix.remove());
}

addEventListener("beforeprint", () => {
  all("details:not([open])").forEach(unfold);
  all(".listing table").forEach(fit);
  const long = all(`.listing:has(tr:nth-child(${MOST_ROWS_IN_PLACE + 1}))`);
  if (long.length) setApart(long);
});

addEventListener("afterprint", () => {
  for (const step of undo) step();
  undo = [];
});
