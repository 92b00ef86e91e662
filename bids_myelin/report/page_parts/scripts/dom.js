// Finding and making the parts of a page.

const { document } = globalThis;

export const byId = (id) => document.getElementById(id);
export const find = (selector) => document.querySelector(selector);
export const all = (selector) => [...document.querySelectorAll(selector)];

/** Read the JSON that the page holds under an id, or give null. */
export const pageData = (id) => JSON.parse(byId(id)?.textContent ?? "null");

/** Make an element. Children that are strings stay text. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Make an element of an SVG drawing. */
export function graphic(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** Decode Base64. */
export const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));

/** Undo `packed` of embedding.py, giving an ArrayBuffer. */
export function unpack(text) {
  const stream = new Blob([bytes(text)]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).arrayBuffer();
}

/** Hand a Blob to the reader as a file. */
export function save(blob, name) {
  element("a", { href: URL.createObjectURL(blob), download: name }).click();
}
