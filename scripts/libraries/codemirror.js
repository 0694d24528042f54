export { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
export { indentOnInput, indentUnit, syntaxHighlighting, syntaxTree } from "@codemirror/language";
export { pythonLanguage } from "@codemirror/lang-python";
export { EditorState, StateEffect, StateField } from "@codemirror/state";
export { Decoration, EditorView, keymap, lineNumbers, placeholder, WidgetType } from "@codemirror/view";
export { classHighlighter } from "@lezer/highlight";
