// What the browser remembers for this page, under names of the caller's choosing.

const keyOf = (name) => `bids-myelin ${location.pathname} ${name}`;
// Stands in where the browser has no room or forbids storing, for as long as the page is open.
const unstored = new Map();

export const isAllStored = () => unstored.size === 0;

export function recall(name) {
  try {
    return unstored.has(name) ? unstored.get(name) : JSON.parse(localStorage.getItem(keyOf(name)));
  } catch {
    return null;
  }
}

/** Remember a value, or forget it if it is null. */
export function remember(name, value) {
  unstored.delete(name);
  try {
    if (value === null) localStorage.removeItem(keyOf(name));
    else localStorage.setItem(keyOf(name), JSON.stringify(value));
  } catch {
    if (value !== null) unstored.set(name, value);
  }
}
