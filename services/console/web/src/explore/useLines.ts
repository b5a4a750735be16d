import { useLayoutEffect, useState } from "preact/hooks";
import type { Coverage, Entry, Stats } from "../gen/kerf/query/v1/result_pb";
import { isPassing, messageOf, queryApi } from "../lib/api";
import { sum } from "../lib/format";
import { range, second, type Span } from "../lib/time";

export interface Lines {
  entries: Entry[];
  /** Changes when the entries are a new result rather than more of the last. */
  result?: object;
  loading: boolean;
  error?: string;
  stats?: Stats;
  coverage?: Coverage;
  /** Loads the next page, if there is one. */
  more?: () => void;
  /** Of a tail: lines that the server skipped, and whether the connection is down. */
  dropped?: number;
  reconnecting?: boolean;
}

type Update = (change: (lines: Lines) => Lines) => void;

// The first page is small, to be quick. Later ones grow with the list, for those who keep scrolling.
export const firstPage = 200;
const largestPage = 5000;
const tailLines = 10_000;

function page(query: string, span: Span, forward: boolean, signal: AbortSignal, update: Update) {
  const result = {};
  const load = async (before: Entry[], cursor: string) => {
    update((lines) => ({ ...lines, loading: true, error: undefined, more: undefined }));
    try {
      const limit = Math.min(largestPage, Math.max(firstPage, before.length));
      const response = await queryApi.query({ query, ...range(span), forward, limit, cursor }, { signal });
      const entries = before.concat(response.entries);
      const more = response.nextCursor ? () => void load(entries, response.nextCursor) : undefined;
      update((lines) => {
        const earlier = cursor ? lines : undefined;
        return {
          result,
          entries,
          more,
          loading: false,
          stats: earlier?.stats ?? response.stats,
          coverage: earlier?.coverage ?? response.coverage,
        };
      });
    } catch (error) {
      update(() => ({ result, entries: before, loading: false, error: messageOf(error) }));
    }
  };
  void load([], "");
}

/** Follows the query, newest first. After a break it resumes from its cursor, so no line is missed or repeated. */
async function follow(query: string, signal: AbortSignal, update: Update) {
  const result = {};
  let cursor = "";
  update(() => ({ result, entries: [], loading: true }));
  while (!signal.aborted) {
    try {
      for await (const response of queryApi.tail({ query, limit: firstPage, cursor }, { signal })) {
        cursor = response.cursor;
        update(({ entries, dropped = 0 }) => ({
          result,
          loading: false,
          entries: response.entries.length
            ? response.entries.toReversed().concat(entries).slice(0, tailLines)
            : entries,
          dropped: dropped + sum(response.dropped.map((stream) => Number(stream.entries))),
        }));
      }
    } catch (error) {
      if (!isPassing(error)) {
        update((lines) => ({ ...lines, loading: false, error: messageOf(error) }));
        return;
      }
    }
    update((lines) => ({ ...lines, reconnecting: true }));
    await new Promise((resolve) => setTimeout(resolve, second));
  }
}

/** The lines of a log query: pages of the span, or without one a live tail. */
export function useLines(query: string, span: Span | undefined, forward: boolean): Lines {
  const [lines, setLines] = useState<Lines>({ entries: [], loading: true });
  useLayoutEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    const update: Update = (change) => signal.aborted || setLines(change);
    if (span) page(query, span, forward, signal, update);
    else void follow(query, signal, update);
    return () => controller.abort();
  }, [query, span, forward]);
  return lines;
}
