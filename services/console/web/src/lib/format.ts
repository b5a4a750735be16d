import { day, hour, minute, second } from "./time";

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const precise = new Intl.NumberFormat("en", {
  maximumSignificantDigits: 4,
  maximumFractionDigits: 0,
  roundingPriority: "morePrecision",
});

export const formatCount = (n: number | bigint) => whole.format(n);
export const formatShort = (n: number | bigint) => short.format(n);
export const formatValue = (n: number) => precise.format(n);

export function plural(n: number | bigint, noun: string): string {
  return `${formatCount(n)} ${noun}${Number(n) === 1 ? "" : "s"}`;
}

export function formatBytes(bytes: number | bigint): string {
  const n = Number(bytes);
  const power = Math.min(5, Math.floor(Math.log10(Math.max(1, n)) / 3));
  return `${Number((n / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB", "PB"][power] ?? ""}`;
}

export function formatShare(share: number): string {
  if (share > 0 && share < 0.001) return "<0.1%";
  return `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;
}

export function formatElapsed(ms: number): string {
  if (ms < second) return `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
  if (ms < minute) return `${(ms / second).toFixed(ms < 10 * second ? 1 : 0)} s`;
  if (ms < hour) return `${Math.floor(ms / minute)} min`;
  return ms < 2 * day ? `${Math.floor(ms / hour)} h` : `${Math.floor(ms / day)} days`;
}

export function sum(values: readonly number[]): number {
  return values.reduce((a, b) => a + b, 0);
}

export function sortedEntries(map: Record<string, string>): [string, string][] {
  return Object.entries(map).sort(([a], [b]) => (a < b ? -1 : 1));
}

/** Hands the user a file. */
export function saveFile(name: string, content: Blob) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(content), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), minute);
}
