import { Download as DownloadIcon } from "lucide-preact";
import { serverFetch, serverUrl } from "../lib/api";
import { saveFile } from "../lib/format";
import { useAction } from "../lib/hooks";
import { type Span, spanParams } from "../lib/time";
import { Button } from "../ui/controls";
import { Popover } from "../ui/overlays";
import { Busy, Problem } from "../ui/status";

/** The server writes the file, so it has every line and every byte. One that is cut short is not saved. */
async function download(query: string, span: Span, format: "text" | "jsonl") {
  const { from, to } = spanParams(span);
  const response = await serverFetch(
    `${serverUrl}/export?${new URLSearchParams({ query, start: from, end: to, format }).toString()}`,
  );
  if (!response.ok) throw new Error(await response.text());
  saveFile(`kerf-${from.replaceAll(":", "")}.${format === "text" ? "log" : format}`, await response.blob());
}

export function Download({ query, span }: { query: string; span: Span }) {
  const { run, busy, error } = useAction();
  return (
    <Popover look="quiet" icon={DownloadIcon} label="Download">
      {(close) => (
        <div class="menu">
          <small>Every matching line in the range, oldest first</small>
          <Button look="quiet" disabled={busy} onClick={() => run(() => download(query, span, "text").then(close))}>
            Text: the lines alone
          </Button>
          <Button look="quiet" disabled={busy} onClick={() => run(() => download(query, span, "jsonl").then(close))}>
            JSON lines: with times and labels
          </Button>
          <Busy when={busy} />
          <Problem error={error} />
        </div>
      )}
    </Popover>
  );
}
