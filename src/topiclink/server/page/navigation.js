// Hash routing. The URL holds the view and its search, as in `#entities?query=Oslo`, so Back and reloading work.

import { epoch, health, onEpochChange } from "./connection.js";
import { createElement, getById, renderIfChanged } from "./dom.js";

export const buildViewUrl = (viewName, params) => `#${viewName}?${new URLSearchParams(params)}`;

export function renderSelectOptions(select, values, getLabel = (value) => value) {
  renderIfChanged(select, values, () => values.map((value) => createElement("option", { value }, getLabel(value))));
}

function fillFormFields(view, params) {
  for (const field of view.querySelectorAll("[name]")) {
    field.value = params.get(field.name) ?? field.options?.[0]?.value ?? "";
  }
}

function showCurrentView(renderers, { hasNavigated }) {
  const [, requestedName, query] = location.hash.match(/^#?([^?]*)\??(.*)/);
  const currentName = Object.hasOwn(renderers, requestedName) ? requestedName : "editor";
  for (const name of Object.keys(renderers)) {
    getById(`${name}-view`).hidden = name !== currentName;
    document.querySelector(`nav [href="#${name}"]`).ariaCurrent = name === currentName ? "page" : null;
  }
  const view = getById(`${currentName}-view`);
  const params = new URLSearchParams(query);
  if (health) renderers[currentName](params, view.querySelector("form"));
  if (hasNavigated) view.querySelector("[name=query], [contenteditable]").focus({ preventScroll: true });
  // The first health response populates the <select> elements. Later ones must not overwrite what is being typed.
  if (hasNavigated || epoch === 1) fillFormFields(view, params);
}

// `renderers` maps each view's name to a function of the URL's search parameters and the view's form.
export function initNavigation(renderers) {
  for (const name of Object.keys(renderers)) {
    getById(`${name}-view`).addEventListener("submit", (event) => {
      event.preventDefault();
      const nonEmptyFields = [...new FormData(event.target)].filter(([, value]) => value);
      location.hash = buildViewUrl(name, nonEmptyFields);
    });
  }
  addEventListener("hashchange", () => showCurrentView(renderers, { hasNavigated: true }));
  onEpochChange(() => showCurrentView(renderers, { hasNavigated: false }));
  showCurrentView(renderers, { hasNavigated: true });
}
