// A plot of the people behind a region.

import { element, graphic, unpack } from "page/dom.js";
import { explorer } from "page/regions.js";

const WIDTH = 340, LEFT = 58, RIGHT = WIDTH - 8, TOP = 8, BOTTOM = 140;
const LETTER_WIDTH = 6.2;
const GOLDEN = 0.618034; // its multiples spread points evenly across a strip

const { people } = explorer;
const everyValue = people && unpack(people.values).then((buffer) => new Float32Array(buffer));

const shown = (value) => String(Number(value.toPrecision(4)));
const cut = (text, n) => text.length > n ? `${text.slice(0, n - 1)}…` : text;

function label(text, x, y, anchor = "middle") {
  return graphic("text", { x, y, "text-anchor": anchor }, text);
}

/** Give a function that places values between two ends, and round values to label. */
function axis(values, from, to) {
  const least = Math.min(...values), span = Math.max(...values) - least || 1;
  const place = (value) => from + (to - from) * (0.04 + 0.92 * (value - least) / span);
  const power = 10 ** Math.floor(Math.log10(span / 4));
  const step = power * [1, 2, 5, 10].find((each) => span / (each * power) <= 5);
  const ticks = [];
  for (let n = Math.ceil(least / step); n * step <= least + span; n++) ticks.push(n * step);
  return { place, ticks: ticks.map((tick) => Number(tick.toPrecision(10))) };
}

function dot({ visit, value }, cx, cy, fill) {
  return graphic(
    "circle",
    { cx, cy, r: 2.6, fill },
    graphic("title", {}, `${visit}: ${shown(value)}`),
  );
}

function strips(points, y) {
  const room = (RIGHT - LEFT) / people.levels.length;
  return people.levels.flatMap((level, code) => {
    const own = points.filter(({ x }) => x === code), middle = LEFT + room * (code + 0.5);
    if (!own.length) return [];
    const colour = people.colours[code % people.colours.length];
    const mean = own.reduce((sum, { value }) => sum + value, 0) / own.length;
    const across = (at) => middle + 0.5 * room * ((at * GOLDEN) % 1 - 0.5);
    const bar = { class: "mean", d: `M${middle - 0.3 * room} ${y(mean)}h${0.6 * room}` };
    return [
      ...own.map((point, at) => dot(point, across(at), y(point.value), colour)),
      graphic("path", bar, graphic("title", {}, `${level}: mean ${shown(mean)}`)),
      label(cut(level, Math.floor(room / LETTER_WIDTH)), middle, BOTTOM + 14),
    ];
  });
}

function scatter(points, y) {
  const { place, ticks } = axis(points.map(({ x }) => x), LEFT, RIGHT);
  return [
    ...points.map((point) => dot(point, place(point.x), y(point.value), people.colours[0])),
    ...ticks.map((tick) => label(tick, place(tick), BOTTOM + 14)),
  ];
}

/** Draw everyone's value in a region, if the page holds them. */
export async function peopleBehind(name) {
  const column = people?.names.indexOf(name) ?? -1;
  if (column < 0) return "";
  const values = (await everyValue).subarray(column * people.visits.length);
  const points = people.visits
    .map((visit, row) => ({ visit, x: people.x[row], value: values[row] }))
    .filter(({ value }) => Number.isFinite(value));
  if (!points.length) return "";
  const y = axis(points.map(({ value }) => value), BOTTOM, TOP);
  const plot = graphic(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${BOTTOM + 32}`, role: "img", "aria-label": `Each scan in ${name}` },
    graphic("path", { d: `M${LEFT} ${TOP}V${BOTTOM}H${RIGHT}` }),
    ...y.ticks.map((tick) => label(tick, LEFT - 4, y.place(tick) + 4, "end")),
    graphic("g", { transform: "rotate(-90)" }, label(people.label, -(TOP + BOTTOM) / 2, 10)),
    label(cut(people.x_label, 44), (LEFT + RIGHT) / 2, BOTTOM + 29),
    ...(people.levels.length ? strips : scatter)(points, y.place),
  );
  return element("div", { className: "people" }, plot, element("small", {}, people.note));
}
