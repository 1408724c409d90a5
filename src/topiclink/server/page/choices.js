// Editor state for the user's choices, which are mapped through edits and share the text's undo history.
//
// A choice is `{from, to, entity, isName}`. If `entity` is null, `isName` is true for a NIL mention and false for a
// removed link. storage.js persists choices as they are, so these keys are part of the stored format.

import { mapSpans, overlaySpans, removeOverlapping, shiftSpan } from "./spans.js";
import { invertedEffects, isolateHistory, StateEffect, StateField } from "./vendor/codemirror.js";

const setChoicesEffect = StateEffect.define({ map: mapSpans });

// The most recently deleted text that contained choices, with those choices relative to its start. Inserting the same
// text restores them, so they survive cut and paste.
const lastDeletionField = StateField.define({
  create: () => null,
  update(deletion, { changes, startState }) {
    changes.iterChangedRanges((from, to) => {
      const deleted = startState.field(choicesField).filter((choice) => from <= choice.from && choice.to <= to);
      if (!deleted.length) return;
      deletion = { text: startState.sliceDoc(from, to), choices: deleted.map((choice) => shiftSpan(choice, -from)) };
    });
    return deletion;
  },
});

export const choicesField = StateField.define({
  create: () => [],
  update(previousChoices, transaction) {
    const setEffect = transaction.effects.findLast((effect) => effect.is(setChoicesEffect));
    if (setEffect) return setEffect.value;
    let choices = mapSpans(previousChoices, transaction.changes);
    const deletion = transaction.state.field(lastDeletionField);
    transaction.changes.iterChanges((_oldFrom, _oldTo, newFrom, _newTo, inserted) => {
      if (inserted.toString() !== deletion?.text) return;
      const restored = deletion.choices.map((choice) => shiftSpan(choice, newFrom));
      choices = overlaySpans(choices, restored);
    });
    return choices;
  },
});

const undoExtension = invertedEffects.of(({ startState, state, effects }) => {
  const previousChoices = startState.field(choicesField);
  const hasCountChanged = previousChoices.length !== state.field(choicesField).length;
  const hasChanged = hasCountChanged || effects.some((effect) => effect.is(setChoicesEffect));
  return hasChanged ? [setChoicesEffect.of(previousChoices)] : [];
});

export function createChoicesExtension(initialChoices) {
  return [lastDeletionField, choicesField.init(() => initialChoices), undoExtension];
}

// The functions below return transaction specs. Each is one step in the undo history.

function setChoices(choices) {
  return { effects: setChoicesEffect.of(choices), annotations: isolateHistory.of("full") };
}

export function addChoices(state, spans, { entity = null, isName = true }) {
  const newChoices = spans.map(({ from, to }) => ({ from, to, entity, isName }));
  return setChoices(overlaySpans(state.field(choicesField), newChoices));
}

export function removeChoice(state, span) {
  return setChoices(removeOverlapping(state.field(choicesField), [span]));
}

export function replaceDraft(state, draft) {
  return {
    ...setChoices(draft.choices),
    changes: { from: 0, to: state.doc.length, insert: draft.text },
    selection: { anchor: 0 },
    scrollIntoView: true,
  };
}
