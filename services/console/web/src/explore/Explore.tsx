import { Play, Radio } from "lucide-preact";
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { NewRule } from "../alerts/NewRule";
import { SavedQueries } from "../app/SavedQueries";
import { useMay } from "../app/session";
import { useInterval, useKeys, useLatest } from "../lib/hooks";
import { asQuery, isLogQuery } from "../lib/logql";
import { second, useSpan } from "../lib/time";
import { change, useParam } from "../lib/view";
import { Button } from "../ui/controls";
import { Editor } from "../ui/Editor";
import { Warning } from "../ui/status";
import { TimePicker } from "../ui/TimePicker";
import { showQuery } from "./actions";
import { logqlLanguage } from "./language";
import { LogResults } from "./LogResults";
import { MetricResults } from "./MetricResults";

export function Explore() {
  const [written, live] = [useParam("q"), useParam("live") !== ""];
  const query = useMemo(() => asQuery(written), [written]);
  const { span, problem, refresh } = useSpan(query);
  const [draft, setDraft] = useState(written);
  const [error, setError] = useState<string>();
  useLayoutEffect(() => setDraft(written), [written]);
  const mayAlert = useMay("admin");
  const latestSpan = useLatest(span);
  const language = useMemo(() => logqlLanguage(() => latestSpan.current), [latestSpan]);

  const run = (text: string) => {
    const next = text.trim() && asQuery(text);
    setDraft(next);
    if (next === written) refresh();
    else showQuery(next);
  };
  const toggleLive = () => {
    change(live ? { live: "" } : { live: "1", to: "", from: "now-15m", line: "", tab: "" });
    refresh();
  };
  useInterval(refresh, live ? 5 * second : 0);
  useKeys({ r: () => run(draft), l: toggleLive });

  const Results = isLogQuery(query) ? LogResults : MetricResults;
  return (
    <>
      <h1 class="unseen">Explore</h1>
      <div class="query-bar">
        <Editor
          label="Query"
          hint={'Words to find in every app, or LogQL: {service_name="checkout"} |= "timed out"'}
          language={language}
          value={draft}
          error={draft === written ? error : undefined}
          onInput={setDraft}
          onRun={run}
        />
        <div class="row">
          <SavedQueries query={asQuery(draft)} />
          {mayAlert && <NewRule query={asQuery(draft)} span={span} />}
          <TimePicker span={span} />
          <Button icon={Radio} pressed={live} onClick={toggleLive}>
            Live
          </Button>
          <Button look="primary" icon={Play} onClick={() => run(draft)}>
            Run
          </Button>
        </div>
      </div>
      {problem && <Warning>{problem}</Warning>}
      <Results query={query} span={span} onError={setError} />
    </>
  );
}
