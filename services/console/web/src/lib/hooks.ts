import { useCallback, useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "./api";

export interface Loaded<T> {
  /** The last answer. It stays while the next one loads, so that pages do not flicker. */
  data?: T;
  error?: string;
  loading: boolean;
  reload: () => void;
}

/** Loads whenever the inputs change, and cancels the call that they make obsolete. */
export function useLoad<T>(load: (signal: AbortSignal) => Promise<T>, inputs: unknown[]): Loaded<T> {
  const [state, setState] = useState<Omit<Loaded<T>, "reload">>({ loading: true });
  const [round, setRound] = useState(0);
  useLayoutEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    setState(({ data }) => ({ data, loading: true }));
    load(signal).then(
      (data) => signal.aborted || setState({ data, loading: false }),
      (error: unknown) => signal.aborted || setState({ error: messageOf(error), loading: false }),
    );
    return () => controller.abort();
    // eslint-disable-next-line hooks/exhaustive-deps -- the rule checks the inputs where useLoad is called
  }, [...inputs, round]);
  return { ...state, reload: useCallback(() => setRound((n) => n + 1), []) };
}

export interface Action {
  run: (work: () => Promise<unknown>) => void;
  busy: boolean;
  error?: string;
}

/** Tracks work that the user starts. */
export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, "run">>({ busy: false });
  const run = (work: () => Promise<unknown>) => {
    setState({ busy: true });
    Promise.resolve()
      .then(work)
      .then(
        () => setState({ busy: false }),
        (error: unknown) => setState({ busy: false, error: messageOf(error) }),
      );
  };
  return { ...state, run };
}

/** Lets long-lived callbacks see the newest props. */
export function useLatest<T>(value: T): { readonly current: T } {
  const ref = useRef(value);
  ref.current = value;
  return ref;
}

/** Calls back every so many milliseconds while the tab is in sight; 0 means never. */
export function useInterval(callback: () => void, ms: number) {
  const latest = useLatest(callback);
  useLayoutEffect(() => {
    if (ms === 0) return;
    const timer = setInterval(() => document.hidden || latest.current(), ms);
    return () => clearInterval(timer);
  }, [latest, ms]);
}

/** Binds single keys, except while the user types or a dialog is open. */
export function useKeys(keys: Record<string, () => void>) {
  const latest = useLatest(keys);
  useLayoutEffect(() => {
    const listen = (event: KeyboardEvent) => {
      const action = latest.current[event.key];
      if (!action || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.target instanceof Element && event.target.closest("input, textarea, select, .editor")) return;
      if (document.querySelector("dialog[open], .popover")) return;
      event.preventDefault();
      action();
    };
    addEventListener("keydown", listen);
    return () => removeEventListener("keydown", listen);
  }, [latest]);
}

/** The value, once it has stopped changing for a moment. */
export function useSettled<T>(value: T): T {
  const [settled, setSettled] = useState(value);
  useLayoutEffect(() => {
    const timer = setTimeout(() => setSettled(value), 300);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}
