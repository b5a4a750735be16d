import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import type { Coverage } from "../gen/kerf/query/v1/result_pb";
import { queryApi } from "./api";
import { countBy } from "./logql";
import { millis, range, type Span, spellDuration } from "./time";

/** A range includes its start and not its end. A LogQL window is the other way round, until it is moved by 1 ns. */
function windowOf(ms: number, { nanos = [0, 0] }: Span): string {
  const offset = 1 - nanos[1];
  return `[${spellDuration(ms)}]${offset ? ` offset ${offset}ns` : ""}`;
}

/** How many of the query's lines in the span have each value of the label. */
export async function countValues(query: string, label: string, span: Span, signal: AbortSignal) {
  const request = {
    query: countBy(query, label, windowOf(span.end - span.start, span)),
    end: timestampFromMs(span.end),
  };
  const { series } = await queryApi.query({ ...request, instant: true }, { signal });
  return series.map(({ labels, points }) => ({ value: labels[label] ?? "", lines: points[0]?.value ?? 0 }));
}

export interface Buckets {
  span: Span;
  step: number;
  /** Where each bucket begins: multiples of the step. */
  times: number[];
  /** For each value of the label, the lines in each bucket. */
  counts: Map<string, number[]>;
  coverage?: Coverage;
}

/** Counts lines over time. The first and last bucket stop at the span's ends, so the counts add up to what it holds. */
export async function countBuckets(
  query: string,
  label: string,
  span: Span,
  step: number,
  signal: AbortSignal,
): Promise<Buckets> {
  const first = Math.floor(span.start / step) * step;
  const times = Array.from({ length: Math.ceil((span.end - first) / step) }, (_, i) => first + i * step);
  const counts = new Map<string, number[]>();
  const put = (value: string, time: number, lines: number) => {
    const row = counts.get(value) ?? times.map(() => 0);
    counts.set(value, row);
    row[Math.floor((time - first) / step)] = lines;
  };
  const edge = async (part: Span) => {
    if (part.start >= part.end) return;
    for (const { value, lines } of await countValues(query, label, { ...part, nanos: span.nanos }, signal))
      put(value, part.start, lines);
  };
  const wholeStart = Math.min(span.end, Math.ceil(span.start / step) * step);
  const wholeEnd = Math.max(wholeStart, Math.floor(span.end / step) * step);
  const whole = async () => {
    if (wholeStart === wholeEnd) return undefined;
    const request = { query: countBy(query, label, windowOf(step, span)), step: spellDuration(step) };
    const result = await queryApi.query({ ...request, ...range({ start: wholeStart, end: wholeEnd }) }, { signal });
    for (const { labels, points } of result.series) {
      for (const { time, value } of points) {
        if (millis(time) > wholeStart) put(labels[label] ?? "", millis(time) - step, value);
      }
    }
    return result.coverage;
  };
  const [coverage] = await Promise.all([
    whole(),
    edge({ start: span.start, end: wholeStart }),
    edge({ start: wholeEnd, end: span.end }),
  ]);
  return { span, step, times, counts, coverage };
}
