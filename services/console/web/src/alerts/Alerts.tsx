import { Bell, Trash2 } from "lucide-preact";
import { useMay } from "../app/session";
import { type Alert, type GroupStatus, Health, type Rule, type RuleStatus, State } from "../gen/kerf/ruler/v1/rule_pb";
import { rulerApi } from "../lib/api";
import { formatCount, formatElapsed, formatValue, plural } from "../lib/format";
import { useInterval, useLoad } from "../lib/hooks";
import { formatStamp, millis, minute, second, spellStamp, useZone } from "../lib/time";
import { pageLink } from "../lib/view";
import { ConfirmButton } from "../ui/overlays";
import { Await, Badge, Empty, Problem, Tile, Warning } from "../ui/status";
import { type Column, Table } from "../ui/Table";
import { Labels, Text } from "../ui/Text";

const shownAlerts = 100;

export function Alerts() {
  const loaded = useLoad((signal) => rulerApi.listGroups({}, { signal }), []);
  useInterval(loaded.reload, 5 * second);
  return (
    <div class="page">
      <div class="page-head">
        <h1>Alerts</h1>
      </div>
      <Await of={loaded}>
        {({ groups, destinations }) => {
          if (groups.length === 0) return <NoRules />;
          const rules = groups.flatMap((group) => group.rules);
          const alerts = [...rules.flatMap((rule) => rule.alerts), ...groups.flatMap((group) => group.problems)].sort(
            (a, b) => b.state - a.state,
          );
          const count = (state: State) => formatCount(alerts.filter((alert) => alert.state === state).length);
          return (
            <>
              {destinations === 0 && (
                <Warning>This server has no Alertmanager or webhook, so alerts show here and nobody is told.</Warning>
              )}
              <dl class="tiles">
                <Tile name="Firing">{count(State.FIRING)}</Tile>
                <Tile name="Pending">{count(State.PENDING)}</Tile>
                <Tile name="Rules">{formatCount(rules.length)}</Tile>
                <Tile name="Rules that fail">
                  {formatCount(rules.filter((rule) => rule.health === Health.ERROR).length)}
                </Tile>
              </dl>
              {alerts.slice(0, shownAlerts).map((alert) => (
                <ActiveAlert alert={alert} />
              ))}
              {alerts.length > shownAlerts && (
                <Warning>{plural(alerts.length - shownAlerts, "more alert")} are not shown.</Warning>
              )}
              {groups.map((status) => (
                <Group
                  key={JSON.stringify([status.group?.namespace, status.group?.name])}
                  status={status}
                  onChange={loaded.reload}
                />
              ))}
            </>
          );
        }}
      </Await>
    </div>
  );
}

function NoRules() {
  return (
    <Empty icon={Bell} title="No rules yet">
      <p>
        Find the lines that matter in Explore, then press the bell. It shows when the rule would have fired before you
        save it.
      </p>
      <a class="button primary" href={pageLink("explore")}>
        Go to Explore
      </a>
    </Empty>
  );
}

function StateBadge({ state }: { state: State }) {
  if (state === State.FIRING) return <Badge tone="error">firing</Badge>;
  return state === State.PENDING ? <Badge tone="warn">pending</Badge> : <Badge tone="good">normal</Badge>;
}

function ActiveAlert({ alert: { state, labels, annotations, value, activeAt, evidence } }: { alert: Alert }) {
  const zone = useZone();
  const link =
    evidence?.query &&
    pageLink("explore", {
      q: evidence.query,
      from: spellStamp(evidence.start),
      to: spellStamp(evidence.end),
    });
  return (
    <section class="card alert">
      <div class="chips">
        <StateBadge state={state} />
        <h2>
          <Text>{labels.alertname ?? ""}</Text>
        </h2>
        <Labels of={labels} except="alertname" />
        <span class="muted push">
          value {formatValue(value)} · since {formatStamp(activeAt, zone)}
        </span>
        {link && (
          <a class="button" href={link}>
            Show the lines
          </a>
        )}
      </div>
      {Object.entries(annotations).map(([name, text]) => (
        <p key={name}>
          <span class="muted">{name}: </span>
          <Text>{text}</Text>
        </p>
      ))}
      {Boolean(evidence?.lines.length) && (
        <div class="whole-line mono">
          {evidence?.lines.map(({ time, text }) => (
            <div class="clip">
              <span class="muted">{formatStamp(time, zone).slice(11)} </span>
              <Text>{text.split("\n", 1)[0] ?? ""}</Text>
            </div>
          ))}
        </div>
      )}
    </section>
  );
}

interface Row {
  rule: Rule;
  status?: RuleStatus;
}

function RuleState({ rule, status }: Row) {
  if (status?.health === Health.ERROR) return <Badge tone="error">fails</Badge>;
  if (status?.health !== Health.OK) return <Badge>not run yet</Badge>;
  return rule.record ? <Badge>recording</Badge> : <StateBadge state={status.state} />;
}

function Group({ status: { group, rules, readOnly, delay }, onChange }: { status: GroupStatus; onChange: () => void }) {
  const [zone, mayChange] = [useZone(), useMay("admin")];
  if (!group) return null;
  const { namespace, name, interval } = group;
  const columns: Column<Row>[] = [
    { name: "State", cell: (row) => <RuleState {...row} /> },
    {
      name: "Rule",
      kind: "grow",
      cell: ({ rule, status }) => (
        <>
          <b>
            <Text>{rule.alert || rule.record}</Text>
          </b>
          <a class="mono expression" href={pageLink("explore", { q: rule.expr })}>
            <Text>{rule.expr}</Text>
          </a>
          <Problem error={status?.lastError} />
        </>
      ),
    },
    { name: "For", minor: true, cell: ({ rule }) => rule.for || "0s" },
    { name: "Evaluated until", minor: true, cell: ({ status }) => formatStamp(status?.evaluatedUntil, zone) || "–" },
  ];
  return (
    <section class="card">
      <div class="bar">
        <h2 class="clip">
          <span class="muted">
            <Text>{namespace}</Text> /{" "}
          </span>
          <Text>{name}</Text>
        </h2>
        {millis(delay) > minute && <Badge tone="warn">{formatElapsed(millis(delay))} behind</Badge>}
        <span class="cost">
          every {interval || "1m"}
          {readOnly && " · from a file"}
        </span>
        {mayChange && !readOnly && (
          <ConfirmButton
            icon={Trash2}
            label={`Delete ${name}`}
            verb="Delete"
            onConfirm={() => rulerApi.deleteGroup({ namespace, name }).then(onChange)}
          >
            This removes {plural(group.rules.length, "rule")}, and resolves their alerts.
          </ConfirmButton>
        )}
      </div>
      <Table
        label={`Rules of ${namespace}/${name}`}
        columns={columns}
        rows={group.rules.map((rule, i) => ({ rule, status: rules[i] }))}
      />
    </section>
  );
}
