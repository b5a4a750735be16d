import { type CompletionContext, completeFromList } from "@codemirror/autocomplete";
import { PostgreSQL, sql } from "@codemirror/lang-sql";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import type { Extension } from "@codemirror/state";
import { tags } from "@lezer/highlight";
import type { Table } from "../gen/kerf/sql/v1/sql_pb";

const colors = HighlightStyle.define([
  { tag: [tags.keyword, tags.typeName], class: "syntax-keyword" },
  { tag: tags.string, class: "syntax-string" },
  { tag: [tags.number, tags.bool, tags.null], class: "syntax-number" },
  { tag: [tags.comment, tags.operator], class: "syntax-comment" },
]);

export function sqlLanguage(tables: () => Table[]): Extension {
  const autocomplete = (context: CompletionContext) =>
    completeFromList(
      tables().flatMap(({ name, columns }) => [
        { label: name, detail: "table", boost: 1 },
        ...columns.map((column) => ({ label: column.name, detail: column.type, boost: 1 })),
      ]),
    )(context);
  return [
    sql({ dialect: PostgreSQL, upperCaseKeywords: true }),
    PostgreSQL.language.data.of({ autocomplete }),
    syntaxHighlighting(colors),
  ];
}
