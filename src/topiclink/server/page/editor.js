// The CodeMirror editor, which shows mentions as decorations. Its state holds the text and the user's choices.

import { createChoicesExtension } from "./choices.js";
import { getById } from "./dom.js";
import { getColorAttributes } from "./entity.js";
import { getActiveMention, getFilteredMentions, isRemoved, mentionsExtension } from "./mentions.js";
import { spansOverlap } from "./spans.js";
import { loadDraft } from "./storage.js";
import * as cm from "./vendor/codemirror.js";

const updateListeners = [];

function getMarkClass(mention) {
  if (mention.entity) return "linked";
  return isRemoved(mention) ? "removed" : "nil";
}

function createMentionDecoration(mention) {
  const markClass = getMarkClass(mention);
  const attributes = {
    ...getColorAttributes(mention.entity?.topics[0]),
    class: mention.isChosen ? `${markClass} chosen` : markClass,
  };
  return cm.Decoration.mark({ tagName: "mark", attributes }).range(mention.from, mention.to);
}

// Only mentions in the viewport are decorated, so that a keystroke stays cheap in a long text.
function decorateMentions({ state, viewport }) {
  const visibleMentions = getFilteredMentions(state).filter((mention) => spansOverlap(mention, viewport));
  return cm.Decoration.set(visibleMentions.map(createMentionDecoration));
}

function decorateActiveMention({ state }) {
  const mention = getActiveMention(state);
  return cm.Decoration.set(mention ? cm.Decoration.mark({ class: "active" }).range(mention.from, mention.to) : []);
}

export function selectSpan({ from, to }) {
  editor.dispatch({
    selection: { anchor: from, head: to },
    effects: cm.EditorView.scrollIntoView(from, { yMargin: 48 }),
  });
}

const findNextMention = (mentions, span) => mentions.find((mention) => mention.from >= span.to);
const findPreviousMention = (mentions, span) => mentions.findLast((mention) => mention.to <= span.from);

// Returns true, which tells CodeMirror that the key has been handled.
function selectAdjacentMention(findMention) {
  const currentSpan = getActiveMention(editor.state) ?? editor.state.selection.main;
  const mention = findMention(getFilteredMentions(editor.state), currentSpan);
  if (mention) selectSpan(mention);
  return true;
}

const KEY_BINDINGS = [
  { key: "Enter", run: cm.insertNewline, shift: cm.insertNewline },
  { key: "Alt-ArrowDown", run: () => selectAdjacentMention(findNextMention) },
  { key: "Alt-ArrowUp", run: () => selectAdjacentMention(findPreviousMention) },
];

const draft = loadDraft();

export const editor = new cm.EditorView({
  parent: getById("text"),
  doc: draft.text,
  extensions: [
    createChoicesExtension(draft.choices),
    mentionsExtension,
    cm.history(),
    cm.keymap.of([...KEY_BINDINGS, ...cm.standardKeymap, ...cm.historyKeymap]),
    cm.placeholder("Type or paste a text. Links appear as you type."),
    cm.EditorView.lineWrapping,
    cm.EditorView.perLineTextDirection.of(true),
    cm.EditorView.contentAttributes.of({ "aria-labelledby": "text-label" }),
    cm.EditorView.decorations.of(decorateMentions),
    cm.EditorView.outerDecorations.of(decorateActiveMention),
    cm.EditorView.updateListener.of((update) => {
      if (!update.transactions.length) return;
      for (const listener of updateListeners) listener(update);
    }),
  ],
});

export const onEditorUpdate = (listener) => updateListeners.push(listener);
