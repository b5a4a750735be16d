import { Component } from "preact";
import type { RE2JS } from "re2js";
import type { Entry } from "../gen/kerf/query/v1/result_pb";
import { plural } from "../lib/format";
import { levelOf } from "../lib/levels";
import { appLabel, levelLabel } from "../lib/logql";
import { formatStamp } from "../lib/time";
import { Text } from "../ui/Text";
import { LineText } from "./LineText";

/** A list shows this much of a line; the detail shows it all. */
const maxShown = 8000;

interface Props {
  entry: Entry;
  zone: string;
  terms?: RE2JS;
  unfolded: boolean;
  onFold?: (cursor: string) => void;
  /** Makes the time a button, whose click the row handles. */
  opens?: boolean;
}

/** The cells of one line. It is drawn again only if its props change, which keeps scrolling cheap. */
export class LineRow extends Component<Props> {
  override shouldComponentUpdate(next: Props) {
    return (Object.keys(next) as (keyof Props)[]).some((name) => next[name] !== this.props[name]);
  }

  override render({ entry, zone, terms, unfolded, onFold, opens }: Props) {
    const level = entry.metadata[levelLabel];
    const line = entry.line.slice(0, maxShown).trimEnd();
    const [first = "", ...rest] = line.split(/\r?\n/);
    const stamp = formatStamp(entry.time, zone, 3);
    const time = (
      <>
        <span class="minor">{stamp.slice(5, 11)}</span>
        {stamp.slice(11)}
      </>
    );
    const fold = (event: Event) => {
      event.stopPropagation();
      onFold?.(entry.cursor);
    };
    return (
      <>
        {opens ? (
          <button type="button" class="time" title="Show details">
            {time}
          </button>
        ) : (
          <span class="time">{time}</span>
        )}
        <span class={`level ${levelOf(level)}`}>
          <Text>{level === "unknown" ? "" : (level ?? "")}</Text>
        </span>
        <span class="app clip">
          <Text>{entry.labels[appLabel] ?? ""}</Text>
        </span>
        <span class={`text ${unfolded ? "unfolded" : ""}`}>
          {rest.length > 0 && onFold && (
            <button type="button" class="fold" aria-expanded={unfolded} onClick={fold}>
              {unfolded ? "−" : "+"}
              {plural(rest.length, "line")}
            </button>
          )}
          <LineText entry={entry} text={unfolded ? line : first} terms={terms} />
          {entry.line.length > maxShown && "…"}
        </span>
      </>
    );
  }
}
