// Sorting tables.

import { all } from "page/dom.js";

const collator = new Intl.Collator("en", { numeric: true });

/** Order two values in a direction of 1 or -1, with missing ones last either way. */
export function compare(a, b, direction) {
  if (a === null || b === null) return (a === null) - (b === null);
  return direction * (typeof a === "number" ? a - b : collator.compare(a, b));
}

/** Call sort(heading, direction) when a heading is clicked, and mark that heading. */
export function onSort(table, sort) {
  for (const button of table.tHead.querySelectorAll("button")) {
    button.addEventListener("click", () => {
      const heading = button.parentElement;
      const direction = heading.ariaSort === "ascending" ? -1 : 1;
      for (const other of heading.parentElement.cells) other.ariaSort = null;
      heading.ariaSort = direction > 0 ? "ascending" : "descending";
      sort(heading, direction);
    });
  }
}

function sortKey(cell) {
  if (cell.dataset.key === undefined) return cell.textContent;
  return cell.dataset.key === "" ? null : Number(cell.dataset.key);
}

for (const table of all("table.sortable")) {
  onSort(table, ({ cellIndex }, direction) => {
    const rows = [...table.tBodies[0].rows];
    rows.sort((a, b) =>
      compare(sortKey(a.cells[cellIndex]), sortKey(b.cells[cellIndex]), direction)
    );
    table.tBodies[0].replaceChildren(...rows);
  });
}
