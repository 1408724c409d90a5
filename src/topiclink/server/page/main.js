// The entry point: initializes the components, and re-renders and saves when the editor's state changes.

import { choicesField } from "./choices.js";
import { health, onEpochChange, startHealthPolling } from "./connection.js";
import { renderDocumentsView } from "./documents-view.js";
import { debounce } from "./dom.js";
import { editor, onEditorUpdate } from "./editor.js";
import { renderEntitiesView } from "./entities-view.js";
import { initLinking, renderStatus } from "./linking.js";
import { showNotice } from "./messages.js";
import { initNavigation } from "./navigation.js";
import { initPanel, renderPanel } from "./panel.js";
import { saveDraft } from "./storage.js";
import { initTable, renderTable } from "./table.js";
import { initToolbar, renderToolbar } from "./toolbar.js";
import { initTopics, renderSubjects, renderTopics } from "./topics.js";

const RENDER_DELAY_MS = 250;
const SAVE_DELAY_MS = 500;
const SUBJECTS_DELAY_MS = 800;

let isSaved = true;

function renderEditorView() {
  renderToolbar();
  renderStatus();
  renderPanel();
  renderTable();
  renderTopics();
}

function saveChanges() {
  if (!isSaved) saveDraft({ text: editor.state.doc.toString(), choices: editor.state.field(choicesField) });
  isSaved = true;
}

// Debounced, so that a keystroke only updates the editor's decorations.
const debouncedRender = debounce(renderEditorView);
const debouncedSave = debounce(saveChanges);
const debouncedRenderSubjects = debounce(renderSubjects);

initLinking();
initToolbar();
initPanel();
initTable();
initTopics();
onEditorUpdate(({ docChanged, startState, state }) => {
  if (docChanged || startState.field(choicesField) !== state.field(choicesField)) {
    isSaved = false;
    showNotice("");
    debouncedSave(SAVE_DELAY_MS);
    debouncedRenderSubjects(SUBJECTS_DELAY_MS);
  }
  if (docChanged) debouncedRender(RENDER_DELAY_MS);
  else renderEditorView();
});
onEpochChange(() => {
  document.querySelector('nav [href="#documents"]').hidden = !health.indices.length;
  renderSubjects();
});
addEventListener("pagehide", saveChanges);
document.addEventListener("visibilitychange", saveChanges);
initNavigation({ editor: renderEditorView, entities: renderEntitiesView, documents: renderDocumentsView });
renderEditorView();
startHealthPolling();
