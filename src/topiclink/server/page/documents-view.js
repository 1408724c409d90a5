// The view that searches the document indices with which the server was started.

import * as api from "./api.js";
import { epoch, health } from "./connection.js";
import { createBdi, createElement, createHint, createNumber, formatCount, getById, renderAsync } from "./dom.js";
import { buildViewUrl, renderSelectOptions } from "./navigation.js";
import { toUtf16Spans, wrapSpans } from "./offsets.js";

const PAGE_SIZE = 10;
// `name` is the facet's key in the response, and `param` the query parameter that filters by it.
const FACETS = [
  { name: "entities", param: "entity", title: "Entities" },
  { name: "types", param: "type", title: "Types" },
  { name: "topics", param: "topic", title: "Topics" },
];

// A link to the first page of the search with `params`, after `updateParams` has modified a copy of them.
function createSearchLink(params, updateParams, ...children) {
  const newParams = new URLSearchParams(params);
  newParams.delete("skip");
  updateParams(newParams);
  return createElement("a", { href: buildViewUrl("documents", newParams) }, children);
}

function createFacet({ param, title }, buckets, params) {
  const selectedValues = params.getAll(param);
  const createLabel = (value) => createBdi(buckets.find((bucket) => bucket.value === value)?.label ?? value);
  const createRemoveLink = (value) =>
    createSearchLink(params, (copy) => copy.delete(param, value), "✕ ", createElement("b", {}, createLabel(value)));
  const createAddLink = ({ value, count }) =>
    createSearchLink(params, (copy) => copy.append(param, value), createLabel(value), createNumber(` ${count}`));
  const unselectedBuckets = buckets.filter(({ value }) => !selectedValues.includes(value));
  const links = [...selectedValues.map(createRemoveLink), ...unselectedBuckets.map(createAddLink)];
  return links.length > 0 && [createElement("h4", {}, title), links];
}

function createSnippet({ field, text, marks }) {
  const createMark = ({ entity }, spanText) =>
    createElement("mark", { class: entity ? "linked" : null, title: entity }, spanText);
  const content = wrapSpans(text, toUtf16Spans(text, marks), createMark);
  return createElement("p", { dir: "auto" }, createNumber(`${field} `), content);
}

function createHit({ id, entities, snippets }) {
  const chips = entities.map((entity) => createElement("bdi", { class: "type" }, entity.title));
  return createElement(
    "article",
    {},
    createElement("b", {}, createBdi(id)),
    snippets.map(createSnippet),
    createElement("div", { class: "chips" }, chips),
  );
}

// Says which entities a name in the query was linked to.
function describeQueryName({ text, entities }) {
  const titles = entities.map((entity) => entity.title).join(" or ");
  return entities.length > 0 && [" · “", createBdi(text), "” read as ", createBdi(titles)];
}

function createPagination(total, params) {
  const skip = Number(params.get("skip"));
  const createPageLink = (newSkip, label) => createSearchLink(params, (copy) => copy.set("skip", newSkip), label);
  return createElement(
    "nav",
    {},
    skip > 0 && createPageLink(Math.max(0, skip - PAGE_SIZE), "Previous"),
    skip + PAGE_SIZE < total && createPageLink(skip + PAGE_SIZE, "Next"),
  );
}

function createResults({ total, names, hits, facets }, params) {
  const summary = createHint(formatCount(total, "document"), names.map(describeQueryName));
  const facetNodes = FACETS.map((facet) => createFacet(facet, facets[facet.name] ?? [], params));
  return [
    createElement("div", {}, summary, hits.map(createHit), createPagination(total, params)),
    createElement("aside", {}, facetNodes),
  ];
}

export function renderDocumentsView(params, form) {
  renderSelectOptions(form.elements.index, health.indices);
  renderAsync(getById("document-hits"), [epoch, `${params}`], async () => {
    const hasCriteria = [...params.keys()].some((name) => name !== "index");
    if (!hasCriteria) return createHint("Find documents by the entities that they mention, under any of their names.");
    const response = await api.findDocuments([...params, ["top", PAGE_SIZE], ["facets", true]]);
    return createResults(response, params);
  });
}
