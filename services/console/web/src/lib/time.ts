// Times are milliseconds since the epoch. An entry's nanoseconds stay in its Timestamp.
import { toJson } from "@bufbuild/protobuf";
import { type Duration, type Timestamp, timestampFromMs, TimestampSchema } from "@bufbuild/protobuf/wkt";
import { useCallback, useMemo, useState } from "preact/hooks";
import { Temporal } from "temporal-polyfill";
import { change, param, useParam } from "./view";

/** [start, end) */
export interface Span {
  start: number;
  end: number;
  /** Nanoseconds past the start's and the end's millisecond. An alert's link needs them to name its very window. */
  nanos?: [start: number, end: number];
}

export const second = 1000;
export const minute = 60 * second;
export const hour = 60 * minute;
export const day = 24 * hour;
const units: Record<string, number> = { s: second, m: minute, h: hour, d: day, w: 7 * day };

export const localZone = new Intl.DateTimeFormat().resolvedOptions().timeZone;

const formats = new Map<string, Intl.DateTimeFormat>();

/** Swedish happens to spell dates as ISO 8601 does. An unknown zone gives UTC. */
function formatIn(timeZone: string): Intl.DateTimeFormat {
  let format = formats.get(timeZone);
  if (!format) {
    try {
      format = new Intl.DateTimeFormat("sv-SE", { timeZone, dateStyle: "short", timeStyle: "medium" });
    } catch {
      format = formatIn("UTC");
    }
    formats.set(timeZone, format);
  }
  return format;
}

export function useZone(): string {
  const name = useParam("tz") || localZone;
  return useMemo(() => formatIn(name).resolvedOptions().timeZone, [name]);
}

/** As 2026-03-01 12:00:00 */
export function formatTime(ms: number, zone: string): string {
  return formatIn(zone).format(ms);
}

/** The time with so many digits of its fraction, which are cut and never rounded up. */
export function formatStamp(time: Timestamp | undefined, zone: string, digits = 0): string {
  if (!time) return "";
  const fraction = String(time.nanos).padStart(9, "0").slice(0, digits);
  return formatTime(Number(time.seconds) * second, zone) + (fraction && `.${fraction}`);
}

export function millis(value: Timestamp | Duration | undefined): number {
  return value ? Number(value.seconds) * second + value.nanos / 1e6 : 0;
}

/** Reads "now", "now-90m", RFC 3339, or a date and time on the zone's clocks. */
export function parseTime(spelling: string, zone: string, now = Date.now()): number {
  const text = spelling.trim();
  const relative = /^now(?:-(\d{1,5})([smhdw]))?$/i.exec(text);
  if (relative) return now - Number(relative[1] ?? 0) * (units[relative[2] ?? "s"] ?? NaN);
  try {
    const hasOffset = /:\d\d(\.\d+)?(z|[+-]\d\d(:?\d\d)?)$/i.test(text);
    const time = hasOffset ? Temporal.Instant.from(text) : Temporal.PlainDateTime.from(text).toZonedDateTime(zone);
    return time.epochMilliseconds;
  } catch {
    return NaN;
  }
}

const nanosOf = (spelling: string) => Number(/:\d\d\.\d{3}(\d{1,6})/.exec(spelling)?.[1]?.padEnd(6, "0") ?? 0);

/** Says what is wrong with a range, or nothing. */
export function spanProblem({ start, end }: Span): string {
  if (Number.isNaN(start + end)) return "Write times as 2026-03-01 12:00, as now, or as now-90m (s, m, h, d or w).";
  return start < end ? "" : "The start must come before the end.";
}

export const defaultFrom = "now-1h";

/**
 * The view's range. "Now" stands still until the range or the subject changes, or refresh is called,
 * so that all parts of a page show the same time. A range that cannot be read gives the default and a problem.
 */
export function useSpan(subject = ""): { span: Span; problem: string; refresh: () => void } {
  const [from, to] = [useParam("from") || defaultFrom, useParam("to") || "now"];
  const [round, setRound] = useState(0);
  const resolved = useMemo(() => {
    const [now, zone] = [Date.now(), param("tz") || localZone];
    const span: Span = {
      start: parseTime(from, zone, now),
      end: parseTime(to, zone, now),
      nanos: [nanosOf(from), nanosOf(to)],
    };
    const problem = spanProblem(span);
    if (!problem) return { span, problem };
    return {
      span: { start: now - hour, end: now },
      problem: `This link's range is wrong, so this is the last hour. ${problem}`,
    };
    // eslint-disable-next-line hooks/exhaustive-deps -- subject and round only move "now"
  }, [from, to, subject, round]);
  return { ...resolved, refresh: useCallback(() => setRound((n) => n + 1), []) };
}

/** In RFC 3339, with every digit. */
export function spellStamp(time: Timestamp | undefined): string {
  return time ? toJson(TimestampSchema, time) : "";
}

/** A span as the address holds it. */
export function spanParams(span: Span) {
  const { start, end } = range(span);
  return { from: spellStamp(start), to: spellStamp(end) };
}

export function zoomTo(span: Span) {
  change({ ...spanParams(span), live: "" });
}

/** A span as requests take it. */
export function range({ start, end, nanos = [0, 0] }: Span) {
  const stamp = (ms: number, past: number) => {
    const time = timestampFromMs(ms);
    time.nanos += past;
    return time;
  };
  return { start: stamp(start, nanos[0]), end: stamp(end, nanos[1]) };
}

const steps = [
  ...[1, 10, 100],
  ...[1, 2, 5, 10, 15, 30].map((n) => n * second),
  ...[1, 2, 5, 10, 15, 30].map((n) => n * minute),
  ...[1, 2, 3, 6, 12].map((n) => n * hour),
];

/** The smallest round step that cuts the span into at most so many. */
export function stepFor({ start, end }: Span, count: number): number {
  const least = (end - start) / count;
  return steps.find((step) => step >= least) ?? Math.ceil(least / day) * day;
}

/** A length of time as LogQL spells it, exactly. */
export function spellDuration(ms: number): string {
  const unit = Object.entries(units).findLast(([name, size]) => name !== "w" && ms % size === 0);
  return unit ? `${ms / unit[1]}${unit[0]}` : `${ms}ms`;
}
