import type { ComponentChildren } from "preact";
import { useParam, viewLink } from "../lib/view";

export interface Column<T> {
  name: string;
  cell: (row: T) => ComponentChildren;
  /** "grow" takes the spare width and wraps. "actions" has no visible heading. */
  kind?: "number" | "grow" | "actions";
  /** Left out of a narrow window. */
  minor?: boolean;
}

interface Props<T> {
  label: string;
  columns: Column<T>[];
  rows: readonly T[];
  /** Needed if cells hold state, which must stay with its row. */
  rowKey?: (row: T) => string;
  empty?: string;
}

export function Table<T>({ label, columns, rows, rowKey, empty }: Props<T>) {
  const classOf = ({ kind, minor }: Column<T>) => `${kind ?? ""} ${minor ? "minor" : ""}`;
  return (
    <div class="table" role="group" aria-label={label} tabIndex={0}>
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th scope="col" class={classOf(column)}>
                <span class={column.kind === "actions" ? "unseen" : ""}>{column.name}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, i) => (
            <tr key={rowKey?.(row) ?? i}>
              {columns.map((column) => (
                <td class={classOf(column)}>{column.cell(row)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length === 0 && empty && <p class="none">{empty}</p>}
    </div>
  );
}

/** The view's tab among these, the first by default. Its name in the address is in lower case. */
export function useTab<T extends string>(names: readonly [T, ...T[]]): T {
  const chosen = useParam("tab");
  return names.find((name) => name.toLowerCase() === chosen) ?? names[0];
}

export function Tabs({ names }: { names: readonly [string, ...string[]] }) {
  const current = useTab(names);
  return (
    <nav class="tabs" aria-label="Views">
      {names.map((name, i) => (
        <a key={name} href={viewLink({ tab: i ? name.toLowerCase() : "" })} aria-current={name === current && "page"}>
          {name}
        </a>
      ))}
    </nav>
  );
}
