// Compares a period's patterns with those of the period before.
import type { Pattern } from "../gen/kerf/query/v1/result_pb";
import { queryApi } from "../lib/api";
import { countValues } from "../lib/counts";
import { levelLabel, quote, withStage } from "../lib/logql";
import { millis, range, second, type Span, spellDuration, stepFor } from "../lib/time";

export const maxPatterns = 300;
const maxChecked = 40;

/** The pattern of lines that are too few to have one of their own. */
export const rare = "<_>";

export interface Row {
  pattern: Pattern;
  /** Lines over time. */
  values: number[];
  /** Lines in this period and in the one before; unset if they cannot be compared. */
  counts?: { now: number; before: number };
  /** The only line that fits, which says more than its pattern does. */
  only?: string;
}

/** A rise counts if it is at least a doubling, and more than chance would give: three standard deviations. */
export function trendOf({ pattern, counts }: Row): "new" | "rising" | "rare" | "steady" {
  if (pattern.pattern === rare) return "rare";
  if (!counts) return "steady";
  const { now, before } = counts;
  if (before === 0) return "new";
  return now >= 2 * before && now - before > 3 * Math.sqrt(now + before) ? "rising" : "steady";
}

/** The stages that keep a pattern's lines. Rare lines are those that fit no other pattern of their level. */
export function stagesFor({ pattern, level }: Pattern, rows: Row[]): string {
  const others = rows.map((row) => row.pattern).filter((other) => other.level === level && other.pattern !== rare);
  const filters = pattern === rare ? others.map((other) => `!> ${quote(other.pattern)}`) : [`|> ${quote(pattern)}`];
  return [...filters, `| ${levelLabel}=${quote(level)}`].join(" ");
}

export async function loadTrends(selector: string, span: Span, signal: AbortSignal) {
  const earlier = { start: 2 * span.start - span.end, end: span.start };
  const step = Math.max(second, stepFor(span, 40));
  const list = async (part: Span) => {
    const request = { query: selector, ...range(part), step: spellDuration(step), limit: maxPatterns };
    return (await queryApi.patterns(request, { signal })).patterns;
  };
  const [current, previous] = await Promise.all([list(span), list(earlier)]);

  const rows = current.map((pattern): Row => {
    const values = Array.from({ length: Math.ceil((span.end - span.start) / step) + 1 }, () => 0);
    for (const { time, value } of pattern.points)
      values[Math.max(0, Math.ceil((millis(time) - span.start) / step))] = value;
    const twin = previous.find((other) => other.pattern === pattern.pattern && other.level === pattern.level);
    const [now, before] = [Number(pattern.lines), Number(twin?.lines ?? 0)];
    return { pattern, values, counts: now < 2 * before && before < 2 * now ? { now, before } : undefined };
  });

  // The same lines can have two patterns: a value that is constant in one chunk varies in the next. So a large
  // change between the lists is only a suspicion, and is settled by counting the lines that fit in both periods.
  const check = async (row: Row) => {
    const query = withStage(selector, stagesFor(row.pattern, rows));
    const count = async (part: Span) => (await countValues(query, "", part, signal))[0]?.lines ?? 0;
    const [now, before] = await Promise.all([count(span), count(earlier)]);
    if (now > 0) row.counts = { now, before };
    if (now === 1) row.only = (await queryApi.query({ query, ...range(span), limit: 1 }, { signal })).entries[0]?.line;
  };
  const suspects = previous.length ? rows.filter((row) => !row.counts && row.pattern.pattern !== rare) : [];
  await Promise.all(suspects.slice(0, maxChecked).map(check));

  const order = ["new", "rising", "rare", "steady"];
  rows.sort((a, b) => order.indexOf(trendOf(a)) - order.indexOf(trendOf(b)));
  return { rows, compared: previous.length > 0, unchecked: Math.max(0, suspects.length - maxChecked) };
}
