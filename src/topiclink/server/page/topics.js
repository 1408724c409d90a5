// The topics card: bar charts of the text's and the links' topics, which filter the links, and suggested subjects.

import * as api from "./api.js";
import { epoch } from "./connection.js";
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
import { editor } from "./editor.js";
import { getColorAttributes } from "./entity.js";
import { getAllMentions, getTopicPrefix, linkResultField, setTopicFilterEffect, topicFilterField } from "./mentions.js";

const MAX_BARS = 5;

// Generalizes a topic to Dewey level 2 at most: 523 becomes 520.
const toDivision = (topic) => (topic.level < 3 ? topic : { ...topic, level: 2, ddc: `${topic.ddc.slice(0, 2)}0` });

function toggleTopicFilter(prefix) {
  const isActive = prefix === editor.state.field(topicFilterField);
  editor.dispatch({ effects: setTopicFilterEffect.of(isActive ? "" : prefix) });
}

function getUniqueDivisions({ entity }) {
  const divisions = entity?.topics.map(toDivision) ?? [];
  const divisionsByPrefix = new Map(divisions.map((division) => [getTopicPrefix(division), division]));
  return [...divisionsByPrefix.values()];
}

// A bar is `{topic, fraction, valueLabel}`, where `fraction` is its length.
const toProbabilityBar = (topic) => ({ topic, fraction: topic.score, valueLabel: formatPercent(topic.score) });

// Bars for the most frequent divisions among the linked entities.
function buildFrequencyBars(mentions) {
  const groups = [...Map.groupBy(mentions.flatMap(getUniqueDivisions), getTopicPrefix).values()];
  const largestGroups = groups.sort((a, b) => b.length - a.length).slice(0, MAX_BARS);
  return largestGroups.map((group) => ({
    topic: group[0],
    fraction: group.length / largestGroups[0].length,
    valueLabel: `${group.length}`,
  }));
}

function createChart(title, bars, activePrefix) {
  const createBar = ({ topic, fraction, valueLabel }) => {
    const prefix = getTopicPrefix(topic);
    const attributes = {
      ...getColorAttributes(topic),
      class: "bar",
      "aria-pressed": prefix === activePrefix,
      "data-key": title + prefix,
      click: () => toggleTopicFilter(prefix),
    };
    const label = createElement("span", {}, createNumber(topic.ddc), ` ${topic.label}`);
    return createButton(attributes, label, createMeter(fraction), createNumber(valueLabel));
  };
  const heading = createElement("h4", {}, title);
  return bars.length > 0 && createElement("div", { role: "group", "aria-label": title }, heading, bars.map(createBar));
}

export function renderTopics() {
  const { state } = editor;
  const activePrefix = state.field(topicFilterField);
  const textBars = state.field(linkResultField).topics.map(toProbabilityBar);
  const linkBars = buildFrequencyBars(getAllMentions(state));
  renderIfChanged(getById("topics"), [textBars, linkBars, activePrefix], () => [
    createChart("Of the text, by probability", textBars, activePrefix),
    createChart("Of the links, by number", linkBars, activePrefix),
    !textBars.length && !linkBars.length && createHint("No topics yet."),
  ]);
  getById("clear-filter").hidden = !activePrefix;
  getById("clear-filter").textContent = `Only ${activePrefix.padEnd(3, "0")}. Show all`;
}

function createSubjectBar({ id, title, score }) {
  const children = [createBdi(title), createMeter(score), createNumber(formatPercent(score))];
  return createElement("div", { class: "bar", title: id }, children);
}

// Subjects are requested only while their section is open, since the server's first suggestion takes seconds.
export function renderSubjects() {
  if (!getById("subject-suggestions").open) return;
  const text = editor.state.doc.toString();
  renderAsync(getById("subjects"), [epoch, text], async () => {
    const subjects = text.trim() ? await api.suggestSubjects(text) : [];
    return subjects.length ? subjects.map(createSubjectBar) : createHint("No subject fits this text.");
  });
}

export function initTopics() {
  getById("subject-suggestions").addEventListener("toggle", renderSubjects);
  getById("clear-filter").addEventListener("click", () => {
    editor.focus();
    toggleTopicFilter("");
  });
}
