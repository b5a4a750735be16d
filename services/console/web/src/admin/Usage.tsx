import type { Usage as Row } from "../gen/kerf/admin/v1/usage_pb";
import { usageApi } from "../lib/api";
import { formatBytes, formatCount, formatElapsed, formatShort, sum } from "../lib/format";
import { useLoad } from "../lib/hooks";
import { millis } from "../lib/time";
import { change, useParam } from "../lib/view";
import { useMay } from "../app/session";
import { Checkbox, Select } from "../ui/controls";
import { Await, Tile } from "../ui/status";
import { type Column, Table } from "../ui/Table";
import { Text } from "../ui/Text";

const periods = ["1", "7", "30", "365"];

const columns: Column<Row>[] = [
  { name: "Tenant", minor: true, cell: ({ tenant }) => tenant },
  {
    name: "App",
    kind: "grow",
    cell: ({ app }) =>
      app ? (
        <b>
          <Text>{app}</Text>
        </b>
      ) : (
        <span class="muted">Queries of several apps</span>
      ),
  },
  { name: "Lines in", kind: "number", minor: true, cell: ({ activity }) => formatCount(activity?.lines ?? 0) },
  { name: "Bytes in", kind: "number", cell: ({ activity }) => formatBytes(activity?.bytes ?? 0) },
  {
    name: "Throttled",
    kind: "number",
    minor: true,
    cell: ({ activity }) => formatCount(activity?.throttledLines ?? 0),
  },
  {
    name: "Query time",
    kind: "number",
    minor: true,
    cell: ({ activity }) => formatElapsed(millis(activity?.queryTime)),
  },
  { name: "Stored", kind: "number", cell: ({ storedBytes }) => formatBytes(storedBytes) },
];

export function Usage() {
  const [days, allTenants, operator] = [useParam("days") || "1", useParam("all") !== "", useMay("operator")];
  const loaded = useLoad(
    (signal) => usageApi.getUsage({ days: Number(days), allTenants }, { signal }),
    [days, allTenants],
  );
  return (
    <>
      <div class="row inline-fields">
        <Select
          label="Period"
          value={days}
          options={periods}
          name={(n) => (n === "1" ? "Today (UTC)" : `${n} days`)}
          onChange={(next) => change({ days: next })}
        />
        {operator && (
          <Checkbox label="Every tenant" checked={allTenants} onChange={(on) => change({ all: on ? "1" : "" })} />
        )}
      </div>
      <Await of={loaded}>
        {({ usage }) => {
          const total = (of: (row: Row) => bigint | undefined) => sum(usage.map((row) => Number(of(row) ?? 0)));
          const stored = total((row) => row.storedBytes);
          return (
            <>
              <dl class="tiles">
                <Tile name="Lines in">{formatShort(total((row) => row.activity?.lines))}</Tile>
                <Tile name="Bytes in">{formatBytes(total((row) => row.activity?.bytes))}</Tile>
                <Tile name="Lines throttled">{formatShort(total((row) => row.activity?.throttledLines))}</Tile>
                <Tile name="Stored now">
                  {formatBytes(stored)}{" "}
                  {stored > 0 && <small>of {formatBytes(total((row) => row.storedLineBytes))} of lines</small>}
                </Tile>
              </dl>
              <section class="card">
                <Table
                  label="Usage by app"
                  columns={columns}
                  rows={usage}
                  empty="Nothing was sent or queried in this period."
                />
              </section>
            </>
          );
        }}
      </Await>
    </>
  );
}
