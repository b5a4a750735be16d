import { FlaskConical } from "lucide-preact";
import { useState } from "preact/hooks";
import { consoleApi, ingestApi, serverUrl, token } from "../lib/api";
import { useAction, useInterval } from "../lib/hooks";
import { second } from "../lib/time";
import { change } from "../lib/view";
import { Button, Snippet } from "../ui/controls";
import { Problem } from "../ui/status";

const ways = [
  { title: "A file", text: `kerf push --addr ${serverUrl} --app myapp myapp.log` },
  { title: "Any Loki client: Alloy, Fluent Bit, Vector", text: `${serverUrl}/loki/api/v1/push` },
  { title: "An OpenTelemetry SDK", text: `OTEL_EXPORTER_OTLP_LOGS_ENDPOINT=${serverUrl}/v1/logs` },
  { title: "Elasticsearch shippers: Filebeat, Logstash", text: serverUrl },
];

async function loadSamples(onProgress: (share: number) => void) {
  for await (const { push, progress } of consoleApi.samples({})) {
    const { refused, reasons } = await ingestApi.push(push ?? {});
    if (refused > 0) throw new Error(`The server refused some lines: ${reasons.join("; ")}`);
    onProgress(progress);
  }
}

/** The start page of a tenant that has no logs. It gives way as soon as some arrive. */
export function Welcome({ onLoaded }: { onLoaded: () => void }) {
  const [progress, setProgress] = useState(0);
  const { run, busy, error } = useAction();
  useInterval(onLoaded, busy || error ? 0 : 3 * second);
  const load = async () => {
    await loadSamples(setProgress);
    change({ from: "", to: "" });
    onLoaded();
  };
  return (
    <div class="page welcome">
      <h1>No logs yet</h1>
      <section class="card form">
        <h2>Try it on an incident</h2>
        <p class="muted">
          Load two hours of logs from an imaginary shop, labelled <code>env="demo"</code>. Its checkout has just begun
          to fail. Can you find out why?
        </p>
        <div class="row">
          <Button look="primary" icon={FlaskConical} disabled={busy} onClick={() => run(load)}>
            Load sample logs
          </Button>
          {busy ? (
            <progress value={progress} aria-label="Loading sample logs" />
          ) : (
            <span class="muted">
              or run <code>kerf demo</code>
            </span>
          )}
        </div>
        <Problem error={error} />
      </section>
      <section class="card form">
        <h2>Send your own</h2>
        {ways.map(({ title, text }) => (
          <div class="field" key={title}>
            <h3>{title}</h3>
            <Snippet text={text} label={`the text for ${title}`} />
          </div>
        ))}
        <p class="muted">
          {token.value && "Senders need a token that may write. "}This page changes when the first line arrives.
        </p>
      </section>
    </div>
  );
}
