import { useMemo, useState } from "preact/hooks";
import type { Series } from "../gen/kerf/query/v1/result_pb";
import { formatCount, formatValue, sum } from "../lib/format";
import { selectorFor } from "../lib/logql";
import { millis, type Span } from "../lib/time";
import { Chart, type Line, type Plot, seriesColor, Swatch } from "./Chart";
import { type Column, Table } from "./Table";
import { Text } from "./Text";

const maxLines = 100;

/**
 * Lays a metric query's series on its steps, so that a step without a value is a gap.
 * The step after the end is left out: it has only part of its window, and would look like a fall.
 */
export function plotSeries(series: Pick<Series, "labels" | "points">[], span: Span, step: number): Plot {
  const first = Math.floor(span.start / step) * step;
  const times = Array.from({ length: Math.floor((span.end - first) / step) + 1 }, (_, i) => first + i * step);
  const lines = series.map(({ labels, points }, i) => {
    const values = times.map((): number | null => null);
    for (const { time, value } of points) {
      const index = Math.round((millis(time) - first) / step);
      if (index in values && Number.isFinite(value)) values[index] = value;
    }
    return {
      name: Object.keys(labels).length ? selectorFor(labels).slice(1, -1) : "value",
      color: seriesColor(i),
      values,
    };
  });
  return { span, times, lines };
}

function summarize(line: Line) {
  const values = line.values.filter((value) => value !== null);
  const extreme = (pick: (a: number, b: number) => number) =>
    values.length ? values.reduce((a, b) => pick(a, b)) : NaN;
  return {
    line,
    Last: values.at(-1) ?? NaN,
    Min: extreme(Math.min),
    Mean: sum(values) / values.length,
    Max: extreme(Math.max),
  };
}

/** A chart of lines, with a legend that sums them up and picks one out. */
export function SeriesChart({ plot, onZoom }: { plot: Plot; onZoom?: (span: Span) => void }) {
  const [only, setOnly] = useState<string>();
  const rows = useMemo(
    () =>
      plot.lines
        .map(summarize)
        .sort((a, b) => b.Max - a.Max)
        .slice(0, maxLines),
    [plot],
  );
  const shown = useMemo(() => {
    const lines = rows.map(({ line }) => line);
    const picked = lines.filter(({ name }) => name === only);
    return { ...plot, lines: picked.length ? picked : lines };
  }, [plot, rows, only]);
  const columns: Column<(typeof rows)[number]>[] = [
    {
      name: "Series",
      kind: "grow",
      cell: ({ line: { name, color } }) => (
        <button
          type="button"
          class="series mono"
          title="Show only this series"
          aria-pressed={name === only}
          onClick={() => setOnly(name === only ? undefined : name)}
        >
          <Swatch color={color} />
          <Text>{name}</Text>
        </button>
      ),
    },
    ...(["Last", "Min", "Mean", "Max"] as const).map((name) => ({
      name,
      kind: "number" as const,
      minor: name === "Min" || name === "Mean",
      cell: (row: (typeof rows)[number]) => (Number.isNaN(row[name]) ? "–" : formatValue(row[name])),
    })),
  ];
  return (
    <>
      <div class="chart-frame">
        <Chart plot={shown} height={320} label="The result over time" onZoom={onZoom} />
      </div>
      {plot.lines.length > maxLines && (
        <p class="caption">
          <b>
            Only the {maxLines} highest of {formatCount(plot.lines.length)} series are shown.
          </b>
        </p>
      )}
      <Table label="Series" columns={columns} rows={rows} />
    </>
  );
}
