// Reads a user's file into a draft for the editor: plain text, HTML, or a JSON Lines document with gold annotations.

import { toUtf16Spans } from "./offsets.js";
import { sortSpans, spansOverlap } from "./spans.js";

const MAX_FILE_BYTES = 16_000_000;
const BLOCK_SELECTOR = "p, div, li, tr, h1, h2, h3, h4, h5, h6, blockquote, pre, section, article, dt, dd";
const ENCODINGS_BY_BOM = { "255,254": "utf-16le", "254,255": "utf-16be" };

const normalizeLineBreaks = (text) => text.replace(/\r\n?/g, "\n");

function decodeBytes(bytes) {
  const encoding = ENCODINGS_BY_BOM[bytes.subarray(0, 2).join()] ?? "utf-8";
  try {
    return { text: new TextDecoder(encoding, { fatal: true }).decode(bytes) };
  } catch {
    return {
      text: new TextDecoder("windows-1252").decode(bytes),
      note: "It is not UTF-8, and was read as Windows-1252.",
    };
  }
}

// A document from DOMParser runs no scripts and loads no resources.
function parseHtml(source) {
  const { body } = new DOMParser().parseFromString(source, "text/html");
  for (const hidden of body.querySelectorAll("script, style, noscript, template")) hidden.remove();
  for (const block of body.querySelectorAll(BLOCK_SELECTOR)) block.before("\n");
  for (const block of body.querySelectorAll(`${BLOCK_SELECTOR}, br`)) block.after("\n");
  for (const cell of body.querySelectorAll("td, th")) cell.after(" ");
  const text = body.textContent.replace(/[ \t]+/g, " ").replace(/ ?\n ?/g, "\n");
  return { text: text.replace(/\n{3,}/g, "\n\n").trim() };
}

function parseJsonLines(source) {
  const lines = source.split("\n");
  const firstIndex = lines.findIndex((line) => line.trim());
  try {
    const record = JSON.parse(lines[firstIndex]);
    if (typeof record.text !== "string") throw new Error('it has no "text"');
    const hasMoreRecords = lines.some((line, index) => index > firstIndex && line.trim());
    const note = hasMoreRecords && "Only its first document is shown.";
    return { text: record.text, choices: parseChoices(record), note };
  } catch (error) {
    throw new Error(`Line ${Math.max(firstIndex, 0) + 1} is no document: ${error.message}.`);
  }
}

// The first link result replaces the placeholder with the KB's entity.
function createPlaceholderEntity(id) {
  return id === null ? null : { id: `${id}`, title: `${id}`, description: "", topics: [] };
}

// The offsets of the returned choices refer to the text with normalized line breaks.
function parseChoices({ text, mentions = [], removed = [] }) {
  const annotated = mentions.filter((mention) => "gold" in mention);
  const spans = toUtf16Spans(text, [
    ...annotated.map(({ start, end, gold }) => ({ start, end, entity: createPlaceholderEntity(gold), isName: true })),
    ...removed.map(({ start, end }) => ({ start, end, entity: null, isName: false })),
  ]);
  if (!spans.every(({ from, to }) => from < to)) throw new Error("a mention lies outside its text");
  const sortedSpans = sortSpans(spans);
  if (sortedSpans.some((span, index) => index > 0 && spansOverlap(span, sortedSpans[index - 1]))) {
    throw new Error("its mentions overlap");
  }
  const normalizeOffset = (offset) =>
    text.includes("\r") ? normalizeLineBreaks(text.slice(0, offset)).length : offset;
  return sortedSpans.map((span) => ({ ...span, from: normalizeOffset(span.from), to: normalizeOffset(span.to) }));
}

function parseByExtension(fileName, source) {
  if (/\.(jsonl|ndjson)$/i.test(fileName)) return parseJsonLines(source);
  if (/\.html?$/i.test(fileName)) return parseHtml(source);
  return { text: source };
}

// Resolves to `{text, choices, notes}`, where `notes` are warnings for the user.
export async function readDraft(file) {
  if (file.size > MAX_FILE_BYTES) throw new Error("It is too large for the page. Use `topiclink link --input`.");
  const decoded = decodeBytes(new Uint8Array(await file.arrayBuffer()));
  const isBinary = /^%PDF-|\0/.test(decoded.text);
  if (isBinary) {
    throw new Error("The page opens plain text, HTML and JSON Lines. Paste the text, or use `topiclink link --input`.");
  }
  const { text, choices = [], note } = parseByExtension(file.name, decoded.text);
  return { text: normalizeLineBreaks(text), choices, notes: [decoded.note, note].filter(Boolean) };
}
