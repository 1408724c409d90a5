// The client of the HTTP API. All requests are read-only.

import { clearError, setError } from "./messages.js";
import { toCodePointSpans, toUtf16Spans } from "./offsets.js";

export const RANKER = "ranker";
const CANDIDATE_COUNT = 5;
// UTF-16 units of context on either side of a span. The server splits a long text into passages of about twice this.
const CONTEXT_LENGTH = 10_000;
const SLOW_REQUEST_MS = 4000;

let abortController = new AbortController();

export function abortPendingRequests() {
  abortController.abort();
  abortController = new AbortController();
}

class RequestError extends Error {
  // `isRetryable` is true if the same request may succeed later.
  constructor(message, isRetryable) {
    super(message);
    this.isRetryable = isRetryable;
  }
}

// POSTs `body`, a document with a `text`, if there is one. Otherwise sends a GET.
async function requestJson(path, params, body) {
  const init = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ ...body, text: body.text.toWellFormed() }),
  };
  const errorSource = Symbol(path);
  const timer = setTimeout(setError, SLOW_REQUEST_MS, errorSource, "The server is slow to answer. Still waiting.");
  try {
    const url = `${path}?${new URLSearchParams(params)}`;
    const response = await fetch(url, { ...init, signal: abortController.signal }).catch(() => {
      throw new RequestError("The server does not answer. If it has stopped, start `topiclink serve` again.", true);
    });
    const json = await response.json().catch(() => null);
    if (response.ok && json) return json;
    const isRetryable = response.ok || response.status >= 500;
    throw new RequestError(json?.error ?? `The server answered ${response.status}.`, isRetryable);
  } finally {
    clearTimeout(timer);
    clearError(errorSource);
  }
}

export const fetchHealth = () => requestJson("health");
export const fetchExample = () => requestJson("example");
export const searchEntities = (params) => requestJson("search", params);
export const findDocuments = (params) => requestJson("find", params);
export const suggestSubjects = async (text) => (await requestJson("subjects", {}, { text })).subjects;

// Resolves to null if the KB has no entity with this `id`.
export async function fetchEntity(id) {
  try {
    return await requestJson("entity", { id });
  } catch (error) {
    if (error.isRetryable) throw error;
    return null;
  }
}

// Without `spans`, the server detects the mentions. All offsets are in UTF-16 units.
export async function linkText(text, strategy, spans, top = 0) {
  const mentions = spans && toCodePointSpans(text, spans);
  const result = await requestJson("link", { strategy, top }, { text, mentions });
  return { topics: result.topics, mentions: toUtf16Spans(text, result.mentions) };
}

// The top candidates for a span of the CodeMirror document `doc`, on the assumption that the span is a mention.
export async function fetchCandidates(doc, { from, to }, strategy) {
  const contextStart = Math.max(0, from - CONTEXT_LENGTH);
  const context = doc.sliceString(contextStart, to + CONTEXT_LENGTH);
  const span = { from: from - contextStart, to: to - contextStart };
  const { mentions } = await linkText(context, strategy, [span], CANDIDATE_COUNT);
  return mentions[0].candidates;
}
