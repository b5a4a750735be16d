import { ChartLine } from "lucide-preact";
import { useLayoutEffect } from "preact/hooks";
import { queryApi } from "../lib/api";
import { useLoad } from "../lib/hooks";
import { range, spellDuration, stepFor, zoomTo } from "../lib/time";
import { plotSeries, SeriesChart } from "../ui/SeriesChart";
import { Await, Cost, CoverageNotice, Empty, Problem } from "../ui/status";
import { Tabs, useTab } from "../ui/Table";
import { Explain } from "./Explain";
import type { ResultProps } from "./LogResults";

const tabs = ["Chart", "Explain"] as const;
const points = 300;

export function MetricResults({ query, span, onError }: ResultProps) {
  const [tab, step] = [useTab(tabs), stepFor(span, points)];
  const result = useLoad(
    async (signal) => {
      const { series, stats, coverage } = await queryApi.query(
        { query, ...range(span), step: spellDuration(step) },
        { signal },
      );
      return { stats, coverage, plot: plotSeries(series, span, step) };
    },
    [query, span, step],
  );
  useLayoutEffect(() => onError(result.error), [onError, result.error]);
  if (result.error) return <Problem error={result.error} />;
  return (
    <div class="results">
      <CoverageNotice coverage={result.data?.coverage} />
      <div class="bar">
        <Tabs names={tabs} />
        <span class="cost push">a point every {spellDuration(step)}</span>
        <Cost stats={result.data?.stats} />
      </div>
      {tab === "Explain" ? (
        <Explain query={query} span={span} />
      ) : (
        <Await of={result}>
          {({ plot }) =>
            plot.lines.length ? (
              <SeriesChart plot={plot} onZoom={zoomTo} />
            ) : (
              <Empty icon={ChartLine} title="No series">
                <p>No line in this range gave a value.</p>
              </Empty>
            )
          }
        </Await>
      )}
    </div>
  );
}
