"""Simulate custom KBs from a wiki's entities, each with real texts in which most mentions are then NIL.

A wiki's names are less ambiguous than those of users. Some entities are therefore renamed to a common word or a
well-known name, both in the KB and in the texts, and distractors with other descriptions get names from the texts.

The literal probabilities and sizes in this package are the parameters of the simulation. They and the order of the
random draws determine the pretrained weights.
"""

import string
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from random import Random

from tools.custom_scorer.augmentation import TextAugmenter
from tools.custom_scorer.distractors import (
    DistractorGenerator,
    assign_distractor_ids,
    is_distractor,
    list_mentioned_names,
)
from tools.custom_scorer.wiki_texts import is_person_name
from topiclink.kb.kb import KB
from topiclink.records import EntityRecord, Span
from topiclink.text.hashing import hash_name, to_key_array
from topiclink.text.titles import remove_qualifier, split_qualifier
from topiclink.text.words import fold_word, split_words
from topiclink.training.custom_scorer import LabelledText

_INFLECTION_PROBABILITY = 0.35
# The probabilities that a running text and a query, which is a name alone, get another case.
_TEXT_RECASING_PROBABILITY = 0.12
_QUERY_RECASING_PROBABILITY = 0.3


@dataclass
class Simulation:
    """A custom KB with labelled texts.

    Attributes:
        records: The KB's entities, including distractors.
        texts: The texts to link.
        original_case_texts: The same texts before their case was changed.
        genuine_ids: The entities that have their real names from the wiki.
        inflects_names: Whether the simulation stands for a language in which names take suffixes.
    """

    records: list[EntityRecord]
    texts: list[LabelledText]
    original_case_texts: list[LabelledText]
    genuine_ids: set[str]
    inflects_names: bool = False


class Simulator:
    """Creates simulations of four kinds of KB.

    Args:
        kb: The wiki.
        named_entities: The wiki's reduced entities that have proper names, by id, in the order of their rows.
        concepts: Its other reduced entities, by id.
        described_ids: The entities that have a description in the wiki.
        unbiased_ids: The entities that were sampled independently of `texts`.
        texts: All labelled texts of the wiki's held-out pages.
        rng: The source of all random draws.
    """

    def __init__(
        self,
        kb: KB,
        named_entities: dict[str, EntityRecord],
        concepts: dict[str, EntityRecord],
        described_ids: set[str],
        unbiased_ids: set[str],
        texts: Sequence[LabelledText],
        rng: Random,
    ) -> None:
        self._kb = kb
        self._named_entities = named_entities
        self._concepts = concepts
        self._described_ids = described_ids
        self._rng = rng
        self._unbiased_records = [record for record in named_entities.values() if record.id in unbiased_ids]

        # Half of the distractors' descriptions are those of mentioned entities, and half those of any with a page.
        mentioned_records = [record for text in texts for record in _list_mentioned_records([text], named_entities)]
        described_records = [record for record in named_entities.values() if record.id in described_ids]
        templates = mentioned_records + rng.choices(described_records or mentioned_records, k=len(mentioned_records))
        templates = [record for record in templates if record.description]
        qualifiers = [split_qualifier(record.name)[1] for record in self._unbiased_records if record.name.endswith(")")]
        self._distractor_generator = DistractorGenerator(kb, texts, templates, qualifiers, rng)
        self._augmenter = TextAugmenter(kb.language_stats, self._distractor_generator.words, rng)

    def simulate_authority_file(self, texts: Sequence[LabelledText], size: int, only_popular: bool) -> Simulation:
        """Simulate a KB of `size` named entities that were chosen independently of `texts`."""
        rng = self._rng
        generator = self._distractor_generator
        pool = self._unbiased_records[: 2 * size] if only_popular else self._unbiased_records
        records = rng.sample(pool, min(size, len(pool)))
        # A partial dump has few of the songs, ships and journals that are named after a well-known entity.
        nil_names = list_mentioned_names(texts, excluded_ids={record.id for record in records})
        distractors = [generator.make_distractor(name) for name in generator.sample_colliding_names(nil_names, 0.06)]
        records = self._subsample_aliases(records, max_aliases=rng.choice((0, 2)))
        records += assign_distractor_ids(distractors)
        return self._build_simulation(records, texts, given_spans_probability=0.5, query_draws_per_text=0.5)

    def simulate_vocabulary(self, texts: Sequence[LabelledText], size: int) -> Simulation:
        """Simulate a thesaurus with `size` random concepts and some of the entities that `texts` mention."""
        rng = self._rng
        all_concepts = list(self._concepts.values())
        mentioned_concepts = [record for record in _list_mentioned_records(texts, self._concepts) if rng.random() < 0.6]
        random_concepts = rng.sample(all_concepts, min(size, len(all_concepts)))
        concepts_by_id = {record.id: record for record in mentioned_concepts + random_concepts}
        convert_case = rng.choice((str.lower, lambda name: name[:1].upper() + name[1:], string.capwords))
        is_subject = rng.random() < 0.85
        has_descriptions = rng.random() < 0.3
        concepts = self._subsample_aliases(concepts_by_id.values(), max_aliases=rng.choice((0, 3, 20, 20)))

        distractors = []
        for text in texts:
            if rng.random() < 0.15:
                distractors += self._distractor_generator.make_term_distractors(text, all_concepts)
        terms = []
        for record in concepts + assign_distractor_ids(distractors):
            aliases = tuple(alias if alias.isupper() else convert_case(alias) for alias in record.aliases)
            terms.append(replace(record, name=convert_case(record.name), aliases=aliases))

        # Subject headings include named entities too.
        named_fraction = rng.choice((0, 0.1, 0.3))
        named_records = [
            record for record in _list_mentioned_records(texts, self._named_entities) if rng.random() < named_fraction
        ]
        records = [
            replace(record, description=record.description if has_descriptions else "", type="", subject=is_subject)
            for record in terms + self._subsample_aliases(named_records, max_aliases=2)
        ]
        simulation = self._build_simulation(records, texts, given_spans_probability=0.3, query_draws_per_text=3)
        simulation.inflects_names = rng.random() < _INFLECTION_PROBABILITY
        return simulation

    def simulate_missing_terms(self, size: int, query_count: int) -> Simulation:
        """Simulate a thesaurus of `size` concepts, with `query_count` queries for concepts that it lacks."""
        simulation = self.simulate_vocabulary([], size)
        missing_concepts = [record for record in self._concepts.values() if record.id not in simulation.genuine_ids]
        queried_concepts = self._rng.sample(missing_concepts, min(query_count, len(missing_concepts)))
        queries = [_make_query(remove_qualifier(record.name), record.id) for record in queried_concepts]
        simulation.original_case_texts = queries
        simulation.texts = [self._augmenter.change_case(query, _QUERY_RECASING_PROBABILITY) for query in queries]
        return simulation

    def simulate_entity_list(self, texts: Sequence[LabelledText], size: int) -> Simulation:
        """Simulate a company's or an archive's list: some entities that `texts` mention, and `size` random ones."""
        rng = self._rng
        mentioned_records = self._sample_mentioned_records(texts)
        has_life_dates = rng.random() < 0.3
        has_types = rng.random() < 0.6
        renaming_probability = rng.choice((0.1, 0.3, 0.5))
        has_descriptions = rng.random() < 0.75
        if not has_descriptions:
            # A well-known name that is listed without a description nearly always refers to the well-known entity.
            renaming_probability *= 0.03

        records_by_id = {}
        new_names = {}
        person_ids = set()
        distractors = []
        for record in mentioned_records:
            is_person = is_person_name(self._kb, remove_qualifier(record.name))
            if is_person:
                person_ids.add(record.id)
            if rng.random() < 0.7:
                record = replace(record, name=remove_qualifier(record.name))
            if rng.random() < renaming_probability:
                record = self._distractor_generator.rename_record(record, is_person)
                new_names[record.id] = record.name
            records_by_id[record.id] = record
            distractors += self._sample_homonyms(record)
        distractors += self._sample_nil_distractors(texts, records_by_id, 1.5 * renaming_probability, has_descriptions)

        other_records = [
            record for record in rng.sample(self._unbiased_records, size) if record.id not in records_by_id
        ]
        other_records = self._subsample_aliases(other_records, max_aliases=2)
        records = [*records_by_id.values(), *assign_distractor_ids(distractors), *other_records]
        life_dates = {record.id: self._augmenter.sample_life_dates() for record in records} if has_life_dates else {}
        records = [self._format_person(record, has_types, life_dates.get(record.id)) for record in records]
        records = [self._drop_metadata(record, has_descriptions, has_types) for record in records]

        augmenter = self._augmenter
        inflects_names = rng.random() < _INFLECTION_PROBABILITY
        augmented_texts = [
            augmenter.vary_mentions(text, records_by_id, new_names, person_ids, life_dates, inflects_names)
            for text in texts
        ]
        augmented_texts += list(augmenter.generate_coreferences(augmented_texts, person_ids))
        ambiguous_names = {name.lower() for name in (*new_names.values(), *(record.name for record in distractors))}
        augmented_texts += [
            fragment
            for text in augmented_texts
            for fragment in augmenter.generate_sentence_initial_mentions(text, ambiguous_names)
        ]

        simulation = self._build_simulation(
            records, augmented_texts, given_spans_probability=0.15, query_draws_per_text=0.2
        )
        simulation.genuine_ids -= new_names.keys()
        simulation.inflects_names = inflects_names
        return simulation

    def _sample_mentioned_records(self, texts: Sequence[LabelledText]) -> list[EntityRecord]:
        """Sample from the named entities in `texts`. One with a description in the wiki is twice as likely."""
        probability = self._rng.uniform(0.15, 0.6)
        records = [
            record
            for record in _list_mentioned_records(texts, self._named_entities)
            if self._rng.random() < probability * (2 if record.id in self._described_ids else 1)
        ]
        return self._subsample_aliases(records, max_aliases=2)

    def _sample_homonyms(self, record: EntityRecord) -> list[EntityRecord]:
        """Return distractors with the name or an alias of `record`, or mostly none."""
        rng = self._rng
        if rng.random() < 0.12:
            homonym_count = rng.choice((1, 1, 1, 2, 3, 12))
            return [self._distractor_generator.make_distractor(record.name) for _ in range(homonym_count)]
        if record.aliases and rng.random() < 0.15:
            return [replace(rng.choice(self._unbiased_records), aliases=record.aliases[:1])]
        return []

    def _sample_nil_distractors(
        self,
        texts: Sequence[LabelledText],
        records_by_id: Mapping[str, EntityRecord],
        collision_probability: float,
        has_descriptions: bool,
    ) -> list[EntityRecord]:
        """Return distractors that match words and names in `texts` which refer to none of `records_by_id`."""
        rng = self._rng
        generator = self._distractor_generator
        nil_names = sorted(set(list_mentioned_names(texts, excluded_ids=records_by_id)))
        record_words = {word for record in records_by_id.values() for word in split_words(record.name)}
        words = [word for text in texts for word in generator.sample_name_words(text) if word not in record_words]

        colliding_names = generator.sample_colliding_names(words + nil_names, collision_probability)
        distractors = [generator.make_distractor(name, may_require_context=True) for name in colliding_names]
        if not has_descriptions:
            # Such a list still has names that are common words.
            colliding_words = generator.sample_colliding_names(words, 0.5)
            keys = to_key_array(map(hash_name, colliding_words))
            is_common_word = self._kb.language_stats.get_word_usage(keys, colliding_words).proper_noun_fraction < 0.5
            distractors += map(generator.make_distractor, compress(colliding_words, is_common_word))
        for name in nil_names:
            if " " in name and rng.random() < 0.25:
                distractors.append(generator.make_distractor(generator.make_similar_name(name)))
        for word in words:
            if len(word) <= 4 and rng.random() < 0.03:
                distractors.append(generator.make_distractor(word.upper()))
        return distractors

    def _subsample_aliases(self, records: Iterable[EntityRecord], max_aliases: int) -> list[EntityRecord]:
        """Drop some of each record's aliases. Mentions of those are then examples of unlisted name variants."""
        subsampled_records = []
        for record in records:
            aliases = tuple(alias for alias in record.aliases if self._rng.random() < 0.6)
            subsampled_records.append(replace(record, aliases=aliases[:max_aliases]))
        return subsampled_records

    def _format_person(self, record: EntityRecord, has_types: bool, life_dates: str | None) -> EntityRecord:
        """If `record` is a person, set its type and, with `life_dates`, name it "Lovelace, Ada, 1815-1852"."""
        name = remove_qualifier(record.name)
        if not is_person_name(self._kb, name):
            return record
        record = replace(record, type="person" if has_types or record.type else "")
        first_names, _, last_name = name.rpartition(" ")
        return replace(record, name=f"{last_name}, {first_names}, {life_dates}") if life_dates else record

    def _drop_metadata(self, record: EntityRecord, has_descriptions: bool, has_types: bool) -> EntityRecord:
        """Even in a list that `has_descriptions`, a few of the wiki's entities lose theirs."""
        if has_descriptions and (is_distractor(record) or self._rng.random() >= 0.05):
            return record
        return replace(record, description="", type=record.type if has_types else "")

    def _build_simulation(
        self,
        records: list[EntityRecord],
        texts: Sequence[LabelledText],
        given_spans_probability: float,
        query_draws_per_text: float,
    ) -> Simulation:
        """Mark some of `texts` as having their spans given, add cropped texts and queries, and vary the case."""
        rng = self._rng
        augmenter = self._augmenter
        passages = [text._replace(has_fixed_spans=rng.random() < given_spans_probability) for text in texts]
        passages += [augmenter.crop_to_mention(text) for text in passages if text.labels and rng.random() < 0.3]
        queried_records = rng.choices(records, k=round(query_draws_per_text * len(texts))) if records else []
        queries = [query for query in map(self._sample_query, queried_records) if query]
        recased_texts = [augmenter.change_case(text, _TEXT_RECASING_PROBABILITY) for text in passages]
        recased_texts += [augmenter.change_case(query, _QUERY_RECASING_PROBABILITY) for query in queries]
        genuine_ids = {record.id for record in records if not is_distractor(record)}
        return Simulation(records, recased_texts, passages + queries, genuine_ids)

    def _sample_query(self, record: EntityRecord) -> LabelledText | None:
        """Return a query with an alias that `record` has lost or, rarely, with its name. A renamed record has none."""
        wiki_record = self._named_entities.get(record.id) or self._concepts.get(record.id)
        name = remove_qualifier(record.name)
        if not wiki_record or remove_qualifier(wiki_record.name).lower() != name.lower():
            return None
        listed_aliases = set(map(fold_word, record.aliases))
        unlisted_aliases = [alias for alias in wiki_record.aliases if fold_word(alias) not in listed_aliases]
        if unlisted_aliases or self._rng.random() < 0.05:
            return _make_query(self._rng.choice(unlisted_aliases or [name]), record.id)
        return None


def _list_mentioned_records(
    texts: Iterable[LabelledText], records_by_id: dict[str, EntityRecord]
) -> list[EntityRecord]:
    """Return those of `records_by_id` that `texts` mention, sorted by id."""
    mentioned_ids = {entity_id for text in texts for entity_id in text.labels.values()}
    return [records_by_id[entity_id] for entity_id in sorted(mentioned_ids & records_by_id.keys())]


def _make_query(name: str, entity_id: str) -> LabelledText:
    return LabelledText(name, {Span(0, len(name)): entity_id}, has_fixed_spans=True)
