// Helpers that create and re-render DOM nodes. User text only ever becomes text nodes and attribute values.

const DEBOUNCE_MS = 100;
// For each container, `{inputsJson}` of its latest render. The object's identity tells renders apart.
const latestRenders = new WeakMap();

export const getById = (id) => document.getElementById(id);

// Children may be nested in arrays, and falsy ones are skipped.
const flattenChildren = (children) => [children].flat(Infinity).filter(Boolean);

// An attribute whose value is a function becomes an event listener. One that is null or undefined is omitted.
export function createElement(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null) node.setAttribute(name, value);
  }
  for (const child of flattenChildren(children)) node.append(child);
  return node;
}

export const createButton = (attributes, ...children) =>
  createElement("button", { type: "button", ...attributes }, children);
export const createHint = (...children) => createElement("p", { class: "muted" }, children);
export const createNumber = (text) => createElement("span", { class: "number" }, text);
// Isolates `text` from the writing direction of its surroundings.
export const createBdi = (text) => createElement("bdi", {}, text);

export const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;
export const formatCount = (count, singular, plural = `${singular}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? singular : plural}`;

export function createMeter(fraction) {
  const fill = createElement("span", {});
  fill.style.width = formatPercent(fraction);
  return createElement("span", { class: "meter" }, fill);
}

// Replaces the children of `container` if `inputs` differ from those of its last render, and returns whether it did.
// The focus is restored to the element with the same `data-key`.
export function renderIfChanged(container, inputs, createChildren) {
  const inputsJson = JSON.stringify(inputs);
  if (latestRenders.get(container)?.inputsJson === inputsJson) return false;
  latestRenders.set(container, { inputsJson });
  const focusedKey = container.contains(document.activeElement) && document.activeElement.dataset.key;
  container.replaceChildren(...flattenChildren(createChildren()));
  if (focusedKey) container.querySelector(`[data-key="${CSS.escape(focusedKey)}"]`)?.focus({ preventScroll: true });
  return true;
}

// `renderIfChanged` for children that need a request. The request is debounced, and a stale response is discarded.
export async function renderAsync(container, inputs, fetchChildren) {
  if (!renderIfChanged(container, inputs, () => createHint("Asking the server…"))) return;
  const thisRender = latestRenders.get(container);
  const isStale = () => latestRenders.get(container) !== thisRender;
  await new Promise((resolve) => setTimeout(resolve, DEBOUNCE_MS));
  if (isStale()) return;
  const children = await fetchChildren().catch((error) => createElement("p", { class: "error" }, error.message));
  if (!isStale()) container.replaceChildren(...flattenChildren(children));
}

// Returns a function that schedules `callback` after `delayMs`, and cancels the call that it scheduled before.
export function debounce(callback) {
  let timer;
  return (delayMs = DEBOUNCE_MS) => {
    clearTimeout(timer);
    timer = setTimeout(callback, delayMs);
  };
}
