"""Assigns types without a model: from Wikidata's classes, and from an entity's title, description and categories."""

import re
from collections import Counter
from enum import IntEnum
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq

from topiclink.indexer.job import Job
from topiclink.indexer.stages.types.lexicon import TypeLexicon, load_type_lexicon
from topiclink.kb.kb import KB
from topiclink.kb.schema import WIKI_TYPES, IdKind
from topiclink.kb.shards import list_shards, read_parquet
from topiclink.linker.entity_types.labels import label_to_type
from topiclink.text.titles import split_qualifier

# A name counts as a place if this many titles and categories end with it.
_MIN_PLACE_SUFFIX_COUNT = 3
# Each category has one vote, and these have more.
_DEFINITION_VOTES = 3
_QUALIFIER_VOTES = 4
_MIN_VOTE_FRACTION = 0.7
# In any language, two years in the first parentheses that are a lifespan apart indicate a person.
_LIFE_DATES = re.compile(r"[^(]{5,60}\([^()]*?\b(\d{4})\b[^()\d]*[-–—;][^()]*?\b(\d{4})\)")
_LIFESPAN_YEARS = range(25, 106)
# For each `RuleKind`, how many times more often it gives the correct type than any one other type.
_LIKELIHOOD_RATIOS = np.array([1, 200, 50, 50, 1e6], np.float32)
# Added to the model's probabilities, so that a rule can overrule even a certain prediction.
_PROBABILITY_FLOOR = 0.001


class RuleKind(IntEnum):
    """The evidence from which a rule has derived a type."""

    NONE = 0
    SURFACE_FORM = 1  # The words of the title, or the case of its links. The model sees these too.
    PLACE_SUFFIX = 2  # Other titles end with it, as in `Lakes in Sweden`.
    DEFINITION = 3  # The description, qualifier or categories, or a record's `type`.
    WIKIDATA_CLASS = 4


class RuleTypes(NamedTuple):
    """For each entity, the index of its type in `WIKI_TYPES` and the `RuleKind`. Both of shape (entity_count,)."""

    types: np.ndarray
    kinds: np.ndarray

    def combine_with(self, model_probabilities: np.ndarray) -> np.ndarray:
        """Update probabilities of shape (entity_count, type_count) with these types, by Bayes's rule.

        A confident model can overrule a definition, but not Wikidata.
        """
        is_rule_type = self.types[:, None] == np.arange(len(WIKI_TYPES))
        likelihoods = np.where(is_rule_type, _LIKELIHOOD_RATIOS[self.kinds, None], 1)
        posteriors = (model_probabilities + _PROBABILITY_FLOOR) * likelihoods
        return posteriors / posteriors.sum(1, keepdims=True)

    def assign_type(self, index: int, type_name: str, kind: RuleKind) -> None:
        self.types[index] = WIKI_TYPES.index(type_name)
        self.kinds[index] = kind


def apply_all_rules(job: Job) -> RuleTypes:
    """Return the types of all entities of a build, indexed by row."""
    type_batches, kind_batches = zip(*job.map_row_batches(apply_text_rules, "Reading definitions"), strict=True)
    rule_types = RuleTypes(np.concatenate(type_batches), np.concatenate(kind_batches))
    _assign_places(job, rule_types)
    _assign_wikidata_classes(job, rule_types)
    return rule_types


def apply_text_rules(kb: KB, rows: np.ndarray) -> RuleTypes:
    """Return the types that follow from each entity's own data, indexed like `rows`."""
    lexicon = load_type_lexicon(kb.language)
    is_common_noun = get_common_noun_mask(kb, rows)
    titles, descriptions = kb.columns.take(rows, "title", "description")
    entities = zip(titles, descriptions, kb.get_categories(rows), kb.get_records(rows), strict=True)
    rule_types = RuleTypes(np.zeros(len(rows), np.int8), np.zeros(len(rows), np.int8))
    for index, (title, description, categories, record) in enumerate(entities):
        name, qualifier = split_qualifier(title)
        kind = RuleKind.DEFINITION
        if record and record.type:
            type_name = label_to_type(record.type) or (lexicon and lexicon.classify_definition(record.type))
        elif is_common_noun[index]:
            type_name = "subject"
            kind = RuleKind.SURFACE_FORM
        elif qualifier or description:
            type_name = _vote_on_type(lexicon, qualifier, description, categories)
        else:
            type_name = None
        if not type_name and lexicon and not qualifier:
            type_name = lexicon.classify_title(name)
            kind = RuleKind.SURFACE_FORM
        if type_name:
            rule_types.assign_type(index, type_name, kind)
    return rule_types


def get_common_noun_mask(kb: KB, rows: np.ndarray) -> np.ndarray:
    """Return which of `rows` are mostly linked in lower case, as an array of shape (len(rows),)."""
    links, piped, lower = (column.astype(np.int64) for column in kb.columns.take(rows, "links", "piped", "lower"))
    # A piped link is weak evidence, as in `the [[Battle of Hastings|battle]]`, so those count only if there are many.
    return (lower - piped > 0.3 * links) | ((lower > 0.7 * links) & (links >= 20))


def _vote_on_type(lexicon: TypeLexicon | None, qualifier: str, description: str, categories: list[str]) -> str | None:
    votes: Counter[str | None] = Counter()
    if lexicon:
        votes.update(map(lexicon.classify_category, categories))
        votes[lexicon.classify_definition(description)] += _DEFINITION_VOTES
        votes[lexicon.classify_definition(qualifier)] += _QUALIFIER_VOTES
        del votes[None]
    years = _LIFE_DATES.match(description)
    if years and int(years[2]) - int(years[1]) in _LIFESPAN_YEARS:
        votes["person"] += 1
    return next((type_name for type_name, count in votes.items() if count >= _MIN_VOTE_FRACTION * votes.total()), None)


def _assign_places(job: Job, rule_types: RuleTypes) -> None:
    """Type the names that end other titles and categories as places, as in `Malmö, Sweden` and `Lakes in Sweden`.

    Few other things occur in both patterns, so one that does overrules even a definition.
    """
    counts: Counter[tuple[str, bool]] = Counter()
    for batch_counts in job.map_row_batches(_count_place_suffixes, "Finding places"):
        counts.update(batch_counts)
    names = sorted({name for name, _ in counts if counts[name, True] + counts[name, False] >= _MIN_PLACE_SUFFIX_COUNT})
    for name, row in zip(names, job.kb.resolve(names, [IdKind.TITLE]), strict=True):
        if row is None or rule_types.kinds[row] == RuleKind.SURFACE_FORM:
            continue
        if rule_types.kinds[row] == RuleKind.NONE or (counts[name, True] and counts[name, False]):
            rule_types.assign_type(row, "place", RuleKind.PLACE_SUFFIX)


def _count_place_suffixes(kb: KB, rows: np.ndarray) -> Counter[tuple[str, bool]]:
    """Count the capitalised suffixes of titles and categories, keyed by (suffix, whether it follows a comma)."""
    lexicon = load_type_lexicon(kb.language)
    separators = [", ", *(lexicon.place_prepositions if lexicon else ())]
    names = {*kb.columns.take(rows, "title")[0], *chain.from_iterable(kb.get_categories(rows))}
    counts: Counter[tuple[str, bool]] = Counter()
    for separator in separators:
        suffixes = (name.rpartition(separator)[2] for name in names if separator in name)
        counts.update((suffix, separator == ", ") for suffix in suffixes if suffix[:1].isupper())
    return counts


def _assign_wikidata_classes(job: Job, rule_types: RuleTypes) -> None:
    for shard in list_shards(job.generation, "items"):
        if "type" not in pq.read_schema(shard).names:  # Format 1 did not store the classes.
            continue
        items = [item for item in read_parquet(shard, "title", "type") if item["type"]]
        rows = job.kb.resolve([item["title"] for item in items], [IdKind.TITLE])
        for row, item in zip(rows, items, strict=True):
            if row is not None:
                rule_types.assign_type(row, item["type"], RuleKind.WIKIDATA_CLASS)
