// DOM nodes that present an entity, shared by all views.

import { createBdi, createElement, createHint } from "./dom.js";

// page.css colors an element by the Dewey main class in `data-class`.
export const getColorAttributes = (topic) => (topic ? { "data-class": topic.ddc[0] } : {});

// Null unless the URL is HTTP(S): an entity file may hold any URL, including `javascript:`.
export const getHttpUrl = (entity) => (/^https?:\/\//i.test(entity.url) ? entity.url : null);

export function createEntityTitle(entity) {
  const href = getHttpUrl(entity);
  const title = createBdi(entity.title);
  return href ? createElement("a", { href, target: "_blank", "data-key": "entity-url" }, title) : title;
}

export const createTypeBadge = (type) => type && createElement("bdi", { class: "type" }, type);

// The description, type, topics and id, which distinguish an entity from its homonyms.
export function createEntityDetails(entity) {
  const createTopicChip = (topic) => createElement("span", getColorAttributes(topic), `${topic.ddc} ${topic.label}`);
  return [
    entity.description && createElement("p", { class: "description", dir: "auto" }, entity.description),
    createElement(
      "div",
      { class: "chips" },
      createTypeBadge(entity.type),
      entity.topics.map(createTopicChip),
      entity.id !== entity.title && createHint(createBdi(entity.id)),
    ),
  ];
}
