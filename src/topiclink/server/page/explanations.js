// User-facing descriptions of the strategy and feature names that the API returns.

const STRATEGY_DESCRIPTIONS = {
  ranker: "It weighs the name and its context, and has learnt how sure it can be.",
  prior: "The entity that the name most often links to, whatever the context.",
  bm25: "The best full-text match among the entities' names.",
  mention: "The text match whose vector is closest to that of the name.",
  sentence: "The text match whose vector is closest to that of the sentence.",
  concat: "The closest to the vectors of name and sentence, joined.",
  sum: "The closest to the vectors of name and sentence, added.",
  weighted: "The closest to the vectors of name and sentence, weighted 70 to 30.",
  nn: "The nearest of all entities by vector and spelling. It also understands a description.",
};

const FEATURE_DESCRIPTIONS = {
  correction: "A rule from topiclink correct decides this name",
  // For a wiki's entities.
  prior: "Share of this name's links that lead here",
  exact: "It has exactly this name",
  spelling: "Its title is spelt like the name",
  entity_links: "How often it is linked, on a log scale",
  near_words: "Its typical words stand near the name",
  wide_words: "The text has words of the pages that link to it",
  qualifier_words: "The text has the qualifier of its title",
  kind_fit: "The nearby words suit a thing of its kind",
  topic_fit: "The nearby words suit its topic",
  topic_of_others: "Its topic is that of the text's other entities",
  best_shared_pages: "A page links both to it and to the text's other entities",
  inherited_last: "A longer name in the text, which ends like this one, means it",
  inherited_first: "A longer name in the text, which starts like this one, means it",
  inherited_initials: "A name in the text with these initials means it",
  // For custom entities.
  identical: "It is listed under exactly this name",
  same_stems: "It has this name, apart from endings",
  cosine: "One of its names is spelt like this one",
  proper_share: "How often these words are a name, and not common words",
  fame: "The name is well known, perhaps for something else",
  shared_nearby: "Words of its description stand near the name",
  fit_nearby: "Its description suits the nearby words",
  sense_nearby: "The name's usual meaning suits the nearby words",
  named_elsewhere: "The text also calls it by another name",
  by_definition: "The text defines this acronym as its name",
  dates_agree: "The life dates in the text are its own",
  dates_differ: "The life dates in the text are not its own",
  taught_uses: "Your gold files use this name for it",
};

export const describeStrategy = (name) => STRATEGY_DESCRIPTIONS[name] ?? "";
export const describeFeature = (name) => FEATURE_DESCRIPTIONS[name] ?? name.replaceAll("_", " ");
