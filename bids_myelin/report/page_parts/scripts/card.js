// The card that says all that a page knows of the chosen region.

import { paint, pixelOf, width } from "page/cortex.js";
import { element, find } from "page/dom.js";
import { peopleBehind } from "page/people.js";
import { readingsList } from "page/pictures.js";
import { choose, explorer, onChoice, regionNamed, regionsIn, title } from "page/regions.js";
import { goTo, rowsOf } from "page/rows.js";

const MARKED = [230, 0, 126], PLAIN = [235, 235, 235];
const MAP_PIXELS = 680;

const card = element("aside", { id: "card", ariaLabel: "The chosen region", ariaLive: "polite" });

function heading(name, own) {
  const region = regionNamed.get(name);
  const facts = region
    ? [region.words && name, region.lobe, region.network && `${region.network} network`]
    : [`${own.length} parcels`];
  const close = element("button", { className: "close", ariaLabel: "Close" }, "×");
  close.onclick = () => choose(null);
  return [
    close,
    element("h3", {}, region ? title(region) : name),
    element("small", {}, facts.filter(Boolean).join(" · ")),
  ];
}

function map(own) {
  const canvas = element("canvas", { role: "img", ariaLabel: "Where it lies" });
  paint(canvas, (region) => own.includes(region) ? MARKED : PLAIN, MAP_PIXELS);
  return canvas;
}

/** Find the picture that goes with a row: the one that a cell names, or its section's first. */
function pictureOf(source) {
  const pictures = [...source.closest("section")?.querySelectorAll("[data-readings]") ?? []];
  const said = [...source.closest("tr")?.cells ?? []].map((cell) => cell.textContent);
  return pictures.find((each) => said.includes(each.querySelector("img").alt)) ?? pictures[0];
}

function waysToRows(name) {
  const firstOf = new Map(rowsOf(name).reverse().map((row) => [row.closest("details"), row]));
  const ways = [...firstOf].reverse().map(([listing, row]) =>
    element("button", { className: "link", onclick: () => goTo(row) }, listing.dataset.title)
  );
  return ways.length ? element("p", { className: "ways" }, "Its row in: ", ...ways) : "";
}

onChoice(async (name, source) => {
  if (name === null) return card.remove();
  const own = regionsIn(name), region = regionNamed.get(name);
  const isPicture = source.matches(".on-cortex");
  const picture = isPicture ? source : pictureOf(source);
  card.replaceChildren(
    ...heading(name, own),
    explorer.lookup && !isPicture ? map(own) : "",
    region && picture ? readingsList(picture, region) : "",
    await peopleBehind(name),
    waysToRows(name),
  );
  card.className = isPicture && pixelOf(region)[0] > width / 2 ? "left" : ""; // clear of the parcel
  // Nothing outside an open dialog can be used.
  (find("dialog[open]") ?? find("body")).append(card);
});

addEventListener("keydown", ({ key }) => key === "Escape" && choose(null));
