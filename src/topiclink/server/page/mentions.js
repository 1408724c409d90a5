// Editor state for the mentions that the page shows: the server's link result, overridden by the user's choices.
//
// A mention is the API's, with `from` and `to` in UTF-16 units, or a choice (see choices.js). It may also have:
//   comparedEntities  the entity that each compared strategy links it to
//   isChosen          true if it comes from a choice
//   deletedEntity     the chosen entity, if the KB no longer has it
//   isNew             true for selected text that is not a mention yet

import { choicesField } from "./choices.js";
import { mapSpans, overlaySpans } from "./spans.js";
import { Facet, StateEffect, StateField } from "./vendor/codemirror.js";

const MAX_MENTION_LENGTH = 200;

// `entitiesById` maps each chosen id to the KB's current entity, or to null if the KB has none.
export const EMPTY_LINK_RESULT = { mentions: [], topics: [], strategies: [], entitiesById: new Map() };
export const setLinkResultEffect = StateEffect.define();
export const setTopicFilterEffect = StateEffect.define();

const findEffectValue = (effectType, { effects }) => effects.find((effect) => effect.is(effectType))?.value;

export const linkResultField = StateField.define({
  create: () => EMPTY_LINK_RESULT,
  update(result, transaction) {
    const newResult = findEffectValue(setLinkResultEffect, transaction);
    if (newResult) return newResult;
    return transaction.docChanged ? { ...result, mentions: mapSpans(result.mentions, transaction.changes) } : result;
  },
});

// A Dewey prefix, or "" for no filter. Any edit clears it, since it would hide the mentions being typed.
export const topicFilterField = StateField.define({
  create: () => "",
  update: (prefix, transaction) =>
    findEffectValue(setTopicFilterEffect, transaction) ?? (transaction.docChanged ? "" : prefix),
});

const mentionsFacet = Facet.define({ combine: ([mentions]) => mentions });
const getSpanKey = ({ from, to }) => `${from}-${to}`;

function applyChoices(state) {
  const { mentions, entitiesById } = state.field(linkResultField);
  const mentionsBySpan = new Map(mentions.map((mention) => [getSpanKey(mention), mention]));
  const chosenMentions = state.field(choicesField).map((choice) => {
    // Undefined until it has been fetched, and null if the KB lacks it.
    const currentEntity = entitiesById.get(choice.entity?.id);
    return {
      ...choice,
      isChosen: true,
      text: state.sliceDoc(choice.from, choice.to),
      entity: currentEntity === undefined ? choice.entity : currentEntity,
      deletedEntity: currentEntity === null ? choice.entity : null,
      comparedEntities: mentionsBySpan.get(getSpanKey(choice))?.comparedEntities,
    };
  });
  return overlaySpans(mentions, chosenMentions);
}

export const mentionsExtension = [
  linkResultField,
  topicFilterField,
  mentionsFacet.compute([linkResultField, choicesField], applyChoices),
];

export const getTopicPrefix = (topic) => topic.ddc.slice(0, topic.level);
export const isRemoved = (mention) => mention.isName === false;
export const getAllMentions = (state) => state.facet(mentionsFacet);
const hasTopic = (mention, prefix) => mention.entity?.topics.some((topic) => getTopicPrefix(topic).startsWith(prefix));

// The mentions that pass the topic filter.
export function getFilteredMentions(state) {
  const prefix = state.field(topicFilterField);
  return prefix ? getAllMentions(state).filter((mention) => hasTopic(mention, prefix)) : getAllMentions(state);
}

// The mention at the cursor or at the selection. Other selected text yields an `isNew` mention. Otherwise null.
export function getActiveMention(state) {
  const { from, to, empty } = state.selection.main;
  if (empty) {
    return getFilteredMentions(state).findLast((mention) => mention.from <= from && from <= mention.to) ?? null;
  }
  const selectedText = to - from <= MAX_MENTION_LENGTH ? state.sliceDoc(from, to) : "";
  const text = selectedText.trim();
  if (!/[\p{L}\p{N}]/u.test(text)) return null;
  const start = from + selectedText.indexOf(text);
  const end = start + text.length;
  const existingMention = getAllMentions(state).find((mention) => mention.from === start && mention.to === end);
  return existingMention ?? { from: start, to: end, text, entity: null, isNew: true };
}

// The label that says why a mention has no entity.
export function getUnlinkedLabel(mention) {
  if (mention.deletedEntity) return "no longer in the KB";
  if (mention.isChosen) return isRemoved(mention) ? "removed" : "not in the KB";
  return "no link";
}
