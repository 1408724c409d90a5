"""Identifies the kind, encoding and language of the files that `index` is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from topiclink.ddc.corpus.known_labels import is_label_source
from topiclink.errors import InputError
from topiclink.formats.detection import RDF_FORMATS, Format
from topiclink.formats.entities.reading import ENTITY_FORMATS, detect_declared_language, read_entities
from topiclink.formats.explicit_encoding import get_explicit_encoding, use_encoding
from topiclink.formats.gold import read_gold
from topiclink.formats.inputs import InputFile, detect_file_format, open_input, open_text_lines
from topiclink.formats.tables.reading import iter_rows
from topiclink.formats.tables.row import Row
from topiclink.formats.wiki import sql
from topiclink.formats.wiki.site import Site
from topiclink.formats.wiki.titles import is_multistream_index
from topiclink.indexer.ingest.language_detection import guess_language
from topiclink.progress import log
from topiclink.records import EntityRecord
from topiclink.storage.generations import open_generation

SourceKind = Literal[
    "export", "page_props", "categories", "titles", "redirects", "wikidata", "entities", "documents", "labels"
]
_KINDS_BY_SQL_TABLE: dict[str, SourceKind] = {
    "page_props": "page_props",
    "page": "titles",
    "redirect": "redirects",
    "categorylinks": "categories",
    "linktarget": "categories",
}
_EXPECTED_FORMATS = (
    "a MediaWiki export or SQL table, a Wikidata dump, an entity file (CSV, TSV, xlsx, JSON), "
    "an authority file (SKOS, the GND, MeSH, MARC, Annif) or linked documents"
)
# The number of records, over all entity files, from which the language is guessed.
_LANGUAGE_SAMPLE_SIZE = 1000


@dataclass(frozen=True)
class SourceFile:
    """A file to index. `encoding` is the one that the user has named for it, in this operation or an earlier one."""

    path: Path
    kind: SourceKind
    encoding: str | None = None

    @property
    def fingerprint(self) -> list[Any]:
        """The file's share of a cache key: its path, size, modification time and explicit encoding."""
        status = self.path.stat()
        return [str(self.path.resolve()), status.st_size, status.st_mtime_ns, *filter(None, [self.encoding])]

    @property
    def is_page_table(self) -> bool:
        """Whether it is MediaWiki's `page` table, which has the titles and is also needed to read the categories."""
        return detect_file_format(self.path) is Format.SQL and sql.read_table_name(self.path) == "page"

    def to_dict(self) -> dict[str, Any]:
        """Return the file's entry in a generation's `sources`."""
        encoding = {"encoding": self.encoding} if self.encoding else {}
        return {"name": self.path.name, "kind": self.kind, "bytes": self.path.stat().st_size, **encoding}


def read_source_encodings(kb: Path) -> dict[str, str]:
    """Return the encodings that the user has named for the sources of the KB in `kb`, if there is one, by file name."""
    sources = open_generation(kb).sources if (kb / "CURRENT").exists() else []
    return {source["name"]: source["encoding"] for source in sources if "encoding" in source}


def identify_sources(paths: Sequence[Path], encodings: Mapping[str, str] | None = None) -> list[SourceFile]:
    """Detect the kind of each distinct file.

    Args:
        paths: Files, or directories that stand for their files other than hidden ones.
        encodings: Encodings by file name. They apply unless the current operation names an encoding.

    Raises:
        InputError: A file is of no supported kind, or a redirect table comes without titles.
    """
    file_groups = (sorted(path.glob("[!.]*")) if path.is_dir() else [path] for path in paths)
    files_by_real_path = {file.resolve(): file for group in file_groups for file in group}
    sources = []
    for file in files_by_real_path.values():
        encoding = get_explicit_encoding() or (encodings or {}).get(file.name)
        with use_encoding(encoding):
            sources.append(SourceFile(file, _detect_kind(file), encoding))
    kinds = {source.kind for source in sources}
    if "redirects" in kinds and "titles" not in kinds:
        raise InputError("The redirect table needs titles. Add the same dump's page.sql.gz or multistream index.")
    if "categories" in kinds:
        return [replace(source, kind="categories") if source.is_page_table else source for source in sources]
    return sources


def _detect_kind(path: Path) -> SourceKind:
    with open_input(path) as file:
        if is_multistream_index(file.first_lines):
            return "titles"
        file.require_format({*ENTITY_FORMATS, Format.MEDIAWIKI, Format.SQL, Format.WIKIDATA}, _EXPECTED_FORMATS)
        if _has_linked_documents(file):
            return "documents"
    if file.format is Format.MEDIAWIKI:
        return "export"
    if file.format is Format.WIKIDATA:
        return "wikidata"
    if file.format is Format.SQL:
        table = sql.read_table_name(path)
        if table not in _KINDS_BY_SQL_TABLE:
            raise InputError(f"The table {table} is not used. Give {', '.join(_KINDS_BY_SQL_TABLE)}.", path)
        return _KINDS_BY_SQL_TABLE[table]
    return "labels" if file.format is Format.TABLE and is_label_source(path) else "entities"


def _has_linked_documents(file: InputFile) -> bool:
    if file.format in RDF_FORMATS:
        return b"nif-core" in file.head
    if file.format is not Format.JSON:
        return False
    first_row = next(iter_rows(file, required=()), None)
    return isinstance(first_row, Row) and all(first_row.find_key(key) is not None for key in ("mentions", "text"))


def read_excluded_titles(path: Path) -> tuple[str, ...]:
    """Return the ids of the documents if `path` is a gold set, and otherwise the file's non-empty lines."""
    if path.is_dir() or (path.is_file() and detect_file_format(path) in {*RDF_FORMATS, Format.JSON, Format.XML}):
        return tuple(str(document.id) for gold_set in read_gold(path) for document in gold_set.documents)
    with open_text_lines(path) as stream:
        return tuple(line.strip() for line in stream if line.strip())


def detect_language(sources: Sequence[SourceFile], site: Site | None) -> str:
    """Return the wiki's language, or else the one that an entity file declares, or else a guess from the records."""
    if site:
        return "en" if site.language == "simple" else site.language
    entity_files = [source for source in sources if source.kind == "entities"]
    language = next(filter(None, map(_read_declared_language, entity_files)), None)
    if not language:
        records_per_file = _LANGUAGE_SAMPLE_SIZE // max(len(entity_files), 1) + 1
        language = guess_language([record for file in entity_files for record in _read_sample(file, records_per_file)])
    log.info("Taking the language to be %s; `language` overrides that.", language)
    return language


def _read_declared_language(source: SourceFile) -> str | None:
    with use_encoding(source.encoding):
        return detect_declared_language(source.path)


def _read_sample(source: SourceFile, record_count: int) -> list[EntityRecord]:
    with use_encoding(source.encoding):
        return list(islice(read_entities(source.path), record_count))
