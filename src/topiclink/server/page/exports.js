// Exports the text and its mentions as gold JSON Lines, as correction rules or as HTML with links.

import { buildCorrectionsCsv } from "./corrections.js";
import { createElement, formatCount } from "./dom.js";
import { getHttpUrl } from "./entity.js";
import { isRemoved } from "./mentions.js";
import { toCodePointSpans, wrapSpans } from "./offsets.js";

const HTML_STYLE = `body { max-width: 45em; margin: 2em auto; padding: 0 1em; font: 18px/1.6 system-ui, sans-serif }
p { white-space: pre-wrap } span { text-decoration: underline dotted }`;
// Valid in JSON strings, but some readers treat them as line breaks.
const UNICODE_LINE_BREAKS = /[\x85\u2028\u2029]/g;
const OBJECT_URL_LIFETIME_MS = 60_000;

// The first words of `text`, for use as a file name and a document id.
function createSlug(text) {
  const words = text.slice(0, 40).match(/[\p{L}\p{N}]+/gu);
  return words ? words.slice(0, 4).join("-").toLowerCase() : "text";
}

const escapeJsonCharacter = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

// Each exporter returns `{suffix, content, note}`: the end of the file name, the file's text, and an optional warning.

// Only the page reads `removed`, so that those links stay removed when the file is opened again.
function exportGold(text, mentions) {
  const goldMentions = mentions.filter((mention) => !isRemoved(mention));
  const goldSpans = toCodePointSpans(text, goldMentions);
  const record = {
    id: createSlug(text),
    text: text.toWellFormed(),
    mentions: goldSpans.map((span, index) => ({ ...span, gold: goldMentions[index].entity?.id ?? null })),
    removed: toCodePointSpans(text, mentions.filter(isRemoved)),
  };
  const line = JSON.stringify(record).replace(UNICODE_LINE_BREAKS, escapeJsonCharacter);
  return { suffix: ".jsonl", content: `${line}\n` };
}

function exportCorrections(text, mentions) {
  if (!mentions.some((mention) => mention.isChosen)) {
    throw new Error("There are no corrections yet. Change a link first.");
  }
  const { csv, skippedCount } = buildCorrectionsCsv(text, mentions);
  const skipped = formatCount(skippedCount, "choice");
  const note = `It lacks ${skipped} that no word of the sentence tells from another use of the name.`;
  return { suffix: "-corrections.csv", content: csv, note: skippedCount ? note : "" };
}

function exportHtml(text, mentions) {
  const createLink = ({ entity }, spanText) => {
    const href = getHttpUrl(entity);
    const title = [entity.title, entity.description].filter(Boolean).join(": ");
    return createElement(href ? "a" : "span", { href, title, "data-entity": entity.id }, spanText);
  };
  const linkedMentions = mentions.filter((mention) => mention.entity);
  const elements = [
    createElement("meta", { charset: "utf-8" }),
    createElement("meta", { name: "viewport", content: "width=device-width, initial-scale=1" }),
    createElement("title", {}, createSlug(text)),
    createElement("style", {}, HTML_STYLE),
    createElement("p", { dir: "auto" }, wrapSpans(text, linkedMentions, createLink)),
  ];
  const lines = ["<!doctype html>", ...elements.map((element) => element.outerHTML), ""];
  return { suffix: ".html", content: lines.join("\n") };
}

// The keys are the values of the export buttons in index.html.
const EXPORTERS = { gold: exportGold, corrections: exportCorrections, html: exportHtml };

// Starts the download, and returns a message for the user.
export function downloadExport(format, text, mentions) {
  const { suffix, content, note = "" } = EXPORTERS[format](text, mentions);
  const fileName = createSlug(text) + suffix;
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  createElement("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), OBJECT_URL_LIFETIME_MS);
  return `Exported ${fileName}. ${note}`;
}
