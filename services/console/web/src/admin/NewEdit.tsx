import type { MessageInitShape } from "@bufbuild/protobuf";
import { Eye } from "lucide-preact";
import { useState } from "preact/hooks";
import type { ChangeSchema, Content, PreviewResponse } from "../gen/kerf/edit/v1/edit_pb";
import { editApi } from "../lib/api";
import { plural } from "../lib/format";
import { useAction } from "../lib/hooks";
import { parseTime, range, spanProblem, useZone } from "../lib/time";
import { Button, Checkbox, Input, Select } from "../ui/controls";
import { FormDialog } from "../ui/overlays";
import { Problem } from "../ui/status";
import { Table } from "../ui/Table";
import { Labels, Text } from "../ui/Text";

export const actions = {
  redact: "Redact text",
  delete: "Delete lines",
  setMetadata: "Set metadata",
  dropMetadata: "Drop metadata",
};

type Change = MessageInitShape<typeof ChangeSchema>;

const blank = {
  action: "redact" as keyof typeof actions,
  query: "",
  from: "now-1h",
  to: "now",
  subject: "",
  value: "",
  regexp: false,
};
type Draft = typeof blank;

function changeOf({ action, query, from, to, subject, value, regexp }: Draft, zone: string): Change {
  const span = { start: parseTime(from, zone), end: parseTime(to, zone) };
  if (spanProblem(span)) throw new Error(spanProblem(span));
  const choices: Record<typeof action, Change["action"]> = {
    delete: { case: "delete", value: true },
    redact: {
      case: "redact",
      value: { match: { case: regexp ? "regexp" : "text", value: subject }, replacement: value },
    },
    setMetadata: { case: "setMetadata", value: { values: { [subject]: value } } },
    dropMetadata: { case: "dropMetadata", value: { names: [subject] } },
  };
  return { query, ...range(span), action: choices[action] };
}

/** Only what was previewed can be submitted: the same change, over the same instants. */
export function NewEdit({ onSubmitted, onClose }: { onSubmitted: () => void; onClose: () => void }) {
  const [zone, previewing] = [useZone(), useAction()];
  const [draft, setDraft] = useState(blank);
  const [reason, setReason] = useState("");
  const [last, setLast] = useState<{ draft: Draft; change: Change; result: PreviewResponse }>();
  const previewed = last?.draft === draft ? last : undefined;
  const bind = (name: "query" | "from" | "to" | "subject" | "value") => ({
    value: draft[name],
    onInput: (text: string) => setDraft({ ...draft, [name]: text }),
  });
  const preview = async () => {
    const change = changeOf(draft, zone);
    setLast({ draft, change, result: await editApi.preview({ change, limit: 5 }) });
  };
  const submit = () => editApi.submit({ change: previewed?.change, reason }).then(onSubmitted);
  const { action } = draft;
  return (
    <FormDialog
      wide
      danger
      title="New edit"
      verb={previewed ? `Apply to ${plural(previewed.result.lines, "line")}` : "Apply"}
      disabled={!previewed}
      onSubmit={submit}
      onClose={onClose}
    >
      <Input
        label="Lines"
        mono
        required
        autofocus
        placeholder={'{service_name="auth"} |= "password"'}
        {...bind("query")}
      />
      <div class="form-grid">
        <Input label="From" mono {...bind("from")} />
        <Input label="To" mono {...bind("to")} />
        <Select
          label="Action"
          value={action}
          options={Object.keys(actions) as Draft["action"][]}
          name={(key) => actions[key]}
          onChange={(next) => setDraft({ ...draft, action: next })}
        />
        {action !== "delete" && (
          <Input label={action === "redact" ? "Find" : "Metadata name"} mono required {...bind("subject")} />
        )}
        {action === "redact" && <Input label="Replace with" mono placeholder="[redacted]" {...bind("value")} />}
        {action === "setMetadata" && <Input label="Value" mono required {...bind("value")} />}
      </div>
      <Input label="Reason" placeholder="Kept in the record of edits" value={reason} onInput={setReason} />
      <div class="row">
        <Button icon={Eye} disabled={previewing.busy} onClick={() => previewing.run(preview)}>
          Preview
        </Button>
        {action === "redact" && (
          <Checkbox
            label="Match as a regular expression"
            checked={draft.regexp}
            onChange={(regexp) => setDraft({ ...draft, regexp })}
          />
        )}
      </div>
      <Problem error={previewing.error} />
      {previewed && (
        <div class="card halves">
          <Table
            label="Preview"
            rows={previewed.result.samples}
            empty="No line matches."
            columns={[
              { name: "Before", kind: "grow", cell: ({ before }) => <Sample content={before} /> },
              { name: "After", kind: "grow", cell: ({ after }) => <Sample content={after} /> },
            ]}
          />
        </div>
      )}
    </FormDialog>
  );
}

function Sample({ content }: { content?: Content }) {
  if (!content) return <span class="muted">deleted</span>;
  return (
    <>
      <code class="pattern">
        <Text>{content.line}</Text>
      </code>
      <Labels of={content.metadata} />
    </>
  );
}
