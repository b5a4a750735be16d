import { RE2JS } from "re2js";
import type { Entry } from "../gen/kerf/query/v1/result_pb";
import { searchTerms } from "../lib/logql";
import { Text } from "../ui/Text";
import { traceLink } from "./actions";

/** Finds what a query looks for. It is RE2, as on the server: the browser's regexes differ, and can take for ever. */
export function highlighter(query: string): RE2JS | undefined {
  const terms = searchTerms(query).map((term) => `(?:${term})`);
  try {
    return terms.length ? RE2JS.compile(terms.join("|")) : undefined;
  } catch {
    return undefined; // the server refuses the query too, and says why
  }
}

const maxMarks = 200;

/** Cuts the text so that every second part is a match. */
function splitMatches(text: string, terms?: RE2JS): string[] {
  const parts: string[] = [];
  const matcher = terms?.matcher(text);
  let done = 0;
  for (let n = 0; n < maxMarks && matcher?.find(); n++) {
    if (matcher.start() === matcher.end()) continue;
    parts.push(text.slice(done, matcher.start()), text.slice(matcher.start(), matcher.end()));
    done = matcher.end();
  }
  return [...parts, text.slice(done)];
}

/** A key of JSON or logfmt, or the value of a trace id. */
const landmarks = /((?<=^|[\s{,])(?:"[\w.@-]{1,64}":|[\w.-]{1,64}=))|((?<=trace[_.-]?id"?[=:] ?"?)[\da-f-]{16,64}\b)/i;
const maxDecorated = 10_000;

/** Some of an entry's line, with matches marked, keys dimmed and trace ids linked. */
export function LineText({ entry, text, terms }: { entry: Entry; text: string; terms?: RE2JS }) {
  const decorate = (plain: string) =>
    plain.split(landmarks).map((part: string | undefined, i) => {
      if (!part) return null;
      if (i % 3 === 0) return <Text>{part}</Text>;
      if (i % 3 === 1) return <span class="key">{part}</span>;
      return (
        <a href={traceLink(entry, "", part)} tabIndex={-1} title="Show this trace in every app">
          {part}
        </a>
      );
    });
  const parts = splitMatches(text.slice(0, maxDecorated), terms);
  return (
    <>
      {parts.map((part, i) =>
        i % 2 ? (
          <mark>
            <Text>{part}</Text>
          </mark>
        ) : (
          decorate(part)
        ),
      )}
      {text.slice(maxDecorated)}
    </>
  );
}
