// What Explore's parts do to the view.
import type { Entry } from "../gen/kerf/query/v1/result_pb";
import { asQuery, everything, type FieldRef, quote, withFilter } from "../lib/logql";
import { hour, millis, spanParams } from "../lib/time";
import { change, pageLink, param, type Params } from "../lib/view";

/** Shows another query, and lets go of the line that was open. */
export function showQuery(q: string, more: Params = {}) {
  change({ q, line: "", context: "", ...more });
}

export function filterBy(field: FieldRef, op: "=" | "!=", value: string) {
  showQuery(withFilter(asQuery(param("q")), field, op, value));
}

export const traceName = /^(trace|request|correlation)_?id$/i;

/** Every app's lines with the id, oldest first, within an hour of the entry. */
export function traceLink(entry: Entry, name: string, id: string): string {
  const time = Math.floor(millis(entry.time));
  const filter = entry.line.includes(id) ? `|= ${quote(id)}` : `| ${name}=${quote(id)}`;
  return pageLink("explore", {
    q: `${everything} ${filter}`,
    order: "oldest",
    ...spanParams({ start: time - hour, end: time + hour }),
  });
}
