import type { Node, Partition, Remote } from "../gen/kerf/cluster/v1/cluster_pb";
import { clusterApi } from "../lib/api";
import { formatCount, formatElapsed, sum } from "../lib/format";
import { useInterval, useLoad } from "../lib/hooks";
import { millis, second } from "../lib/time";
import { Await, Badge, Tile, Warning } from "../ui/status";
import { type Column, Table } from "../ui/Table";
import { Text } from "../ui/Text";

const nodeColumns: Column<Node>[] = [
  {
    name: "Node",
    cell: ({ name, address }) => (
      <>
        <b>{name}</b> <code class="muted minor">{address}</code>
      </>
    ),
  },
  {
    name: "Roles",
    kind: "grow",
    cell: ({ roles }) => (
      <span class="chips">
        {roles.map((role) => (
          <span class="chip">{role}</span>
        ))}
      </span>
    ),
  },
  { name: "Version", minor: true, cell: ({ version }) => version },
  {
    name: "Up for",
    kind: "number",
    minor: true,
    cell: ({ started, seen }) => formatElapsed(millis(seen) - millis(started)),
  },
  {
    name: "State",
    cell: ({ draining }) => (draining ? <Badge tone="warn">stopping</Badge> : <Badge tone="good">up</Badge>),
  },
];

const partitionColumns: Column<Partition>[] = [
  { name: "Partition", cell: ({ partition }) => partition },
  { name: "Primary", kind: "grow", cell: ({ primary }) => primary || <Badge tone="error">none</Badge> },
  { name: "Backup", minor: true, cell: ({ backup }) => backup || "–" },
  { name: "Lag", kind: "number", cell: ({ lag }) => formatCount(lag) },
  {
    name: "Not yet in stripes",
    kind: "number",
    minor: true,
    cell: ({ end, committed }) => formatCount(end - committed),
  },
  {
    name: "Waiting for",
    kind: "number",
    cell: ({ commitAge }) => (millis(commitAge) ? formatElapsed(millis(commitAge)) : "–"),
  },
];

const remoteColumns: Column<Remote>[] = [
  { name: "Datacenter", cell: ({ name }) => <b>{name}</b> },
  {
    name: "State",
    kind: "grow",
    cell: ({ error }) =>
      error ? (
        <>
          <Badge tone="error">unreachable</Badge> <Text>{error}</Text>
        </>
      ) : (
        <Badge tone="good">up</Badge>
      ),
  },
];

export function Nodes() {
  const loaded = useLoad((signal) => clusterApi.status({}, { signal }), []);
  useInterval(loaded.reload, 5 * second);
  return (
    <Await of={loaded}>
      {({ datacenter, nodes, partitions, remotes, problems }) => (
        <>
          {problems.map((problem) => (
            <Warning>
              <Text>{problem}</Text>
            </Warning>
          ))}
          <dl class="tiles">
            {datacenter && <Tile name="Datacenter">{datacenter}</Tile>}
            <Tile name="Nodes">{formatCount(nodes.length)}</Tile>
            <Tile name="Partitions">{formatCount(partitions.length)}</Tile>
            <Tile name="Lag">
              {formatCount(sum(partitions.map(({ lag }) => Number(lag))))} <small>offsets not yet read</small>
            </Tile>
          </dl>
          <section class="card">
            <Table label="Nodes" columns={nodeColumns} rows={nodes} />
          </section>
          <section class="card">
            <Table label="Partitions" columns={partitionColumns} rows={partitions} />
          </section>
          {remotes.length > 0 && (
            <section class="card">
              <Table label="Other datacenters" columns={remoteColumns} rows={remotes} />
            </section>
          )}
        </>
      )}
    </Await>
  );
}
