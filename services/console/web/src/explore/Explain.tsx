import type { ScanReport, StageReport } from "../gen/kerf/query/v1/result_pb";
import { queryApi } from "../lib/api";
import { formatBytes, formatCount, formatElapsed } from "../lib/format";
import { useLoad } from "../lib/hooks";
import { millis, range, type Span } from "../lib/time";
import { Await, Tile } from "../ui/status";
import { type Column, Table } from "../ui/Table";
import { Text } from "../ui/Text";

const stageColumns: Column<StageReport>[] = [
  {
    name: "Stage",
    kind: "grow",
    cell: ({ stage }) => (
      <code>
        <Text>{stage}</Text>
      </code>
    ),
  },
  { name: "Decided on columns", kind: "number", cell: ({ columnRows }) => formatCount(columnRows) },
  { name: "Read as whole lines", kind: "number", cell: ({ lineRows }) => formatCount(lineRows) },
];

/** Runs the query again, without caches, and shows how it was answered. */
export function Explain({
  query,
  span,
  limit,
  forward,
}: {
  query: string;
  span: Span;
  limit?: number;
  forward?: boolean;
}) {
  const report = useLoad(
    (signal) => queryApi.explain({ request: { query, ...range(span), limit, forward } }, { signal }),
    [query, span, limit, forward],
  );
  return (
    <Await of={report}>
      {({ stats, scans, results }) => (
        <div class="explain" role="region" aria-label="Explanation" tabIndex={0}>
          <dl class="tiles">
            <Tile name="Time, without caches">{formatElapsed(millis(stats?.elapsed))}</Tile>
            <Tile name="Results">{formatCount(results)}</Tile>
            <Tile name="Lines scanned">{formatCount(stats?.rowsScanned ?? 0)}</Tile>
            <Tile name="Their size">{formatBytes(stats?.lineBytesScanned ?? 0)}</Tile>
            <Tile name="Read from storage">{formatBytes(stats?.storedBytesRead ?? 0)}</Tile>
          </dl>
          {scans.map((scan) => (
            <Scan {...scan} />
          ))}
        </div>
      )}
    </Await>
  );
}

function Scan({ selector, stages, columns, stats }: ScanReport) {
  return (
    <section class="card">
      <h2 class="bar">
        Scan of{" "}
        <code>
          <Text>{selector}</Text>
        </code>
      </h2>
      {stats && (
        <p class="caption">
          Chunks: {formatCount(stats.chunks)} selected, {formatCount(stats.chunksSkipped)} ruled out by an index,{" "}
          {formatCount(stats.chunksCounted)} answered from stored counts. Lines: {formatCount(stats.rowsMatched)}{" "}
          matched, {formatCount(stats.headRows)} not yet in columns.
        </p>
      )}
      {stages.length > 0 && <Table label="Stages" columns={stageColumns} rows={stages} />}
      {columns.length > 0 && (
        <p class="caption chips">
          Columns read:{" "}
          {columns.map((name) => (
            <code class="chip">
              <Text>{name}</Text>
            </code>
          ))}
        </p>
      )}
    </section>
  );
}
