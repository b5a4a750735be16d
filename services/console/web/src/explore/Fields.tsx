import { ChartLine, ChevronRight } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { type Field, FieldType } from "../gen/kerf/query/v1/result_pb";
import { queryApi } from "../lib/api";
import { countValues } from "../lib/counts";
import { formatShare, formatShort, plural, sum } from "../lib/format";
import { useLoad } from "../lib/hooks";
import { appLabel, countBy, type FieldRef, selectorOf, withField, withStage } from "../lib/logql";
import { range, type Span, spellDuration, stepFor } from "../lib/time";
import { Button } from "../ui/controls";
import { Await } from "../ui/status";
import { Text } from "../ui/Text";
import { showQuery } from "./actions";
import { FilterButtons } from "./FilterButtons";

const topValues = 8;

interface Scope {
  query: string;
  span: Span;
}

/** The query's stream labels and fields, each with its top values. */
export function Fields({ query, span }: Scope) {
  const [find, setFind] = useState("");
  const { data } = useLoad(
    (signal) =>
      Promise.all([
        queryApi.labels({ query: selectorOf(query), ...range(span) }, { signal }),
        queryApi.fields({ query, ...range(span), top: topValues }, { signal }),
      ]),
    [query, span],
  );
  const wanted = (name: string) => name.toLowerCase().includes(find.toLowerCase());
  const [labels, sample] = data ?? [];
  return (
    <aside class="fields" aria-label="Fields">
      <input
        type="search"
        aria-label="Find a field"
        placeholder="Find a field"
        value={find}
        onInput={(event) => setFind(event.currentTarget.value)}
      />
      {Boolean(labels?.names.length) && <h2>Labels</h2>}
      {labels?.names
        .filter(wanted)
        .toSorted((a, b) => Number(b === appLabel) - Number(a === appLabel))
        .map((name) => (
          <Fold key={name} name={name} initially={name === appLabel}>
            <LabelValues query={query} span={span} name={name} />
          </Fold>
        ))}
      {sample && sample.lines > 0 && (
        <h2>
          Fields <small>in the newest {plural(sample.lines, "line")}</small>
        </h2>
      )}
      {sample?.fields
        .filter(({ name }) => wanted(name))
        .map((field) => (
          <Fold key={field.name} name={field.name} note={formatShort(field.cardinality)}>
            <FieldValues query={query} span={span} field={field} />
          </Fold>
        ))}
    </aside>
  );
}

function Fold({
  name,
  note,
  initially = false,
  children,
}: {
  name: string;
  note?: string;
  initially?: boolean;
  children: ComponentChildren;
}) {
  const [open, setOpen] = useState(initially);
  return (
    <div>
      <button type="button" class="field-name" aria-expanded={open} onClick={() => setOpen(!open)}>
        <ChevronRight aria-hidden="true" />
        <span class="clip grow">
          <Text>{name}</Text>
        </span>
        <small title="Distinct values">{note}</small>
      </button>
      {open && <div class="values">{children}</div>}
    </div>
  );
}

function Values({
  field,
  values,
  total,
}: {
  field: FieldRef;
  values: { value: string; lines: number | bigint }[];
  total: number;
}) {
  return (
    <>
      {values.map(({ value, lines }) => (
        <div class="value" key={value} style={{ "--share": `${(100 * Number(lines)) / total}%` }}>
          <span class="clip grow" title={value}>
            {value ? <Text>{value}</Text> : <i class="muted">none</i>}
          </span>
          <small title={plural(lines, "line")}>{formatShare(Number(lines) / total)}</small>
          <span class="tools">
            <FilterButtons field={field} value={value} />
          </span>
        </div>
      ))}
    </>
  );
}

const windowFor = (span: Span) => `[${spellDuration(stepFor(span, 60))}]`;

function ChartButton({ query, children }: { query: string; children: string }) {
  return (
    <Button look="quiet" icon={ChartLine} onClick={() => showQuery(query, { live: "", tab: "" })}>
      {children}
    </Button>
  );
}

/** A label has few values, so they are counted over the whole range. */
function LabelValues({ query, span, name }: Scope & { name: string }) {
  const counts = useLoad((signal) => countValues(query, name, span, signal), [query, name, span]);
  return (
    <Await of={counts}>
      {(values) => (
        <>
          <Values
            field={{ name, stream: true }}
            values={values.toSorted((a, b) => b.lines - a.lines).slice(0, topValues)}
            total={sum(values.map(({ lines }) => lines))}
          />
          {values.length > topValues && <small>and {values.length - topValues} more</small>}
          <ChartButton query={countBy(query, name, windowFor(span))}>Chart by value</ChartButton>
        </>
      )}
    </Await>
  );
}

const conversions: Partial<Record<FieldType, (name: string) => string>> = {
  [FieldType.INT]: (name) => name,
  [FieldType.FLOAT]: (name) => name,
  [FieldType.DURATION]: (name) => `duration(${name})`,
  [FieldType.BYTES]: (name) => `bytes(${name})`,
};

/** Past this many values in the sample, a line for each is no use. */
const maxChartedValues = 50;

function FieldValues({ query, span, field }: Scope & { field: Field }) {
  const ref = { name: field.name, parsers: field.parsers };
  const [parsed, name] = withField(query, ref);
  const convert = conversions[field.type];
  const samples =
    convert && withStage(parsed, `| drop __error__, __error_details__ | unwrap ${convert(name)} | __error__=""`);
  return (
    <>
      <Values field={ref} values={field.topValues} total={Number(field.lines)} />
      {field.cardinality <= maxChartedValues && (
        <ChartButton query={countBy(parsed, name, windowFor(span))}>Chart by value</ChartButton>
      )}
      {samples && (
        <ChartButton query={`quantile_over_time(0.95, ${samples} ${windowFor(span)}) by (${appLabel})`}>
          Chart 95th percentile
        </ChartButton>
      )}
    </>
  );
}
