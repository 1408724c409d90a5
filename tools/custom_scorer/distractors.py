"""Generate ambiguous names and distractors: records that match a mention but are not the entity that it refers to."""

import re
import string
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from random import Random

import numpy as np

from tools.custom_scorer.augmentation import PLAIN_WORD
from tools.custom_scorer.wiki_texts import is_person_name
from topiclink.kb.kb import KB
from topiclink.linker.candidates.custom.similarity import compare_spellings
from topiclink.records import EntityRecord
from topiclink.text.hashing import hash_name, to_key_array
from topiclink.text.stemming import stem_word
from topiclink.text.titles import split_qualifier
from topiclink.text.words import split_words
from topiclink.training.custom_scorer import LabelledText

_MAX_SAMPLED_TEXTS = 4000
_MAX_NAME_LENGTH = 40  # In characters, exclusive.
# A name with this many occurrences in the reference corpus collides about half as often as the most frequent ones.
_HALF_SATURATION_COUNT = 100
_LAST_DIGIT = re.compile(r"\d(?=\D*$)")


class DistractorGenerator:
    """Draws names from `texts`, descriptions and types from `templates`, and qualifiers from `qualifiers`.

    A distractor has no id of its own until `assign_distractor_ids` is called.

    Attributes:
        words: Capitalised words of the texts that could be names. Each is repeated in proportion to its weight.
    """

    def __init__(
        self,
        kb: KB,
        texts: Sequence[LabelledText],
        templates: Sequence[EntityRecord],
        qualifiers: Sequence[str],
        rng: Random,
    ) -> None:
        self._kb = kb
        self._templates = templates
        self._qualifiers = qualifiers
        self._rng = rng
        sampled_texts = rng.sample(texts, min(len(texts), _MAX_SAMPLED_TEXTS))
        # The square root damps frequent words, an occurrence of which is less likely to refer to a user's entity.
        word_counts = Counter(word for text in sampled_texts for word in self.sample_name_words(text))
        self.words = [word for word, count in word_counts.items() for _ in range(round(count**0.5))]
        self._person_names = [name for name in list_mentioned_names(sampled_texts) if is_person_name(kb, name)]
        self._words_by_stem = defaultdict(set)
        for word in {word for text in sampled_texts for word in PLAIN_WORD.findall(text.text) if word.islower()}:
            self._words_by_stem[stem_word(word, kb.language)].add(word)

    def sample_name_words(self, text: LabelledText) -> list[str]:
        """Return up to three words that could name a product or a project: two capitalised ones, and any one."""
        words = PLAIN_WORD.findall(text.text)
        capitalised_words = [word for word in words if word.istitle()]
        pools = (capitalised_words, capitalised_words, words)
        return [self._rng.choice(pool).title() for pool in pools if pool]

    def sample_colliding_names(self, names: Iterable[str], max_probability: float) -> list[str]:
        """Sample from the distinct `names`. A name that is frequent in the language is more often a user's as well."""
        distinct_names = sorted(set(names))
        stats = self._kb.language_stats
        keys = to_key_array(map(hash_name, distinct_names))
        counts = np.maximum(stats.get_word_usage(keys, distinct_names).total, 10 * stats.get_name_counts(keys))
        reference_counts = np.expm1(stats.to_log_frequency(counts))
        return [
            name
            for name, count in zip(distinct_names, reference_counts, strict=True)
            if self._rng.random() < max_probability * (count + 2) / (count + _HALF_SATURATION_COUNT)
        ]

    def rename_record(self, record: EntityRecord, is_person: bool) -> EntityRecord:
        """Give `record` an ambiguous name: another person's, a word of the texts, a product code or an acronym."""
        rng = self._rng
        if is_person:
            name = rng.choice(self._person_names)
        elif rng.random() < 0.75:
            name = rng.choice(self.words)
        elif rng.random() < 0.7:
            code = self._sample_product_code()
            word = rng.choice(self.words)
            name = rng.choice((code, code, f"{code} {word}"))
        else:
            alphabet = string.ascii_uppercase if rng.random() < 0.6 else "bcdfgkmprstvx8"
            name = "".join(rng.choices(alphabet, k=rng.randint(2, 4)))
        match_mode = "context" if rng.random() < 0.15 else ""
        return replace(record, name=name, aliases=(), match=match_mode)

    def _sample_product_code(self) -> str:
        rng = self._rng
        letters = "".join(rng.choices(string.ascii_uppercase, k=rng.randint(1, 3)))
        separator = rng.choice(("", "-", " "))
        number = rng.randrange(10 ** rng.randint(1, 4))
        return f"{letters}{separator}{number}"

    def make_distractor(self, name: str, *, may_require_context: bool = False) -> EntityRecord:
        """Return a record with `name` and an unrelated description and type."""
        rng = self._rng
        match_mode = "context" if may_require_context and rng.random() < 0.4 else ""
        # If no distractor had a qualifier, the network would learn that a record with one is correct.
        if self._qualifiers and not name.endswith(")") and rng.random() < 0.08:
            name = f"{name} ({rng.choice(self._qualifiers)})"
        template = rng.choice(self._templates)
        return EntityRecord("", name, description=template.description, type=template.type, match=match_mode)

    def make_similar_name(self, name: str) -> str:
        """Return the name of another person or product model, which differs from `name` in one word or digit."""
        rng = self._rng
        if digit := _LAST_DIGIT.search(name):
            new_digit = (int(digit[0]) + rng.randint(1, 9)) % 10
            return f"{name[: digit.start()]}{new_digit}{name[digit.end() :]}"
        words = name.split()
        if not is_person_name(self._kb, name):
            new_word = rng.choice(self.words)
            words[rng.randrange(len(words))] = new_word
        elif rng.random() < 0.3:
            words[-1] = rng.choice(self._person_names).split()[-1]
        else:
            words[0] = self._sample_other_first_name(words[0])
        similar_name = " ".join(words)
        return similar_name if similar_name != name else f"{name} Group"

    def _sample_other_first_name(self, first_name: str) -> str:
        other_names = sorted({name.split()[0] for name in self._person_names} - {first_name})
        similar_names = [
            name for name in other_names if name[:3] == first_name[:3] and abs(len(name) - len(first_name)) <= 2
        ]
        return self._rng.choice(similar_names if similar_names and self._rng.random() < 0.5 else other_names)

    def make_term_distractors(self, text: LabelledText, concepts: Sequence[EntityRecord]) -> list[EntityRecord]:
        """Rename one of `concepts` to resemble words of `text`: as a homonym, an acronym, or a word with their stem."""
        rng = self._rng
        concept = rng.choice(concepts)
        words = [word for word in split_words(text.text) if word.islower()]
        if not words:
            return []
        homonym = rng.choice(words)
        qualifier = split_qualifier(concept.name)[1] or next(iter(concept.description.split()), "law")
        acronym = min(rng.sample(words, min(len(words), 3)), key=len).upper()
        long_form = f"{concept.name} {rng.choice(self.words).lower()}"
        language = self._kb.language
        same_stem_words = [
            other_word
            for word in words
            for other_word in sorted(self._words_by_stem.get(stem_word(word, language), ()))
            if compare_spellings(word, other_word, language).other_word and other_word not in words
        ]
        return [
            replace(concept, name=f"{homonym} ({qualifier})"),
            replace(concept, name=long_form, aliases=(acronym, *concept.aliases)),
            *(replace(concept, name=word) for word in rng.sample(same_stem_words, min(len(same_stem_words), 2))),
        ]


def list_mentioned_names(texts: Iterable[LabelledText], excluded_ids: Container[str] = ()) -> list[str]:
    """Return the text of each capitalised mention in `texts`, except those of `excluded_ids`."""
    names = (
        text.text[start:end]
        for text in texts
        for (start, end), entity_id in text.labels.items()
        if entity_id not in excluded_ids
    )
    return [name for name in names if name[0].isupper() and len(name) < _MAX_NAME_LENGTH]


def assign_distractor_ids(distractors: Iterable[EntityRecord]) -> list[EntityRecord]:
    return [replace(distractor, id=f"distractor {index}") for index, distractor in enumerate(distractors)]


def is_distractor(record: EntityRecord) -> bool:
    """The id of a wiki's entity is its row."""
    return not record.id.isdigit()
