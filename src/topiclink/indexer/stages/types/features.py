"""Extracts the type model's inputs for each entity: the features of its title, and of a sample of its mentions.

A feature array has the shape (item_count, feature_count), and holds indices into the model's weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from topiclink.arrays import roll_rows
from topiclink.indexer.job import Job
from topiclink.indexer.stages.types.rules import get_common_noun_mask
from topiclink.kb.kb import KB
from topiclink.kb.pages import Page, read_counted_keys, read_pages, resolve_link_targets
from topiclink.linker.entity_types.features import TypeFeatureExtractor
from topiclink.linker.entity_types.model import TypeModel
from topiclink.text.batch import TokenBatch
from topiclink.text.titles import remove_qualifier, shorten_title
from topiclink.text.tokens import SPACE, STOP, UPPER, ConcatenatedTokens, Tokens

# The expected size of the sample of links, for an entity that has more.
_LINKS_PER_ENTITY = 32
# The same for the unlinked repetitions of one name on one page.
_REPETITIONS_PER_PAGE = 4
_MAX_HONORIFIC_WORDS = 3


class TitleFeatures(NamedTuple):
    """For each entity, the name features of its title as a text would write it, and of the last word alone."""

    full_title: np.ndarray
    last_word: np.ndarray


class MentionFeatures(NamedTuple):
    """The features of sampled mentions.

    Attributes:
        rows: The entity of each mention, of shape (mention_count,).
        name: The features of the mention's words.
        context: The features of the words around it.
        is_person_only: Whether the mention is valid only if the entity is a person, as it is a surname or includes an
            honorific. Of shape (mention_count,).
    """

    rows: np.ndarray
    name: np.ndarray
    context: np.ndarray
    is_person_only: np.ndarray

    @classmethod
    def load(cls, path: Path) -> "MentionFeatures":
        with np.load(path) as arrays:
            return cls(**arrays)


@dataclass(frozen=True)
class FeatureFiles:
    """The features of a build, which are kept in files as those of a whole wiki do not fit in memory.

    Attributes:
        title_paths: Files of `TitleFeatures`, in the order of their rows.
        mention_paths: Files of `MentionFeatures`.
    """

    title_paths: list[Path]
    mention_paths: list[Path]

    def compute_pooling_inputs(self, model: TypeModel) -> np.ndarray:
        """Return `stack_pooling_inputs` for all entities, indexed by row."""
        title_batches = (TitleFeatures(*np.load(path)) for path in self.title_paths)
        title_logits = np.concatenate([model.compute_logits(titles.full_title) for titles in title_batches])
        context_logit_sums = np.zeros_like(title_logits)
        mention_counts = np.zeros(len(title_logits), np.float32)
        for mentions in map(MentionFeatures.load, self.mention_paths):
            keep_mask = ~mentions.is_person_only
            rows = mentions.rows[keep_mask]
            np.add.at(context_logit_sums, rows, model.compute_logits(mentions.context[keep_mask]))
            np.add.at(mention_counts, rows, 1)
        return stack_pooling_inputs(title_logits, context_logit_sums, mention_counts)


def stack_pooling_inputs(
    title_logits: np.ndarray, context_logit_sums: np.ndarray, mention_counts: np.ndarray
) -> np.ndarray:
    """Return the inputs of the linear layer `TypeModel.pooling`, of shape (entity_count, 3 * type_count + 1).

    The logits have the shape (entity_count, type_count), and `mention_counts` has (entity_count,). The weight of the
    contexts grows only with the logarithm of their number, as they are often copies of each other.
    """
    counts = np.maximum(mention_counts, 1)[:, None]
    mean_logits = context_logit_sums / counts
    return np.hstack([title_logits, mean_logits, mean_logits * np.log(counts), np.ones_like(counts)])


def extract_title_features(kb: KB, rows: np.ndarray) -> TitleFeatures:
    titles = map(remove_qualifier, kb.columns.take(rows, "title")[0])
    names = [
        title.lower() if is_common_noun and " " not in title else title
        for title, is_common_noun in zip(titles, get_common_noun_mask(kb, rows), strict=True)
    ]
    tokens = TokenBatch(names)
    extractor = TypeFeatureExtractor(tokens)
    ends = np.cumsum(tokens.token_counts)
    has_tokens = (tokens.token_counts > 0)[:, None]

    def extract_from(starts: np.ndarray) -> np.ndarray:
        return extractor.extract_name_features(*extractor.find_name_tokens(starts, ends), ends) * has_tokens

    return TitleFeatures(full_title=extract_from(ends - tokens.token_counts), last_word=extract_from(ends - 1))


def write_feature_files(job: Job, output_directory: Path) -> FeatureFiles:
    """Extract the features of a build. Held-out pages are skipped, so that the ranker learns how reliable types are."""
    title_paths = list(job.map_row_batches(partial(_write_title_features, output_directory), "Reading titles"))
    write_mentions = partial(_write_mention_features, output_directory)
    return FeatureFiles(title_paths, list(job.map_page_shards(write_mentions, "Reading link contexts")))


def _write_title_features(output_directory: Path, kb: KB, rows: np.ndarray) -> Path:
    path = output_directory / f"{rows[0]}.npy"
    np.save(path, extract_title_features(kb, rows))
    return path


class _Mentions(NamedTuple):
    """Token spans with their entities. Each array has the shape (mention_count,), and `ends` are exclusive."""

    rows: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    is_person_only: np.ndarray

    def select(self, mask_or_indices: np.ndarray) -> "_Mentions":
        return _Mentions(*(column[mask_or_indices] for column in self))


def _write_mention_features(output_directory: Path, kb: KB, shard_index: int, shard_path: Path) -> Path:
    pages = read_pages(shard_path, read_counted_keys(kb, shard_path))
    tokens = TokenBatch([f"{shorten_title(page.title)}\n{page.text}" for page in pages])
    title_mentions = _find_title_mentions(kb, pages, tokens)
    random_values = np.random.default_rng(shard_index).random(len(title_mentions.rows))
    is_sampled = random_values * kb.columns.take(title_mentions.rows, "links")[0] < _LINKS_PER_ENTITY
    # A mention at position 0 is the page's heading, which has no context.
    links = title_mentions.select(is_sampled & (tokens.positions[title_mentions.starts] > 0))
    repetitions = _find_repetitions(title_mentions.select(is_sampled), tokens)
    # A word that directly follows a capitalised one may be the end of another name.
    follows_capital = roll_rows(tokens.is_capitalised, 1)[repetitions.starts]
    bare_repetitions = repetitions.select(~follows_capital | (tokens.gaps[repetitions.starts] >= STOP))
    groups = (links, bare_repetitions, _extend_by_honorifics(links, tokens), _extend_by_honorifics(repetitions, tokens))
    mentions = _Mentions(*map(np.concatenate, zip(*groups, strict=True)))

    extractor = TypeFeatureExtractor(tokens)
    core_spans = extractor.find_name_tokens(mentions.starts, mentions.ends)
    path = output_directory / f"{shard_index}.npz"
    np.savez(
        path,
        rows=mentions.rows,
        name=extractor.extract_name_features(*core_spans, mentions.ends),
        context=extractor.extract_context_features(*core_spans),
        is_person_only=mentions.is_person_only,
    )
    return path


def _find_title_mentions(kb: KB, pages: Sequence[Page], tokens: Tokens) -> _Mentions:
    """Return the pages' headings, and the links whose text is the target's title or an acronym.

    Other links, such as `[[Denmark national team|Denmark]]`, would teach the wrong type for their text.
    """
    locations = _locate_links(kb, pages)
    rows = locations[:, 0]
    starts = np.searchsorted(tokens.ends, locations[:, 1], "right")
    ends = np.searchsorted(tokens.starts, locations[:, 2])
    mentions = _Mentions(rows, starts, ends, np.zeros(len(rows), bool)).select(starts < ends)
    (title_keys,) = kb.columns.take(mentions.rows, "words")
    last_title_keys = title_keys[np.arange(len(title_keys)), (title_keys > 0).sum(1) - 1]
    token_keys = tokens.keys.astype(np.uint32)
    is_title = (title_keys[:, 0] == token_keys[mentions.starts]) & (last_title_keys == token_keys[mentions.ends - 1])
    is_acronym = (tokens.shapes[mentions.starts] == UPPER) & (mentions.ends - mentions.starts == 1)
    return mentions.select(is_title | is_acronym)


def _locate_links(kb: KB, pages: Sequence[Page]) -> np.ndarray:
    """Return the row, start and end of each heading and link, of shape (link_count, 3).

    The offsets refer to the text of a `TokenBatch` that has each page's heading, a newline and its text.
    """
    rows_by_target = resolve_link_targets(kb, pages)
    locations: list[tuple[int, int, int]] = []
    text_offset = 0
    for page in pages:
        heading_length = len(shorten_title(page.title)) + 1
        text_offset += heading_length
        links = zip([page.title, *page.targets], [-heading_length, *page.starts], [-1, *page.ends], strict=False)
        for target, start, end in links:
            row = rows_by_target[target]
            if row is not None:
                locations.append((row, text_offset + start, text_offset + end))
        text_offset += len(page.text) + 2  # The batch separates its texts by two characters.
    return np.array(locations, np.int64).reshape(-1, 3)


def _extend_by_honorifics(mentions: _Mentions, tokens: Tokens) -> _Mentions:
    """Return the mentions that follow capitalised words, extended by them: `Prime Minister Rishi Sunak`, `Mr. Lee`."""
    follows_abbreviation = (tokens.gaps == STOP) & roll_rows(tokens.ends - tokens.starts < 4, 1)
    follows_honorific = roll_rows(tokens.is_capitalised, 1) & ((tokens.gaps == SPACE) | follows_abbreviation)
    starts = mentions.starts
    for _ in range(_MAX_HONORIFIC_WORDS):
        starts = starts - follows_honorific[starts]
    return _Mentions(mentions.rows, starts, mentions.ends, np.ones(len(starts), bool)).select(starts < mentions.starts)


def _find_repetitions(mentions: _Mentions, tokens: ConcatenatedTokens) -> _Mentions:
    """Return a sample of the unlinked repetitions of a mention's last word on its page, as in `Roberts said`."""
    page_word_keys = tokens.keys + tokens.text_indices.astype(np.uint64)  # Equal for the same word on the same page.
    last_word_keys = page_word_keys[mentions.ends - 1]
    is_capitalised = tokens.is_capitalised
    ends_name = is_capitalised & ~roll_rows(is_capitalised & (tokens.gaps < STOP), -1)
    ends_name[mentions.ends - 1] = False
    token_indices = np.flatnonzero(ends_name)
    token_indices = token_indices[np.isin(page_word_keys[token_indices], last_word_keys)]
    order = np.argsort(last_word_keys, kind="stable")
    antecedent_indices = order[np.searchsorted(last_word_keys, page_word_keys[token_indices], sorter=order)]

    repetition_counts = np.bincount(antecedent_indices, minlength=len(order))[antecedent_indices]
    is_sampled = np.random.default_rng(0).random(len(token_indices)) * repetition_counts < _REPETITIONS_PER_PAGE
    token_indices = token_indices[is_sampled]
    antecedents = mentions.select(antecedent_indices[is_sampled])
    is_surname = antecedents.ends - antecedents.starts > 1
    return _Mentions(antecedents.rows, token_indices, token_indices + 1, is_surname)
