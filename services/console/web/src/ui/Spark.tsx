/** A tiny bar chart. The marked part of each bar is drawn over it, in the colour of errors. */
export function Spark({
  values,
  marked = [],
  color = "info",
}: {
  values: number[];
  marked?: number[];
  color?: string;
}) {
  const most = Math.max(1, ...values);
  const bars = (heights: number[]) =>
    heights.map((n, i) => (n ? `M${i} 24h.75v-${Math.max(1, (24 * n) / most).toFixed(1)}h-.75z` : "")).join("");
  return (
    <svg class="spark" viewBox={`0 0 ${values.length} 24`} preserveAspectRatio="none" aria-hidden="true">
      <path d={bars(values)} style={{ fill: `var(--bar-${color})` }} />
      <path d={bars(marked)} style={{ fill: "var(--bar-error)" }} />
    </svg>
  );
}
