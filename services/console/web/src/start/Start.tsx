import { Clock, RefreshCw } from "lucide-preact";
import { useState } from "preact/hooks";
import { SavedLink } from "../app/SavedQueries";
import { consoleApi, queryApi } from "../lib/api";
import { countBuckets } from "../lib/counts";
import { formatBytes, formatCount, formatShare, formatShort, sum } from "../lib/format";
import { useKeys, useLoad } from "../lib/hooks";
import { errorLevels } from "../lib/levels";
import { appLabel, asQuery, everything, levelLabel, selectorFor } from "../lib/logql";
import { millis, range, type Span, spanParams, stepFor, useSpan, hour, second } from "../lib/time";
import { go, pageLink, viewLink } from "../lib/view";
import { Button, Form } from "../ui/controls";
import { Spark } from "../ui/Spark";
import { Await, CoverageNotice, Empty, Tile, Warning } from "../ui/status";
import { type Column, Table } from "../ui/Table";
import { Text } from "../ui/Text";
import { TimePicker } from "../ui/TimePicker";
import { Welcome } from "./Welcome";

const maxApps = 500;
const onlyErrors = `| ${levelLabel}=~"${errorLevels}"`;

interface AppRow {
  name: string;
  bytes: number;
  lines: number[];
  errors: number[];
}

async function loadApps(span: Span, signal: AbortSignal) {
  const count = (query: string) => countBuckets(query, appLabel, span, stepFor(span, 60), signal);
  const [{ volumes }, all, errors] = await Promise.all([
    queryApi.volume({ ...range(span), limit: maxApps }, { signal }),
    count(everything),
    count(`${everything} ${onlyErrors}`),
  ]);
  const apps = volumes.map(({ labels, lineBytes }): AppRow => {
    const name = labels[appLabel] ?? "";
    return { name, bytes: Number(lineBytes), lines: all.counts.get(name) ?? [], errors: errors.counts.get(name) ?? [] };
  });
  // With no app in the range, the newest line of all tells an empty server from a quiet hour.
  const ever = { query: everything, ...range({ start: 1, end: Date.now() + hour }), limit: 1 };
  const newest = apps.length ? undefined : (await queryApi.query(ever, { signal })).entries[0];
  return { apps, newest, coverage: all.coverage };
}

const errorShare = ({ lines, errors }: Pick<AppRow, "lines" | "errors">) => sum(errors) / Math.max(1, sum(lines));
const appLink = ({ name }: AppRow, filter = "") =>
  pageLink("explore", { q: `${selectorFor({ [appLabel]: name })} ${filter}`.trim() });

const columns: Column<AppRow>[] = [
  {
    name: "App",
    cell: (app) => (
      <a class="app-name clip" href={appLink(app)}>
        <Text>{app.name}</Text>
      </a>
    ),
  },
  {
    name: "Over time",
    kind: "grow",
    cell: ({ lines, errors }) => <Spark values={lines} marked={errors} />,
  },
  { name: "Lines", kind: "number", cell: ({ lines }) => formatCount(sum(lines)) },
  { name: "Volume", kind: "number", minor: true, cell: ({ bytes }) => formatBytes(bytes) },
  { name: "Errors", kind: "number", minor: true, cell: ({ errors }) => formatCount(sum(errors)) },
  {
    name: "Error share",
    kind: "number",
    cell: (app) =>
      sum(app.errors) ? (
        <a
          class={`badge ${errorShare(app) >= 0.02 ? "error" : "plain"}`}
          title="Show the errors"
          href={appLink(app, onlyErrors)}
        >
          {formatShare(errorShare(app))}
        </a>
      ) : (
        <span class="muted">–</span>
      ),
  },
  {
    name: "Patterns",
    kind: "actions",
    minor: true,
    cell: (app) => <a href={`${appLink(app)}&tab=patterns`}>What changed?</a>,
  },
];

export function Start() {
  const { span, problem, refresh } = useSpan();
  const loaded = useLoad((signal) => loadApps(span, signal), [span]);
  useKeys({ r: refresh });
  if (loaded.data?.apps.length === 0 && !loaded.data.newest && !loaded.data.coverage)
    return <Welcome onLoaded={refresh} />;
  return (
    <div class="page">
      <div class="page-head">
        <h1>Apps</h1>
        <SearchAll />
        <TimePicker span={span} />
        <Button icon={RefreshCw} label="Refresh" onClick={refresh} />
      </div>
      {problem && <Warning>{problem}</Warning>}
      <Await of={loaded}>
        {({ apps, newest, coverage }) => (
          <>
            <CoverageNotice coverage={coverage} />
            {newest ? <Quiet newest={Math.floor(millis(newest.time) / second + 1) * second} /> : <Apps apps={apps} />}
            <Saved />
          </>
        )}
      </Await>
    </div>
  );
}

function SearchAll() {
  const [text, setText] = useState("");
  return (
    <Form class="search" onSubmit={() => go(pageLink("explore", { q: asQuery(text) }))}>
      <input
        type="search"
        aria-label="Search every app"
        placeholder="Search every app…"
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
      />
    </Form>
  );
}

function Apps({ apps }: { apps: AppRow[] }) {
  const total = { lines: apps.map((app) => sum(app.lines)), errors: apps.map((app) => sum(app.errors)) };
  return (
    <>
      {apps.length === maxApps && <Warning>These are only the {maxApps} largest apps.</Warning>}
      <dl class="tiles">
        <Tile name="Apps">{formatCount(apps.length)}</Tile>
        <Tile name="Lines">{formatShort(sum(total.lines))}</Tile>
        <Tile name="Volume">{formatBytes(sum(apps.map((app) => app.bytes)))}</Tile>
        <Tile name="Errors">
          {formatShort(sum(total.errors))} <small>{formatShare(errorShare(total))} of lines</small>
        </Tile>
      </dl>
      <section class="card apps">
        <Table label="Apps" columns={columns} rows={apps} />
      </section>
    </>
  );
}

function Quiet({ newest }: { newest: number }) {
  return (
    <Empty icon={Clock} title="No logs in this range">
      <a class="button primary" href={viewLink(spanParams({ start: newest - hour, end: newest }))}>
        Go to the newest logs
      </a>
    </Empty>
  );
}

function Saved() {
  const { data } = useLoad((signal) => consoleApi.listQueries({}, { signal }), []);
  if (!data?.queries.length) return null;
  return (
    <section class="card">
      <h2 class="bar">Saved queries</h2>
      <div class="saved-grid">
        {data.queries.map((saved) => (
          <SavedLink key={saved.name} saved={saved} />
        ))}
      </div>
    </section>
  );
}
