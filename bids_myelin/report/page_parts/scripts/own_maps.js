// Each person's map of z scores, for whomever the reader chooses.

import { paint } from "page/cortex.js";
import { byId, bytes, element, pageData, unpack } from "page/dom.js";
import { explore } from "page/pictures.js";
import { choose, explorer, regionNamed, title } from "page/regions.js";

const MOST_LISTED = 12;
const ORDINARY = [235, 235, 235];

const data = pageData("own-maps");
const codes = new Int16Array(await unpack(data.codes));
const palette = bytes(data.palette), { low, high } = data.scale;
const columnOf = new Map(data.names.map((name, column) => [name, column]));
const chooser = byId("own-person"), onlyExtreme = byId("own-extreme");
const picture = byId("own-picture"), canvas = picture.querySelector("canvas");

/** Give the chosen person's z score in a region, or NaN. */
function zOf(name) {
  const code = codes[chooser.selectedIndex * data.names.length + columnOf.get(name)];
  return code === data.noValue ? NaN : code / data.stepsPerZ;
}

const isExtreme = (name) => Math.abs(zOf(name)) > data.extreme;
const inWords = (z) => Number.isNaN(z) ? "" : `${z > 0 ? "+" : ""}${z.toFixed(2)}`;

function colourOf(name) {
  const z = zOf(name), last = palette.length / 3 - 1; // which means no value
  if (onlyExtreme.checked && Math.abs(z) <= data.extreme) return ORDINARY;
  const share = Math.min(Math.max((z - low) / (high - low), 0), 1);
  const row = Number.isNaN(z) ? last : Math.round(share * (last - 1));
  return palette.subarray(3 * row, 3 * row + 3);
}

function drawStripes() {
  Object.assign(canvas, { width: data.names.length, height: 1 });
  const pixels = Uint8ClampedArray.from(data.names.flatMap((name) => [...colourOf(name), 255]));
  canvas.getContext("2d").putImageData(new ImageData(pixels, canvas.width), 0, 0);
}

function entry(name) {
  const region = regionNamed.get(name);
  const onclick = (event) => {
    event.preventDefault();
    choose(name, event.target);
  };
  const named = region ? element("a", { href: "#own-farthest", onclick }, title(region)) : name;
  return element("li", { style: "break-inside: avoid" }, `${inWords(zOf(name))} `, named);
}

function show() {
  if (explorer.lookup) paint(canvas, ({ name }) => colourOf(name));
  else drawStripes();
  const extreme = data.names.filter(isExtreme).sort((a, b) => Math.abs(zOf(b)) - Math.abs(zOf(a)));
  byId("own-farthest").replaceChildren(...extreme.slice(0, MOST_LISTED).map(entry));
}

chooser.append(...data.labels.map((label) => element("option", {}, label)));
chooser.onchange = onlyExtreme.onchange = show;
if (explorer.lookup) {
  explore(picture, ({ name }) => [["Scan", chooser.value], ["z", inWords(zOf(name))]]);
}
show();
