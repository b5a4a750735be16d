import { Pencil, Plus } from "lucide-preact";
import { useState } from "preact/hooks";
import { useMay } from "../app/session";
import type { AppSettings, Limits } from "../gen/kerf/admin/v1/settings_pb";
import { settingsApi } from "../lib/api";
import { useLoad } from "../lib/hooks";
import { Button, Input } from "../ui/controls";
import { FormDialog } from "../ui/overlays";
import { Await } from "../ui/status";
import { type Column, Table } from "../ui/Table";
import { Text } from "../ui/Text";
import { parseCount, parseSize, spellCount, spellSize } from "./amounts";

const orNone = (text: string, none = "no limit") => text || <span class="muted">{none}</span>;

export function Settings() {
  const loaded = useLoad((signal) => settingsApi.getSettings({}, { signal }), []);
  const operator = useMay("operator");
  const [editing, setEditing] = useState<"limits" | Partial<AppSettings>>();
  const close = () => {
    setEditing(undefined);
    loaded.reload();
  };
  const limitColumns: Column<Limits | undefined>[] = [
    { name: "Bytes a second", cell: (limits) => orNone(spellSize(limits?.bytesPerSecond)) },
    { name: "Bytes a day", cell: (limits) => orNone(spellSize(limits?.bytesPerDay)) },
    { name: "Queries a second", cell: (limits) => orNone(spellCount(limits?.queriesPerSecond)) },
    { name: "Queries at once", cell: (limits) => orNone(spellCount(limits?.concurrentQueries)) },
  ];
  const appColumns: Column<AppSettings>[] = [
    {
      name: "App",
      kind: "grow",
      cell: ({ app }) => (
        <b>
          <Text>{app}</Text>
        </b>
      ),
    },
    { name: "Bytes a second", kind: "number", cell: (app) => orNone(spellSize(app.bytesPerSecond)) },
    { name: "Bytes a day", kind: "number", cell: (app) => orNone(spellSize(app.bytesPerDay)) },
    { name: "Partitions", kind: "number", minor: true, cell: (app) => orNone(spellCount(app.partitions), "default") },
    {
      name: "Change",
      kind: "actions",
      cell: (app) => <Button look="quiet" icon={Pencil} label={`Change ${app.app}`} onClick={() => setEditing(app)} />,
    },
  ];
  return (
    <Await of={loaded}>
      {({ settings }) => (
        <>
          <section class="card">
            <div class="bar">
              <h2>Limits of this tenant</h2>
              {operator && (
                <Button icon={Pencil} onClick={() => setEditing("limits")}>
                  Change limits
                </Button>
              )}
            </div>
            <Table label="Limits" columns={limitColumns} rows={[settings?.limits]} />
          </section>
          <section class="card">
            <div class="bar">
              <h2>Apps with settings of their own</h2>
              <Button icon={Plus} onClick={() => setEditing({})}>
                Add an app
              </Button>
            </div>
            <Table
              label="App settings"
              columns={appColumns}
              rows={settings?.apps ?? []}
              empty="Every app has the defaults."
            />
          </section>
          {editing === "limits" ? (
            <LimitsDialog limits={settings?.limits} onClose={close} />
          ) : (
            editing && <AppDialog settings={editing} onClose={close} />
          )}
        </>
      )}
    </Await>
  );
}

/** The fields that a tenant and an app have in common. */
function useQuotas(old?: { bytesPerSecond?: bigint; bytesPerDay?: bigint }) {
  const [perSecond, setPerSecond] = useState(spellSize(old?.bytesPerSecond));
  const [perDay, setPerDay] = useState(spellSize(old?.bytesPerDay));
  return {
    read: () => ({ bytesPerSecond: parseSize(perSecond), bytesPerDay: parseSize(perDay) }),
    fields: (
      <>
        <Input
          label="Bytes a second"
          placeholder="no limit"
          hint="In each gateway, such as 5 MB"
          value={perSecond}
          onInput={setPerSecond}
        />
        <Input
          label="Bytes a day"
          placeholder="no limit"
          hint="In a UTC day, over all gateways"
          value={perDay}
          onInput={setPerDay}
        />
      </>
    ),
  };
}

function LimitsDialog({ limits, onClose }: { limits?: Limits; onClose: () => void }) {
  const quotas = useQuotas(limits);
  const [rate, setRate] = useState(spellCount(limits?.queriesPerSecond));
  const [atOnce, setAtOnce] = useState(spellCount(limits?.concurrentQueries));
  const save = () =>
    settingsApi.updateLimits({
      limits: { ...quotas.read(), queriesPerSecond: parseCount(rate), concurrentQueries: parseCount(atOnce) },
    });
  return (
    <FormDialog title="Limits of this tenant" verb="Save" onSubmit={save} onClose={onClose}>
      {quotas.fields}
      <Input label="Queries a second" placeholder="no limit" value={rate} onInput={setRate} />
      <Input label="Queries at once" placeholder="no limit" value={atOnce} onInput={setAtOnce} />
    </FormDialog>
  );
}

function AppDialog({ settings, onClose }: { settings: Partial<AppSettings>; onClose: () => void }) {
  const quotas = useQuotas(settings);
  const [app, setApp] = useState(settings.app ?? "");
  const [partitions, setPartitions] = useState(spellCount(settings.partitions));
  const save = () => settingsApi.updateApp({ app: { app, ...quotas.read(), partitions: parseCount(partitions) } });
  return (
    <FormDialog
      title={settings.app ? `Settings of ${settings.app}` : "Settings of an app"}
      verb="Save"
      onSubmit={save}
      onClose={onClose}
    >
      {!settings.app && <Input label="App" required autofocus hint="Its service_name" value={app} onInput={setApp} />}
      {quotas.fields}
      <Input
        label="Partitions"
        placeholder="default"
        hint="How many journal partitions share its streams"
        value={partitions}
        onInput={setPartitions}
      />
    </FormDialog>
  );
}
