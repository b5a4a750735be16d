import { Bookmark, Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import type { SavedQuery } from "../gen/kerf/console/v1/console_pb";
import { consoleApi } from "../lib/api";
import { useAction, useLoad } from "../lib/hooks";
import { pageLink, param } from "../lib/view";
import { Button, Form, Input } from "../ui/controls";
import { ConfirmButton, Popover } from "../ui/overlays";
import { Await, Problem } from "../ui/status";
import { Text } from "../ui/Text";

export function SavedLink({ saved, onClick }: { saved: SavedQuery; onClick?: () => void }) {
  const { name, query, from, to } = saved;
  return (
    <a class="saved" href={pageLink("explore", { q: query, from, to })} onClick={onClick}>
      <b class="clip">
        <Text>{name}</Text>
      </b>
      <code class="clip muted">
        <Text>{query}</Text>
      </code>
    </a>
  );
}

interface Props {
  query: string;
}

/** Lists the tenant's saved queries, and saves the current one with its range. */
export function SavedQueries(props: Props) {
  return (
    <Popover icon={Bookmark} label="Saved queries" shortcut="s">
      {(close) => <Panel {...props} close={close} />}
    </Popover>
  );
}

function Panel({ query, close }: Props & { close: () => void }) {
  const saved = useLoad((signal) => consoleApi.listQueries({}, { signal }), []);
  const [typed, setTyped] = useState("");
  const action = useAction();
  const name = typed.trim();
  const replace = saved.data?.queries.some((other) => other.name === name);
  const save = async () => {
    await consoleApi
      .saveQuery({ query: { name, query, from: param("from"), to: param("to") }, replace })
      .finally(saved.reload);
    setTyped("");
  };
  return (
    <div class="saved-panel">
      <Form class="row bottom" onSubmit={() => action.run(save)}>
        <Input label="Save this query as" required value={typed} onInput={setTyped} />
        <Button submit look="primary" disabled={action.busy}>
          {replace ? "Replace" : "Save"}
        </Button>
      </Form>
      <Problem error={action.error} />
      <Await of={saved}>
        {({ queries }) => (
          <div class="saved-list">
            {queries.length === 0 && <small>Saved queries are shared with everyone in this tenant.</small>}
            {queries.map((item) => (
              <div class="row" key={item.name}>
                <SavedLink saved={item} onClick={close} />
                <ConfirmButton
                  icon={Trash2}
                  label={`Delete ${item.name}`}
                  verb="Delete"
                  onConfirm={() => consoleApi.deleteQuery({ name: item.name }).then(saved.reload)}
                >
                  It goes for everyone in this tenant.
                </ConfirmButton>
              </div>
            ))}
          </div>
        )}
      </Await>
    </div>
  );
}
