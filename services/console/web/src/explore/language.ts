// LogQL for the editor: colours, and completion from what the server holds.
import { type Completion, type CompletionContext, type CompletionResult } from "@codemirror/autocomplete";
import { EditorState, type Extension } from "@codemirror/state";
import { Decoration, EditorView } from "@codemirror/view";
import { queryApi } from "../lib/api";
import { codeTokens, everything, keywords, quote, selectorOf, stages, type Token, tokenize } from "../lib/logql";
import { range, type Span } from "../lib/time";

const functions = [
  ..."count bytes sum avg min max first last stddev stdvar quantile absent"
    .split(" ")
    .map((name) => `${name}_over_time`),
  ..."rate bytes_rate rate_counter sum avg min max count stddev stdvar topk bottomk sort sort_desc label_replace vector".split(
    " ",
  ),
];
const comparisons = ["=", "!=", "=~", "!~"];

const colors = EditorView.decorations.compute(["doc"], (state) => {
  const marks = tokenize(state.doc.toString()).map(({ kind, text, from, to }) => {
    const reserved = keywords.has(text) || functions.includes(text);
    return Decoration.mark({ class: `syntax-${reserved ? "keyword" : kind}` }).range(from, to);
  });
  return Decoration.set(marks);
});

const named = (names: string[], detail: string): Completion[] => names.map((label) => ({ label, detail }));

/** Values are matched with their quotes, as they are typed. */
const quoted = (values: string[]): Completion[] =>
  values.map((value) => ({ label: quote(value), displayLabel: quote(value).slice(1, -1) }));

/** Asks the server what could follow the tokens. */
async function suggest(before: Token[], text: string, span: Span, signal: AbortSignal): Promise<Completion[]> {
  const [last = "", name = ""] = [before.at(-1)?.text, before.at(-2)?.text];
  const lastIndex = (symbol: string) => before.findLastIndex((token) => token.text === symbol);
  const opened = before[lastIndex("{")];

  if (lastIndex("{") > lastIndex("}")) {
    // The matchers that are already written narrow the choice.
    const comma = lastIndex(",") > lastIndex("{") ? before[lastIndex(",")] : undefined;
    const request = {
      query: comma ? `${text.slice(opened?.from, comma.from)}, ${everything.slice(1)}` : "",
      ...range(span),
    };
    if (comparisons.includes(last))
      return quoted((await queryApi.labelValues({ ...request, name }, { signal })).values);
    return last === "{" || last === "," ? named((await queryApi.labels(request, { signal })).names, "label") : [];
  }

  const request = { query: selectorOf(text.slice(opened?.from)) || everything, ...range(span) };
  const fields = async () => (await queryApi.fields({ ...request, top: 100 }, { signal })).fields;
  if (comparisons.includes(last) && before.at(-2)?.kind === "name") {
    return quoted((await fields()).find((field) => field.name === name)?.topValues.map(({ value }) => value) ?? []);
  }
  const grouping =
    lastIndex("(") > lastIndex(")") && ["by", "without"].includes(before[lastIndex("(") - 1]?.text ?? "");
  if (grouping || ["|", "and", "or", "unwrap", "drop", "keep"].includes(last)) {
    const [found, { names }] = await Promise.all([fields(), queryApi.labels(request, { signal })]);
    return [
      ...(last === "|" ? named(stages, "stage") : []),
      ...found.map((field) => ({ label: field.name, detail: field.parsers.join(", ") || "metadata" })),
      ...named(names, "label"),
    ];
  }
  return last === "" || last === "(" ? named(functions, "function") : [];
}

async function complete(context: CompletionContext, span: Span): Promise<CompletionResult | null> {
  const text = context.state.doc.toString();
  const tokens = codeTokens(text);
  const word = tokens.find(
    ({ kind, from, to }) =>
      from < context.pos &&
      (kind === "string"
        ? context.pos < to || (context.pos === to && !/^".*"$/.test(text.slice(from, to)))
        : kind === "name" && context.pos <= to),
  );
  const from = word?.from ?? context.pos;
  const controller = new AbortController();
  context.addEventListener("abort", () => controller.abort());
  const before = tokens.filter((token) => token.to <= from);
  if (before.length === 0 && !word && !context.explicit) return null;
  // Completion is a courtesy: if the server cannot help, running the query will say why.
  const options = await suggest(before, text, span, controller.signal).catch(() => []);
  if (word?.kind !== "string") return { from, options, validFor: /^\w*$/ };
  return { from, options: options.map(replacingQuote), validFor: /^"[^"]*$/ };
}

/** A chosen value also replaces the rest of the string that the cursor is in. */
function replacingQuote(option: Completion): Completion {
  return {
    ...option,
    apply(view, { label }, from, to) {
      const rest = /^[^"\n]*"/.exec(view.state.sliceDoc(to))?.[0].length ?? 0;
      view.dispatch({ changes: { from, to: to + rest, insert: label }, selection: { anchor: from + label.length } });
    },
  };
}

export function logqlLanguage(span: () => Span): Extension {
  const data = [
    {
      autocomplete: (context: CompletionContext) => complete(context, span()),
      closeBrackets: { brackets: ["(", "[", "{", '"', "`"] },
    },
  ];
  return [colors, EditorState.languageData.of(() => data)];
}
