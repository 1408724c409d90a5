"""The features of a custom entity that depend on the text: the form of the mention, and its context."""

from functools import cached_property

import numpy as np

from topiclink.arrays import compute_group_max, roll_rows
from topiclink.kb.schema import WIKI_TYPES
from topiclink.linker.candidates.custom.descriptions import Descriptions
from topiclink.linker.candidates.custom.mention_context import WINDOW_TOKENS, MentionContext, compute_prefix_sums
from topiclink.linker.entity_types.mentions import MentionTypes
from topiclink.linker.entity_types.model import TypeModel, list_pretrained_languages
from topiclink.ml.mlp import Features
from topiclink.text.hashing import hash_phrases
from topiclink.text.languages import NON_NAME_WORDS
from topiclink.text.tokens import BREAK, COMMA, JOINER, NUMBER, SPACE

_SIDES = ("before", "after")
MENTION_FEATURES = (
    "words", "letters", "lower", "upper", "initial", "coded", "uncased_text", "headline", "text_words", "has_counts",
    "inflects_names",
    "frequency", "common_frequency", "proper_share", "upper_share", "first_name", "last_name", "fame", "common_phrase",
    "lower_elsewhere", "proper_elsewhere", "repeats", "part_of_longer_name",
    "sense_nearby", "sense_in_text", "has_sense", "no_name",
    *(f"{side}_{name}" for side in _SIDES for name in (
        "nothing", "joined", "comma", "capital", "proper", "personal", "number", "frequency", "beside_names", "phrase",
        "name",
    )),
)  # fmt: skip
_DESCRIPTION_FEATURES = ("shared_nearby", "shared_in_text", "fit_nearby", "fit_in_text", "closest_word", "close_words")
# `..._behind` is the margin by which a feature is below its maximum among the mention's candidates.
FIT_FEATURES = (
    *_DESCRIPTION_FEATURES, *(f"{name}_behind" for name in _DESCRIPTION_FEATURES), "described", "undescribed",
    "fit_with_sense", "dates_agree", "dates_differ",
    "type_of_name", "type_of_context", "type_certainty", "like_a_person",
)  # fmt: skip
POPULARITY_FEATURES = ("entity_fame", "fame_behind", "sense_of_name", "entity_sense_in_text")
# In tokens on each side of a mention.
_SIMILAR_WORD_WINDOW = 10
_HEADLINE_WINDOW = 6
_SIMILARITY_CHUNK_PAIRS = 2000  # Bounds the memory of the word-by-word similarity matrices.


class ContextFeatureExtractor(MentionContext):
    """Extracts the features of the mentions, and of pairs of a mention and an entity.

    The arguments `mention_indices` and `entity_indices`, which index `Descriptions`, have the shape (pair_count,), and
    so have the features that are computed for them. A name vector is the mean vector of the words that surround the
    name in the pretrained corpus.
    """

    def extract_mention_features(self) -> Features:
        """Return `MENTION_FEATURES`, each of shape (mention_count,)."""
        usage = self._stats.usage
        starts, ends = self._mentions.tokens
        return {
            **self._extract_form_features(),
            **self._extract_corpus_features(),
            **self._extract_text_features(),
            **self._extract_neighbour_features(
                "before", starts - 1, starts, starts, usage.before_name, usage.first_name_score
            ),
            **self._extract_neighbour_features("after", ends, ends - 1, ends, usage.after_name, usage.last_name_score),
        }

    def _average_over_mentions(self, values: np.ndarray) -> np.ndarray:
        """Return the mean (mention_count,) of `values` (token_count,) over the tokens of each mention."""
        starts, ends = self._mentions.tokens
        prefix_sums = compute_prefix_sums(values)
        return (prefix_sums[ends] - prefix_sums[starts]) / self._mentions.token_counts

    def _extract_form_features(self) -> Features:
        """Return features (mention_count,) of the length and case of each mention."""
        stats = self._stats
        token_counts = self._mentions.token_counts
        average = self._average_over_mentions
        return {
            "words": np.log(token_counts),
            "letters": np.log((average(stats.lengths) + 1) * token_counts - 1).clip(max=4),
            "lower": average(stats.is_lower),
            "upper": average(stats.is_upper),
            # Whether the case of the first word is uninformative, as at the start of a sentence.
            "initial": stats.is_case_uninformative[self._mentions.tokens.starts],
            # The fractions of numeric tokens, and of `NON_NAME_WORDS`.
            "coded": average(stats.tokens.shapes == NUMBER),
            "no_name": average(stats.tokens.is_in_word_set(NON_NAME_WORDS) & ~stats.is_upper),
        }

    def _extract_corpus_features(self) -> Features:
        """Return features (mention_count,) of each mention's words in the pretrained language statistics."""
        stats = self._stats
        language_stats = stats.language_stats
        usage = stats.usage
        starts, ends = self._mentions.tokens
        average = self._average_over_mentions
        name_frequencies = language_stats.to_log_frequency(10 * language_stats.get_name_counts(self._keys))
        return {
            "has_counts": np.full(len(starts), language_stats.has_counts),
            "inflects_names": np.full(len(starts), language_stats.inflects_names),
            "frequency": average(language_stats.to_log_frequency(usage.total)),
            "common_frequency": average(language_stats.to_log_frequency(usage.common)),
            "proper_share": average(usage.proper_noun_fraction),
            "upper_share": average(usage.upper / (usage.total + 1)),
            "first_name": usage.first_name_score[starts],
            "last_name": usage.last_name_score[ends - 1],
            # The frequency of the phrase as a name. It is 0 for German nouns, many of which were counted as names.
            "fame": name_frequencies * (average(stats.is_capitalised_noun) < 1),
            # The frequency of the phrase as a lower-case bigram.
            "common_phrase": language_stats.to_log_frequency(10 * language_stats.get_bigram_counts(self._keys)),
            # The cosine of the name vector with the window and with the whole text, and whether there is such a vector.
            "sense_nearby": np.vecdot(self._name_vectors, self._nearby_vectors),
            "sense_in_text": np.vecdot(self._name_vectors, self._text_vectors),
            "has_sense": self._name_vectors.any(1),
        }

    def _extract_text_features(self) -> Features:
        """Return features (mention_count,) of each mention's text, and of the name's other occurrences in it."""
        stats = self._stats
        mentions = self._mentions
        tokens = stats.tokens
        last_tokens = mentions.tokens.ends - 1
        # Equal words, and equal names, share an id only within one text.
        term_ids = np.unique(tokens.keys + tokens.text_indices.astype(np.uint64), return_inverse=True)[1]
        name_ids = np.unique(self._keys + mentions.text_indices.astype(np.uint64), return_inverse=True)[1]

        def count_elsewhere(mask: np.ndarray) -> np.ndarray:
            """Return the log count of the other occurrences of each mention's last word in `mask` (token_count,)."""
            return np.log1p((np.bincount(term_ids, mask)[term_ids] - mask)[last_tokens])

        is_common_word = stats.usage.proper_noun_fraction < 0.3
        expects_lower_case = is_common_word & ~tokens.is_sentence_initial & ~stats.is_capitalised_noun
        capitalised_counts, lower_counts = (
            self._sum_window(compute_prefix_sums(expects_lower_case & case_mask), _HEADLINE_WINDOW)
            for case_mask in (tokens.is_capitalised, stats.is_lower)
        )
        has_name_case = stats.is_capitalised & ~stats.is_case_uninformative
        follows_name = roll_rows(has_name_case, 1) & (tokens.gaps == SPACE)
        is_in_multiword_name = follows_name | roll_rows(follows_name, -1)
        return {
            "uncased_text": stats.is_uncased_text[mentions.text_indices],
            # The fraction of the common words near the mention that are capitalised.
            "headline": capitalised_counts / (capitalised_counts + lower_counts + 0.5),
            "text_words": np.log1p(self._text_ends - self._text_starts - mentions.token_counts).clip(max=7),
            "lower_elsewhere": count_elsewhere(stats.is_lower),
            "proper_elsewhere": count_elsewhere(has_name_case),
            "repeats": np.log(np.bincount(name_ids))[name_ids],
            "part_of_longer_name": count_elsewhere(is_in_multiword_name) * (mentions.token_counts == 1),
        }

    def _extract_neighbour_features(
        self,
        side: str,
        neighbour_tokens: np.ndarray,
        edge_tokens: np.ndarray,
        gap_indices: np.ndarray,
        name_adjacency_counts: np.ndarray,
        person_name_scores: np.ndarray,
    ) -> Features:
        """Return features (mention_count,) of the token on one `side` of each mention.

        Args:
            side: `before` or `after`.
            neighbour_tokens: Shape (mention_count,). The index of that token, which may be outside the text.
            edge_tokens: Shape (mention_count,). The index of the mention's token that is next to it.
            gap_indices: Shape (mention_count,). The index in `tokens.gaps` of the gap between the two.
            name_adjacency_counts: Shape (token_count,). How often the corpus has each word on this side of a name.
            person_name_scores: Shape (token_count,). Each word's score as a first name (`before`) or a last name.
        """
        stats = self._stats
        tokens = stats.tokens
        language_stats = stats.language_stats
        usage = stats.usage
        starts, ends = self._mentions.tokens
        is_in_text = (neighbour_tokens >= self._text_starts) & (neighbour_tokens < self._text_ends)
        neighbour_tokens = np.where(is_in_text, neighbour_tokens, edge_tokens)
        gaps = np.where(is_in_text, tokens.gaps[np.where(is_in_text, gap_indices, edge_tokens)], BREAK)
        is_attached = gaps <= JOINER
        has_comma = gaps == COMMA
        may_extend_name = is_attached | has_comma
        is_capitalised = stats.is_capitalised[neighbour_tokens] & ~stats.is_capitalised_noun[neighbour_tokens]
        capital_weights = np.where(stats.is_case_uninformative[neighbour_tokens], 0.5, 1)
        neighbour_counts = usage.total[neighbour_tokens]

        bigram_starts = np.minimum(neighbour_tokens, edge_tokens)
        bigram_keys = hash_phrases(tokens.keys, bigram_starts, bigram_starts + 1 + is_in_text)
        bigram_fractions = language_stats.get_bigram_counts(bigram_keys) / (usage.total[edge_tokens] + 5)
        extended_keys = hash_phrases(
            tokens.keys, np.minimum(neighbour_tokens, starts), np.maximum(neighbour_tokens + 1, ends)
        )
        features = {
            # Whether punctuation, a line break or the end of the text is on this side.
            "nothing": ~is_attached,
            "joined": gaps == JOINER,
            "comma": has_comma,
            "capital": (is_capitalised & may_extend_name) * capital_weights,
            "proper": usage.proper_noun_fraction[neighbour_tokens] * may_extend_name,
            "personal": person_name_scores[neighbour_tokens] * is_attached,
            "number": (tokens.shapes[neighbour_tokens] == NUMBER) & is_attached,
            "frequency": language_stats.to_log_frequency(neighbour_counts) * is_attached,
            "beside_names": np.sqrt(name_adjacency_counts[neighbour_tokens] / (neighbour_counts + 5)) * is_attached,
            # How often the edge token forms a lower-case bigram with the neighbour.
            "phrase": np.sqrt(bigram_fractions).clip(max=1) * is_attached,
            # How often the mention together with the neighbour is a name.
            "name": np.log1p(language_stats.get_name_counts(extended_keys)) * may_extend_name,
        }
        return {f"{side}_{name}": values for name, values in features.items()}

    def extract_fit_features(
        self, mention_indices: np.ndarray, entity_indices: np.ndarray, descriptions: Descriptions
    ) -> Features:
        """Return `FIT_FEATURES`: how well the description, dates and type fit the context."""
        # Shapes (pair_count, word_count), and (pair_count, dimensions) for the vectors.
        word_weights = descriptions.weights[entity_indices]
        distances = self._compute_distances(mention_indices, descriptions.stems[entity_indices])
        description_vectors = descriptions.mean_vectors[entity_indices]
        max_similarities, mean_similarities = self._compute_word_similarities(
            mention_indices, entity_indices, descriptions
        )
        features = {
            # The weight of the description's stems that occur in the window, and in the text.
            "shared_nearby": np.log1p((word_weights * (distances <= WINDOW_TOKENS)).sum(1)),
            "shared_in_text": np.log1p((word_weights * np.isfinite(distances)).sum(1)),
            # The cosine of the description with the window, and with the text.
            "fit_nearby": np.vecdot(description_vectors, self._nearby_vectors[mention_indices]),
            "fit_in_text": np.vecdot(description_vectors, self._text_vectors[mention_indices]),
            "closest_word": max_similarities,
            "close_words": mean_similarities,
        }
        for name in _DESCRIPTION_FEATURES:
            # Adding 1 makes the cosines non-negative, since `compute_group_max` starts from 0.
            shifted_maxima = compute_group_max(features[name] + 1, mention_indices, len(self._mentions))
            features[f"{name}_behind"] = shifted_maxima[mention_indices] - features[name] - 1
        total_weights = word_weights.sum(1)
        return {
            **features,
            "described": np.log1p(total_weights),
            "undescribed": total_weights == 0,
            **self._extract_type_features(mention_indices, descriptions.types[entity_indices]),
            # The cosine of the description with the mention's name vector.
            "fit_with_sense": np.vecdot(description_vectors, self._name_vectors[mention_indices]),
            **self._extract_date_features(mention_indices, descriptions.years[entity_indices]),
        }

    def _extract_date_features(self, mention_indices: np.ndarray, entity_years: np.ndarray) -> Features:
        """Compare the life dates `entity_years` (pair_count, 2) with those at the mention. An unknown year is 0."""
        mention_years = self._collect_years(mention_indices[entity_years[:, 0] > 0])[mention_indices]
        has_mention_year = mention_years > 0
        is_entity_year = (entity_years[:, :, None] == mention_years[:, None]).any(1)
        comparable_counts = np.minimum((entity_years > 0).sum(1), has_mention_year.sum(1))
        matching_counts = (is_entity_year & has_mention_year).sum(1)
        return {"dates_agree": matching_counts, "dates_differ": matching_counts < comparable_counts}

    def extract_popularity_features(
        self, mention_indices: np.ndarray, entity_indices: np.ndarray, name_keys: np.ndarray
    ) -> Features:
        """Return `POPULARITY_FEATURES`: corpus statistics of the entities' full names `name_keys` (entity_count,).

        They apply only where the mention is another name of the entity, such as `Reagan`.
        """
        language_stats = self._stats.language_stats
        is_other_name = name_keys[entity_indices] != self._keys[mention_indices]
        name_frequencies = language_stats.to_log_frequency(10 * language_stats.get_name_counts(name_keys))
        popularity = name_frequencies[entity_indices] * is_other_name
        max_popularity = compute_group_max(popularity, mention_indices, len(self._mentions))
        entity_vectors = language_stats.get_name_context_vectors(name_keys)[entity_indices]
        return {
            "entity_fame": popularity,
            "fame_behind": max_popularity[mention_indices] - popularity,
            # The cosine of the full name's vector with the mention's name vector, and with the text.
            "sense_of_name": np.vecdot(entity_vectors, self._name_vectors[mention_indices]) * is_other_name,
            "entity_sense_in_text": np.vecdot(entity_vectors, self._text_vectors[mention_indices]) * is_other_name,
        }

    def _extract_type_features(self, mention_indices: np.ndarray, entity_types: np.ndarray) -> Features:
        """Compare `entity_types` (pair_count, type_count) with the types that the name and its context predict."""
        if self._stats.language in list_pretrained_languages():
            name_types = self._mention_types.probabilities[mention_indices]
            context_types = self._mention_types.by_context[mention_indices]
        else:
            # English weights would misread the words, so the model is not run and all types are equally probable.
            entity_types = name_types = context_types = np.full_like(entity_types, 1 / entity_types.shape[1])
        return {
            "type_of_name": np.log(np.vecdot(name_types, entity_types) + 0.01),
            "type_of_context": np.log(np.vecdot(context_types, entity_types) + 0.01),
            "type_certainty": entity_types.max(1),
            "like_a_person": entity_types[:, WIKI_TYPES.index("person")],
        }

    @cached_property
    def _mention_types(self) -> MentionTypes:
        model = TypeModel.load_pretrained(self._stats.language)
        return MentionTypes(
            model, self._stats.passages.type_extractor, self._mentions.tokens, self._mentions.text_indices
        )

    @cached_property
    def _stem_occurrences(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct stems (stem_count,), and sorted (stem, token) keys between two sentinels (token_count + 2,)."""
        stride = len(self._stats.tokens) + 1
        vocabulary, stem_indices = np.unique(self._stats.stems, return_inverse=True)
        keys = np.sort(stem_indices * stride + np.arange(stride - 1))
        return vocabulary, np.concatenate([[-stride], keys, [(len(vocabulary) + 1) * stride]])

    def _compute_distances(self, mention_indices: np.ndarray, stems: np.ndarray) -> np.ndarray:
        """Return the token distance from each mention to each of `stems` (pair_count, word_count), or infinity."""
        vocabulary, occurrences = self._stem_occurrences
        stride = len(self._stats.tokens) + 1
        stem_ids = np.minimum(np.searchsorted(vocabulary, stems), len(vocabulary) - 1)
        pair_indices, columns = np.nonzero(vocabulary[stem_ids] == stems)
        hit_mentions = mention_indices[pair_indices]
        stem_offsets = stem_ids[pair_indices, columns] * stride
        starts = self._mentions.tokens.starts[hit_mentions]
        ends = self._mentions.tokens.ends[hit_mentions]
        # These token indices are outside the mention's text if the stem has no occurrence on that side.
        previous_tokens = occurrences[np.searchsorted(occurrences, stem_offsets + starts) - 1] - stem_offsets
        next_tokens = occurrences[np.searchsorted(occurrences, stem_offsets + ends)] - stem_offsets
        distances = np.full(stems.shape, np.inf, np.float32)
        distances[pair_indices, columns] = np.minimum(
            np.where(previous_tokens >= self._text_starts[hit_mentions], starts - previous_tokens, np.inf),
            np.where(next_tokens < self._text_ends[hit_mentions], next_tokens - ends + 1, np.inf),
        )
        return distances

    def _compute_word_similarities(
        self, mention_indices: np.ndarray, entity_indices: np.ndarray, descriptions: Descriptions
    ) -> np.ndarray:
        """Return the maximum and mean similarity (2, pair_count) of nearby words to those of the description."""
        stats = self._stats
        mentions = self._mentions
        # Shape (mention_count, window_size).
        window_tokens = np.hstack(
            [
                mentions.tokens.starts[:, None] + np.arange(-_SIMILAR_WORD_WINDOW, 0),
                mentions.tokens.ends[:, None] + np.arange(_SIMILAR_WORD_WINDOW),
            ]
        )
        is_in_text = (window_tokens >= self._text_starts[:, None]) & (window_tokens < self._text_ends[:, None])
        window_tokens = np.where(is_in_text, window_tokens, 0)
        window_weights = stats.weights[window_tokens] * is_in_text
        similarities = np.zeros((2, len(mention_indices)), np.float32)
        described_pairs = np.flatnonzero(descriptions.mean_vectors[entity_indices].any(1))
        for chunk in np.array_split(described_pairs, len(described_pairs) // _SIMILARITY_CHUNK_PAIRS + 1):
            chunk_mentions = mention_indices[chunk]
            chunk_entities = entity_indices[chunk]
            chunk_weights = window_weights[chunk_mentions]
            window_vectors = stats.vectors[window_tokens[chunk_mentions]]
            # Shape (chunk_size, word_count, window_size).
            cosines = descriptions.vectors[chunk_entities] @ window_vectors.transpose(0, 2, 1)
            best_cosines = (cosines * np.sqrt(descriptions.weights[chunk_entities])[:, :, None]).max(1)
            similarities[0, chunk] = (best_cosines * np.sqrt(chunk_weights)).max(1)
            similarities[1, chunk] = (best_cosines * chunk_weights).sum(1) / (chunk_weights.sum(1) + 0.5)
        return similarities

    def _collect_years(self, mention_indices: np.ndarray) -> np.ndarray:
        """Return the life dates (mention_count, 2) in or after the mentions `mention_indices`, and 0 elsewhere."""
        years = np.zeros((len(self._mentions), 2), np.int32)
        for mention_index in np.unique(mention_indices).tolist():
            mention_years = self._parse_years(mention_index)
            years[mention_index, : len(mention_years)] = mention_years
        return years
