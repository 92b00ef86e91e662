// Where each parcel lies in a picture of the cortex, and drawing such a picture.

import { element, unpack } from "page/dom.js";
import { explorer, regions } from "page/regions.js";

export const { width, height } = explorer.lookup ?? {};

const NO_VALUE = [140, 140, 140];
const BACKGROUND = regions.length + 1;

let parcels = new Uint16Array();
let light, flat;

async function load(lookup) {
  light = element("img", { src: lookup.light });
  flat = element("canvas", { width, height });
  const [buffer] = await Promise.all([unpack(lookup.parcels), light.decode()]);
  parcels = new Uint16Array(buffer);
}

/** Settles once the functions below know the cortex. */
export const ready = explorer.lookup && load(explorer.lookup);

export const isInside = (x, y) => x >= 0 && x < width && y >= 0 && y < height;

/** Give the region at a pixel, or undefined. */
export function regionAt(x, y) {
  return isInside(x, y) ? regions[parcels[y * width + x]] : undefined;
}

/** Give the middle one of a region's pixels in the view that shows it first. */
export function pixelOf({ index }) {
  const first = parcels.indexOf(index), x = first % width, top = Math.floor(first / width);
  let bottom = top;
  while (regionAt(x, bottom + 1)?.index === index) bottom++;
  return [x, (top + bottom) >> 1];
}

/** Give the SVG path of the border around some regions. */
export function outline(some) {
  const isOwn = new Uint8Array(BACKGROUND + 1), edges = [];
  for (const { index } of some) isOwn[index] = 1;
  for (let at = width; some.length && at < parcels.length; at++) {
    const own = isOwn[parcels[at]];
    const above = own !== isOwn[parcels[at - width]], left = own !== isOwn[parcels[at - 1]];
    if (!above && !left) continue;
    const corner = `M${at % width} ${Math.floor(at / width)}`;
    if (above) edges.push(`${corner}h1`);
    if (left) edges.push(`${corner}v1`);
  }
  return edges.join("");
}

/**
 * Fill a canvas of the given width in pixels with the cortex.
 * colourOf(region) gives red, green and blue from 0 to 255, or nothing for grey.
 */
export async function paint(canvas, colourOf, pixelsWide = width) {
  Object.assign(canvas, { width: pixelsWide, height: Math.round(height * pixelsWide / width) });
  const colours = [...regions.map((region) => colourOf(region) ?? NO_VALUE), NO_VALUE];
  if (!parcels.length) await ready; // and else not at all, since printing does not wait
  const palette = new Uint32Array(Uint8Array.from(colours.flatMap((rgb) => [...rgb, 255])).buffer);
  const image = flat.getContext("2d").createImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let at = 0; at < pixels.length; at++) {
    pixels[at] = parcels[at] === BACKGROUND ? 0xffffffff : palette[parcels[at]];
  }
  flat.getContext("2d").putImageData(image, 0, 0);
  const context = canvas.getContext("2d");
  for (const [layer, blend] of [[flat, "copy"], [light, "multiply"]]) {
    context.globalCompositeOperation = blend;
    context.drawImage(layer, 0, 0, canvas.width, canvas.height);
  }
}
