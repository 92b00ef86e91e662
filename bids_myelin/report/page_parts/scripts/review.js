// The reviewer's decisions. They start from the run's, and the browser keeps what differs.

import { TableError, tidy } from "page/decisions_table.js";
import { labelKey } from "page/labels.js";
import { recall, remember } from "page/remembered.js";

/** One visit's tick, with a reason for either answer, so that changing the tick erases neither. */
export class Verdict {
  #now;

  constructor(visit) {
    const byUser = visit.source === "user";
    this.visit = visit;
    this.asRun = {
      excluded: visit.excluded,
      exclude: visit.excluded ? visit.reason : visit.flags,
      keep: !byUser ? "" : visit.excluded ? "exclusion withdrawn" : visit.reason,
    };
    // With the map's checksum, another study's sub-01 in this folder inherits nothing.
    this.key = `${visit.name} ${visit.checksum}`;
    this.restore();
    // What a run has since taken over is forgotten, or it would overrule a later run.
    if (recall(this.key)) this.change(this.isNew || !this.decision ? {} : this.asRun);
  }

  /** Take up what the browser remembers. */
  restore() {
    this.#now = { ...this.asRun, ...recall(this.key) };
  }

  get excluded() {
    return this.#now.excluded;
  }

  get reason() {
    return this.#now[this.excluded ? "exclude" : "keep"];
  }

  /** What the table must say of the visit: "exclude", "keep" or nothing. */
  get decision() {
    const { source, reason } = this.visit;
    if (this.excluded) return source === "scan_qa" && tidy(this.reason) === reason ? "" : "exclude";
    return this.visit.scan_verdict === "fail" || source === "user" ? "keep" : "";
  }

  /** Whether the results do not yet follow this verdict. */
  get isNew() {
    const { excluded, reason } = this.visit;
    return this.excluded !== excluded || (this.decision !== "" && tidy(this.reason) !== reason);
  }

  /** Set any of `excluded`, and the reasons `exclude` and `keep`. */
  change(fields) {
    const own = Object.entries(Object.assign(this.#now, fields))
      .filter(([field, value]) => value !== this.asRun[field]);
    remember(this.key, own.length ? Object.fromEntries(own) : null);
  }
}

const OTHERS = "rows of other visits";

/** The loaded rows that are about nobody on this page, which every download passes on. */
export const otherRows = () => recall(OTHERS) ?? [];

/** List the rows of the table of decisions. */
export function decidedRows(visits) {
  const own = visits.filter(({ verdict }) => verdict.decision).map((visit) => ({
    person: visit.participant_id,
    session: visit.session_id,
    decision: visit.verdict.decision,
    reason: visit.verdict.reason,
  }));
  return [...own, ...otherRows()];
}

/** Add a table's rows to the decisions, and count the visits that they decide. */
export function addRows(rows, visits) {
  const byPerson = new Map();
  for (const visit of visits) {
    const key = labelKey(visit.participant_id);
    byPerson.set(key, [...byPerson.get(key) ?? [], visit]);
  }
  const decided = new Map();
  const others = new Map(otherRows().map((row) => [`${row.person} ${row.session}`, row]));
  for (const row of rows) {
    const [person, session = row.session] = row.person.split(/_(?=ses-)/);
    const meant = (byPerson.get(labelKey(person)) ?? [])
      .filter((visit) => !session || labelKey(session) === labelKey(visit.session_id));
    if (!meant.length) others.set(`${row.person} ${row.session}`, row);
    for (const visit of meant) decided.set(visit, [...decided.get(visit) ?? [], row]);
  }
  if (rows.length && !decided.size) throw new TableError("it names nobody on this page");
  for (const [visit, own] of decided) {
    if (own.some((row) => row.decision !== own[0].decision)) {
      throw new TableError(`it both keeps and excludes ${visit.name}`);
    }
  }
  for (const [visit, own] of decided) {
    const [{ decision }] = own;
    const reason = [...new Set(own.map((row) => row.reason))].join("; ");
    visit.verdict.change({ excluded: decision === "exclude", [decision]: reason });
  }
  remember(OTHERS, others.size ? [...others.values()] : null);
  return decided.size;
}

/** Go back to the decisions of the run. */
export function discardChanges(visits) {
  for (const { verdict } of visits) verdict.change(verdict.asRun);
  remember(OTHERS, null);
}
