import { useMemo } from "preact/hooks";
import { type Buckets, countBuckets } from "../lib/counts";
import { formatCount, plural, sum } from "../lib/format";
import { useLoad } from "../lib/hooks";
import { levelOf, levels } from "../lib/levels";
import { levelLabel } from "../lib/logql";
import { type Span, spellDuration, stepFor, zoomTo } from "../lib/time";
import { Chart, Swatch } from "../ui/Chart";
import { Problem } from "../ui/status";
import { Text } from "../ui/Text";
import { filterBy } from "./actions";

const bars = 120;
const height = 104;

/** The gravest level is at the bottom, where its changes are easiest to see. */
function plotOf({ span, times, step, counts }: Buckets) {
  const rank = (name: string) => levels.indexOf(levelOf(name));
  const lines = [...counts]
    .sort(([a], [b]) => rank(a) - rank(b) || a.localeCompare(b))
    .map(([name, values]) => ({ name, values, color: `bar-${levelOf(name)}`, total: sum(values) }));
  return { span, times, lines, barWidth: step };
}

/** Lines by level over time. If the query itself is wrong, the list says so and this keeps quiet. */
export function Histogram({ query, span, quiet }: { query: string; span: Span; quiet: boolean }) {
  const { data, error, loading } = useLoad(
    (signal) => countBuckets(query, levelLabel, span, stepFor(span, bars), signal),
    [query, span],
  );
  const plot = useMemo(() => data && plotOf(data), [data]);
  if (error) return quiet ? null : <Problem error={`The histogram failed: ${error}`} />;
  return (
    <section class="histogram" aria-label="Histogram" aria-busy={loading}>
      <div class="legend">
        <b>{plot ? plural(sum(plot.lines.map((line) => line.total)), "line") : "Counting…"}</b>
        {plot?.lines.map(({ name, color, total }) => (
          <button
            type="button"
            key={name}
            title="Show only this level"
            onClick={() => filterBy({ name: levelLabel }, "=", name)}
          >
            <Swatch color={color} />
            <Text>{name || "no level"}</Text> <span class="muted">{formatCount(total)}</span>
          </button>
        ))}
        {plot && <span class="muted push minor">{spellDuration(plot.barWidth)} a bar · drag to zoom</span>}
      </div>
      {plot ? (
        <Chart plot={plot} height={height} label="Lines by level over time" onZoom={zoomTo} />
      ) : (
        <div style={{ height: `${height}px` }} />
      )}
    </section>
  );
}
