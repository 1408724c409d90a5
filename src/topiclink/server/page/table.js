// The table of links, with one column per strategy. It is a single tab stop, and the arrow keys move within it.

import { RANKER } from "./api.js";
import {
  createBdi,
  createButton,
  createElement,
  createHint,
  createNumber,
  formatPercent,
  getById,
  renderIfChanged,
} from "./dom.js";
import { editor } from "./editor.js";
import { createTypeBadge, getColorAttributes } from "./entity.js";
import { describeStrategy } from "./explanations.js";
import {
  getActiveMention,
  getFilteredMentions,
  getUnlinkedLabel,
  linkResultField,
  topicFilterField,
} from "./mentions.js";
import { showInPanel } from "./panel.js";

const PAGE_SIZE = 100;
// [row offset, column offset]
const ARROW_KEY_OFFSETS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

const container = getById("links");
let maxRows = PAGE_SIZE;

// Occurrences of a name that have the same links share a row.
function getRowKey(mention) {
  const entityIds = [mention.entity, ...(mention.comparedEntities ?? [])].map((entity) => entity?.id);
  return JSON.stringify([mention.text, mention.isChosen, getUnlinkedLabel(mention), entityIds]);
}

// A row is its first occurrence without the offsets, so that typing between mentions causes no re-render.
function toRow([key, occurrences]) {
  const { from, to, ...mention } = occurrences[0];
  return { ...mention, key, count: occurrences.length };
}

export function renderTable() {
  const { state } = editor;
  const { strategies } = state.field(linkResultField);
  const groups = [...Map.groupBy(getFilteredMentions(state), getRowKey)];
  const rows = groups.slice(0, maxRows).map(toRow);
  const emptyMessage = state.field(topicFilterField) ? "No link has this topic." : "No names found yet.";
  renderIfChanged(container, [rows, strategies, groups.length, emptyMessage], () => {
    if (!rows.length) return createHint(emptyMessage);
    const hiddenCount = groups.length - maxRows;
    return [createTable(rows, strategies), hiddenCount > 0 && createShowMoreButton(hiddenCount)];
  });
  const activeMention = getActiveMention(state);
  const activeKey = activeMention && getRowKey(activeMention);
  for (const row of container.querySelectorAll("tbody tr")) {
    row.ariaCurrent = row.dataset.row === activeKey ? "true" : null;
  }
  if (!container.querySelector("[tabindex='0']")) container.querySelector("td button")?.setAttribute("tabindex", 0);
}

function createTable(rows, strategies) {
  const createHeader = (label, title) => createElement("th", { scope: "col", title }, label);
  const headers = [
    createHeader("In the text"),
    createHeader("Link"),
    strategies.map((strategy) => createHeader(`By ${strategy}`, describeStrategy(strategy))),
  ];
  const rowNodes = rows.map((row) => createRow(row, strategies));
  const head = createElement("thead", {}, createElement("tr", {}, headers));
  return createElement("table", {}, head, createElement("tbody", {}, rowNodes));
}

const createDiffersIcon = () =>
  createElement("span", { class: "differs", role: "img", "aria-label": "differs" }, "≠");

function createRow(row, strategies) {
  const { key, text, count, entity, comparedEntities, isChosen, confidence } = row;
  const confidenceNode = isChosen ? createNumber("yours") : entity && createNumber(formatPercent(confidence));
  const comparedCells = strategies.map((strategy, index) => {
    if (!comparedEntities) return createElement("td", {});
    const comparedEntity = comparedEntities[index];
    const isDifferent = comparedEntity?.id !== entity?.id;
    return createCell(key, strategy, comparedEntity, "no link", isDifferent && createDiffersIcon());
  });
  return createElement(
    "tr",
    { "data-row": key },
    createElement("th", { scope: "row" }, createBdi(text), count > 1 && createNumber(` ×${count}`)),
    createCell(key, RANKER, entity, getUnlinkedLabel(row), [createTypeBadge(entity?.type ?? row.type), confidenceNode]),
    comparedCells,
  );
}

function createCell(rowKey, strategy, entity, unlinkedLabel, extraNodes) {
  const attributes = {
    ...getColorAttributes(entity?.topics[0]),
    class: entity ? null : "nil",
    title: entity?.description,
    tabindex: -1,
    "data-key": strategy + rowKey,
    click: () => showNextOccurrence(rowKey, strategy),
  };
  return createElement("td", {}, createButton(attributes, createBdi(entity?.title ?? unlinkedLabel), extraNodes));
}

function createShowMoreButton(hiddenCount) {
  const showMoreRows = () => {
    maxRows += PAGE_SIZE;
    renderTable();
  };
  const label = `Show more of the other ${hiddenCount.toLocaleString("en")}`;
  return createButton({ "data-key": "more", click: showMoreRows }, label);
}

// Repeated clicks on a row cycle through its occurrences.
function showNextOccurrence(rowKey, strategy) {
  const occurrences = getFilteredMentions(editor.state).filter((mention) => getRowKey(mention) === rowKey);
  const activeIndex = occurrences.indexOf(getActiveMention(editor.state));
  const nextOccurrence = occurrences[(activeIndex + 1) % occurrences.length];
  const rowIndex = document.activeElement.closest("tr")?.rowIndex ?? 1;
  const restoreFocus = () => {
    const button = container.querySelector("table")?.rows[rowIndex]?.querySelector("button");
    (button ?? editor).focus();
  };
  if (nextOccurrence) showInPanel(nextOccurrence, strategy, restoreFocus);
}

function handleArrowKey(event) {
  const cell = event.target.closest("td");
  if (!cell || !ARROW_KEY_OFFSETS[event.key]) return;
  const [rowOffset, columnOffset] = ARROW_KEY_OFFSETS[event.key];
  const targetRow = cell.closest("table").rows[cell.parentNode.rowIndex + rowOffset];
  targetRow?.cells[cell.cellIndex + columnOffset]?.querySelector("button")?.focus();
  event.preventDefault();
}

// A roving tabindex: only the most recently focused cell is a tab stop.
function moveTabStop({ target }) {
  if (!target.matches("td button")) return;
  container.querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
  target.tabIndex = 0;
}

export function initTable() {
  container.addEventListener("keydown", handleArrowKey);
  container.addEventListener("focusin", moveTabStop);
}
