import { remembered, Store } from "./store";

const system = matchMedia("(prefers-color-scheme: dark)");
const chosen = remembered("theme");

export const isDark = new Store(false);

function apply() {
  const dark = chosen.value ? chosen.value === "dark" : system.matches;
  document.documentElement.style.colorScheme = dark ? "dark" : "light";
  isDark.set(dark);
}

chosen.watch(apply);
system.addEventListener("change", apply);

/** Switches theme. Switching to the system's own follows the system again. */
export function toggleTheme() {
  const dark = !isDark.value;
  chosen.set(dark === system.matches ? "" : dark ? "dark" : "light");
}

/** Resolves a colour of the style sheet, for a canvas. */
export function resolveColor(name: string): string {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(--${name})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}
