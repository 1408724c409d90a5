"""Ranks the candidates for a name, and decides whether the top one can be accepted without review.

It can if the name is a full name of that entity, and no significant homonym competes with it.
"""

import re
from dataclasses import replace

import numpy as np

from topiclink.filters import EntityFilter, FilterValues
from topiclink.kb.kb import KB
from topiclink.kb.references import ID_KINDS, resolve_references
from topiclink.kb.schema import AliasFlag, EntityFlag
from topiclink.linker.linker import Linker
from topiclink.linker.matching.aliases import (
    FULL_NAME_FLAGS,
    EntityNames,
    extract_life_years,
    find_aliases,
    get_eligible_mask,
    read_entity_names,
)
from topiclink.linker.matching.headings import (
    is_same_name,
    list_name_forms,
    normalize_spelling,
    parse_heading,
    strip_relator_terms,
)
from topiclink.records import Candidate, Entity
from topiclink.text.hashing import hash_name, to_key_array
from topiclink.text.lemmas import lemmatize_name
from topiclink.text.titles import remove_catalogue_qualifiers, remove_qualifier
from topiclink.text.words import split_words

# The ranker's confidence that a wiki entity needs in addition to an unambiguous name.
MIN_MATCH_CONFIDENCE = 0.9
# A longer value is running text, and gets no candidates.
_MAX_NAME_CHARACTERS = 300
# Keeps the name and its context in one passage.
_MAX_CONTEXT_CHARACTERS = 10_000
# A QID, a long number, a URI or a MARC control number. A short id such as `1984` or `B12` could also be the name of
# something that the KB lacks.
_DISTINCTIVE_ID = re.compile(r"^Q\d+$|\d{6}|://|^\([A-Z]{2}[\w-]*\)\S")
# A wiki has a song or a village for nearly every name. Homonyms are ignored below this fraction of the name's links.
_MIN_HOMONYM_LINK_FRACTION = 0.02
_YEAR = re.compile(r"\b\d{3,4}\b")


def match_name(
    linker: Linker,
    name: str,
    context: str = "",
    topics: FilterValues = None,
    limit: int = 10,
    types: FilterValues = None,
) -> tuple[list[Candidate], bool]:
    """Rank the candidates for `name`, and decide whether the first is a match.

    Args:
        linker: Ranks the candidates.
        name: A name, an id, or a catalogue heading with life dates and relator terms.
        context: Text that orders the candidates. It never turns an ambiguous name into a match.
        topics: Restricts the candidates to these Dewey numbers.
        limit: The maximum number of candidates.
        types: Restricts the candidates to these entity types.

    Returns:
        The candidates by descending score, and whether the first is a match.

    Raises:
        InputError: `topics`, `types` or `limit` is invalid.
    """
    kb = linker.kb
    entity_filter = kb.parse_filter(topics, types)
    name = " ".join(name.split())
    if not name or len(name) > _MAX_NAME_CHARACTERS:
        return [], False
    if entity := _find_entity_by_id(kb, name, entity_filter):
        return [Candidate(entity, 1.0)], True
    if not _is_alias(kb, name):
        name = strip_relator_terms(name)

    row = _find_unambiguous_row(kb, name, entity_filter)
    if row is None:
        return _rank_candidates(linker, name, context, topics, limit, types), False
    (entity,) = kb.entities([row])
    if any(is_same_name(form, entity.title) for form in list_name_forms(name)[1:]):
        name = entity.title  # The ranker is trained on running text, which has no names like `Woolf, Virginia`.
    candidates = _rank_candidates(linker, name, context, topics, limit, types)

    (entity_flags,) = kb.columns.take(np.array([row]), "flags")
    if entity_flags[0] & EntityFlag.CUSTOM:
        # The ranker's confidence is calibrated for running text, where a word seldom refers to the heading with that
        # name. A value in a column of headings does, so the score is overridden.
        return _promote_entity(entity, candidates)[:limit], True
    is_ranked_first = bool(candidates) and candidates[0].entity == entity
    return candidates, is_ranked_first and candidates[0].score >= MIN_MATCH_CONFIDENCE


def _find_entity_by_id(kb: KB, value: str, entity_filter: EntityFilter | None) -> Entity | None:
    if not _DISTINCTIVE_ID.search(value):
        return None
    (row,) = resolve_references(kb, [value], ID_KINDS)
    if row is None or not kb.matches_filter(np.array([row]), entity_filter)[0]:
        return None
    return kb.entities([row])[0]


def _is_alias(kb: KB, name: str) -> bool:
    _, alias_flags = kb.get_alias_stats(to_key_array([hash_name(name)]))
    return bool(alias_flags[0])


def _rank_candidates(
    linker: Linker, name: str, context: str, topics: FilterValues, limit: int, types: FilterValues
) -> list[Candidate]:
    if not context:
        return linker.search(name, topics, limit, types)
    text = f"{name}\n\n{context[:_MAX_CONTEXT_CHARACTERS]}"
    (mention,) = linker.using(top=limit).link(text, [(0, len(name))], topics, types).mentions
    return list(mention.candidates or ())


def _promote_entity(entity: Entity, candidates: list[Candidate]) -> list[Candidate]:
    """Put `entity` first with a score of 1, whether or not it is among `candidates`."""
    promoted = next((candidate for candidate in candidates if candidate.entity == entity), Candidate(entity, 0))
    others = [candidate for candidate in candidates if candidate is not promoted]
    return [replace(promoted, score=1.0), *others]


def _find_unambiguous_row(kb: KB, name: str, entity_filter: EntityFilter | None) -> int | None:
    """Return the row of the entity that has `name` as a full name, or None if there is none or it is ambiguous."""
    forms = list_name_forms(name)
    life_years = set(parse_heading(name).years)
    # All arrays below have the shape (alias_count,). An entity has one alias for each form that it is known by.
    aliases = np.hstack([find_aliases(kb, hash_name(form), life_years, entity_filter) for form in forms])
    rows, alias_links, alias_flags = aliases
    names_by_row = read_entity_names(kb, rows[get_eligible_mask(kb, aliases, entity_filter)])

    # Keys ignore accents, so the aliases of `Bär` include `Bar`. Compare the spellings.
    spellings = set(map(normalize_spelling, forms))
    homonym_rows = [
        row for row, names in names_by_row.items() if not spellings.isdisjoint(map(normalize_spelling, names))
    ]
    if life_years:
        homonym_rows = [
            row for row in homonym_rows if not _has_conflicting_years(kb, row, names_by_row[row], life_years)
        ]
    is_full_name = np.isin(rows, [row for row in homonym_rows if _has_full_name(kb, row, names_by_row[row], name)])
    if not is_full_name.any():
        return None

    entity_links, entity_flags = kb.columns.take(rows, "links", "flags")
    link_counts = np.where(alias_flags & AliasFlag.BASE, entity_links, alias_links)
    top_row = rows[is_full_name][link_counts[is_full_name].argmax()]
    is_homonym = np.isin(rows, homonym_rows)
    is_competitor = is_homonym & (rows != top_row)
    if is_competitor.any():
        # Custom entities have no comparable link counts, so their homonyms always count.
        involves_custom_entity = (entity_flags[is_homonym] & EntityFlag.CUSTOM).any()
        min_competitor_links = _MIN_HOMONYM_LINK_FRACTION * link_counts[is_homonym].sum()
        if involves_custom_entity or link_counts[is_competitor].sum() >= min_competitor_links:
            return None
    return int(top_row) if kb.matches_filter(np.array([top_row]), entity_filter)[0] else None


def _has_conflicting_years(kb: KB, row: int, entity_names: EntityNames, life_years: set[str]) -> bool:
    """A subset is no conflict: a birth year alone agrees with the same birth year and a death year."""
    entity_years = extract_life_years(entity_names, kb.entities([row])[0].description)
    return bool(entity_years) and not (entity_years <= life_years or life_years <= entity_years)


def _has_full_name(kb: KB, row: int, entity_names: EntityNames, name: str) -> bool:
    """Return whether `name`, or one of its other forms, is a full name of the entity in `row`."""
    (entity,) = kb.entities([row])
    # The KB also lists each name without its qualifier and inflection, but `Bank` is no full name of `Bank (Möbel)`.
    derived_names = {derived for original in entity_names for derived in _derive_short_names(kb, original)}
    full_names = [entity.title]
    full_names += [
        text for text, flags in entity_names.items() if flags & FULL_NAME_FLAGS and text not in derived_names
    ]
    if any(is_same_name(name, full_name) for full_name in full_names):
        return True

    heading = parse_heading(name)
    if heading.years:
        full_names += [parse_heading(full_name).name for full_name in full_names]
    heading_words = {*heading.years, *split_words(heading.name)}
    entity_years = set(_YEAR.findall(" ".join([entity.description, *entity_names])))
    # Another form counts only if the words that it omits are years that the entity has.
    forms = [form for form in list_name_forms(name)[1:] if heading_words - set(split_words(form)) <= entity_years]
    return any(is_same_name(form, full_name) for form in forms for full_name in full_names)


def _derive_short_names(kb: KB, name: str) -> list[str]:
    """Return the unqualified and lemmatized aliases that the indexer derives from `name`, if they differ from it."""
    short_names = [remove_qualifier(remove_catalogue_qualifiers(name))]
    if kb.overlay_metadata.own:  # The KB has custom entities.
        short_names.append(lemmatize_name(name, kb.language))
    spelling = normalize_spelling(name)
    return [short_name for short_name in short_names if normalize_spelling(short_name) != spelling]
