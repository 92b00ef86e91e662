// The gallery of qa.html.

import { byId, bytes, element } from "page/dom.js";
import { finds } from "page/labels.js";
import { Verdict } from "page/review.js";
import { decisionCell, startReview } from "page/review_controls.js";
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
const visits = data.visits.map((visit, row) => ({ ...visit, row, verdict: new Verdict(visit) }));
const table = byId("visits");
const scoreHeadings = [...table.querySelectorAll("th.number")];

let first = 0;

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

function findings(visit) {
  const cell = element("td", { colSpan: layers.length + scoreHeadings.length });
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
    return element("td", { className: "picture" }, canvas);
  });
  const scores = scoreHeadings.map(({ dataset: { field }, textContent: title }) =>
    element("td", { className: "number", title }, visit[field]?.toFixed(2) ?? "n/a")
  );
  const labels = [
    element("td", { rowSpan: 2, className: "rank" }, visit.rank),
    element("td", { rowSpan: 2, className: "name" }, name),
  ];
  const decision = decisionCell(visit, (isTicked) => body.classList.toggle("excluded", isTicked));
  body.append(element("tr", {}, ...labels, ...pictures, ...scores, decision), findings(visit));
  return body;
}

function chosen() {
  const text = byId("search").value.trim();
  const test = {
    all: () => true,
    look_first: (visit) => visit.look_first,
    flagged: (visit) => visit.flags,
    excluded: (visit) => visit.verdict.excluded,
  }[byId("filter").value];
  return visits.filter((visit) => test(visit) && finds(text, visit.name));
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
}

function turnTo(start) {
  showPage(start);
  if (byId("gallery").getBoundingClientRect().top < 0) byId("gallery").scrollIntoView();
}

/** Turn to a visit, and give its rows. */
function reveal(visit) {
  byId("search").value = "";
  byId("filter").value = "all";
  const place = visits.indexOf(visit);
  showPage(place - (place % PAGE_SIZE));
  const body = table.tBodies[place % PAGE_SIZE];
  body.scrollIntoView({ block: "center" });
  return body;
}

/** Follow the link by which a visit's own page leads back here. */
function followAddress() {
  const name = new URLSearchParams(location.hash.slice(1)).get("visit");
  const visit = visits.find((each) => each.name === name);
  if (visit) reveal(visit).classList.add("sought");
}

onSort(table, ({ dataset: { field } }, direction) => {
  visits.sort((a, b) => compare(a[field], b[field], direction));
  turnTo(0);
});
byId("search").oninput = byId("filter").onchange = () => turnTo(0);
byId("previous").onclick = () => turnTo(first - PAGE_SIZE);
byId("next").onclick = () => turnTo(first + PAGE_SIZE);
// The table's headings stick below the toolbar, which may wrap.
new globalThis.ResizeObserver(([{ target }]) => {
  table.style.setProperty("--toolbar", `${target.offsetHeight}px`);
}).observe(byId("download").closest(".toolbar"));
addEventListener("hashchange", followAddress);
showPage(0);
startReview(visits, data.vocabulary, { redraw: () => showPage(first), reveal });
followAddress();
