import { ChartLine } from "lucide-preact";
import { useMemo } from "preact/hooks";
import { Kind, type QueryResponse, type Row } from "../gen/kerf/sql/v1/sql_pb";
import { zoomTo } from "../lib/time";
import { type Line, type Plot, seriesColor } from "../ui/Chart";
import { SeriesChart } from "../ui/SeriesChart";
import { Empty, Warning } from "../ui/status";
import { Table } from "../ui/Table";
import { Text } from "../ui/Text";

function numberAt({ values, nulls }: Row, column: number): number | null {
  const value = Number(values[column]);
  return nulls.includes(column) || !Number.isFinite(value) ? null : value;
}

/** One line for each number column and each combination of the other columns' values. */
function plotOverTime({ columns, rows }: QueryResponse, time: number, numbers: number[]) {
  const timeOf = (row: Row) => Date.parse(row.values[time] ?? "");
  const times = [...new Set(rows.map(timeOf).filter(Number.isFinite))].sort((a, b) => a - b);
  const places = new Map(times.map((ms, i) => [ms, i]));
  const lines = new Map<string, Line>();
  let clashes = false;
  for (const row of rows) {
    const place = places.get(timeOf(row));
    if (place === undefined) continue;
    const group = row.values.filter((_, i) => i !== time && !numbers.includes(i));
    for (const column of numbers) {
      const name = (group.length && numbers.length === 1 ? group : [...group, columns[column]?.name]).join(" · ");
      const line = lines.get(name) ?? { name, color: seriesColor(lines.size), values: times.map(() => null) };
      lines.set(name, line);
      clashes ||= line.values[place] !== null;
      line.values[place] = numberAt(row, column);
    }
  }
  const plot: Plot = {
    times,
    lines: [...lines.values()],
    span: { start: times[0] ?? 0, end: (times.at(-1) ?? 0) + 1 },
  };
  return { plot, clashes };
}

/** Lines if the result has a time column, and otherwise a bar for each row's last number. */
export function SqlChart({ result }: { result: QueryResponse }) {
  const { overTime, last } = useMemo(() => {
    const time = result.columns.findIndex(({ kind }) => kind === Kind.TIME);
    const numbers = result.columns.flatMap(({ kind }, i) => (kind === Kind.NUMBER ? [i] : []));
    return { overTime: time < 0 ? undefined : plotOverTime(result, time, numbers), last: numbers.at(-1) };
  }, [result]);
  if (last === undefined || result.rows.length === 0) {
    return (
      <Empty icon={ChartLine} title="Nothing to chart">
        <p>A chart needs rows with a column of numbers.</p>
      </Empty>
    );
  }
  if (!overTime) return <Bars result={result} column={last} />;
  return (
    <>
      {overTime.clashes && (
        <Warning>
          Some rows share a time and a series, and only the last of them is drawn. To split by a number, cast it to
          text.
        </Warning>
      )}
      <SeriesChart plot={overTime.plot} onZoom={zoomTo} />
    </>
  );
}

function Bars({ result: { columns, rows }, column }: { result: QueryResponse; column: number }) {
  const size = (row: Row) => Math.abs(numberAt(row, column) ?? 0);
  const most = Math.max(...rows.map(size)) || 1;
  const others = (texts: string[]) => texts.filter((_, i) => i !== column).join(" · ");
  return (
    <Table
      label="Bars"
      rows={rows}
      columns={[
        {
          name: others(columns.map(({ name }) => name)) || "Row",
          cell: ({ values }) => (
            <code class="clip bar-name">
              <Text>{others(values)}</Text>
            </code>
          ),
        },
        { name: columns[column]?.name ?? "", kind: "number", cell: ({ values }) => <code>{values[column]}</code> },
        {
          name: "Size",
          kind: "grow",
          cell: (row) => <div class="meter" style={{ width: `${(100 * size(row)) / most}%` }} />,
        },
      ]}
    />
  );
}
