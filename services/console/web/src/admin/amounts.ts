// Amounts in forms. Zero means no limit, and is shown as an empty field.
const sizes: Record<string, number> = {
  "": 1,
  b: 1,
  kb: 1e3,
  mb: 1e6,
  gb: 1e9,
  tb: 1e12,
  kib: 2 ** 10,
  mib: 2 ** 20,
  gib: 2 ** 30,
  tib: 2 ** 40,
};

/** Exact, so that saving a form does not change a field that was left alone. */
export function spellSize(bytes = 0n): string {
  const unit =
    ["TB", "GB", "MB", "kB", "TiB", "GiB", "MiB", "KiB"].find(
      (name) => Number(bytes) % (sizes[name.toLowerCase()] ?? 1) === 0,
    ) ?? "B";
  return bytes ? `${bytes / BigInt(sizes[unit.toLowerCase()] ?? 1)} ${unit}` : "";
}

export function parseSize(text: string): bigint {
  const [, digits, unit = ""] = /^(\d+(?:\.\d+)?) *([a-z]*)$/.exec(text.trim().toLowerCase() || "0") ?? [];
  const bytes = Math.ceil(Number(digits) * (sizes[unit] ?? NaN) - 1e-6);
  if (!Number.isSafeInteger(bytes)) throw new Error(`"${text}" is not a size such as 500 MB or 2 GiB.`);
  return BigInt(bytes);
}

export const spellCount = (n = 0) => (n ? String(n) : "");

export function parseCount(text: string): number {
  if (!/^\d{0,9}$/.test(text.trim())) throw new Error(`"${text}" is not a whole number.`);
  return Number(text);
}
