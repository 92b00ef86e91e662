// The gallery of qa.html.

import { height, paint, width } from "page/cortex.js";
import { byId, bytes, element, pageData } from "page/dom.js";
import { finds } from "page/labels.js";
import { explore } from "page/pictures.js";
import { choose } from "page/regions.js";
import { Verdict } from "page/review.js";
import { decisionCell, startReview } from "page/review_controls.js";
import { compare, onSort } from "page/tables.js";

const PAGE_SIZE = 50;
const THUMBNAIL_PIXELS = 720;
const NO_VALUE = 255;

const data = pageData("data");
const columnOf = new Map(data.names.map((name, column) => [name, column]));
const layers = data.layers.map((layer) => ({
  ...layer,
  palette: bytes(layer.palette),
  codes: atob(layer.codes),
}));
const visits = data.visits.map((visit, row) => ({ ...visit, row, verdict: new Verdict(visit) }));
const table = byId("visits");
const scoreHeadings = [...table.querySelectorAll("th.number")];

const undrawn = new Set();

let first = 0;

function codeOf(layer, visit, name) {
  if (!columnOf.has(name)) return NO_VALUE;
  return layer.codes.charCodeAt(visit.row * data.names.length + columnOf.get(name));
}

function colourOf(layer, visit, name) {
  const start = 3 * codeOf(layer, visit, name);
  return layer.palette.subarray(start, start + 3);
}

/** Give the value that a code stands for, to no more digits than it holds. */
function valueOf({ scale: { low, high } }, code) {
  if (code === NO_VALUE) return "";
  const step = (high - low) / (NO_VALUE - 1);
  const value = (low + code * step).toFixed(Math.max(0, Math.floor(-Math.log10(step))));
  return code === 0 ? `${value} or less` : code === NO_VALUE - 1 ? `${value} or more` : value;
}

function drawStripes(canvas, layer, visit) {
  const pixels = data.names.flatMap((name) => [...colourOf(layer, visit, name), 255]);
  Object.assign(canvas, { width: data.names.length, height: 1 });
  const image = new ImageData(Uint8ClampedArray.from(pixels), canvas.width);
  canvas.getContext("2d").putImageData(image, 0, 0);
  canvas.onmousemove = ({ offsetX }) => {
    canvas.title = data.names[Math.floor(offsetX / canvas.clientWidth * canvas.width)] ?? "";
  };
}

/** Make a picture of one of a visit's layers, which stays blank until its draw() is called. */
function picture(layer, visit, pixelsWide) {
  if (!data.onCortex) {
    const canvas = element("canvas", { className: "stripes" });
    return Object.assign(canvas, { draw: () => drawStripes(canvas, layer, visit) });
  }
  const canvas = element("canvas", { width, height });
  const frame = element("div", { className: "on-cortex" }, canvas);
  frame.draw = () => {
    paint(canvas, ({ name }) => colourOf(layer, visit, name), pixelsWide);
    explore(frame, ({ name }) => [
      ["Visit", visit.name],
      ...layers.map((each) => [each.label, valueOf(each, codeOf(each, visit, name))]),
    ]);
  };
  return frame;
}

function enlarge(visit) {
  const dialog = byId("enlarged");
  dialog.querySelector("h3").textContent = visit.name;
  dialog.querySelectorAll(".picture").forEach((place, at) => {
    place.replaceChildren(picture(layers[at], visit));
    place.firstChild.draw();
  });
  dialog.showModal();
}

// Pictures are painted as they near the screen, so that turning a page is instant.
const whenNear = new globalThis.IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      draw(target);
    }
  },
  { rootMargin: "1500px" },
);

function draw(thumbnail) {
  whenNear.unobserve(thumbnail);
  if (undrawn.delete(thumbnail)) thumbnail.draw();
}

function findings(visit) {
  const cell = element("td", { colSpan: layers.length + scoreHeadings.length });
  const label = visit.look_first ? element("b", {}, "Look first: ") : "Flagged: ";
  if (visit.flags) cell.append(label, visit.flags, ". ");
  else if (visit.furthest) cell.append(`Furthest out: ${visit.furthest} SD. `);
  if (visit.scan_verdict === "fail") cell.append(element("b", {}, "Fails scan QA."));
  return element("tr", { className: "findings" }, cell);
}

function visitBody(visit) {
  const body = element("tbody");
  const name = visit.link
    ? element("a", { href: visit.link, target: "_blank" }, visit.name)
    : visit.name;
  const pictures = layers.map((layer) => {
    const thumbnail = picture(layer, visit, THUMBNAIL_PIXELS);
    undrawn.add(thumbnail);
    whenNear.observe(thumbnail);
    return element("td", { className: "picture", onclick: () => enlarge(visit) }, thumbnail);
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
  undrawn.clear();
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
byId("enlarged").onclose = () => choose(null);
addEventListener("beforeprint", () => undrawn.forEach(draw));
addEventListener("hashchange", followAddress);
showPage(0);
startReview(visits, data.vocabulary, { redraw: () => showPage(first), reveal });
followAddress();
