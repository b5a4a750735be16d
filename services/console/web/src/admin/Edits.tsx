import { Plus, Undo2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { type Edit, State } from "../gen/kerf/edit/v1/edit_pb";
import { editApi } from "../lib/api";
import { formatShare } from "../lib/format";
import { useInterval, useLoad } from "../lib/hooks";
import { formatStamp, second, useZone } from "../lib/time";
import { Button } from "../ui/controls";
import { ConfirmButton } from "../ui/overlays";
import { Await, Badge, Problem } from "../ui/status";
import { type Column, Table } from "../ui/Table";
import { Text } from "../ui/Text";
import { actions, NewEdit } from "./NewEdit";

function Progress({ edit: { state, sections, sectionsLeft } }: { edit: Edit }) {
  const name = State[state].toLowerCase();
  if (state === State.DONE || state === State.CANCELED)
    return <Badge tone={state === State.DONE ? "good" : "plain"}>{name}</Badge>;
  const share = state === State.REWRITING && sections > 0 && formatShare(1 - Number(sectionsLeft) / Number(sections));
  return (
    <Badge tone="warn">
      {name} {share}
    </Badge>
  );
}

export function Edits() {
  const zone = useZone();
  const loaded = useLoad((signal) => editApi.list({}, { signal }), []);
  const [creating, setCreating] = useState(false);
  useInterval(loaded.reload, 5 * second);
  const columns: Column<Edit>[] = [
    { name: "State", cell: (edit) => <Progress edit={edit} /> },
    {
      name: "Change",
      kind: "grow",
      cell: ({ change, reason, problem }) => (
        <>
          <b>{change?.action.case && actions[change.action.case]}</b>{" "}
          <span class="muted">
            <Text>{reason}</Text>
          </span>
          <code class="expression">
            <Text>{change?.query ?? ""}</Text>
          </code>
          <small>
            {formatStamp(change?.start, zone)} – {formatStamp(change?.end, zone)}
          </small>
          <Problem error={problem} />
        </>
      ),
    },
    { name: "By", minor: true, cell: ({ author }) => <Text>{author || "–"}</Text> },
    { name: "Submitted", minor: true, cell: ({ createTime }) => formatStamp(createTime, zone) },
    {
      name: "Undo",
      kind: "actions",
      cell: ({ id, state }) =>
        state === State.WAITING && (
          <ConfirmButton
            icon={Undo2}
            label="Undo this edit"
            verb="Undo"
            onConfirm={() => editApi.cancel({ id }).then(loaded.reload)}
          >
            Its lines show again as they were.
          </ConfirmButton>
        ),
    },
  ];
  return (
    <>
      <Await of={loaded}>
        {({ edits }) => (
          <section class="card">
            <div class="bar">
              <h2>Edits of stored logs</h2>
              <Button icon={Plus} onClick={() => setCreating(true)}>
                New edit
              </Button>
            </div>
            <Table
              label="Edits"
              columns={columns}
              rows={edits.toReversed()}
              rowKey={({ id }) => id}
              empty="No line has been deleted, redacted or changed."
            />
          </section>
        )}
      </Await>
      {creating && <NewEdit onSubmitted={loaded.reload} onClose={() => setCreating(false)} />}
    </>
  );
}
