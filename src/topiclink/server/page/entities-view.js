// The view that searches the KB's entities.

import * as api from "./api.js";
import { epoch, health } from "./connection.js";
import { createElement, createHint, getById, renderAsync } from "./dom.js";
import { createEntityDetails, createEntityTitle } from "./entity.js";
import { describeStrategy } from "./explanations.js";
import { buildViewUrl, renderSelectOptions } from "./navigation.js";

const MAX_HITS = 30;

function createHit(entity) {
  const href = buildViewUrl("documents", { entity: entity.id });
  const documentsLink = health.indices.length > 0 && createElement("a", { href }, "Documents");
  const title = createElement("b", {}, createEntityTitle(entity));
  const header = createElement("div", { class: "head" }, title, documentsLink);
  return createElement("article", {}, header, createEntityDetails(entity));
}

export function renderEntitiesView(params, form) {
  renderSelectOptions(form.elements.type, ["", ...Object.keys(health.types)], (type) => type || "any");
  renderSelectOptions(form.elements.strategy, health.strategies);
  renderAsync(getById("entity-hits"), [epoch, `${params}`], async () => {
    if (!params.get("query")) return createHint("Search the knowledge base by name.");
    const hits = await api.searchEntities([...params, ["top", MAX_HITS]]);
    if (!hits.length) return createHint("No entity fits.");
    const strategy = params.get("strategy") ?? api.RANKER;
    return [createHint(`By ${strategy}. ${describeStrategy(strategy)}`), hits.map(createHit)];
  });
}
