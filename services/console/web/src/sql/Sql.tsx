import { ConnectError } from "@connectrpc/connect";
import { Download, Play } from "lucide-preact";
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { SavedQueries } from "../app/SavedQueries";
import { Language } from "../gen/kerf/console/v1/console_pb";
import {
  ErrorPositionSchema,
  Kind,
  type QueryResponse,
  type Row,
  type Table as SqlTable,
} from "../gen/kerf/sql/v1/sql_pb";
import { sqlApi } from "../lib/api";
import { formatCount, formatElapsed, plural, saveFile } from "../lib/format";
import { useAction, useKeys, useLatest, useLoad } from "../lib/hooks";
import { formatTime, millis, range, type Span, useSpan, useZone } from "../lib/time";
import { change, useParam, viewLink } from "../lib/view";
import { Button } from "../ui/controls";
import { Editor, placeOf } from "../ui/Editor";
import { Await, Problem, Warning } from "../ui/status";
import { type Column, Table, Tabs, useTab } from "../ui/Table";
import { Text } from "../ui/Text";
import { TimePicker } from "../ui/TimePicker";
import { csvOf } from "./csv";
import { sqlLanguage } from "./language";
import { SqlChart } from "./SqlChart";

const tabs = ["Table", "Chart", "Explain"] as const;

const overview = "SELECT app, level, count(*) AS lines\nFROM logs\nGROUP BY ALL\nORDER BY lines DESC";
const examples = [
  { name: "Lines by app and level", q: overview, tab: "" },
  {
    name: "Errors each minute",
    q: "SELECT time_bucket(INTERVAL 1 minute, ts) AS minute, app, count(*) AS errors\nFROM logs\nWHERE level = 'error'\nGROUP BY ALL\nORDER BY minute",
    tab: "chart",
  },
  { name: "The newest lines", q: "SELECT ts, app, level, line\nFROM logs\nORDER BY ts DESC\nLIMIT 100", tab: "" },
];

/** Words a mistake's place as LogQL does, for the editor to underline. */
function placed(cause: unknown): never {
  const error = ConnectError.from(cause);
  const [place] = error.findDetails(ErrorPositionSchema);
  if (!place || placeOf(error.rawMessage)) throw error;
  throw new Error(`line ${place.line}, col ${place.column}: ${error.rawMessage}`);
}

export function Sql() {
  const [sql, tab] = [useParam("q") || overview, useTab(tabs)];
  const { span, problem, refresh } = useSpan(sql);
  const [draft, setDraft] = useState(sql);
  useLayoutEffect(() => setDraft(sql), [sql]);
  const tables = useLoad((signal) => sqlApi.listTables({}, { signal }), []).data?.tables ?? [];
  const latestTables = useLatest(tables);
  const language = useMemo(() => sqlLanguage(() => latestTables.current), [latestTables]);
  const result = useLoad(
    (signal) => sqlApi.query({ statement: { sql, ...range(span) } }, { signal }).catch(placed),
    [sql, span],
  );
  const download = useAction();

  const run = (text: string) => (text === sql ? refresh() : change({ q: text }));
  useKeys({ r: () => run(draft) });
  const summary = result.data?.summary;
  return (
    <div class="workspace sql">
      <h1 class="unseen">SQL</h1>
      <Schema tables={tables} />
      <div class="results">
        <div class="query-bar stacked">
          <Editor
            multiline
            label="SQL"
            hint="SELECT … FROM logs"
            language={language}
            value={draft}
            error={draft === sql ? result.error : undefined}
            onInput={setDraft}
            onRun={run}
          />
          <div class="row">
            <small class="grow minor">The time range bounds every use of logs. Ctrl-Enter runs.</small>
            <SavedQueries language={Language.SQL} query={draft} />
            <TimePicker span={span} />
            <Button look="primary" icon={Play} onClick={() => run(draft)}>
              Run
            </Button>
          </div>
        </div>
        {problem && <Warning>{problem}</Warning>}
        <div class="bar">
          <Tabs names={tabs} />
          <span class="push" />
          {result.data && summary && (
            <span class="cost">
              {plural(result.data.rows.length, "row")} · {formatElapsed(millis(summary.elapsed))} ·{" "}
              {plural(summary.rowsScanned, "line")} scanned
            </span>
          )}
          <Button
            look="quiet"
            icon={Download}
            label="Download every row as CSV"
            disabled={!result.data || download.busy}
            onClick={() => download.run(async () => saveFile("kerf.csv", await csvOf({ sql, ...range(span) })))}
          />
        </div>
        <Problem error={download.error} />
        <Await of={result}>
          {(data) => (
            <>
              {summary?.notices.map((notice) => (
                <Warning>
                  <Text>{notice}</Text>
                </Warning>
              ))}
              {data.truncated && (
                <Warning>
                  <b>Partial result.</b> These are the first {formatCount(data.rows.length)} rows. The download has them
                  all.
                </Warning>
              )}
              {tab === "Table" && <Rows result={data} />}
              {tab === "Chart" && <SqlChart result={data} />}
              {tab === "Explain" && <Plan sql={sql} span={span} />}
            </>
          )}
        </Await>
      </div>
    </div>
  );
}

function Rows({ result }: { result: QueryResponse }) {
  const zone = useZone();
  // A thousand rows need not be drawn again for each key that is typed in the editor.
  return useMemo(() => {
    const show = (value: string, kind: Kind) => {
      const ms = kind === Kind.TIME ? Date.parse(value) : NaN;
      return Number.isNaN(ms) ? value : formatTime(ms, zone) + (/\.\d+/.exec(value)?.[0] ?? "");
    };
    const columns = result.columns.map(({ name, kind }, i): Column<Row> => ({
      name,
      kind: kind === Kind.NUMBER ? "number" : undefined,
      cell: ({ values, nulls }) =>
        nulls.includes(i) ? (
          <i class="muted">NULL</i>
        ) : (
          <code>
            <Text>{show(values[i] ?? "", kind)}</Text>
          </code>
        ),
    }));
    return (
      <div class="sql-rows">
        <Table label="Rows" columns={columns} rows={result.rows} empty="No rows." />
      </div>
    );
  }, [result, zone]);
}

function Plan({ sql, span }: { sql: string; span: Span }) {
  const explain = /^\s*explain\b/i.test(sql) ? sql : `EXPLAIN ${sql}`;
  const plan = useLoad(
    (signal) => sqlApi.query({ statement: { sql: explain, ...range(span) } }, { signal }),
    [explain, span],
  );
  return (
    <Await of={plan}>
      {({ rows }) => (
        <pre class="explain" role="region" aria-label="Plan" tabIndex={0}>
          <span>
            <Text>{rows.flatMap(({ values }) => values).join("\n")}</Text>
          </span>
        </pre>
      )}
    </Await>
  );
}

function Schema({ tables }: { tables: SqlTable[] }) {
  return (
    <aside class="fields schema" aria-label="Tables and examples" tabIndex={0}>
      <h2>Examples</h2>
      {examples.map(({ name, ...view }) => (
        <a key={name} class="field-name" href={viewLink(view)}>
          {name}
        </a>
      ))}
      {tables.map(({ name, columns }) => (
        <section key={name}>
          <h2>
            Table <code>{name}</code>
          </h2>
          {columns.map((column) => (
            <div class="field-name" key={column.name}>
              <code class="grow clip">
                <Text>{column.name}</Text>
              </code>
              <small class="clip" title={column.type}>
                {column.type.toLowerCase()}
              </small>
            </div>
          ))}
        </section>
      ))}
    </aside>
  );
}
