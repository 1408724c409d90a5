"""Per-token features for the mention detector."""

from functools import cached_property

import numpy as np

from topiclink.arrays import roll_rows
from topiclink.kb.kb import KB
from topiclink.kb.language_stats.stats import REFERENCE_CORPUS_SIZE, LanguageStats
from topiclink.linker.detection.aliases import compute_proper_fraction
from topiclink.ml.mlp import Features
from topiclink.text.batch import TokenBatch
from topiclink.text.languages import NAME_SUFFIXES, NON_NAME_WORDS, capitalises_nouns
from topiclink.text.tokens import CAPITAL, COMMA, JOINER, LOWER, NUMBER, SPACE, STOP, UPPER

WORD_FEATURES = (
    "capital", "upper", "number", "letters", "spaced_before", "joined_before", "initial", "spaced_after",
    "joined_after", "stop_after", "comma_after", "proper_share", "frequency", "first_name", "last_name", "before_names",
    "after_names", "acronym", "no_name", "suffix", "capital_elsewhere", "lower_elsewhere",
)  # fmt: skip
CASING_FEATURES = ("text_capitals", "common_capitals", "common_upper", "proper_lower", "nouns", "has_world")
# In a language that capitalises nouns, a KB identifies only about a third of the uses as a common noun.
_COMMON_NOUN_COUNT_FACTOR = 3
_MIN_CORPUS_WORDS = 1_000_000
MAX_PARTICLE_LENGTH = 3  # The maximum length of a particle inside a name, such as `of` or `van`.


class TokenFeatures:
    """Combines the KB's word counts with the pretrained ones. Arrays have the shape (token_count,).

    Training also simulates a KB without counts (`use_kb_counts=False`) and a language that capitalises nouns.
    """

    def __init__(
        self,
        kb: KB,
        tokens: TokenBatch,
        language_stats: LanguageStats | None = None,
        *,
        use_kb_counts: bool = True,
        simulate_capitalised_nouns: bool = False,
    ) -> None:
        self.tokens = tokens
        self.language_stats = language_stats or kb.language_stats
        self.capitalises_nouns = simulate_capitalised_nouns or capitalises_nouns(kb.language)
        keys, self._vocabulary_indices = tokens.vocabulary
        sample_tokens = np.empty(len(keys), np.intp)
        sample_tokens[self._vocabulary_indices] = np.arange(len(tokens))
        # Without pretrained counts, the usage is estimated from the words themselves.
        surface_forms = []
        if not self.language_stats.has_counts:
            surface_forms = [tokens.words[index] for index in sample_tokens.tolist()]
        # `_usage`, `_frequency` and the KB's counts have the shape (vocabulary_size,).
        self._usage = self.language_stats.get_word_usage(keys, surface_forms)
        _, kb_common_counts, kb_proper_counts = (
            counts.astype(np.float32) * use_kb_counts for counts in kb.get_phrase_counts(keys)
        )
        corpus_scale = REFERENCE_CORPUS_SIZE / max(kb.phrase_metadata.words, _MIN_CORPUS_WORDS)
        kb_frequency = np.log1p((kb_common_counts + kb_proper_counts) * corpus_scale)
        self._frequency = np.maximum(self.language_stats.to_log_frequency(self._usage.total), kb_frequency)

        common_counts = kb_common_counts[self._vocabulary_indices]
        if capitalises_nouns(kb.language):
            common_counts = _COMMON_NOUN_COUNT_FACTOR * (common_counts + tokens.get_determined_noun_mask(kb.language))
        common_counts = common_counts + self._usage.common[self._vocabulary_indices]
        proper_counts = (kb_proper_counts + self._usage.proper)[self._vocabulary_indices]
        self.proper_fractions = compute_proper_fraction(common_counts, proper_counts)
        self.is_first_name = (self._usage.first > 0.02 * self._usage.proper + 1)[self._vocabulary_indices]
        self.is_non_name_word = tokens.is_in_word_set(NON_NAME_WORDS)
        self.is_name_suffix = tokens.is_in_word_set(NAME_SUFFIXES)

    @cached_property
    def has_significant_capital(self) -> np.ndarray:
        """The capitalised words, without the common ones that open a sentence."""
        return self.tokens.is_capitalised & ~(self.tokens.is_sentence_initial & (self.proper_fractions < 0.3))

    @cached_property
    def is_certain_name(self) -> np.ndarray:
        """The capitalised words that are almost always proper nouns."""
        return (
            self.tokens.is_capitalised
            & (self.proper_fractions > 0.9)
            & (self.tokens.lengths > 2)
            & ~self.is_non_name_word
        )

    def bridge_particles(self, mask: np.ndarray) -> np.ndarray:
        """Extend `mask` (token_count,) over one or two short words between its tokens: Bank of the West."""
        tokens = self.tokens
        is_particle = (tokens.lengths <= MAX_PARTICLE_LENGTH) & tokens.is_attached
        can_end = mask & tokens.is_attached
        is_single_particle = is_particle & roll_rows(mask, 1) & roll_rows(can_end, -1)
        starts_particle_pair = is_particle & roll_rows(mask, 1) & roll_rows(is_particle, -1) & roll_rows(can_end, -2)
        return mask | is_single_particle | starts_particle_pair | roll_rows(starts_particle_pair, 1)

    def extract_features(self, token_indices: np.ndarray) -> Features:
        """Return `WORD_FEATURES`, each in the shape of `token_indices`."""
        tokens = self.tokens
        usage = self._usage
        vocabulary_indices = self._vocabulary_indices[token_indices]
        shapes = tokens.shapes[token_indices]
        gaps_before = tokens.gaps[token_indices]
        gaps_after = roll_rows(tokens.gaps, -1)[token_indices]
        is_inner_capital = tokens.is_capitalised & ~tokens.is_sentence_initial
        is_lower = tokens.shapes == LOWER

        def compute_rate(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
            """Return the root of the smoothed ratio of `counts` to `totals`, both of shape (vocabulary_size,)."""
            return np.sqrt(np.minimum(counts[vocabulary_indices] / (totals[vocabulary_indices] + 3), 1))

        def occurs_elsewhere(mask: np.ndarray) -> np.ndarray:
            """Return whether another occurrence of each word in its text is in `mask` (token_count,)."""
            return np.bincount(tokens.term_ids, mask)[tokens.term_ids[token_indices]] > mask[token_indices]

        return {
            "capital": shapes == CAPITAL,
            "upper": shapes == UPPER,
            "number": shapes == NUMBER,
            "letters": np.log(np.minimum(tokens.lengths[token_indices], 6)),
            "spaced_before": gaps_before == SPACE,
            "joined_before": gaps_before == JOINER,
            "initial": tokens.is_sentence_initial[token_indices],
            "spaced_after": gaps_after == SPACE,
            "joined_after": gaps_after == JOINER,
            "stop_after": gaps_after == STOP,
            "comma_after": gaps_after == COMMA,
            # The fraction of the word's uses that are as a proper noun.
            "proper_share": self.proper_fractions[token_indices],
            "frequency": self._frequency[vocabulary_indices],
            "first_name": compute_rate(usage.first, np.maximum(usage.proper, usage.first)),
            "last_name": compute_rate(usage.last, np.maximum(usage.proper, usage.last)),
            # How often the word precedes a name in the pretrained corpus, and how often it follows one.
            "before_names": compute_rate(usage.before_name, usage.total),
            "after_names": compute_rate(usage.after_name, usage.total),
            "acronym": compute_rate(usage.upper, usage.total),
            "no_name": self.is_non_name_word[token_indices],
            "suffix": self.is_name_suffix[token_indices],
            "capital_elsewhere": occurs_elsewhere(is_inner_capital),
            "lower_elsewhere": occurs_elsewhere(is_lower),
        }

    def extract_casing_features(self, token_indices: np.ndarray) -> Features:
        """Return `CASING_FEATURES`, each in the shape of `token_indices`: how informative capitals are there."""
        tokens = self.tokens
        is_common_word = (self.proper_fractions < 0.15) & ~tokens.is_sentence_initial & (tokens.lengths > 2)

        def compute_fraction(mask: np.ndarray, population: np.ndarray, segment_ids: np.ndarray) -> np.ndarray:
            """Return the smoothed fraction of `population` that is in `mask`, in each token's sentence or text."""
            fractions = np.bincount(segment_ids, mask & population) / (np.bincount(segment_ids, population) + 0.5)
            return fractions[segment_ids[token_indices]]

        capital_counts = np.minimum(np.bincount(tokens.text_indices, tokens.is_capitalised), 2)
        return {
            "text_capitals": capital_counts[tokens.text_indices[token_indices]],
            # The fraction of the sentence's common words that are capitalised, as in a headline.
            "common_capitals": compute_fraction(tokens.is_capitalised, is_common_word, tokens.sentence_ids),
            # The fraction of the sentence's words that are in upper case.
            "common_upper": compute_fraction(tokens.shapes == UPPER, tokens.lengths > 1, tokens.sentence_ids),
            # The fraction of the text's proper nouns that are in lower case.
            "proper_lower": compute_fraction(tokens.shapes == LOWER, self.proper_fractions > 0.85, tokens.text_indices),
            "nouns": np.full(len(token_indices), self.capitalises_nouns),
            # Whether the language has pretrained word counts.
            "has_world": np.full(len(token_indices), self.language_stats.has_counts),
        }
