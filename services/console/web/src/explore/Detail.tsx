import { Link, Rows3, Waypoints, X } from "lucide-preact";
import type { RE2JS } from "re2js";
import type { Entry } from "../gen/kerf/query/v1/result_pb";
import { queryApi } from "../lib/api";
import { sortedEntries } from "../lib/format";
import { useKeys, useLoad } from "../lib/hooks";
import { type FieldRef, parsesWith, withStage } from "../lib/logql";
import { formatStamp, type Span, spanParams, useZone } from "../lib/time";
import { change, viewLink } from "../lib/view";
import { Button, CopyButton } from "../ui/controls";
import { Await, Warning } from "../ui/status";
import { Text } from "../ui/Text";
import { traceLink, traceName } from "./actions";
import { FilterButtons } from "./FilterButtons";
import { LineText } from "./LineText";

type Item = FieldRef & { value: string };

const itemsOf = (map: Record<string, string>, source: Partial<FieldRef> = {}): Item[] =>
  sortedEntries(map).map(([name, value]) => ({ name, value, ...source }));

/**
 * The server parses the line, with the stage that a click would add. So names and values are exactly
 * those that a filter will see, and no number passes through a float.
 */
async function loadDetail(query: string, cursor: string, known: Entry | undefined, signal: AbortSignal) {
  const read = async (q: string) => (await queryApi.context({ cursor, query: q }, { signal })).entry;
  const entry = known ?? (await read(query));
  if (!entry) return null;
  const parser = entry.line.trimStart().startsWith("{") ? "json" : "logfmt";
  const parsed = parsesWith(query, parser)
    ? entry.parsed
    : ((await read(withStage(query, `| ${parser}`)))?.parsed ?? {});
  const found = itemsOf(parsed, { parsers: [parser] }).filter(
    ({ name }) => !Object.hasOwn(entry.parsed, name) && !name.startsWith("__error"),
  );
  const own = itemsOf(entry.parsed, { parsers: parsesWith(query, parser) ? [parser] : [] });
  return {
    entry,
    groups: {
      Fields: [...own, ...found],
      Metadata: itemsOf(entry.metadata),
      Labels: itemsOf(entry.labels, { stream: true }),
    },
  };
}

interface Props {
  query: string;
  span: Span;
  cursor: string;
  /** The entry, if the list has it. */
  known?: Entry;
  terms?: RE2JS;
}

export function Detail({ query, span, cursor, known, terms }: Props) {
  const zone = useZone();
  const detail = useLoad((signal) => loadDetail(query, cursor, known, signal), [query, cursor, known]);
  const close = () => change({ line: "" }, "replace");
  const showContext = () => change({ context: "10" });
  useKeys({ Escape: close, c: showContext });
  return (
    <aside class="detail" aria-label="Line details">
      <div class="bar">
        <h2 class="mono grow clip">{formatStamp(detail.data?.entry.time, zone, 9)}</h2>
        <CopyButton
          icon={Link}
          label="Copy a link to this line"
          text={new URL(viewLink({ ...spanParams(span), live: "" }), location.href).href}
        />
        <CopyButton label="Copy the line" text={detail.data?.entry.line ?? ""} />
        <Button look="quiet" icon={X} label="Close details" onClick={close} />
      </div>
      <Await of={detail}>
        {(data) => {
          if (!data) return <Warning>This line is gone, or is not among the query's.</Warning>;
          const { entry, groups } = data;
          const ids = Object.values(groups)
            .flat()
            .filter(({ name, value }) => value && traceName.test(name));
          const trace = ids.find(({ name }) => /^trace/i.test(name)) ?? ids[0];
          return (
            <div class="detail-body">
              <pre class="whole-line">
                <LineText entry={entry} text={entry.line} terms={terms} />
              </pre>
              {entry.lineBytes.length > 0 && (
                <Warning>Some bytes are not UTF-8 and show as �. A download has them exactly.</Warning>
              )}
              <div class="row">
                <Button icon={Rows3} onClick={showContext}>
                  Lines around
                </Button>
                {trace && (
                  <a class="button" href={traceLink(entry, trace.name, trace.value)}>
                    <Waypoints aria-hidden="true" />
                    Whole trace
                  </a>
                )}
              </div>
              {Object.entries(groups).map(
                ([title, items]) => items.length > 0 && <Items key={title} title={title} items={items} />,
              )}
            </div>
          );
        }}
      </Await>
    </aside>
  );
}

function Items({ title, items }: { title: string; items: Item[] }) {
  return (
    <section>
      <h3>{title}</h3>
      <dl class="items mono">
        {items.map((item) => (
          <div key={item.name}>
            <dt>
              <Text>{item.name}</Text>
            </dt>
            <dd>
              <span class="grow">
                <Text>{item.value}</Text>
              </span>
              <span class="tools">
                {item.name !== "__tenant_id__" && <FilterButtons field={item} value={item.value} />}
                <CopyButton label={`Copy ${item.name}`} text={item.value} />
              </span>
            </dd>
          </div>
        ))}
      </dl>
    </section>
  );
}
