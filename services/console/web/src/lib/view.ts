// The address holds the whole view: its last segment is the page, and its parameters are all else.
import { Store, useStore } from "./store";

export type Page = "" | "explore" | "alerts" | "admin";
/** Changes to parameters. An empty value removes one. */
export type Params = Record<string, string | undefined>;

/** These follow the user from page to page. */
const carried = ["tenant", "tz", "from", "to"];

const address = new Store(new URL(location.href));
addEventListener("popstate", () => address.set(new URL(location.href)));

export function param(name: string): string {
  return address.value.searchParams.get(name) ?? "";
}

export function useParam(name: string): string {
  useStore(address);
  return param(name);
}

export function usePage(): string {
  return useStore(address).pathname.split("/").at(-1) ?? "";
}

function search(params: Params): string {
  const text = new URLSearchParams(Object.entries(params).flatMap(([k, v]) => (v ? [[k, v]] : []))).toString();
  return text && `?${text}`;
}

/** The address of a page, relative so that it works under a proxy's prefix. */
export function pageLink(page: Page, params: Params = {}): string {
  return `./${page}${search({ ...Object.fromEntries(carried.map((name) => [name, param(name)])), ...params })}`;
}

/** The address of the current view with some changes. */
export function viewLink(changes: Params): string {
  return address.value.pathname + search({ ...Object.fromEntries(address.value.searchParams), ...changes });
}

/** Goes to an address. Small moves replace the history's entry, so that Back undoes something worthwhile. */
export function go(link: string, how: "push" | "replace" = "push") {
  const next = new URL(link, location.href);
  if (next.href === location.href) return;
  history[`${how}State`](null, "", next);
  address.set(next);
}

export function change(changes: Params, how: "push" | "replace" = "push") {
  go(viewLink(changes), how);
}

// Links between pages are ordinary links, which open in a new tab as any other. A plain click skips the reload.
addEventListener("click", (event) => {
  const link = event.target instanceof Element ? event.target.closest("a") : null;
  if (!link || link.download || link.target || link.origin !== location.origin) return;
  if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(link.href);
});
