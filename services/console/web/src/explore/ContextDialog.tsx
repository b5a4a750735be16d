import { ChevronsDown, ChevronsUp } from "lucide-preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { RE2JS } from "re2js";
import type { ContextResponse } from "../gen/kerf/query/v1/query_pb";
import type { Entry } from "../gen/kerf/query/v1/result_pb";
import { queryApi } from "../lib/api";
import { useAction, useLoad } from "../lib/hooks";
import { levelOf } from "../lib/levels";
import { appLabel, everything, levelLabel, selectorFor } from "../lib/logql";
import { useZone } from "../lib/time";
import { change, useParam } from "../lib/view";
import { Button, Select } from "../ui/controls";
import { Dialog } from "../ui/overlays";
import { Await, Problem } from "../ui/status";
import { LineRow } from "./LineRow";

const scopes: Record<string, string> = { "": "This stream", app: "This app", all: "Every app" };
const sizes = ["3", "10", "50", "200"];

async function loadContext(cursor: string, scope: string, size: number, signal: AbortSignal) {
  let query = scope === "all" ? everything : "";
  if (scope === "app") {
    const { entry } = await queryApi.context({ cursor }, { signal });
    query = selectorFor({ [appLabel]: entry?.labels[appLabel] ?? "" });
  }
  const first = await queryApi.context({ cursor, query, before: size, after: size }, { signal });
  return { first, query, size, key: [cursor, scope, size].join() };
}

/** The lines around a line, whatever the query's filters. */
export function ContextDialog({ cursor, terms }: { cursor: string; terms?: RE2JS }) {
  const [asked, scope] = [useParam("context"), useParam("scope")];
  const size = sizes.includes(asked) ? asked : "10";
  const context = useLoad((signal) => loadContext(cursor, scope, Number(size), signal), [cursor, scope, size]);
  return (
    <Dialog wide title="Lines around" onClose={() => change({ context: "", scope: "" })}>
      <div class="row inline-fields">
        <Select
          label="From"
          value={scope}
          options={Object.keys(scopes)}
          name={(key) => scopes[key] ?? ""}
          onChange={(next) => change({ scope: next }, "replace")}
        />
        <Select
          label="Lines each way"
          value={size}
          options={sizes}
          onChange={(next) => change({ context: next }, "replace")}
        />
      </div>
      <Await of={context}>{({ key, ...data }) => <Neighbours key={key} {...data} terms={terms} />}</Await>
    </Dialog>
  );
}

function Neighbours({
  first,
  query,
  size,
  terms,
}: {
  first: ContextResponse;
  query: string;
  size: number;
  terms?: RE2JS;
}) {
  const [zone, action] = [useZone(), useAction()];
  const [entries, setEntries] = useState(() => [
    ...first.before,
    ...(first.entry ? [first.entry] : []),
    ...first.after,
  ]);
  const [ended, setEnded] = useState({ before: first.before.length < size, after: first.after.length < size });
  const list = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => list.current?.querySelector("[aria-current=true]")?.scrollIntoView({ block: "center" }), []);

  // Cursors, not times, say where to go on, so lines that share a timestamp are neither skipped nor repeated.
  const extend = (side: "before" | "after") =>
    action.run(async () => {
      const cursor = entries.at(side === "before" ? 0 : -1)?.cursor;
      const more = (await queryApi.context({ cursor, query, [side]: size }))[side];
      setEntries(side === "before" ? [...more, ...entries] : [...entries, ...more]);
      setEnded({ ...ended, [side]: more.length < size });
    });
  const row = (entry: Entry) => (
    <div
      key={entry.cursor}
      role="listitem"
      class={`line ${levelOf(entry.metadata[levelLabel])}`}
      aria-current={entry === first.entry}
    >
      <LineRow entry={entry} zone={zone} terms={terms} unfolded />
    </div>
  );
  return (
    <div class="lines wrap neighbours" ref={list} role="region" aria-label="Neighbouring lines" tabIndex={0}>
      <Problem error={action.error} />
      <Button look="quiet" icon={ChevronsUp} disabled={ended.before || action.busy} onClick={() => extend("before")}>
        {ended.before ? "Nothing older" : "Load older"}
      </Button>
      <div role="list">{entries.map(row)}</div>
      <Button look="quiet" icon={ChevronsDown} disabled={action.busy} onClick={() => extend("after")}>
        {ended.after ? "Nothing newer yet: look again" : "Load newer"}
      </Button>
    </div>
  );
}
