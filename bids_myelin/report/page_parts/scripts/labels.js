// When two spellings name the same person or visit.

const unpadded = (text) => text.toLowerCase().replace(/(?<!\d)0+(?=\d)/g, "");

/** Give what the spellings of a label share, as sub-014 and 14 do. Like the program's label_key. */
export function labelKey(label) {
  return label.toLowerCase()
    .replace(/^(sub|ses)[-_]|^sub ?(?=\d)|(?<=\p{L})[-_. ]+|[-_. ]+(?=\p{L})/gu, "")
    .replace(/^0*(\d+?)([.,]0+)?$/, "$1");
}

/** Tell whether a search finds a name. Whole numbers match whatever their leading zeros. */
export function finds(search, name) {
  const [, ...after] = unpadded(name).split(unpadded(search));
  return name.toLowerCase().includes(search.toLowerCase()) ||
    after.some((rest) => !/^\d/.test(rest));
}
