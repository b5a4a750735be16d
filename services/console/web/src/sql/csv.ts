import type { MessageInitShape } from "@bufbuild/protobuf";
import { Kind, type StatementSchema } from "../gen/kerf/sql/v1/sql_pb";
import { sqlApi } from "../lib/api";

/** Text that a spreadsheet would run as a formula gets an apostrophe in front. */
function cell(value: string, kind?: Kind): string {
  const text = kind !== Kind.NUMBER && /^\s*[=+\-@]|^[\t\r]/.test(value) ? `'${value}` : value;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** Every row of a statement, as CSV. */
export async function csvOf(statement: MessageInitShape<typeof StatementSchema>): Promise<Blob> {
  const parts: Blob[] = [];
  const kinds: Kind[] = [];
  for await (const { columns, rows } of sqlApi.stream({ statement })) {
    kinds.push(...columns.map(({ kind }) => kind));
    const lines = rows.map(({ values }) => values.map((value, i) => cell(value, kinds[i])));
    if (columns.length) lines.unshift(columns.map(({ name }) => cell(name)));
    parts.push(new Blob(lines.map((line) => `${line.join(",")}\r\n`)));
  }
  return new Blob(parts, { type: "text/csv" });
}
