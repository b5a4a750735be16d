import { useLayoutEffect, useState } from "preact/hooks";

/** A value that outlives components, and redraws those that use it. */
export class Store<T> {
  readonly #listeners = new Set<(value: T) => void>();
  #value: T;

  constructor(value: T) {
    this.#value = value;
  }

  get value(): T {
    return this.#value;
  }

  set(value: T) {
    this.#value = value;
    for (const listener of this.#listeners) listener(value);
  }

  /** Calls the listener now and on each change, until the returned function is called. */
  watch(listener: (value: T) => void): () => void {
    this.#listeners.add(listener);
    listener(this.#value);
    return () => this.#listeners.delete(listener);
  }
}

export function useStore<T>(store: Store<T>): T {
  const [, setSeen] = useState(store.value);
  useLayoutEffect(() => store.watch(setSeen), [store]);
  return store.value;
}

/** A text that this browser remembers, and shares between its tabs. Empty means unset. */
export function remembered(name: string): Store<string> {
  const key = `kerf.${name}`;
  const store = new Store(localStorage.getItem(key) ?? "");
  store.watch((value) => (value ? localStorage.setItem(key, value) : localStorage.removeItem(key)));
  addEventListener("storage", (event) => {
    if (event.key === key) store.set(event.newValue ?? "");
  });
  return store;
}
