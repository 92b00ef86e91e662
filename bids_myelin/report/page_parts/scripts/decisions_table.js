// The table of decisions as text, which `--exclude` reads. A row is {person, session, decision,
// reason}, and `vocabulary` holds the names and words that the program accepts.

const HEADER = ["participant_id", "session_id", "decision", "reason"];

/** A file cannot be taken for a table of decisions. The message is for the reviewer. */
export class TableError extends Error {}

/** Tell whether text says nothing, or would be read back as an empty cell. */
export function isBlank(text, vocabulary) {
  return ["", ...vocabulary.noReasons].includes(text.trim().toLowerCase());
}

/** Give text as it will be read back. */
export const tidy = (text) => text.trim().replace(/\s+/g, " ");

/** Write a cell that stays one cell, and that no spreadsheet runs as a formula. */
function cellText(value) {
  const text = tidy(value).replace(/^'*[=+\-@]/, "'$&") || "n/a";
  return text.includes('"') ? `"${text.replaceAll('"', '""')}"` : text;
}

export function writeTable(rows) {
  const cells = rows.map((row) => [row.person, row.session, row.decision, row.reason]);
  return [HEADER, ...cells].map((row) => `${row.map(cellText).join("\t")}\n`).join("");
}

/** Split text into rows of cells, at the separator that its first line has. */
function split(text) {
  const separator = [..."\t;,"].find((mark) => text.split("\n", 1)[0].includes(mark)) ?? "\t";
  const cell = new RegExp(`(?:"((?:[^"]|"")*)"|([^${separator}\\n]*))(${separator}|\\n|$)`, "g");
  const rows = [[]];
  for (const [, quoted, plain, end] of text.matchAll(cell)) {
    const value = (quoted?.replaceAll('""', '"') ?? plain).trim();
    rows.at(-1).push(value.replace(/^'(?='*[=+\-@])/, ""));
    if (end !== separator) rows.push([]);
  }
  return rows.filter((row) => row.some(Boolean));
}

/** Read the rows that decide something. Whatever is in doubt is refused. */
export function readTable(text, vocabulary) {
  const [header = [], ...rows] = split(text.replace(/\r\n?/g, "\n").trimStart());
  const names = header.map((name) => name.toLowerCase().replace(/\W+/g, "_"));
  const find = (wanted) => wanted.find((name) => names.includes(name));
  const [person, session, decision, reason] = ["id", "session", "decision", "reason"].map((role) =>
    find(vocabulary[`${role}Columns`])
  );
  if (!person || !reason) throw new TableError("it needs the columns participant_id and reason");
  for (const [read, other] of [[decision, "unreadColumns"], [session, "occasionColumns"]]) {
    const unread = !read && find(vocabulary[other]);
    if (unread) throw new TableError(`its column ${unread} is none of ${HEADER.join(", ")}`);
  }
  const answers = decision === "decision" ? {} : vocabulary.answers;
  const words = new Map(Object.entries({ ...vocabulary.words, ...answers }));
  return rows.map((row) => {
    const cell = (name) => {
      const value = row[names.indexOf(name)] ?? "";
      return isBlank(value, vocabulary) ? "" : value;
    };
    const meant = decision ? words.get(cell(decision).toLowerCase()) : "exclude";
    if (meant === undefined) throw new TableError(`“${cell(decision)}” is not exclude or keep`);
    if (row.slice(names.length).some(Boolean)) {
      throw new TableError(`the row of ${cell(person)} has more cells than the header`);
    }
    return { person: cell(person), session: cell(session), decision: meant, reason: cell(reason) };
  }).filter((row) => row.decision);
}
