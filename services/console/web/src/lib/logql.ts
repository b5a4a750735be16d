// Reads and extends LogQL by its tokens, which works on half-written queries too. The server is the only parser.
import { sortedEntries } from "./format";

export type Kind = "comment" | "string" | "number" | "name" | "operator";

export interface Token {
  kind: Kind;
  text: string;
  from: number;
  to: number;
}

const kinds: Kind[] = ["comment", "string", "number", "name", "operator"];
const lexer =
  /((?:#|\/\/).*|\/\*[^]*?(?:\*\/|$))|("(?:[^"\\\n]|\\.)*"?|`[^`]*`?)|(\.?\d[\w.]*)|([\p{L}_][\p{L}\d_]*)|(\|[=~>]|![=~>]|[=<>]=|=~|\S)/gu;

export function tokenize(query: string): Token[] {
  return Array.from(query.matchAll(lexer), (match) => ({
    kind: kinds.find((_, i) => match[i + 1]) ?? "operator",
    text: match[0],
    from: match.index,
    to: match.index + match[0].length,
  }));
}

export function codeTokens(query: string): Token[] {
  return tokenize(query).filter((token) => token.kind !== "comment");
}

export const appLabel = "service_name";
export const levelLabel = "detected_level";
export const everything = `{${appLabel}=~".+"}`;

export const stages = "json logfmt pattern regexp unpack unwrap line_format label_format drop keep decolorize".split(
  " ",
);
export const keywords = new Set([
  ...stages,
  ..."by without offset bool on ignoring group_left group_right and or unless".split(" "),
]);

/** JSON's escapes are all Go's too. Those that JSON leaves out are added, so that a query hides nothing. */
export function quote(text: string): string {
  const escape = (c: string) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(text.toWellFormed()).replace(
    /[\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2066-\u2069\ufeff]/g,
    escape,
  );
}

function unquote(literal: string): string {
  if (literal.startsWith("`")) return literal.slice(1, -1);
  try {
    return JSON.parse(literal) as string;
  } catch {
    return ""; // an escape that only Go has; it is not highlighted
  }
}

export function escapeRegexp(text: string): string {
  return text.replace(/[\\.+*?()|[\]{}^$]/g, "\\$&");
}

export function selectorFor(labels: Record<string, string>): string {
  const matchers = sortedEntries(labels).map(([name, value]) => `${name}=${quote(value)}`);
  return `{${matchers.join(", ")}}`;
}

export function isLogQuery(query: string): boolean {
  return codeTokens(query).find((token) => token.text !== "(")?.text === "{";
}

/** The first selector of a query, or the empty string. */
export function selectorOf(query: string): string {
  const tokens = codeTokens(query);
  const [open, close] = ["{", "}"].map((brace) => tokens.find((token) => token.text === brace));
  return open && close ? query.slice(open.from, close.to) : "";
}

/** A log query without the parentheses and comments around it, ready to be continued. */
export function bare(query: string): string {
  const tokens = codeTokens(query);
  const depth = Math.max(
    0,
    tokens.findIndex((token) => token.text !== "("),
  );
  return query.slice(tokens[depth]?.from, tokens.at(-1 - depth)?.to);
}

export function withStage(query: string, stage: string): string {
  return `${bare(query)} ${stage}`;
}

/** Keeps the lines that hold the text, in any case. */
export function withSearch(query: string, text: string): string {
  const caseless = text.toLowerCase() === text.toUpperCase();
  return withStage(query, caseless ? `|= ${quote(text)}` : `|~ ${quote(`(?i)${escapeRegexp(text)}`)}`);
}

/** What the user typed, as LogQL. Words that are not LogQL are looked for in every app. */
export function asQuery(typed: string): string {
  const text = typed.trim();
  if (!text) return everything;
  return /\{\s*(\w+\s*[=!]|\}|\w*$)|^\(*vector\s*\(/i.test(text) || isLogQuery(text)
    ? text
    : withSearch(everything, text);
}

/** Whether the query runs the parser for all fields. */
export function parsesWith(query: string, parser: string): boolean {
  return codeTokens(query).some(
    (token, i, all) => token.text === parser && all[i - 1]?.text === "|" && all[i + 1]?.kind !== "name",
  );
}

/** A name that lines can be filtered by: a stream label, or else metadata or what a parser yields. */
export interface FieldRef {
  name: string;
  stream?: boolean;
  parsers?: string[];
}

/** Makes the field available at the end of the query, and returns the name that it has there. */
export function withField(query: string, { name, parsers = [] }: FieldRef): [query: string, name: string] {
  const renamed = parsers.length > 0 && keywords.has(name.toLowerCase());
  const needed = renamed
    ? parsers.map((parser) => `${parser} ${name}_=${quote(name)}`)
    : parsers.filter((parser) => !parsesWith(query, parser));
  return [needed.reduce((longer, stage) => withStage(longer, `| ${stage}`), query), renamed ? `${name}_` : name];
}

export function withFilter(query: string, field: FieldRef, op: "=" | "!=", value: string): string {
  const close = codeTokens(query).find((token) => token.text === "}");
  if (field.stream && close) {
    const matcher = field.name + op + quote(value);
    if (selectorOf(query) === everything && op === "=") return query.replace(everything, () => `{${matcher}}`);
    return `${query.slice(0, close.from).trimEnd()}, ${matcher}${query.slice(close.from)}`;
  }
  const [parsed, name] = withField(query, field);
  return withStage(parsed, `| ${name}${op}${quote(value)}`);
}

/** A metric query that counts the log query's lines, those that a stage could not read included. */
export function countBy(query: string, label: string, window: string): string {
  const mayFail = codeTokens(query).some(
    (token, i, all) => all[i - 1]?.text === "|" && (stages.includes(token.text.toLowerCase()) || token.text === "("),
  );
  const compares = codeTokens(query).some((token) => token.kind === "number");
  const lines = mayFail || compares ? withStage(query, "| drop __error__, __error_details__") : bare(query);
  return `sum${label && ` by (${label}) `}(count_over_time(${lines} ${window}))`;
}

/** The regexes, in RE2's syntax, of what the query's line filters look for. */
export function searchTerms(query: string): string[] {
  const terms: string[] = [];
  let filter = "";
  for (const { kind, text } of codeTokens(query)) {
    if (kind !== "string") filter = text.toLowerCase() === "or" ? filter : text;
    else if (filter === "|=") terms.push(escapeRegexp(unquote(text)));
    else if (filter === "|~") terms.push(unquote(text));
  }
  return terms.filter(Boolean);
}
