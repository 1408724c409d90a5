// Persists the draft, `{text, choices}`, in the browser.
// sessionStorage gives each tab a separate draft, and localStorage gives a new tab the latest one.

import { clearError, setError } from "./messages.js";

const STORAGE_KEY = "topiclink-work";
const FORMAT_VERSION = 1;
// By name, since merely accessing the property throws if the browser forbids storage.
const STORAGE_NAMES = ["sessionStorage", "localStorage"];

export const EMPTY_DRAFT = { text: "", choices: [] };

export function loadDraft() {
  try {
    const draft = JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? localStorage.getItem(STORAGE_KEY));
    if (draft?.format !== FORMAT_VERSION) return EMPTY_DRAFT;
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(draft));
    return draft;
  } catch {
    return EMPTY_DRAFT;
  }
}

export function saveDraft(draft) {
  try {
    const json = JSON.stringify({ format: FORMAT_VERSION, ...draft });
    for (const name of STORAGE_NAMES) window[name].setItem(STORAGE_KEY, json);
    clearError("storage");
  } catch {
    setError("storage", "This browser cannot keep your work. Export it as gold before you leave the page.");
  }
}
