// The panel for the active mention: its entity, its candidates with their features, and controls to change the link.

import * as api from "./api.js";
import { addChoices, removeChoice } from "./choices.js";
import { checkHealth, epoch, scheduleRetry } from "./connection.js";
import {
  createBdi,
  createButton,
  createElement,
  createHint,
  createMeter,
  createNumber,
  formatPercent,
  getById,
  renderAsync,
  renderIfChanged,
} from "./dom.js";
import { editor, selectSpan } from "./editor.js";
import { createEntityDetails, createEntityTitle, createTypeBadge, getColorAttributes } from "./entity.js";
import { describeFeature } from "./explanations.js";
import { getActiveMention, getAllMentions, getUnlinkedLabel, isRemoved } from "./mentions.js";
import { showNotice } from "./messages.js";

const HELP_LINES = [
  "Put the cursor in a name to see or change its link. Select any other words to link them.",
  "Tab leads from a name to this panel, and Escape back. Alt+↓ and Alt+↑ go from name to name.",
  "Ctrl+Enter takes the best candidate, and Ctrl+K searches for another.",
];

const panel = getById("panel");
// `from` and `to` are the span that the panel shows, and `strategy` ranks its candidates. If a table cell opened the
// panel, `restoreFocus` moves the focus back to that cell's row.
let panelState = {};

export function showInPanel(mention, strategy, restoreFocus) {
  selectSpan(mention);
  panelState = { from: mention.from, to: mention.to, strategy, restoreFocus };
  renderPanel();
  (panel.querySelector("#mention-details a") ?? panel).focus({ preventScroll: true });
  // Deferred until the editor has scrolled to the mention, which on a narrow screen scrolls the whole page.
  requestAnimationFrame(() => panel.scrollIntoView({ block: "nearest" }));
}

export function renderPanel() {
  const mention = getActiveMention(editor.state);
  if (mention?.from !== panelState.from || mention?.to !== panelState.to) {
    panelState = { from: mention?.from, to: mention?.to, strategy: api.RANKER };
    getById("entity-search").value = "";
    panel.scrollTop = 0;
  }
  renderIfChanged(getById("mention-details"), mention, () =>
    mention ? createMentionDetails(mention) : HELP_LINES.map((line) => createHint(line)),
  );
  getById("choice-controls").hidden = !mention;
  if (!mention) return;
  renderActionButtons(mention);
  renderCandidates(mention);
}

function renderActionButtons(mention) {
  const differingCount = findDifferingOccurrences(mention).length;
  getById("remove").hidden = mention.isNew || isRemoved(mention);
  getById("remove").textContent = mention.entity ? "Remove link" : "Not a name";
  getById("unknown").hidden = Boolean(mention.isChosen && mention.isName && !mention.entity);
  getById("reset").hidden = !mention.isChosen;
  getById("repeat").hidden = !mention.isChosen || !differingCount;
  getById("repeat").textContent = `Do the same for ${differingCount} more`;
  getById("back").hidden = !panelState.restoreFocus;
}

// Shows the hits for the search field's query or, if it is empty, the mention's candidates.
function renderCandidates(mention) {
  const query = getById("entity-search").value.trim();
  const { from, text, entity } = mention;
  const inputs = [epoch, editor.state.doc.length, from, text, entity?.id, panelState.strategy, query];
  renderAsync(getById("candidates"), inputs, async () => {
    try {
      return await (query ? loadSearchHits(query) : loadCandidates(mention, panelState.strategy));
    } catch (error) {
      scheduleRetry(error);
      throw error;
    }
  });
}

function createMentionHeading(mention) {
  if (mention.entity) return createElement("h3", {}, createEntityTitle(mention.entity));
  return createElement("h3", { class: "unlinked" }, mention.isNew ? "Not linked yet" : getUnlinkedLabel(mention));
}

function createMentionDetails(mention) {
  const { entity, text, confidence, deletedEntity } = mention;
  const reason = mention.isChosen ? "your choice" : entity && `${formatPercent(confidence)} confidence`;
  const deletionNote = deletedEntity && [" was ", createBdi(deletedEntity.title)];
  return [
    createMentionHeading(mention),
    createHint("“", createBdi(text), "”", reason && ` · ${reason}`, deletionNote),
    entity ? createEntityDetails(entity) : createElement("div", { class: "chips" }, createTypeBadge(mention.type)),
  ];
}

// The mentions that have the same text as `mention`, but a different link.
function findDifferingOccurrences(mention) {
  const isDifferent = (other) => other.entity?.id !== mention.entity?.id || isRemoved(other) !== isRemoved(mention);
  return getAllMentions(editor.state).filter((other) => other.text === mention.text && isDifferent(other));
}

async function loadCandidates(mention, strategy) {
  const candidates = await api.fetchCandidates(editor.state.doc, mention, strategy);
  checkHealth(); // The candidates may come from a newer KB than the table's links.
  if (!candidates.length) return createHint("Nothing in the knowledge base has this name. Search for another.");
  const isRanker = strategy === api.RANKER;
  // Only the ranker's scores are probabilities.
  const createScore = (score) =>
    isRanker ? [createMeter(score), createNumber(formatPercent(score))] : createNumber(score.toFixed(2));
  const createCandidate = ({ entity, score, features }) => {
    // The linked entity's details are shown above. Repeating them would push the other candidates out of view.
    const details = entity.id !== mention.entity?.id && createEntityDetails(entity);
    return createEntityOption(entity, createScore(score), details, createFeatureList(features));
  };
  const heading = isRanker ? "Candidates, given that these words are a name" : `Candidates by ${strategy}`;
  return [createElement("h4", {}, heading), candidates.map(createCandidate)];
}

async function loadSearchHits(query) {
  const hits = await api.searchEntities({ query });
  if (!hits.length) return createHint("No entity has such a name.");
  // `score` is dropped, since the entity may be stored in a choice.
  return hits.map(({ score, ...entity }) => createEntityOption(entity, null, createEntityDetails(entity)));
}

function createEntityOption(entity, scoreNodes, ...details) {
  const attributes = { "aria-label": `Link to ${entity.title}`, click: () => applyChoice({ entity }) };
  const title = createElement("b", {}, createBdi(entity.title));
  const header = createElement("div", { class: "head" }, title, scoreNodes, createButton(attributes, "Link"));
  return createElement("article", getColorAttributes(entity.topics[0]), header, details);
}

function createFeatureList(features) {
  const nonZeroFeatures = Object.entries(features).filter(([, value]) => value !== 0);
  if (!nonZeroFeatures.length) return null;
  const createEntry = ([name, value]) => [
    createElement("dt", { title: name }, describeFeature(name)),
    createElement("dd", {}, value.toFixed(2)),
  ];
  return createElement(
    "details",
    {},
    createElement("summary", {}, "Evidence"),
    createElement("dl", {}, nonZeroFeatures.map(createEntry)),
    createHint("The higher a figure, the more its line holds. Compare it between candidates."),
  );
}

function dispatchFromPanel(transaction) {
  // The focused button may be removed by the next render, so the focus moves to the panel first.
  if (panel.contains(document.activeElement)) panel.focus({ preventScroll: true });
  editor.dispatch(transaction);
  panel.scrollTop = 0;
}

function applyChoice(choice, spans = [getActiveMention(editor.state)]) {
  if (spans[0]) dispatchFromPanel(addChoices(editor.state, spans, choice));
}

function applyToAllOccurrences() {
  const mention = getActiveMention(editor.state);
  applyChoice(mention, findDifferingOccurrences(mention));
}

async function chooseTopCandidate() {
  const { doc } = editor.state;
  const mention = getActiveMention(editor.state);
  if (!mention) return;
  const [topCandidate] = await api.fetchCandidates(doc, mention, api.RANKER);
  if (!topCandidate) showNotice("Nothing in the knowledge base has this name.");
  else if (editor.state.doc === doc) applyChoice({ entity: topCandidate.entity }, [mention]);
}

function leavePanel() {
  if (panelState.restoreFocus) panelState.restoreFocus();
  else editor.focus();
}

function handleShortcut(event) {
  const hasModifier = event.ctrlKey || event.metaKey;
  if (hasModifier && event.key === "Enter") {
    chooseTopCandidate().catch((error) => showNotice(error.message, { isError: true }));
  } else if (hasModifier && event.key === "k") {
    getById("entity-search").focus();
  } else if (event.key === "Escape" && panel.contains(event.target)) {
    leavePanel();
  } else {
    return;
  }
  event.preventDefault();
}

export function initPanel() {
  const clickHandlersById = {
    remove: () => applyChoice({ isName: false }),
    unknown: () => applyChoice({ isName: true }),
    reset: () => dispatchFromPanel(removeChoice(editor.state, getActiveMention(editor.state))),
    repeat: applyToAllOccurrences,
    back: leavePanel,
  };
  for (const [id, handler] of Object.entries(clickHandlersById)) getById(id).addEventListener("click", handler);
  getById("entity-search").addEventListener("input", renderPanel);
  getById("editor-view").addEventListener("keydown", handleShortcut);
  editor.contentDOM.addEventListener("focus", () => {
    panelState.restoreFocus = null;
  });
}
