"""A KB's entities as a vocabulary of headings: their names in every language, their relations and Dewey numbers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array

from topiclink.arrays import factorize, get_positions_in_groups
from topiclink.batching import batched
from topiclink.errors import LimitError
from topiclink.kb import artifact_types
from topiclink.kb.kb import KB
from topiclink.kb.references import resolve_references
from topiclink.kb.schema import EntityFlag
from topiclink.ml.sparse import build_from_coordinates
from topiclink.records import EntityRecord
from topiclink.subjects.word_forms import analyze_word, hash_ngrams
from topiclink.text.hashing import MAX_PHRASE_TOKENS, hash_batch_prefixes, to_key_array
from topiclink.text.titles import remove_catalogue_qualifiers, remove_qualifier, to_direct_order
from topiclink.text.words import split_words

MAX_HEADINGS = 2_000_000
MAX_WIKI_HEADINGS = 200_000

# The columns of a Dewey matrix.
DIVISION_COLUMNS = slice(0, 100)
SECTION_COLUMNS = slice(100, 1100)

_READ_BATCH_SIZE = 10_000


class NameKind(IntEnum):
    PREFERRED = 0
    TRANSLATED = 1
    SYNONYM = 2


@dataclass(frozen=True)
class HeadingVocabulary:
    """Headings are indexed in the order of their KB rows, and names in the order of their headings.

    Attributes:
        rows: Shape (heading_count,), sorted. Each heading's row in the KB.
        broader: Shape (heading_count, heading_count). Nonzero where the column is a broader term of the row.
        related: Shape (heading_count, heading_count), symmetric.
        dewey: Shape (heading_count, 1100). See `build_dewey_matrix`.
        name_headings: Shape (name_count,). Each name's heading index.
        name_kinds: Shape (name_count,). Each name's `NameKind`.
        stem_keys: Shape (name_count,). The rolling hash of each name's stems.
        exact_key_sums: Shape (name_count,). The sum of `WordForms.exact_key` over each name's words.
        stems: Shape (name_count, stem_count). 1 where a name contains a stem.
        ngram_keys: The character n-grams of all names, concatenated.
        ngram_offsets: Shape (name_count + 1,). Each name's range in `ngram_keys`.
        prefix_keys: The sorted rolling hashes of all proper prefixes of the names' stem sequences.
        stem_text: The stems in UTF-8, one a line, in the order of the columns of `stems`.
    """

    STORED_NAMES: ClassVar = {
        "name_headings": "owners",
        "name_kinds": "kinds",
        "exact_key_sums": "word_sums",
        "ngram_keys": "runs",
        "ngram_offsets": "run_starts",
        "prefix_keys": "beginnings",
        "stem_text": "stem_lines",
    }

    rows: np.ndarray
    broader: csr_array
    related: csr_array
    dewey: csr_array
    name_headings: np.ndarray
    name_kinds: np.ndarray
    stem_keys: np.ndarray
    exact_key_sums: np.ndarray
    stems: csr_array
    ngram_keys: np.ndarray
    ngram_offsets: np.ndarray
    prefix_keys: np.ndarray
    stem_text: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def name_offsets(self) -> np.ndarray:
        """Shape (heading_count + 1,). Each heading's range of name indices."""
        return np.searchsorted(self.name_headings, np.arange(len(self) + 1))

    @classmethod
    def from_kb(cls, kb: KB, rows: np.ndarray | None = None) -> "HeadingVocabulary":
        """Use the sorted `rows`; by default the custom entities or, if there are none, the wiki's most linked."""
        if rows is None:
            rows = _select_heading_rows(kb)
        tokenized_names: list[list[str]] = []
        name_headings = []
        name_kinds = []
        broader_pairs = []
        related_pairs = []
        for heading_index, record in enumerate(_iter_entity_records(kb, rows)):
            for name, kind in _collect_names(record).items():
                words = split_words(name)
                if 0 < len(words) <= MAX_PHRASE_TOKENS:
                    tokenized_names.append(words)
                    name_headings.append(heading_index)
                    name_kinds.append(kind)
            broader_pairs += [(heading_index, reference) for reference in record.broader]
            related_pairs += [(heading_index, reference) for reference in record.related]
        related = _build_relation_matrix(kb, rows, related_pairs)
        return cls(
            rows=rows,
            broader=_build_relation_matrix(kb, rows, broader_pairs),
            related=related.maximum(related.T).tocsr(),
            dewey=build_dewey_matrix(_read_prefixes(kb, rows)),
            name_headings=np.array(name_headings, np.int32),
            name_kinds=np.array(name_kinds, np.uint8),
            **_index_names(tokenized_names),
        )


def get_kb_fingerprint(kb: KB) -> list[str]:
    """Return the digests of the artifacts from which the vocabulary is built."""
    dependencies = (
        artifact_types.TABLES,
        artifact_types.EXPLICIT_TOPICS,
        artifact_types.TOPICS,
        artifact_types.OVERLAY,
    )
    return [artifact.digest for artifact_type in dependencies for artifact in kb.generation.get_all(artifact_type)]


def find_heading_indices(kb: KB, rows: np.ndarray, references: Sequence[str]) -> np.ndarray:
    """Return the index in the sorted `rows` of each id or name in `references`, or -1, of shape (reference_count,)."""
    unique_references, inverse = factorize(references)
    resolved_rows = resolve_references(kb, unique_references)
    reference_rows = np.array([-1 if row is None else row for row in resolved_rows], np.int64)[inverse]
    indices = np.searchsorted(rows, reference_rows)
    padded_rows = np.append(rows, -2)  # The sentinel keeps `indices` in range, and equals no reference.
    return np.where(padded_rows[indices] == reference_rows, indices, -1)


def build_dewey_matrix(prefixes_by_row: Sequence[Iterable[str]]) -> csr_array:
    """Return a matrix of shape (row_count, 1100), with a 1 for the division and the section of each digit prefix."""
    cells = {
        (row, level_columns.start + int(prefix[:level]))
        for row, prefixes in enumerate(prefixes_by_row)
        for prefix in prefixes
        for level, level_columns in ((2, DIVISION_COLUMNS), (3, SECTION_COLUMNS))
        if len(prefix) >= level
    }
    rows, columns = np.array(list(cells), np.int32).reshape(-1, 2).T
    return build_from_coordinates(rows, columns, (len(prefixes_by_row), SECTION_COLUMNS.stop))


def _select_heading_rows(kb: KB) -> np.ndarray:
    rows = kb.get_live_rows()
    (flags,) = kb.columns.take(rows, "flags")
    custom_rows = rows[flags & EntityFlag.CUSTOM > 0]
    if len(custom_rows) > MAX_HEADINGS:
        raise LimitError(
            f"The KB has more than {MAX_HEADINGS:,} custom entities. Index the subject headings in a separate KB."
        )
    return custom_rows if len(custom_rows) else rows[:MAX_WIKI_HEADINGS]


def _read_prefixes(kb: KB, rows: np.ndarray) -> list[list[str]]:
    prefixes_by_heading: list[list[str]] = [[] for _ in rows]
    heading_indices, prefixes = kb.topics.find(rows, "prefix")
    for heading_index, prefix in zip(heading_indices.tolist(), prefixes.tolist(), strict=True):
        prefixes_by_heading[heading_index].append(prefix.decode())
    return prefixes_by_heading


def _iter_entity_records(kb: KB, rows: np.ndarray) -> Iterator[EntityRecord]:
    """A wiki's entity has no record, so it gets one with only its title."""
    for batch in batched(rows.tolist(), _READ_BATCH_SIZE):
        (titles,) = kb.columns.take(np.array(batch), "title")
        for record, title in zip(kb.get_records(batch), titles, strict=True):
            yield record or EntityRecord("", title)


def _collect_names(record: EntityRecord) -> dict[str, NameKind]:
    """Return the names without their qualifiers, which texts omit, and inverted names in direct order too."""
    names_by_kind = {
        NameKind.PREFERRED: [record.name],
        NameKind.TRANSLATED: [label for _, label in record.labels],
        NameKind.SYNONYM: record.aliases,
    }
    kind_by_name: dict[str, NameKind] = {}
    for kind, names in names_by_kind.items():
        for name in names:
            unqualified_name = remove_qualifier(remove_catalogue_qualifiers(name))
            kind_by_name.setdefault(unqualified_name, kind)
            kind_by_name.setdefault(to_direct_order(unqualified_name) or unqualified_name, kind)
    return kind_by_name


def _build_relation_matrix(kb: KB, rows: np.ndarray, pairs: list[tuple[int, str]]) -> csr_array:
    """`pairs` have a heading index, and the id or name of another heading. Unknown headings are ignored."""
    sources = np.array([heading_index for heading_index, _ in pairs], np.int32)
    targets = find_heading_indices(kb, rows, [reference for _, reference in pairs])
    is_known = targets >= 0
    return build_from_coordinates(sources[is_known], targets[is_known], (len(rows), len(rows)))


def _index_names(tokenized_names: list[list[str]]) -> dict[str, Any]:
    """Return the fields of `HeadingVocabulary` that are derived from the words of the names."""
    name_count = len(tokenized_names)
    word_counts = np.array(list(map(len, tokenized_names)), np.intp)
    name_indices = np.repeat(np.arange(name_count), word_counts)
    ends = word_counts.cumsum()
    starts = ends - word_counts
    words = list(map(analyze_word, chain.from_iterable(tokenized_names)))
    word_stem_keys = to_key_array(word.stem_key for word in words)
    rolling_keys = hash_batch_prefixes(word_stem_keys, get_positions_in_groups(name_indices))
    stems, stem_indices = factorize([word.stem for word in words])
    folded_words = [word.folded for word in words]
    folded_names = [" ".join(folded_words[start:end]) for start, end in zip(starts, ends, strict=True)]
    ngram_name_indices, ngram_keys = hash_ngrams(folded_names)
    return {
        "stem_keys": rolling_keys[ends - 1],
        "exact_key_sums": np.add.reduceat(to_key_array(word.exact_key for word in words), starts),
        "stems": build_from_coordinates(name_indices, stem_indices, (name_count, len(stems))).sign(),
        "ngram_keys": ngram_keys,
        "ngram_offsets": np.searchsorted(ngram_name_indices, np.arange(name_count + 1)),
        "prefix_keys": np.unique(np.delete(rolling_keys, ends - 1)),
        "stem_text": np.frombuffer("\n".join(stems).encode(), np.uint8),
    }
