import { ArrowUp } from "lucide-preact";
import { useCallback, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { RE2JS } from "re2js";
import type { Entry } from "../gen/kerf/query/v1/result_pb";
import { plural } from "../lib/format";
import { useKeys } from "../lib/hooks";
import { levelOf } from "../lib/levels";
import { levelLabel } from "../lib/logql";
import { useZone } from "../lib/time";
import { change, useParam } from "../lib/view";
import { Button } from "../ui/controls";
import { useVirtual } from "../ui/useVirtual";
import { LineRow } from "./LineRow";
import type { Lines } from "./useLines";

const rowHeight = 22;
/** The next page loads when the end is this many rows away. */
const lookAhead = 80;

const cursorOf = (entry: Entry) => entry.cursor;
const open = (line: string) => change({ line }, "replace");

export function LineList({ lines, live, terms }: { lines: Lines; live: boolean; terms?: RE2JS }) {
  const [zone, selected, wrap] = [useZone(), useParam("line"), useParam("wrap")];
  const [scrolled, setScrolled] = useState(false);
  const [unfolded, setUnfolded] = useState<ReadonlySet<string>>(new Set());
  const toggleFold = useCallback((cursor: string) => {
    setUnfolded((old) => new Set(old.has(cursor) ? [...old].filter((other) => other !== cursor) : [...old, cursor]));
  }, []);

  // A tail holds still while its reader has scrolled away or has a line open.
  const shown = useRef(lines);
  if (!live || !(scrolled || selected) || shown.current.result !== lines.result || shown.current.loading)
    shown.current = lines;
  const { entries } = shown.current;
  const waiting = useMemo(() => {
    const index = entries[0] ? lines.entries.indexOf(entries[0]) : 0;
    return index < 0 ? lines.entries.length : index;
  }, [entries, lines.entries]);

  const { scroller, list } = useVirtual(entries, cursorOf, rowHeight);
  const items = list.getVirtualItems();
  const nearEnd = (items.at(-1)?.index ?? 0) >= entries.length - lookAhead;
  useLayoutEffect(() => scroller.current?.scrollTo(0, 0), [scroller, lines.result]);
  useLayoutEffect(() => {
    if (nearEnd) lines.more?.();
  }, [nearEnd, lines]);

  const move = (by: number) => {
    const at = entries.findIndex((entry) => entry.cursor === selected);
    const index = at < 0 ? (list.range?.startIndex ?? 0) : at + by;
    if (!entries[index]) return;
    open(entries[index].cursor);
    list.scrollToIndex(index);
  };
  useKeys({ j: () => move(1), k: () => move(-1) });

  const click = (event: MouseEvent, { cursor }: Entry) => {
    const onLink = event.target instanceof Element && event.target.closest("a");
    if (!onLink && getSelection()?.type !== "Range") open(cursor === selected ? "" : cursor);
  };
  const resume = () => {
    scroller.current?.scrollTo(0, 0);
    open("");
  };
  return (
    <div class="line-list">
      {waiting > 0 && (
        <div class="waiting">
          <Button look="primary" icon={ArrowUp} onClick={resume}>
            {plural(waiting, "new line")}
          </Button>
        </div>
      )}
      <div
        ref={scroller}
        class={`lines ${wrap ? "wrap" : ""}`}
        role="region"
        aria-label="Log lines"
        tabIndex={0}
        onScroll={(event) => setScrolled(event.currentTarget.scrollTop > 0)}
      >
        <div style={{ height: `${list.getTotalSize()}px` }}>
          <div role="list" style={{ transform: `translateY(${items[0]?.start ?? 0}px)` }}>
            {items.map(({ index, key }) => {
              const entry = entries[index];
              return (
                entry && (
                  <div
                    key={key}
                    ref={list.measureElement}
                    data-index={index}
                    role="listitem"
                    class={`line ${levelOf(entry.metadata[levelLabel])}`}
                    aria-current={entry.cursor === selected}
                    onClick={(event) => click(event, entry)}
                  >
                    <LineRow
                      entry={entry}
                      zone={zone}
                      terms={terms}
                      unfolded={unfolded.has(entry.cursor)}
                      onFold={toggleFold}
                      opens
                    />
                  </div>
                )
              );
            })}
          </div>
        </div>
        {!live && !lines.error && (
          <p class="list-end">
            {lines.more || lines.loading ? "Loading…" : `That is all: ${plural(entries.length, "line")}`}
          </p>
        )}
      </div>
    </div>
  );
}
