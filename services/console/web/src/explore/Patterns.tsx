import { CircleMinus, CirclePlus } from "lucide-preact";
import { formatCount, plural } from "../lib/format";
import { useLoad } from "../lib/hooks";
import { levelOf } from "../lib/levels";
import { bare, quote, selectorOf, withStage } from "../lib/logql";
import type { Span } from "../lib/time";
import { Button } from "../ui/controls";
import { Spark } from "../ui/Spark";
import { Await, Badge } from "../ui/status";
import { type Column, Table } from "../ui/Table";
import { Text } from "../ui/Text";
import { showQuery } from "./actions";
import { loadTrends, maxPatterns, rare, type Row, stagesFor, trendOf } from "./trends";

function Change({ row }: { row: Row }) {
  const trend = trendOf(row);
  if (trend === "rare") return <Badge>rare</Badge>;
  if (trend === "new") return <Badge tone="error">new</Badge>;
  if (!row.counts) return <span class="muted">–</span>;
  const ratio = row.counts.now / row.counts.before;
  if (trend === "rising") return <Badge tone="warn">rising ×{ratio.toFixed(ratio < 10 ? 1 : 0)}</Badge>;
  const percent = Math.round(100 * (ratio - 1));
  return (
    <span class="muted">
      {percent > 0 && "+"}
      {percent}%
    </span>
  );
}

function Template({ text }: { text: string }) {
  if (text === rare)
    return <span class="muted">Lines too rare to have a pattern, such as restarts and changes of settings</span>;
  return (
    <code class="pattern">
      {text.split(/(<_>)/).map((part, i) => (i % 2 ? <span class="slot">{part}</span> : <Text>{part}</Text>))}
    </code>
  );
}

export function Patterns({ query, span }: { query: string; span: Span }) {
  const selector = selectorOf(query);
  const trends = useLoad((signal) => loadTrends(selector, span, signal), [selector, span]);
  const show = (stages: string) => showQuery(withStage(query, stages), { tab: "" });
  const columns: Column<Row>[] = [
    { name: "Lines", kind: "number", cell: ({ pattern }) => formatCount(pattern.lines) },
    { name: "Change", kind: "number", cell: (row) => <Change row={row} /> },
    {
      name: "Over time",
      minor: true,
      cell: ({ values, pattern }) => <Spark values={values} color={levelOf(pattern.level)} />,
    },
    {
      name: "Level",
      minor: true,
      cell: ({ pattern }) => (
        <span class={`level mono ${levelOf(pattern.level)}`}>
          <Text>{pattern.level}</Text>
        </span>
      ),
    },
    { name: "Pattern", kind: "grow", cell: ({ pattern, only }) => <Template text={only ?? pattern.pattern} /> },
    {
      name: "Filter",
      kind: "actions",
      cell: ({ pattern }) => (
        <>
          {pattern.pattern !== rare && (
            <Button
              look="quiet"
              icon={CircleMinus}
              label="Hide this pattern, at every level"
              onClick={() => show(`!> ${quote(pattern.pattern)}`)}
            />
          )}
          <Button
            look="quiet"
            icon={CirclePlus}
            label="Show these lines"
            onClick={() => show(stagesFor(pattern, trends.data?.rows ?? []))}
          />
        </>
      ),
    },
  ];
  return (
    <Await of={trends}>
      {({ rows, compared, unchecked }) => (
        <>
          <p class="caption">
            {compared
              ? "Compared with the period of the same length before this one."
              : "The period before this one has no lines to compare with."}
            {selector !== bare(query) && (
              <b> These are all lines of the selected streams: the query's filters do not apply.</b>
            )}
            {rows.length === maxPatterns && ` Only the ${maxPatterns} most frequent are shown.`}
            {unchecked > 0 &&
              ` ${plural(unchecked, "smaller pattern")} may have changed too: pick fewer streams to find out.`}
          </p>
          <Table label="Patterns" columns={columns} rows={rows} empty="No lines in this range." />
        </>
      )}
    </Await>
  );
}
