// Messages to the user: a transient notice under the text, and a banner that is shown while an error persists.

import { getById } from "./dom.js";

const errorsBySource = new Map();

export function showNotice(message, { isError = false } = {}) {
  getById("notice").textContent = message;
  getById("notice").classList.toggle("error", isError);
}

// Each `source` has at most one error. The banner shows the oldest.
export function setError(source, message) {
  errorsBySource.set(source, message);
  renderErrorBanner();
}

export function clearError(source) {
  errorsBySource.delete(source);
  renderErrorBanner();
}

function renderErrorBanner() {
  const [message = ""] = errorsBySource.values();
  const banner = getById("error-banner");
  const alert = banner.querySelector("p");
  banner.hidden = !message;
  if (alert.textContent !== message) alert.textContent = message;
}
