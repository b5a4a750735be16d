import { ArrowDownUp, ChartLine, PanelLeft, Radio, SearchX, WrapText } from "lucide-preact";
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { plural } from "../lib/format";
import { useKeys } from "../lib/hooks";
import { appLabel, countBy, withSearch } from "../lib/logql";
import { type Span, spellDuration, stepFor } from "../lib/time";
import { change, useParam } from "../lib/view";
import { Button, Form } from "../ui/controls";
import { Busy, Cost, CoverageNotice, Empty, Problem, Warning } from "../ui/status";
import { Tabs, useTab } from "../ui/Table";
import { showQuery } from "./actions";
import { ContextDialog } from "./ContextDialog";
import { Detail } from "./Detail";
import { Download } from "./Download";
import { Explain } from "./Explain";
import { Fields } from "./Fields";
import { Histogram } from "./Histogram";
import { LineList } from "./LineList";
import { highlighter } from "./LineText";
import { Patterns } from "./Patterns";
import { firstPage, useLines } from "./useLines";

const tabs = ["Lines", "Patterns", "Explain"] as const;

export interface ResultProps {
  query: string;
  span: Span;
  /** Tells the editor why the query failed, or that it did not. */
  onError: (error?: string) => void;
}

export function LogResults({ query, span, onError }: ResultProps) {
  const [tab, cursor, context, wrap] = [useTab(tabs), useParam("line"), useParam("context"), useParam("wrap")];
  const [live, forward] = [useParam("live") !== "", useParam("order") === "oldest"];
  const [showFields, setShowFields] = useState(() => innerWidth > 900);
  const lines = useLines(query, live ? undefined : span, forward);
  const terms = useMemo(() => highlighter(query), [query]);
  const known = useMemo(
    () => (cursor ? lines.entries.find((entry) => entry.cursor === cursor) : undefined),
    [lines.entries, cursor],
  );
  useLayoutEffect(() => onError(lines.error), [onError, lines.error]);

  const toggleWrap = () => change({ wrap: wrap ? "" : "1" }, "replace");
  const chart = () =>
    showQuery(countBy(query, appLabel, `[${spellDuration(stepFor(span, 60))}]`), { live: "", tab: "" });
  useKeys({ w: toggleWrap, f: () => setShowFields(!showFields) });
  if (lines.error && lines.entries.length === 0) return <Problem error={lines.error} />;

  return (
    <div class="workspace">
      {showFields && <Fields query={query} span={span} />}
      <div class="results">
        <CoverageNotice coverage={lines.coverage} />
        <Histogram query={query} span={span} quiet={lines.loading} />
        <div class="bar">
          <Button
            look="quiet"
            icon={PanelLeft}
            label="Fields"
            pressed={showFields}
            onClick={() => setShowFields(!showFields)}
          />
          <Tabs names={tabs} />
          <Search query={query} />
          <Cost stats={lines.stats} />
          <Button
            look="quiet"
            icon={ArrowDownUp}
            label="Oldest first"
            pressed={forward && !live}
            disabled={live}
            onClick={() => change({ order: forward ? "" : "oldest" })}
          />
          <Button look="quiet" icon={WrapText} label="Wrap lines" pressed={wrap !== ""} onClick={toggleWrap} />
          <Button look="quiet" icon={ChartLine} label="Chart these lines by app" onClick={chart} />
          <Download query={query} span={span} />
        </div>
        {tab === "Patterns" && <Patterns query={query} span={span} />}
        {tab === "Explain" && <Explain query={query} span={span} limit={firstPage} forward={forward} />}
        {tab === "Lines" && (
          <>
            <Busy when={lines.loading} />
            <Problem error={lines.error} />
            {lines.reconnecting && <Warning>The connection is down. The tail will go on where it stopped.</Warning>}
            {Boolean(lines.dropped) && (
              <Warning>The tail fell behind and skipped {plural(lines.dropped ?? 0, "line")}.</Warning>
            )}
            {lines.entries.length > 0 ? (
              <LineList lines={lines} live={live} terms={terms} />
            ) : (
              lines.loading || <NoLines live={live} />
            )}
          </>
        )}
      </div>
      {cursor && tab === "Lines" && <Detail query={query} span={span} cursor={cursor} known={known} terms={terms} />}
      {cursor && context && <ContextDialog cursor={cursor} terms={terms} />}
    </div>
  );
}

function Search({ query }: { query: string }) {
  const [text, setText] = useState("");
  const search = () => {
    if (text) showQuery(withSearch(query, text), { tab: "" });
    setText("");
  };
  return (
    <Form class="search" onSubmit={search}>
      <input
        type="search"
        aria-label="Keep lines that contain"
        placeholder="Keep lines that contain…"
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
      />
    </Form>
  );
}

function NoLines({ live }: { live: boolean }) {
  if (live)
    return (
      <Empty icon={Radio} title="Waiting for lines">
        <p>Those that match will appear as they arrive.</p>
      </Empty>
    );
  return (
    <Empty icon={SearchX} title="No lines match">
      <p>Loosen the query, or look further back.</p>
      <div class="row">
        <Button onClick={() => change({ from: "now-24h", to: "" })}>Last 24 hours</Button>
        <Button onClick={() => change({ from: "now-30d", to: "" })}>Last 30 days</Button>
      </div>
    </Empty>
  );
}
