/** The levels that have a colour, gravest first. */
export const levels = ["error", "warn", "info", "debug", "unknown"] as const;
export type Level = (typeof levels)[number];

const alike: Record<Level, string[]> = {
  error: ["error", "critical", "fatal"],
  warn: ["warn"],
  info: ["info"],
  debug: ["debug", "trace"],
  unknown: [],
};

export const errorLevels = alike.error.join("|");

/** The colour of a detected_level. */
export function levelOf(name = ""): Level {
  return levels.find((level) => alike[level].includes(name)) ?? "unknown";
}
