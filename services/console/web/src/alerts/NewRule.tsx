import { BellPlus } from "lucide-preact";
import { useState } from "preact/hooks";
import type { Alert } from "../gen/kerf/ruler/v1/rule_pb";
import { queryApi, rulerApi } from "../lib/api";
import { formatElapsed, plural } from "../lib/format";
import { useLoad, useSettled } from "../lib/hooks";
import { appLabel, codeTokens, countBy, isLogQuery } from "../lib/logql";
import { formatStamp, millis, minute, range, type Span, spellDuration, stepFor, useZone } from "../lib/time";
import { go, pageLink } from "../lib/view";
import { Chart } from "../ui/Chart";
import { Button, Input, Select } from "../ui/controls";
import { FormDialog } from "../ui/overlays";
import { plotSeries } from "../ui/SeriesChart";
import { Await } from "../ui/status";
import { Labels, Text } from "../ui/Text";

/** Each rule made here is a group of its own, so that making one never rewrites another. */
const namespace = "console";
const shownFirings = 4;

interface Props {
  query: string;
  span: Span;
}

export function NewRule(props: Props) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <Button icon={BellPlus} label="Alert on this query" onClick={() => setOpen(true)} />
      {open && <RuleDialog {...props} onClose={() => setOpen(false)} />}
    </>
  );
}

function RuleDialog({ query, span, onClose }: Props & { onClose: () => void }) {
  const [name, setName] = useState("");
  const [op, setOp] = useState(">");
  const [typed, setTyped] = useState("0");
  const [window, setWindow] = useState("5m");
  const [hold, setHold] = useState("0s");
  const [severity, setSeverity] = useState("warning");

  const counts = isLogQuery(query);
  const metric = counts ? countBy(query, appLabel, `[${window}]`) : `(${query.slice(0, codeTokens(query).at(-1)?.to)})`;
  const threshold = typed.trim() ? Number(typed) : NaN;
  const expr = `${metric} ${op} ${threshold}`;
  const valid = Number.isFinite(threshold);

  const create = async () => {
    const alert = name.trim();
    const { groups } = await rulerApi.listGroups({ namespace });
    if (groups.some(({ group }) => group?.name === alert)) throw new Error(`There is already a rule named ${alert}.`);
    await rulerApi.putGroup({
      group: { namespace, name: alert, rules: [{ alert, expr, for: hold, labels: { severity } }] },
    });
    go(pageLink("alerts"));
  };
  return (
    <FormDialog wide title="New alert rule" verb="Create rule" disabled={!valid} onSubmit={create} onClose={onClose}>
      <div class="form-grid">
        <Input label="Name" required autofocus placeholder="CheckoutErrors" value={name} onInput={setName} />
        {counts ? (
          <Select
            label="Count each app's lines over"
            value={window}
            options={["1m", "5m", "15m", "1h"]}
            onChange={setWindow}
          />
        ) : (
          <Select
            label="Fire when a series is"
            value={op}
            options={[">", "<"]}
            name={(sign) => (sign === ">" ? "above" : "below")}
            onChange={setOp}
          />
        )}
        <Input
          label={counts ? "Fire above" : "Threshold"}
          required
          value={typed}
          onInput={setTyped}
          hint={valid ? undefined : "Write a number."}
        />
        <Select
          label="Once it has lasted"
          value={hold}
          options={["0s", "2m", "5m", "15m", "1h"]}
          name={(time) => (time === "0s" ? "at once" : time)}
          onChange={setHold}
        />
        <Select label="Severity" value={severity} options={["info", "warning", "critical"]} onChange={setSeverity} />
      </div>
      {valid && (
        <>
          <pre class="whole-line">
            <Text>{expr}</Text>
          </pre>
          <Preview metric={metric} op={op} threshold={threshold} hold={hold} span={span} />
        </>
      )}
    </FormDialog>
  );
}

function Preview({
  metric,
  op,
  threshold: typed,
  hold,
  span,
}: {
  metric: string;
  op: string;
  threshold: number;
  hold: string;
  span: Span;
}) {
  const threshold = useSettled(typed);
  const preview = useLoad(
    async (signal) => {
      const step = Math.max(minute, stepFor(span, 300));
      const group = { rules: [{ alert: "Preview", expr: `${metric} ${op} ${threshold}`, for: hold }] };
      const [{ series }, test] = await Promise.all([
        queryApi.query({ query: metric, ...range(span), step: spellDuration(step) }, { signal }),
        rulerApi.testRule({ group, ...range(span) }, { signal }),
      ]);
      return { test, plot: { ...plotSeries(series, span, step), threshold } };
    },
    [metric, op, threshold, hold, span],
  );
  return (
    <Await of={preview}>
      {({ plot, test: { alerts, truncated } }) => (
        <>
          <Chart plot={plot} height={190} label="The rule's values and threshold" />
          <h3 aria-live="polite">
            In this range it would{" "}
            {alerts.length
              ? `have fired ${truncated ? "over " : ""}${plural(alerts.length, "time")}`
              : "not have fired"}
          </h3>
          {alerts.slice(-shownFirings).map((alert) => (
            <Firing alert={alert} />
          ))}
        </>
      )}
    </Await>
  );
}

function Firing({ alert: { firedAt, resolvedAt, labels } }: { alert: Alert }) {
  const zone = useZone();
  return (
    <div class="chips">
      <code>{formatStamp(firedAt, zone)}</code>
      <span class="muted">
        {resolvedAt ? `for ${formatElapsed(millis(resolvedAt) - millis(firedAt))}` : "until the end"}
      </span>
      <Labels of={labels} except="alertname" />
    </div>
  );
}
