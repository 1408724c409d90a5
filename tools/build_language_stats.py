"""Regenerate the pretrained word counts and vectors of a language from a file of documents or from a KB.

A KB's held-out pages are excluded, so that models can be trained on text that these counts have not seen.
"""

import argparse
import json
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from topiclink.arrays import normalize_vectors, roll_rows
from topiclink.batching import batched
from topiclink.formats.documents.reading import read_documents
from topiclink.indexer.database import Database, open_database
from topiclink.kb.kb import KB
from topiclink.kb.language_stats.stats import (
    DATA_DIRECTORY,
    DIMENSIONS,
    REFERENCE_CORPUS_SIZE,
    WordUsage,
    quantize_counts,
)
from topiclink.kb.pages import read_counted_texts
from topiclink.kb.shards import list_shards
from topiclink.records import Document
from topiclink.resources import Resources
from topiclink.storage.tables import write_table
from topiclink.text.hashing import hash_phrases
from topiclink.text.languages import capitalises_nouns
from topiclink.text.tokens import CAPITAL, JOINER, LOWER, SPACE, UPPER, ConcatenatedTokens

Corpus = Callable[[], Iterator[ConcatenatedTokens]]
"""Each call starts a new pass over the texts, in batches."""

CountTable = dict[str, np.ndarray]
"""Columns of shape (row_count,), by name. The rows are sorted by the `key` column, a hash of the word or phrase."""

# Each table keeps at most MAX rows, which have at least MIN occurrences.
_MAX_WORDS = 150_000
_MIN_WORD_COUNT = 3
_MAX_BIGRAMS = 300_000
_MIN_BIGRAM_COUNT = 5
_MAX_NAMES = 120_000
_MIN_NAME_PAGES = 2
# Both kinds of vector share one table, whose row indices must fit 16 bits.
_MAX_WORD_VECTORS = 40_000
_MIN_WORD_VECTOR_COUNT = 15
_MAX_CONTEXT_VECTORS = 24_000
_MIN_CONTEXT_VECTOR_PAGES = 6

_CONTEXT_WINDOW = 15  # Tokens on each side of a name.
_TARGET_TRAINING_TOKENS = 40_000_000  # A smaller corpus gets more epochs of word2vec, up to `_MAX_EPOCHS`.
_MAX_EPOCHS = 10
_MAX_TOKENS_PER_LINE = 1000  # In word2vec's corpus file.
_DOCUMENT_BATCH_SIZE = 3000
_INT8_SCALE = 127
# German capitalises every noun. After one of these determiners or adjectives, a capitalised word is not a name.
_COMMON_NOUN_MARKER = re.compile(
    r"(?i:(?:k?ein|[msd]ein|unser)(?:e[mnrs]?)?|(?:dies|jed|viel|solch)e[mnrs]?)|\w+(?:ig|lich)e[mnrs]?"
)
_OCCURRENCES_PER_MARKER = 6  # One in six occurrences of a common noun follows a marker.


def open_corpus(source: Path) -> Corpus:
    """Open `source`, which is a KB's directory or a file of documents."""
    if not source.is_dir():
        texts = [document.text for document in read_documents(source) if isinstance(document, Document)]
        return lambda: map(ConcatenatedTokens, batched(texts, _DOCUMENT_BATCH_SIZE))

    kb = KB.open(source)

    def read_shards() -> Iterator[ConcatenatedTokens]:
        for shard in list_shards(kb.generation, "pages"):
            if shard_texts := read_counted_texts(kb, shard):
                yield ConcatenatedTokens(shard_texts)

    return read_shards


def build_language_stats(language: str, corpus: Corpus, output_directory: Path) -> None:
    """Write the tables that `LanguageStats` reads. Other files in `output_directory` are left as they are."""
    with TemporaryDirectory() as scratch_directory, open_database(Path(scratch_directory), Resources()) as database:
        words = _count_words(database, corpus, language)
        corpus_size = int(words["total"].sum())
        words = _select_top_rows(words, "total", _MAX_WORDS, _MIN_WORD_COUNT)
        name_detector = _NameDetector(words, language)
        name_roles, bigrams, names = _count_phrases(database, corpus, name_detector)
        words |= {role: _get_values(name_roles, role, words["key"]) for role in name_roles if role != "key"}
        frequent_words = _select_top_rows(words, "total", _MAX_WORD_VECTORS, _MIN_WORD_VECTOR_COUNT)
        word_keys = frequent_words["key"]
        word_vectors = _train_word_vectors(corpus, word_keys, corpus_size, Path(scratch_directory, "corpus.txt"))

    name_keys = _select_top_rows(names, "pages", _MAX_CONTEXT_VECTORS, _MIN_CONTEXT_VECTOR_PAGES)["key"]
    # The weights are those of `LanguageStats.get_word_weights`.
    inverse_weights = 1 + frequent_words["total"] * REFERENCE_CORPUS_SIZE / corpus_size / 1000
    weighted_vectors = word_vectors / inverse_weights[:, None]
    context_vectors = _compute_context_vectors(corpus, name_detector, name_keys, word_keys, weighted_vectors)
    # Row 0 is the zero vector, for words and names without a vector.
    vectors = np.round(_INT8_SCALE * np.vstack([np.zeros((1, DIMENSIONS)), word_vectors, context_vectors]))

    words = {column: words[column] for column in ("key", *WordUsage._fields)}
    bigrams = _select_top_rows(bigrams, "count", _MAX_BIGRAMS, _MIN_BIGRAM_COUNT)
    names = _select_top_rows(names, "pages", _MAX_NAMES, _MIN_NAME_PAGES)
    for table_name in ("words", "pairs", "names", "vectors"):
        shutil.rmtree(output_directory / table_name, ignore_errors=True)
    _write_counts(output_directory / "words", words, word_keys, first_vector_row=1)
    _write_counts(output_directory / "pairs", bigrams)
    _write_counts(output_directory / "names", names, name_keys, first_vector_row=1 + len(word_vectors))
    write_table(output_directory / "vectors", {"vector": f"({DIMENSIONS},)i1"}, [{"vector": vectors}])
    (output_directory / "corpus.json").write_text(json.dumps({"words": corpus_size}) + "\n")


def _insert_counts(database: Database, table_name: str, keys: np.ndarray, columns: Mapping[str, np.ndarray]) -> None:
    """Sum `columns`, each of shape (len(keys),), by key, and append the sums to a table that is created if needed."""
    int8_columns = {name: values.astype(np.int8) for name, values in columns.items()}
    batch = database.from_arrow(pa.table({"key": keys, **int8_columns}))
    column_definitions = ", ".join(f'"{name}" BIGINT' for name in columns)
    column_sums = ", ".join(f'sum("{name}")' for name in columns)
    database.execute(f"CREATE TABLE IF NOT EXISTS {table_name} (key UBIGINT, {column_definitions})")
    batch.aggregate(f"key, {column_sums}").insert_into(table_name)


def _read_totals(database: Database, table_name: str) -> CountTable:
    totals = database.sql(
        f"SELECT key, sum(COLUMNS(* EXCLUDE key))::BIGINT FROM {table_name} GROUP BY key ORDER BY key"
    )
    columns = (column.to_numpy() for column in totals.to_arrow_table().columns)
    return dict(zip(database.table(table_name).columns, columns, strict=True))


def _select_top_rows(table: CountTable, column: str, max_rows: int, min_count: int) -> CountTable:
    row_count = min(max_rows, int((table[column] >= min_count).sum()))
    rows = np.sort(np.argsort(-table[column], kind="stable")[:row_count])
    return {name: values[rows] for name, values in table.items()}


def _find_positions(keys: np.ndarray, sorted_keys: np.ndarray) -> np.ndarray:
    """Return the 1-based position in `sorted_keys` of each of `keys`, or 0 if it is missing."""
    indices = np.minimum(np.searchsorted(sorted_keys, keys), len(sorted_keys) - 1)
    return (indices + 1) * (sorted_keys[indices] == keys)


def _get_values(table: CountTable, column: str, keys: np.ndarray) -> np.ndarray:
    """Return the value in `column` for each of `keys`, or 0 if it is missing."""
    return np.append(0, table[column])[_find_positions(keys, table["key"])]


def _count_words(database: Database, corpus: Corpus, language: str) -> CountTable:
    """Return the columns `total`, `common`, `proper` and `upper` of `WordUsage`."""
    for tokens in corpus():
        follows_marker = np.zeros(len(tokens))
        if capitalises_nouns(language):
            follows_marker[1:] = [bool(_COMMON_NOUN_MARKER.fullmatch(word)) for word in tokens.words[:-1]]
            follows_marker *= (tokens.shapes == CAPITAL) & (tokens.gaps == SPACE)
        indicators = {
            "total": np.ones(len(tokens)),
            "common": tokens.shapes == LOWER,
            "proper": tokens.is_capitalised & ~tokens.is_sentence_initial,
            "upper": tokens.shapes == UPPER,
            "follows_marker": follows_marker,
        }
        _insert_counts(database, "words", tokens.keys, indicators)
    words = _read_totals(database, "words")
    noun_counts = np.minimum(words["proper"], _OCCURRENCES_PER_MARKER * words.pop("follows_marker"))
    return words | {"common": words["common"] + noun_counts, "proper": words["proper"] - noun_counts}


class _NameDetector:
    """Finds runs of capitalised tokens, ignoring the capitals of sentence-initial common words and German nouns."""

    def __init__(self, words: CountTable, language: str) -> None:
        self._words = words | {"is_common": words["common"] > words["proper"]}
        self._capitalises_nouns = capitalises_nouns(language)

    def find_spans(self, tokens: ConcatenatedTokens) -> tuple[np.ndarray, np.ndarray]:
        """Return the start and the exclusive end of each name as token indices, both of shape (name_count,)."""
        is_common = _get_values(self._words, "is_common", tokens.keys) > 0
        is_in_name = tokens.is_capitalised & ~(is_common & (tokens.is_sentence_initial | self._capitalises_nouns))
        continues_name = is_in_name & roll_rows(is_in_name, 1) & (tokens.gaps <= JOINER)
        starts = np.flatnonzero(is_in_name & ~continues_name)
        ends = np.flatnonzero(is_in_name & ~roll_rows(continues_name, -1)) + 1
        return starts, ends


def _count_phrases(
    database: Database, corpus: Corpus, name_detector: _NameDetector
) -> tuple[CountTable, CountTable, CountTable]:
    """Count each word's roles in and next to names, the lower-case bigrams, and the pages that contain each name."""
    for tokens in corpus():
        starts, ends = name_detector.find_spans(tokens)
        name_keys = hash_phrases(tokens.keys, starts, ends)
        # The indices of the names that are the first occurrence on their page.
        _, first_occurrences = np.unique(name_keys + tokens.text_indices[starts].astype(np.uint64), return_index=True)
        _insert_counts(database, "names", name_keys[first_occurrences], {"pages": np.ones(len(first_occurrences))})
        _insert_counts(database, "name_roles", tokens.keys, _find_name_roles(tokens, starts, ends, first_occurrences))
        bigram_keys = _hash_lower_case_bigrams(tokens, starts)
        _insert_counts(database, "bigrams", bigram_keys, {"count": np.ones(len(bigram_keys))})
    return _read_totals(database, "name_roles"), _read_totals(database, "bigrams"), _read_totals(database, "names")


def _find_name_roles(
    tokens: ConcatenatedTokens, starts: np.ndarray, ends: np.ndarray, first_occurrences: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the columns `first`, `last`, `before_name` and `after_name` of `WordUsage`, of shape (token_count,)."""
    lengths = ends - starts
    page_word_keys = tokens.keys + tokens.text_indices.astype(np.uint64)
    occurs_alone = np.isin(page_word_keys, page_word_keys[starts[lengths == 1]])
    # A two-word name is a person's if only its second word also occurs as a whole name on the same page.
    is_person = (lengths == 2) & occurs_alone[ends - 1] & ~occurs_alone[starts]
    person_indices = first_occurrences[is_person[first_occurrences]]
    follows_space = np.append(tokens.gaps == SPACE, False)
    token_indices_by_role = {
        "first": starts[person_indices],
        "last": ends[person_indices] - 1,
        "before_name": starts[follows_space[starts]] - 1,
        "after_name": ends[follows_space[ends]],
    }
    return {role: np.bincount(indices, minlength=len(tokens)) for role, indices in token_indices_by_role.items()}


def _hash_lower_case_bigrams(tokens: ConcatenatedTokens, name_starts: np.ndarray) -> np.ndarray:
    """Return a key for each occurrence. A sentence-initial word counts as lower case unless it starts a name."""
    is_lower = tokens.shapes == LOWER
    starts = np.flatnonzero((is_lower | tokens.is_sentence_initial)[:-1] & (is_lower & (tokens.gaps == SPACE))[1:])
    starts = starts[~np.isin(starts, name_starts)]
    return hash_phrases(tokens.keys, starts, starts + 2)


def _train_word_vectors(corpus: Corpus, word_keys: np.ndarray, corpus_size: int, scratch_path: Path) -> np.ndarray:
    """Return centred skip-gram vectors of unit length, of shape (len(word_keys), DIMENSIONS)."""
    from gensim.models import Word2Vec

    # In the corpus file, a word is written as its 1-based position in `word_keys`.
    with scratch_path.open("w") as stream:
        for tokens in corpus():
            text_boundaries = np.cumsum(tokens.token_counts)[:-1]
            for positions in np.split(_find_positions(tokens.keys, word_keys), text_boundaries):
                for line in batched(positions[positions > 0].tolist(), _MAX_TOKENS_PER_LINE):
                    stream.write(" ".join(map(str, line)) + "\n")
    model = Word2Vec(
        corpus_file=str(scratch_path),
        epochs=int(np.clip(_TARGET_TRAINING_TOKENS // corpus_size, 1, _MAX_EPOCHS)),
        workers=1,  # For reproducible results.
        vector_size=DIMENSIONS,
        sg=1,
        window=8,
        min_count=1,
        sample=5e-5,
        alpha=0.04,
    )
    vectors = normalize_vectors(model.wv[[str(position) for position in range(1, len(word_keys) + 1)]])
    return normalize_vectors(vectors - vectors.mean(0))


def _compute_context_vectors(
    corpus: Corpus, name_detector: _NameDetector, name_keys: np.ndarray, word_keys: np.ndarray, word_vectors: np.ndarray
) -> np.ndarray:
    """Return the mean direction of each name's context words, of shape (len(name_keys), DIMENSIONS).

    `word_vectors` has the shape (len(word_keys), DIMENSIONS).
    """
    # In both arrays, row 0 stands for a missing key.
    context_sums = np.zeros((len(name_keys) + 1, DIMENSIONS))
    padded_vectors = np.vstack([np.zeros((1, DIMENSIONS)), word_vectors])
    for tokens in corpus():
        starts, ends = name_detector.find_spans(tokens)
        prefix_sums = np.cumsum(padded_vectors[np.append(0, _find_positions(tokens.keys, word_keys))], axis=0)
        window_starts = np.maximum(starts - _CONTEXT_WINDOW, 0)
        window_ends = np.minimum(ends + _CONTEXT_WINDOW, len(tokens))
        contexts = prefix_sums[window_ends] - prefix_sums[window_starts]
        contexts -= prefix_sums[ends] - prefix_sums[starts]
        name_positions = _find_positions(hash_phrases(tokens.keys, starts, ends), name_keys)
        np.add.at(context_sums, name_positions, normalize_vectors(contexts))
    return normalize_vectors(context_sums[1:])


def _write_counts(
    directory: Path, table: CountTable, vector_keys: np.ndarray | None = None, first_vector_row: int = 0
) -> None:
    """Write `table` with 32-bit keys and one byte for each count. Of keys that collide, the first is kept.

    The vectors of `vector_keys` are consecutive rows of the vector table, starting at `first_vector_row`.
    """
    short_keys, rows = np.unique(table["key"].astype(np.uint32), return_index=True)
    columns = {name: quantize_counts(values[rows]) for name, values in table.items() if name != "key"}
    schema = {"key": "<u4", **dict.fromkeys(columns, "u1")}
    if vector_keys is not None:
        positions = _find_positions(table["key"][rows], vector_keys)
        columns["vector"] = np.where(positions > 0, first_vector_row + positions - 1, 0)
        schema["vector"] = "<u2"
    write_table(directory, schema, [{"key": short_keys, **columns}])


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.build_language_stats", description=__doc__)
    parser.add_argument("language", help="the language code, such as en")
    parser.add_argument("source", type=Path, help="a KB's directory or a file of documents")
    parser.add_argument("--output", type=Path, help=f"the directory to write (default: {DATA_DIRECTORY}/LANGUAGE)")
    arguments = parser.parse_args(argv)
    output_directory = arguments.output or DATA_DIRECTORY / arguments.language
    build_language_stats(arguments.language, open_corpus(arguments.source), output_directory)


if __name__ == "__main__":
    main()
