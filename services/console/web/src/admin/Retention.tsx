import { Pencil, Plus, X } from "lucide-preact";
import { useState } from "preact/hooks";
import type { Retention as Policy } from "../gen/kerf/edit/v1/retention_pb";
import { retentionApi } from "../lib/api";
import { formatBytes } from "../lib/format";
import { useLoad } from "../lib/hooks";
import { Button, Input } from "../ui/controls";
import { FormDialog } from "../ui/overlays";
import { Await, Tile, Warning } from "../ui/status";
import { type Column, Table } from "../ui/Table";
import { Text } from "../ui/Text";
import { parseSize, spellSize } from "./amounts";

interface Rule {
  selector: string;
  maxAge: string;
}

const columns: Column<Rule>[] = [
  {
    name: "Streams",
    kind: "grow",
    cell: ({ selector }) =>
      selector ? (
        <code>
          <Text>{selector}</Text>
        </code>
      ) : (
        "All others"
      ),
  },
  { name: "Kept for", kind: "number", cell: ({ maxAge }) => maxAge || "ever" },
];

export function Retention() {
  const loaded = useLoad((signal) => retentionApi.getRetention({}, { signal }), []);
  const [editing, setEditing] = useState(false);
  const close = () => {
    setEditing(false);
    loaded.reload();
  };
  return (
    <Await of={loaded}>
      {({ retention, storedBytes }) => (
        <>
          <dl class="tiles">
            <Tile name="Stored now">{formatBytes(storedBytes)}</Tile>
            <Tile name="Most to store">{spellSize(retention?.maxBytes) || "No limit"}</Tile>
          </dl>
          <section class="card">
            <div class="bar">
              <h2>
                Ages <small>The first rule that matches a stream decides.</small>
              </h2>
              <Button icon={Pencil} onClick={() => setEditing(true)}>
                Change retention
              </Button>
            </div>
            <Table
              label="Retention rules"
              columns={columns}
              rows={[...(retention?.rules ?? []), { selector: "", maxAge: retention?.maxAge ?? "" }]}
            />
          </section>
          {editing && <PolicyDialog previous={retention} onClose={close} />}
        </>
      )}
    </Await>
  );
}

function PolicyDialog({ previous, onClose }: { previous?: Policy; onClose: () => void }) {
  const [rules, setRules] = useState<Rule[]>(
    previous?.rules.map(({ selector, maxAge }) => ({ selector, maxAge })) ?? [],
  );
  const [maxAge, setMaxAge] = useState(previous?.maxAge ?? "");
  const [maxBytes, setMaxBytes] = useState(spellSize(previous?.maxBytes));
  const save = () =>
    retentionApi.setRetention({
      retention: { rules, maxAge: maxAge.trim(), maxBytes: parseSize(maxBytes) },
      previous: previous ?? {},
    });
  return (
    <FormDialog title="Retention" verb="Apply" danger onSubmit={save} onClose={onClose}>
      {rules.map((rule, i) => (
        <div class="row bottom retention-rule">
          <Input
            label="Streams"
            mono
            required
            placeholder={'{env="dev"}'}
            value={rule.selector}
            onInput={(selector) => setRules(rules.with(i, { ...rule, selector }))}
          />
          <Input
            label="Keep for"
            placeholder="ever"
            value={rule.maxAge}
            onInput={(age) => setRules(rules.with(i, { ...rule, maxAge: age }))}
          />
          <Button
            look="quiet"
            icon={X}
            label={`Remove rule ${i + 1}`}
            onClick={() => setRules(rules.toSpliced(i, 1))}
          />
        </div>
      ))}
      <div class="row">
        <Button icon={Plus} onClick={() => setRules([...rules, { selector: "", maxAge: "" }])}>
          Add a rule for some streams
        </Button>
      </div>
      <Input
        label="Keep all other streams for"
        placeholder="ever"
        hint="Such as 12h, 30d or 1y; m means minutes"
        value={maxAge}
        onInput={setMaxAge}
      />
      <Input
        label="Most to store"
        placeholder="no limit"
        hint="Such as 500 GB. Past it, the oldest lines go."
        value={maxBytes}
        onInput={setMaxBytes}
      />
      <Warning>Lines that this lets expire are deleted for good.</Warning>
    </FormDialog>
  );
}
