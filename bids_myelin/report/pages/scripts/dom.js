// Finding and making the parts of a page.

const { document } = globalThis;

export const byId = (id) => document.getElementById(id);

/** Make an element. Children that are strings stay text. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Decode Base64. */
export const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));

/** Hand a Blob to the reader as a file. */
export function save(blob, name) {
  element("a", { href: URL.createObjectURL(blob), download: name }).click();
}
