// Pointing at a picture of the cortex, by mouse, finger or keyboard.

import { height, isInside, outline, pixelOf, ready, regionAt, width } from "page/cortex.js";
import { all, element, graphic } from "page/dom.js";
import { choose, onChoice, regionsIn, title } from "page/regions.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEYS = "The arrow keys move between parcels, and Enter chooses one.";

const readers = new WeakMap();
let chosen = [], chosenOutline = "";

/** List what a picture says of a region. */
export function readingsList(picture, region) {
  const known = (readers.get(picture)?.(region) ?? []).filter(([, value]) => value);
  if (!known.length) return element("p", { className: "note" }, "No value here.");
  const terms = known.map(([label, value]) => [element("dt", {}, label), element("dd", {}, value)]);
  return element("dl", {}, ...terms.flat());
}

/** Go from a pixel to the middle of the next region in a direction, or stay at the edge. */
function step([x, y], [dx, dy]) {
  const start = regionAt(x, y), at = (n) => [x + n * dx, y + n * dy];
  let near = 1;
  while (isInside(...at(near)) && [start, undefined].includes(regionAt(...at(near)))) near++;
  if (!isInside(...at(near))) return [x, y];
  let far = near;
  while (regionAt(...at(far + 1)) === regionAt(...at(near))) far++;
  return at((near + far) >> 1);
}

/**
 * Let the reader explore an element of class "on-cortex", which holds a picture of the cortex.
 * readingsOf(region) gives pairs of a label and a value as text.
 */
export async function explore(picture, readingsOf) {
  readers.set(picture, readingsOf);
  await ready;
  const pointed = graphic("path", { class: "pointed" });
  const marks = graphic(
    "svg",
    { class: "marks", viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none" },
    graphic("path", { class: "chosen", d: chosenOutline }),
    pointed,
  );
  const tip = element("div", { className: "tip", role: "status" });
  let pixel, region;

  function pointAt(place) {
    const next = place && regionAt(...place);
    pixel = place;
    if (next !== region) {
      region = next;
      pointed.setAttribute("d", outline(region ? [region] : []));
      tip.replaceChildren();
      if (region) {
        tip.append(element("b", {}, title(region)), " ", element("small", {}, region.name));
        tip.append(readingsList(picture, region));
      }
    }
    if (!region) return;
    const box = marks.getBoundingClientRect(), frame = picture.getBoundingClientRect();
    tip.style.left = `${pixel[0] / width * (frame.width - tip.offsetWidth)}px`;
    tip.style.top = `${box.top - frame.top + pixel[1] / height * box.height}px`;
  }

  function follow({ clientX, clientY }) {
    const box = marks.getBoundingClientRect();
    const shares = [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
    pointAt([Math.floor(shares[0] * width), Math.floor(shares[1] * height)]);
  }

  Object.assign(picture, { tabIndex: 0, role: "application" });
  picture.ariaLabel = `${picture.querySelector("img")?.alt ?? "The cortex"}. ${KEYS}`;
  picture.append(marks, tip);
  picture.onpointermove = follow;
  picture.onpointerleave = picture.onblur = () => pointAt(undefined);
  picture.onclick = (event) => {
    follow(event);
    choose(region?.name ?? null, picture);
    pointAt(undefined); // the card says the same, and a finger never leaves
  };
  picture.onkeydown = (event) => {
    if (event.key in ARROWS) {
      const start = chosen.length ? pixelOf(chosen[0]) : [width >> 3, height >> 2];
      pointAt(region ? step(pixel, ARROWS[event.key]) : start);
    } else if (region && ["Enter", " "].includes(event.key)) choose(region.name, picture);
    else return;
    event.preventDefault();
  };
}

onChoice((name) => {
  chosen = regionsIn(name);
  chosenOutline = outline(chosen);
  for (const path of all(".marks .chosen")) path.setAttribute("d", chosenOutline);
});

for (const picture of all("[data-readings]")) {
  const columns = Object.entries(JSON.parse(picture.dataset.readings));
  explore(picture, ({ index }) => columns.map(([label, values]) => [label, values[index]]));
}
