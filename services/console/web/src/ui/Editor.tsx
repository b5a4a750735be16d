import {
  acceptCompletion,
  autocompletion,
  closeBrackets,
  closeBracketsKeymap,
  startCompletion,
} from "@codemirror/autocomplete";
import { history, historyKeymap, insertNewline, standardKeymap } from "@codemirror/commands";
import { setDiagnostics } from "@codemirror/lint";
import type { Extension, Text } from "@codemirror/state";
import { EditorView, keymap, placeholder } from "@codemirror/view";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useKeys, useLatest } from "../lib/hooks";

interface Props {
  label: string;
  hint: string;
  value: string;
  /** Read once. */
  language: Extension;
  /** If it names a line and column of the value, that place is underlined. */
  error?: string;
  onInput: (value: string) => void;
  onRun: (value: string) => void;
}

const nonce = document.querySelector<HTMLScriptElement>("script[nonce]")?.nonce ?? "";

/** Finds the line, column and message in a query's error. */
const placeOf = (error: string) => /line (\d+), col(?:umn)? (\d+): (.*)/.exec(error);

function diagnose(doc: Text, error = "") {
  const [, line, column, message = ""] = placeOf(error) ?? [];
  if (!line || Number(line) > doc.lines) return [];
  const { from: lineStart, text } = doc.line(Number(line));
  // Columns count characters, and positions count UTF-16 units.
  const offset = Math.max(
    0,
    Math.min(
      text.length - 1,
      Array.from(text)
        .slice(0, Number(column) - 1)
        .join("").length,
    ),
  );
  const length = /^(\w+|.)?/u.exec(text.slice(offset))?.[0].length ?? 0;
  return [{ from: lineStart + offset, to: lineStart + offset + length, severity: "error" as const, message }];
}

/** Left to itself, Chromium keeps the colour of text that is typed over in an inline style, which the content policy refuses. */
const typeOver = EditorView.domEventHandlers({
  beforeinput(event, editor) {
    // The editor learns of a new selection only later, so the browser's own counts.
    const selected = getSelection();
    if (event.inputType !== "insertText" || !event.data || !selected || selected.isCollapsed) return false;
    const range = selected.getRangeAt(0);
    const from = editor.posAtDOM(range.startContainer, range.startOffset);
    const to = editor.posAtDOM(range.endContainer, range.endOffset);
    const insert = editor.state.toText(event.data);
    const selection = { anchor: from + insert.length };
    editor.dispatch({ changes: { from, to, insert }, selection, userEvent: "input.type" });
    return true;
  },
});

export function Editor(props: Props) {
  const parent = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const latest = useLatest(props);

  useLayoutEffect(() => {
    const { label, hint, value, language } = latest.current;
    const always = (action: (editor: EditorView) => void) => (editor: EditorView) => {
      action(editor);
      return true;
    };
    const run = always((editor) => latest.current.onRun(editor.state.doc.toString()));
    const editor = new EditorView({
      doc: value,
      parent: parent.current ?? undefined,
      extensions: [
        language,
        history(),
        closeBrackets(),
        // Nothing is chosen until the user chooses it, so Enter never swaps a word that they typed for another.
        autocompletion({ icons: false, selectOnOpen: false, interactionDelay: 0 }),
        placeholder(hint),
        typeOver,
        EditorView.lineWrapping,
        EditorView.cspNonce.of(nonce),
        EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
        EditorView.updateListener.of((update) => {
          if (update.docChanged) latest.current.onInput(update.state.doc.toString());
        }),
        keymap.of([
          { key: "Mod-Enter", run },
          { key: "Enter", run, shift: insertNewline },
          { key: "Tab", run: acceptCompletion },
          { key: "Ctrl-Space", run: startCompletion },
          { key: "Escape", run: always(({ contentDOM }) => contentDOM.blur()) },
          ...closeBracketsKeymap,
          ...historyKeymap,
          ...standardKeymap,
        ]),
      ],
    });
    view.current = editor;
    return () => editor.destroy();
  }, [latest]);

  useLayoutEffect(() => {
    const editor = view.current;
    if (!editor || editor.state.doc.toString() === props.value) return;
    const insert = editor.state.toText(props.value);
    editor.dispatch({
      changes: { from: 0, to: editor.state.doc.length, insert },
      selection: { anchor: insert.length },
    });
  }, [props.value]);

  useLayoutEffect(() => {
    const editor = view.current;
    editor?.dispatch(setDiagnostics(editor.state, diagnose(editor.state.doc, props.error)));
  }, [props.error]);

  useKeys({ "/": () => view.current?.focus() });
  return <div ref={parent} class={`editor ${props.error ? "wrong" : ""}`} />;
}
