// The regions of a page, and which of them the reader has chosen.

import { pageData } from "page/dom.js";

export const explorer = pageData("explorer") ?? { regions: [] };

export const regions = explorer.regions.map(([name, [words, lobe, network, cortex]], index) => (
  { name, words, lobe, network, cortex, index }
));
export const regionNamed = new Map(regions.map((region) => [region.name, region]));

/** Give the region of this name, or the parcels of the network or cortex of this name. */
export function regionsIn(name) {
  if (regionNamed.has(name)) return [regionNamed.get(name)];
  return regions.filter((region) => region.network === name || region.cortex === name);
}

/** Give a region's name in words, to start a line with. */
export function title({ name, words }) {
  return words ? words[0].toUpperCase() + words.slice(1) : name;
}

const listeners = [];

/** Call listener(name, source) at each choice. The name is null when the reader lets go. */
export const onChoice = (listener) => listeners.push(listener);

/** Choose a region, network or cortex. The source is the element that the reader used. */
export function choose(name, source) {
  for (const listener of listeners) listener(name, source);
}
