// A field for code. It lives in a shadow root, where CodeMirror needs no inline style sheet.

import * as cm from "../vendor/codemirror.js";
import { h } from "./dom.js";

const LANGUAGES = {
  javascript: cm.javascriptLanguage,
  python: [cm.pythonLanguage, cm.indentUnit.of("    ")],
  sql: cm.StandardSQL.language,
  yaml: cm.yamlLanguage,
};

const colours = cm.HighlightStyle.define([
  { tag: [cm.tags.keyword, cm.tags.labelName], color: "var(--violet)" },
  { tag: cm.tags.string, color: "var(--accent)" },
  { tag: [cm.tags.number, cm.tags.bool, cm.tags.null], color: "var(--amber)" },
  {
    tag: [
      cm.tags.definition(cm.tags.propertyName),
      cm.tags.function(cm.tags.definition(cm.tags.variableName)),
    ],
    color: "var(--blue)",
  },
  { tag: cm.tags.comment, color: "var(--muted)", fontStyle: "italic" },
]);

const theme = cm.EditorView.theme({
  "&": { height: "100%", maxHeight: "inherit" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.6", overflow: "auto" },
  ".cm-content": {
    caretColor: "var(--text)",
    minHeight: "var(--code-height, 0)",
    padding: "6px 0",
  },
  ".cm-line": { padding: "0 10px" },
  ".cm-gutters": {
    background: "var(--surface)",
    border: "none",
    color: "color-mix(in srgb, var(--muted) 75%, transparent)",
    paddingLeft: "6px",
  },
  ".cm-placeholder": { color: "var(--muted)" },
  ".cm-tooltip": {
    background: "var(--surface)",
    border: "1px solid var(--edge)",
    borderRadius: "7px",
    overflow: "hidden",
  },
  ".cm-tooltip.cm-tooltip-autocomplete > ul > li": {
    fontFamily: "var(--mono)",
    padding: "3px 8px",
  },
  ".cm-tooltip-autocomplete ul li[aria-selected]": {
    background: "var(--accent)",
    color: "var(--on-accent)",
  },
  ".selected-line": { background: "color-mix(in srgb, var(--accent) 9%, transparent)" },
  ".problem-line": {
    background: "color-mix(in srgb, var(--red) 12%, transparent)",
    boxShadow: "inset 2px 0 var(--red)",
  },
});

// Left to itself, Chromium keeps the colour of what is typed over in an inline style, which the
// page's content security policy forbids.
const typingOver = cm.EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    if (inputType !== "insertText" || !data || view.state.selection.main.empty) return false;
    view.dispatch(view.state.replaceSelection(data), {
      userEvent: "input.type",
      scrollIntoView: true,
    });
    return true;
  },
});

// Marks a change that comes from the flow's text, and so must not be written back to it.
export const mirrored = cm.Annotation.define();

// `paths` gives a promise of the names to complete. Tab is left to move the focus.
export function codeField({
  language,
  label,
  text,
  placeholder = "",
  paths,
  oninput,
  extensions = [],
}) {
  const host = h(`div.code-field.${language}`, { "data-control": true });
  const root = host.attachShadow({ mode: "open", delegatesFocus: true });
  const complete = async (context) => {
    const typed = context.matchBefore(/[A-Za-z_$][\w$.]*/);
    if (!typed && !context.explicit) return null;
    return {
      from: typed?.from ?? context.pos,
      options: (await paths()).map((label) => ({ label })),
    };
  };
  host.view = new cm.EditorView({
    root,
    parent: root,
    doc: text,
    selection: { anchor: language === "javascript" ? text.replaceAll("\r\n", "\n").length : 0 },
    extensions: [
      extensions,
      LANGUAGES[language] ?? [],
      theme,
      cm.syntaxHighlighting(colours),
      cm.keymap.of(cm.defaultKeymap),
      typingOver,
      cm.placeholder(placeholder),
      cm.EditorView.contentAttributes.of({ "aria-label": label }),
      ["javascript", "sql"].includes(language) ? cm.EditorView.lineWrapping : [],
      paths ? cm.autocompletion({ override: [complete], icons: false }) : [],
      cm.EditorView.updateListener.of(({ docChanged, transactions, state }) => {
        if (docChanged && !transactions.some((it) => it.annotation(mirrored)))
          oninput(state.doc.toString());
      }),
    ],
  });
  host.focus = () => host.view.focus();
  return host;
}
