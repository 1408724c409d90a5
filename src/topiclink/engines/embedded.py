"""The default engine: a tantivy index inside the KB directory."""

import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import tantivy
from tantivy import Occur

from topiclink.engines.protocol import (
    EMBEDDED,
    EXACT_ALIAS_BOOST,
    EXACT_TITLE_BOOST,
    EntityDocument,
    Hits,
    Query,
    normalize_indexed_name,
)
from topiclink.errors import StoreError
from topiclink.filters import EntityFilter
from topiclink.storage.generations import Artifact
from topiclink.storage.writer import link_or_copy

_WRITER_HEAP_BYTES = 1 << 30

_Clause = tuple[Occur, tantivy.Query]


class EmbeddedBackend:
    """Implements `Backend`. The index is the subdirectory `index` of its artifact."""

    def create_index(self, directory: Path, documents: Iterable[EntityDocument]) -> dict[str, Any]:
        index_directory = directory / "index"
        index_directory.mkdir()
        tantivy.Index(_build_schema(), str(index_directory), sort_by_field="row")
        _write_documents(index_directory, documents)
        return {"engine": {"url": EMBEDDED}}

    def derive_index(
        self, base: Artifact, directory: Path, documents: Sequence[EntityDocument], removed_rows: Sequence[int]
    ) -> dict[str, Any]:
        index_directory = directory / "index"
        # Tantivy never modifies an existing file, so the two indices can share files by hard links.
        shutil.copytree(
            base.path / "index", index_directory, copy_function=link_or_copy, ignore=shutil.ignore_patterns("*.lock")
        )
        replaced_rows = [document.row for document in documents]
        _write_documents(index_directory, documents, [*removed_rows, *replaced_rows])
        return {"engine": {"url": EMBEDDED}}

    def has_index(self, artifact: Artifact) -> bool:
        return True

    def open_index(self, artifact: Artifact) -> "EmbeddedEngine":
        return EmbeddedEngine(artifact.path / "index")

    def publish_index(self, artifact: Artifact) -> None:
        """Do nothing: only the KB's generation points to the index."""

    def drop_index(self, artifact: Artifact) -> None:
        """Do nothing: the index is deleted with the artifact's directory."""


class EmbeddedEngine:
    """Implements `Engine` for the tantivy index in `index_directory`."""

    def __init__(self, index_directory: Path) -> None:
        try:
            try:
                self._schema, self._searcher = _open_searcher(index_directory)
            except ValueError:
                self._schema, self._searcher = _open_searcher_read_only(index_directory)
        except ValueError as error:
            if "PermissionDenied" in str(error) or "Permission denied" in str(error):
                raise StoreError(
                    f"You may not read every file in {index_directory}. "
                    "Its owner can allow that with `chmod -R a+rX` on the KB."
                ) from None
            raise StoreError(
                f"{index_directory} is damaged ({error}). Restore it, or run `topiclink index` again."
            ) from None

    def search(self, queries: Sequence[Query], entity_filter: EntityFilter | None = None) -> list[Hits]:
        matches_by_query = [self._run_query(query, entity_filter) for query in queries]
        # The rows of all queries are read in one call.
        addresses = [address for matches in matches_by_query for _, address in matches]
        rows: Any = iter(self._searcher.fast_field_values("row", addresses))
        results = []
        for query, matches in zip(queries, matches_by_query, strict=True):
            ranking = sorted([(-score, next(rows)) for score, _ in matches])[: query.limit]
            results.append(Hits([row for _, row in ranking], [-negated_score for negated_score, _ in ranking]))
        return results

    def _run_query(self, query: Query, entity_filter: EntityFilter | None) -> list[tuple[float, tantivy.DocAddress]]:
        """Return the scores and addresses of the top matches. There may be more than `query.limit`."""
        name = normalize_indexed_name(query.text)
        if not name or query.limit < 1:
            return []
        clauses = self._build_name_clauses(name, query.match)
        if entity_filter and entity_filter.topics:
            clauses.append(self._build_filter_clause("topic", entity_filter.topics.prefixes))
        if entity_filter and entity_filter.types:
            clauses.append(self._build_filter_clause("type", entity_filter.types))
        # Tantivy skips non-competitive documents only if the term queries are not nested in another query.
        tantivy_query = clauses[0][1] if len(clauses) == 1 else tantivy.Query.boolean_query(clauses)
        weight_field = "popularity" if query.weight_by_popularity else None
        # Tantivy breaks ties by row only within a segment. With several segments, fetch all ties at the limit.
        fetch_count = query.limit + (self._searcher.num_segments > 1)
        while True:
            matches = self._searcher.search(tantivy_query, fetch_count, count=False, weight_by_field=weight_field).hits
            if fetch_count == query.limit or len(matches) < fetch_count:
                return matches
            if matches[-1][0] < matches[query.limit - 1][0]:
                return matches
            fetch_count *= 4

    def _build_name_clauses(self, name: str, match: str) -> list[_Clause]:
        if match == "prefix":
            return [(Occur.Must, tantivy.Query.fuzzy_term_query(self._schema, "title", name, 0, prefix=True))]
        occur = Occur.Must if match == "all" else Occur.Should
        word_clauses = [(occur, self._build_term_query("words", word)) for word in name.split()]
        clauses = [(Occur.Must, tantivy.Query.boolean_query(word_clauses))]
        for field, boost in (("alias", EXACT_ALIAS_BOOST), ("title", EXACT_TITLE_BOOST)):
            if self._searcher.doc_freq(field, name):
                exact_query = tantivy.Query.const_score_query(self._build_term_query(field, name), boost)
                clauses.append((Occur.Should, exact_query))
        return clauses

    def _build_filter_clause(self, field: str, allowed_values: Sequence[str]) -> _Clause:
        term_set_query = tantivy.Query.term_set_query(self._schema, field, list(allowed_values))
        return Occur.Must, tantivy.Query.const_score_query(term_set_query, 0.0)

    def _build_term_query(self, field: str, value: str) -> tantivy.Query:
        index_option = "freq" if field == "words" else "basic"
        return tantivy.Query.term_query(self._schema, field, value, index_option=index_option)


def _build_schema() -> tantivy.Schema:
    # Names are already normalized. Tantivy's default tokenizer would split decomposed accents and Indic words.
    builder = tantivy.SchemaBuilder()
    builder.add_unsigned_field("row", indexed=True, fast=True)
    builder.add_unsigned_field("popularity", fast=True)
    builder.add_text_field("words", tokenizer_name="whitespace", index_option="freq")
    for keyword_field in ("alias", "title", "topic", "type"):
        builder.add_text_field(keyword_field, tokenizer_name="raw", index_option="basic")
    return builder.build()


def _write_documents(
    index_directory: Path, documents: Iterable[EntityDocument], removed_rows: Iterable[int] = ()
) -> None:
    index = tantivy.Index.open(str(index_directory))
    writer = index.writer(_WRITER_HEAP_BYTES, num_threads=1)  # One thread keeps the documents sorted by row.
    for row in removed_rows:
        writer.delete_documents_by_query(tantivy.Query.term_query(index.schema, "row", row))
    for entity in documents:
        aliases = entity.normalized_aliases
        if not any(aliases) and not entity.normalized_title:
            continue  # No query matches it, and a server leaves it out of the BM25 statistics.
        document = tantivy.Document(
            words=" ".join(aliases),
            alias=aliases,
            title=entity.normalized_title,
            topic=entity.topic_levels,
            type=entity.type_terms,
        )
        document.add_unsigned("row", entity.row)
        document.add_unsigned("popularity", entity.popularity)
        writer.add_document(document)
    writer.commit()
    writer.wait_merging_threads()
    # Tantivy makes its metadata files readable only by their owner, whatever the umask.
    for metadata_path in index_directory.glob("*.json"):
        metadata_path.chmod(index_directory.stat().st_mode & 0o666)


def _open_searcher(index_directory: Path | str) -> tuple[tantivy.Schema, tantivy.Searcher]:
    index = tantivy.Index.open(str(index_directory))
    index.config_reader("manual")
    return index.schema, index.searcher()


def _open_searcher_read_only(index_directory: Path) -> tuple[tantivy.Schema, tantivy.Searcher]:
    """Open the index through a temporary directory of symbolic links, since tantivy writes a lock file even to read.

    The searcher keeps its files memory-mapped after the links are deleted.
    """
    with tempfile.TemporaryDirectory(prefix="topiclink-", ignore_cleanup_errors=True) as link_directory:
        for path in index_directory.iterdir():
            if path.suffix != ".lock":
                Path(link_directory, path.name).symlink_to(path.absolute())
        return _open_searcher(link_directory)
