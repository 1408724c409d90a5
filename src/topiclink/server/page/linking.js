// Links the text again whenever it, the strategies to compare or the KB change.

import * as api from "./api.js";
import { choicesField } from "./choices.js";
import { checkHealth, epoch, health, onEpochChange, scheduleRetry } from "./connection.js";
import { createElement, debounce, formatCount, getById, renderIfChanged } from "./dom.js";
import { editor, onEditorUpdate } from "./editor.js";
import { describeStrategy } from "./explanations.js";
import {
  EMPTY_LINK_RESULT,
  getAllMentions,
  getFilteredMentions,
  setLinkResultEffect,
  topicFilterField,
} from "./mentions.js";
import { clearError, setError } from "./messages.js";
import { mapSpans } from "./spans.js";

// The debounce delay grows with the text, since a large response takes long enough to process to disturb typing.
const MIN_DELAY_MS = 150;
const MAX_DELAY_MS = 600;
const CHARACTERS_PER_DELAY_MS = 100;

let isRelinkNeeded = false;
// The edits since the pending request was sent, or null if no request is pending.
let changesSinceRequest = null;
let hasRequestFailed = false;
let entityCache = { epoch, entitiesById: new Map() };

export const isUpToDate = () => !isRelinkNeeded && !changesSinceRequest && !hasRequestFailed;

const getComparedStrategies = () =>
  [...getById("strategies").querySelectorAll(":checked")].map((checkbox) => checkbox.value);

// The ranker detects the mentions, and the compared `strategies` link the same spans.
async function fetchLinkResult(state, strategies) {
  const text = state.doc.toString();
  if (!text.trim()) return EMPTY_LINK_RESULT;
  const ranked = await api.linkText(text, api.RANKER);
  const compared = await Promise.all(strategies.map((strategy) => api.linkText(text, strategy, ranked.mentions)));
  const mentions = ranked.mentions.map((mention, index) => ({
    ...mention,
    comparedEntities: compared.map((response) => response.mentions[index].entity),
  }));
  return { mentions, topics: ranked.topics, strategies, entitiesById: await fetchChosenEntities(state) };
}

async function fetchChosenEntities(state) {
  if (entityCache.epoch !== epoch) entityCache = { epoch, entitiesById: new Map() };
  const { entitiesById } = entityCache;
  for (const { entity } of state.field(choicesField)) {
    if (entity && !entitiesById.has(entity.id)) entitiesById.set(entity.id, await api.fetchEntity(entity.id));
  }
  return entitiesById;
}

// At most one request is pending, so that typing in a long text queues no work on the server.
async function relinkText() {
  if (changesSinceRequest || !isRelinkNeeded) return;
  isRelinkNeeded = false;
  changesSinceRequest = editor.state.changes().desc;
  try {
    const result = await fetchLinkResult(editor.state, getComparedStrategies());
    const mentions = mapSpans(result.mentions, changesSinceRequest);
    editor.dispatch({ effects: setLinkResultEffect.of({ ...result, mentions }) });
    hasRequestFailed = false;
    clearError("linking");
    checkHealth(); // The result may come from a newer KB than the header describes.
  } catch (error) {
    hasRequestFailed = true;
    setError("linking", error.message);
    scheduleRetry(error);
  }
  changesSinceRequest = null;
  renderStatus();
  debouncedRelink(getDelayMs());
}

const debouncedRelink = debounce(relinkText);
const getDelayMs = () => Math.min(MIN_DELAY_MS + editor.state.doc.length / CHARACTERS_PER_DELAY_MS, MAX_DELAY_MS);

function scheduleRelink() {
  isRelinkNeeded = true;
  getById("links").ariaBusy = true;
  debouncedRelink(getDelayMs());
}

function formatStatus(state) {
  const linkCount = getAllMentions(state).filter((mention) => mention.entity).length;
  if (!linkCount && !isUpToDate()) return hasRequestFailed ? "Not linked yet" : "Linking…";
  const prefix = state.field(topicFilterField) ? `${getFilteredMentions(state).length} of ` : "";
  const suffix = hasRequestFailed ? ", not up to date" : "";
  return prefix + formatCount(linkCount, "link") + suffix;
}

export function renderStatus() {
  getById("status").textContent = formatStatus(editor.state);
  getById("links").ariaBusy = isRelinkNeeded || changesSinceRequest !== null;
}

function renderStrategyOptions() {
  const comparedStrategies = getComparedStrategies();
  const createOption = (name) => {
    const checked = comparedStrategies.includes(name) ? "" : null;
    const checkbox = createElement("input", { type: "checkbox", value: name, checked });
    return createElement("label", {}, checkbox, createElement("b", {}, name), describeStrategy(name));
  };
  renderIfChanged(getById("strategies"), health.strategies, () => [
    createElement("p", {}, `Links are made by the ranker. ${describeStrategy(api.RANKER)} Beside it, show:`),
    health.strategies.filter((name) => name !== api.RANKER).map(createOption),
  ]);
}

export function initLinking() {
  onEditorUpdate(({ docChanged, changes }) => {
    if (!docChanged) return;
    if (changesSinceRequest) changesSinceRequest = changesSinceRequest.composeDesc(changes.desc);
    scheduleRelink();
  });
  onEpochChange(renderStrategyOptions);
  onEpochChange(scheduleRelink);
  getById("strategies").addEventListener("change", scheduleRelink);
  scheduleRelink();
}
