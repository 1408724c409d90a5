// Polls /health, so that every component follows a change of the KB and recovers from a server failure.

import * as api from "./api.js";
import { formatCount, getById } from "./dom.js";
import { clearError, setError } from "./messages.js";

const POLL_INTERVAL_MS = 3000;
const epochListeners = [];
// The last response as JSON. Setting it to null makes the next response start a new epoch.
let lastHealthJson = null;
let pendingCheck = null;

// The last response of /health, or null before the first.
export let health = null;
// Incremented whenever earlier responses of the server may be stale.
export let epoch = 0;

export const onEpochChange = (listener) => epochListeners.push(listener);

// After a retryable `error`, the next successful health check starts a new epoch, which repeats the failed request.
export function scheduleRetry(error) {
  if (error.isRetryable) lastHealthJson = null;
}

export function checkHealth() {
  pendingCheck ??= api.fetchHealth().then(handleHealthResponse, handleHealthError);
  return pendingCheck;
}

function handleHealthResponse(response) {
  pendingCheck = null;
  clearError("health");
  const healthJson = JSON.stringify(response);
  if (healthJson === lastHealthJson) return;
  health = response;
  lastHealthJson = healthJson;
  epoch += 1;
  getById("kb").textContent = `${formatCount(health.entities, "entity", "entities")} · ${health.language}`;
  for (const listener of epochListeners) listener();
}

function handleHealthError(error) {
  pendingCheck = null;
  setError("health", error.message);
  scheduleRetry(error);
}

export function startHealthPolling() {
  getById("retry").addEventListener("click", async () => {
    api.abortPendingRequests();
    await pendingCheck;
    lastHealthJson = null;
    checkHealth();
  });
  addEventListener("focus", checkHealth);
  setInterval(() => {
    if (!document.hidden) checkHealth();
  }, POLL_INTERVAL_MS);
  checkHealth();
}
