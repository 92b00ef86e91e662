// The gallery of qa.html.

import { byId, bytes, element, save } from "page/dom.js";
import { compare, onSort } from "page/tables.js";

const PAGE_SIZE = 50;
const NO_VALUE = 255;

const data = JSON.parse(byId("data").textContent);
const columns = new Uint16Array(bytes(data.columns).buffer);
const light = bytes(data.light);
const nColumns = data.names.length;
const layers = data.layers.map((layer) => ({
  ...layer,
  palette: bytes(layer.palette),
  codes: atob(layer.codes),
}));
const visits = data.visits.map((visit, row) => ({ ...visit, row, original: visit }));
const table = byId("visits");
const numberFields = [...table.querySelectorAll("th.number")].map((th) => th.dataset.field);

let first = 0;
let hasUnsaved = false;

function codeOf(layer, visit, column) {
  return column < nColumns ? layer.codes.charCodeAt(visit.row * nColumns + column) : NO_VALUE;
}

function paint(canvas, layer, visit) {
  Object.assign(canvas, { width: data.width, height: data.height });
  canvas.className = data.onCortex ? "" : "stripes";
  const image = new ImageData(data.width, data.height);
  const pixels = image.data;
  for (let pixel = 0; pixel < columns.length; pixel++) {
    if (columns[pixel] > nColumns) continue; // the background stays transparent
    const colour = 3 * codeOf(layer, visit, columns[pixel]);
    for (let channel = 0; channel < 3; channel++) {
      pixels[4 * pixel + channel] = (layer.palette[colour + channel] * light[pixel]) >> 8;
    }
    pixels[4 * pixel + 3] = 255;
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
  canvas.onmousemove = ({ offsetX, offsetY }) => {
    const x = Math.floor((offsetX / canvas.clientWidth) * data.width);
    const y = Math.floor((offsetY / canvas.clientHeight) * data.height);
    canvas.title = data.names[columns[y * data.width + x]] ?? "";
  };
}

function enlarge(visit) {
  const dialog = byId("enlarged");
  dialog.querySelector("h3").textContent = visit.name;
  dialog.querySelectorAll("canvas").forEach((canvas, at) => paint(canvas, layers[at], visit));
  dialog.showModal();
}

// Pictures are painted as they near the screen, so that turning a page is instant.
const whenNear = new globalThis.IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      whenNear.unobserve(target);
      paint(target, target.layer, target.visit);
    }
  },
  { rootMargin: "1500px" },
);

/** Give what the downloaded table must say of a visit: "exclude", "keep" or nothing. */
function decision(visit) {
  const { source, excluded, reason } = visit.original;
  if (visit.excluded) return source === "scan_qa" && visit.reason === reason ? "" : "exclude";
  return visit.scan_verdict === "fail" || (source === "user" && !excluded) ? "keep" : "";
}

function decisionCell(visit, body) {
  const tick = element("input", { type: "checkbox", checked: visit.excluded });
  const reason = element("input", { type: "text", ariaLabel: `Reason for ${visit.name}` });
  const refresh = () => {
    body.className = visit.excluded ? "excluded" : "";
    reason.value = visit.reason;
    reason.hidden = !visit.excluded && !decision(visit);
    reason.placeholder = visit.excluded ? "Why exclude?" : "Why keep?";
  };
  tick.onchange = () => {
    const { original } = visit;
    visit.excluded = tick.checked;
    const suggested = visit.excluded ? visit.flags : "";
    visit.reason = visit.excluded === original.excluded ? original.reason : suggested;
    refresh();
    reason.focus();
    noteChange();
  };
  reason.oninput = () => {
    visit.reason = reason.value;
    reason.ariaInvalid = null;
    noteChange();
  };
  refresh();
  return element("td", { rowSpan: 2 }, element("label", {}, tick, " Exclude"), reason);
}

function findings(visit) {
  const cell = element("td", { colSpan: layers.length + numberFields.length });
  const label = visit.look_first ? element("b", {}, "Look first: ") : "Flagged: ";
  if (visit.flags) cell.append(label, visit.flags, ". ");
  else if (visit.deviant_parcels) cell.append(`Furthest out: ${visit.deviant_parcels}. `);
  if (visit.scan_verdict === "fail") cell.append(element("b", {}, "Fails scan QA."));
  return element("tr", { className: "findings" }, cell);
}

function visitBody(visit) {
  const body = element("tbody");
  const name = visit.link
    ? element("a", { href: visit.link, target: "_blank" }, visit.name)
    : visit.name;
  const pictures = layers.map((layer) => {
    const canvas = element("canvas", { layer, visit, width: data.width, height: data.height });
    canvas.className = data.onCortex ? "" : "stripes";
    canvas.onclick = () => enlarge(visit);
    whenNear.observe(canvas);
    return element("td", {}, canvas);
  });
  const scores = numberFields.map((field) =>
    element("td", { className: "number" }, visit[field]?.toFixed(2) ?? "n/a")
  );
  const labels = [
    element("td", { rowSpan: 2 }, visit.rank),
    element("td", { rowSpan: 2, className: "name" }, name),
  ];
  body.append(element("tr", {}, ...labels, ...pictures, ...scores, decisionCell(visit, body)));
  body.append(findings(visit));
  return body;
}

function chosen() {
  const text = byId("search").value.trim().toLowerCase();
  const test = {
    all: () => true,
    look_first: (visit) => visit.look_first,
    flagged: (visit) => visit.flags,
    excluded: (visit) => visit.excluded,
  }[byId("filter").value];
  return visits.filter((visit) => test(visit) && visit.name.toLowerCase().includes(text));
}

function showPage(start) {
  const listed = chosen();
  first = start < listed.length ? start : 0;
  const last = Math.min(first + PAGE_SIZE, listed.length);
  whenNear.disconnect();
  table.replaceChildren(table.tHead, ...listed.slice(first, last).map(visitBody));
  byId("range").textContent = last ? `${first + 1} to ${last} of ${listed.length}` : "Nobody";
  byId("previous").disabled = first === 0;
  byId("next").disabled = last === listed.length;
  if (byId("gallery").getBoundingClientRect().top < 0) byId("gallery").scrollIntoView();
}

function say(text, isProblem = false) {
  Object.assign(byId("message"), { textContent: text, className: isProblem ? "problem" : "" });
}

function sayCount() {
  const n = visits.filter((visit) => visit.excluded).length;
  say(`${n} ticked${hasUnsaved ? ", not yet downloaded" : ""}`);
}

function noteChange() {
  hasUnsaved = true;
  sayCount();
}

/** Write a cell that stays one cell, and that no spreadsheet runs as a formula. */
function cellText(value) {
  const text = value.trim().replace(/\s+/g, " ").replace(/^'*[=+\-@]/, "'$&") || "n/a";
  return text.includes('"') ? `"${text.replaceAll('"', '""')}"` : text;
}

function askForReason(visit) {
  byId("search").value = "";
  byId("filter").value = "all";
  const place = visits.indexOf(visit);
  showPage(place - (place % PAGE_SIZE));
  const input = table.tBodies[place % PAGE_SIZE].querySelector("input[type=text]");
  input.ariaInvalid = "true";
  input.scrollIntoView({ block: "center" });
  input.focus();
  say(`Give a reason for ${visit.name}.`, true);
}

function download() {
  const decided = visits.filter(decision).sort((a, b) => compare(a.name, b.name, 1));
  const unexplained = decided.find((visit) => !visit.reason.trim());
  if (unexplained) return askForReason(unexplained);
  const rows = [
    ["participant_id", "session_id", "decision", "reason"],
    ...decided.map((v) => [v.participant_id, v.session_id, decision(v), v.reason]),
  ];
  const lines = rows.map((row) => `${row.map(cellText).join("\t")}\n`);
  save(new Blob(lines, { type: "text/tab-separated-values" }), "decisions.tsv");
  hasUnsaved = false;
  sayCount();
}

onSort(table, ({ dataset: { field } }, direction) => {
  visits.sort((a, b) => compare(a[field], b[field], direction));
  showPage(0);
});
byId("search").oninput = byId("filter").onchange = () => showPage(0);
byId("previous").onclick = () => showPage(first - PAGE_SIZE);
byId("next").onclick = () => showPage(first + PAGE_SIZE);
byId("download").onclick = download;
addEventListener("beforeunload", (event) => hasUnsaved && event.preventDefault());
showPage(0);
sayCount();
