// The buttons above the text. Every change that they make can be undone.

import * as api from "./api.js";
import { replaceDraft } from "./choices.js";
import { getById } from "./dom.js";
import { editor } from "./editor.js";
import { downloadExport } from "./exports.js";
import { readDraft } from "./imports.js";
import { isUpToDate } from "./linking.js";
import { getAllMentions } from "./mentions.js";
import { showNotice } from "./messages.js";
import { EMPTY_DRAFT } from "./storage.js";
import { isolateHistory, redo, redoDepth, undo, undoDepth } from "./vendor/codemirror.js";

async function appendExample() {
  const { text } = await api.fetchExample();
  const end = editor.state.doc.length;
  const insert = end ? `\n\n${text}` : text;
  const annotations = isolateHistory.of("full");
  editor.dispatch({ changes: { from: end, insert }, selection: { anchor: end }, scrollIntoView: true, annotations });
  editor.focus();
}

function showDraft(draft, ...notes) {
  const hadText = editor.state.doc.length > 0;
  editor.dispatch(replaceDraft(editor.state, draft));
  editor.focus();
  showNotice([...notes, hadText ? "Undo brings the earlier text back." : ""].join(" "));
}

async function openSelectedFile({ target: input }) {
  const [file] = input.files;
  if (!file) return;
  try {
    const draft = await readDraft(file);
    showDraft(draft, `Opened ${file.name}.`, ...draft.notes);
  } catch (error) {
    throw new Error(`Cannot open ${file.name}. ${error.message}`);
  } finally {
    input.value = ""; // Otherwise selecting the same file again would fire no change event.
  }
}

function handleExportClick(event) {
  const format = event.target.value;
  if (!format) return;
  const message = downloadExport(format, editor.state.doc.toString(), getAllMentions(editor.state));
  showNotice(isUpToDate() ? message : `${message} The server had not yet linked the latest text.`);
}

// For a focus outside the editor, which handles these keys itself, and outside inputs, which have separate histories.
function handleUndoShortcut(event) {
  if (event.defaultPrevented || event.target.matches("input") || !(event.ctrlKey || event.metaKey)) return;
  if (event.key.toLowerCase() !== "z") return;
  if (event.shiftKey) redo(editor);
  else undo(editor);
  event.preventDefault();
}

export function renderToolbar() {
  const { state } = editor;
  getById("undo").disabled = !undoDepth(state);
  getById("redo").disabled = !redoDepth(state);
  const buttonsNeedingText = [getById("clear"), ...getById("exports").querySelectorAll("button")];
  for (const button of buttonsNeedingText) button.disabled = !state.doc.length;
}

// An error that `handler` throws is shown as a notice.
function addHandler(id, eventType, handler) {
  getById(id).addEventListener(eventType, async (event) => {
    try {
      await handler(event);
    } catch (error) {
      showNotice(error.message, { isError: true });
    }
  });
}

export function initToolbar() {
  addHandler("example", "click", appendExample);
  addHandler("open", "click", () => getById("file").click());
  addHandler("file", "change", openSelectedFile);
  addHandler("clear", "click", () => showDraft(EMPTY_DRAFT));
  addHandler("undo", "click", () => undo(editor));
  addHandler("redo", "click", () => redo(editor));
  addHandler("exports", "click", handleExportClick);
  addHandler("editor-view", "keydown", handleUndoShortcut);
}
