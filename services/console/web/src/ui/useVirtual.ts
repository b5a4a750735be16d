import { elementScroll, observeElementOffset, observeElementRect, Virtualizer } from "@tanstack/virtual-core";
import { useCallback, useLayoutEffect, useReducer, useRef, useState } from "preact/hooks";

/** Binds a virtual list to Preact: of any number of rows, only those in sight are in the page. */
export function useVirtual<T>(rows: readonly T[], keyOf: (row: T) => string, rowHeight: number) {
  const scroller = useRef<HTMLDivElement>(null);
  const [, redraw] = useReducer((n: number) => n + 1, 0);
  const options = {
    count: rows.length,
    getItemKey: useCallback((i: number) => (rows[i] === undefined ? "" : keyOf(rows[i])), [rows, keyOf]),
    estimateSize: () => rowHeight,
    overscan: 12,
    getScrollElement: () => scroller.current,
    scrollToFn: elementScroll,
    observeElementRect,
    observeElementOffset,
    useAnimationFrameWithResizeObserver: true,
    onChange: () => redraw(undefined),
  };
  const [list] = useState(() => new Virtualizer<HTMLDivElement, HTMLElement>(options));
  list.setOptions(options);
  useLayoutEffect(() => list._didMount(), [list]);
  useLayoutEffect(() => list._willUpdate());
  return { scroller, list };
}
