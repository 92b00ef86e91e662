// The gallery's tick boxes and reasons, and the buttons that load and download them.

import { isBlank, readTable, TableError, writeTable } from "page/decisions_table.js";
import { byId, element, save } from "page/dom.js";
import { isAllStored, recall, remember } from "page/remembered.js";
import { addRows, decidedRows, discardChanges, otherRows } from "page/review.js";
import { compare } from "page/tables.js";

const DOWNLOADED = "last download";

function say(text, isProblem = false) {
  Object.assign(byId("message"), { textContent: text, className: isProblem ? "problem" : "" });
}

/** Make a visit's cell. `mark` learns whether the visit is ticked, now and at each change. */
export function decisionCell({ name, verdict }, mark) {
  const tick = element("input", { type: "checkbox", checked: verdict.excluded });
  const reason = element("input", { type: "text", ariaLabel: `Reason for ${name}` });
  const refresh = () => {
    mark(verdict.excluded);
    reason.value = verdict.reason;
    reason.hidden = !verdict.excluded && !verdict.decision;
    reason.placeholder = verdict.excluded ? "Why exclude?" : "Why keep?";
  };
  tick.oninput = () => {
    verdict.change({ excluded: tick.checked });
    refresh();
    reason.focus();
  };
  reason.oninput = () => {
    verdict.change({ [verdict.excluded ? "exclude" : "keep"]: reason.value });
    reason.ariaInvalid = null;
  };
  refresh();
  const label = element("label", {}, tick, " Exclude");
  return element("td", { rowSpan: 2, className: "decision" }, label, reason);
}

/** Wire the buttons. `redraw` shows the page again, and `reveal` finds a visit's rows. */
export function startReview(everyone, vocabulary, { redraw, reveal }) {
  const visits = everyone.toSorted((a, b) => compare(a.name, b.name, 1));
  const tableText = () => writeTable(decidedRows(visits));
  const hasChanges = () => otherRows().length || visits.some(({ verdict }) => verdict.isNew);
  const isDownloaded = () => recall(DOWNLOADED) === tableText();

  function sayState(news = "") {
    const n = visits.filter(({ verdict }) => verdict.excluded).length;
    const isNew = visits.some(({ verdict }) => verdict.isNew);
    const due = isDownloaded() ? ", downloaded but not yet rerun" : ", not yet downloaded";
    say(`${news}${n} ticked${isNew ? due : ""}`);
    byId("discard").disabled = !hasChanges();
  }

  function download() {
    const unexplained = visits.find(({ verdict }) =>
      verdict.decision && isBlank(verdict.reason, vocabulary)
    );
    if (unexplained) {
      say(`Give a reason for ${unexplained.name}.`, true);
      const input = reveal(unexplained).querySelector("input[type=text]");
      input.ariaInvalid = "true";
      return input.focus();
    }
    save(new Blob([tableText()], { type: "text/tab-separated-values" }), "decisions.tsv");
    remember(DOWNLOADED, tableText());
    sayState();
  }

  async function load({ target }) {
    const [file] = target.files;
    try {
      const n = addRows(readTable(await file.text(), vocabulary), visits);
      const others = otherRows().length;
      redraw();
      sayState(`Loaded ${n}${others ? `, and ${others} of others to pass on` : ""}. `);
    } catch (error) {
      if (!(error instanceof TableError)) throw error;
      say(`${file.name} was not loaded: ${error.message}.`, true);
    }
    target.value = ""; // so that the same file can be chosen again
  }

  function refresh() {
    for (const { verdict } of visits) verdict.restore();
    redraw();
    sayState();
  }

  byId("visits").oninput = () => sayState();
  byId("download").onclick = download;
  byId("load").onclick = () => byId("file").click();
  byId("file").onchange = load;
  byId("discard").onclick = () => {
    if (!confirm("Go back to the decisions of the last run?")) return;
    discardChanges(visits);
    refresh();
  };
  addEventListener("storage", refresh); // this page is open twice
  addEventListener("beforeunload", (event) => {
    if (!isAllStored() && hasChanges() && !isDownloaded()) event.preventDefault();
  });
  sayState();
}
