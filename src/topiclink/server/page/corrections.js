// Converts the user's choices to CSV rules for `topiclink correct`.

const MAX_NEAR_WORDS = 3;
// UTF-16 units on either side of a mention in which its sentence is searched for.
const SENTENCE_WINDOW = 1000;
// Positions at which a spreadsheet would start a formula, as in the server's CSV writer. A spreadsheet that splits on
// semicolons or tabs starts a cell after those too.
const FORMULA_START = /^(?=[\t\r]|\s*[-=+@＝＋－＠])|(?<=[;\t\r\n])(?="*[-=+@＝＋－＠])/g;

const sentenceSegmenter = new Intl.Segmenter(undefined, { granularity: "sentence" });
const getEntityId = (mention) => mention.entity?.id ?? "";
const isCorrected = (mention) => mention.isChosen && !mention.deletedEntity;
const quoteCsvField = (value) => `"${value.replace(FORMULA_START, "'").replaceAll('"', '""')}"`;

// The lower-case words of the span's sentence, without the span itself.
function getContextWords(text, { from, to }) {
  const windowStart = Math.max(0, from - SENTENCE_WINDOW);
  const sentences = sentenceSegmenter.segment(text.slice(windowStart, to + SENTENCE_WINDOW));
  const { index, segment } = sentences.containing(from - windowStart);
  const sentenceStart = windowStart + index;
  const context = `${text.slice(sentenceStart, from)} ${text.slice(to, sentenceStart + segment.length)}`;
  return context.toLowerCase().match(/[\p{L}\p{M}]+/gu) ?? [];
}

// One rule for each corrected mention among `mentions`, which all have the same text.
// A rule applies to every occurrence of a name. If the name links to several entities, the rule is therefore restricted
// to the longest context words that occur with this entity only. It is null if there are no such words.
function buildRules(text, mentions) {
  const mentionsByEntity = Map.groupBy(mentions, getEntityId);
  const corrected = mentions.filter(isCorrected);
  if (mentionsByEntity.size === 1) return corrected.map((mention) => formatRule(mention, []));
  const getUniqueWords = (group) => [...new Set(group.flatMap((mention) => getContextWords(text, mention)))];
  // Each word's list has one element for each entity that it occurs with.
  const occurrencesByWord = Map.groupBy([...mentionsByEntity.values()].flatMap(getUniqueWords), (word) => word);
  return corrected.map((mention) => {
    const distinctiveWords = getUniqueWords([mention]).filter((word) => occurrencesByWord.get(word).length === 1);
    const nearWords = distinctiveWords.sort((a, b) => b.length - a.length).slice(0, MAX_NEAR_WORDS);
    return nearWords.length ? formatRule(mention, nearWords) : null;
  });
}

function formatRule(mention, nearWords) {
  const name = mention.text.replace(/\s+/g, " ");
  const fields = [name, getEntityId(mention), mention.entity ? "always" : "never", nearWords.join("|")];
  return fields.map(quoteCsvField).join(",");
}

// Returns `{csv, skippedCount}`, where `skippedCount` is the number of choices that no rule can express.
export function buildCorrectionsCsv(text, mentions) {
  const mentionsByName = Map.groupBy(mentions, (mention) => mention.text.toLowerCase());
  const rules = [...mentionsByName.values()].flatMap((group) => buildRules(text, group));
  const lines = new Set(["name,id,rule,near", ...rules.filter(Boolean)]);
  return { csv: `\ufeff${[...lines].join("\r\n")}\r\n`, skippedCount: rules.filter((rule) => !rule).length };
}
