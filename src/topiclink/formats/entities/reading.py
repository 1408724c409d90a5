"""The entry points for reading custom entities from any supported format."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from topiclink.errors import InputError
from topiclink.formats.detection import MARC_FORMATS, RDF_FORMATS, ROW_FORMATS, Format
from topiclink.formats.entities.annif import get_label_languages, read_annif_csv, read_annif_tsv
from topiclink.formats.entities.marc_authority import detect_cataloguing_language, read_marc_authority
from topiclink.formats.entities.mesh import read_mesh
from topiclink.formats.entities.rdf_authority import detect_label_language, read_rdf_authority
from topiclink.formats.entities.table import check_column_names, parse_entity_row, read_entity_table
from topiclink.formats.inputs import InputFile, open_input
from topiclink.formats.tables.row import Row
from topiclink.records import EntityRecord
from topiclink.text.titles import remove_catalogue_qualifiers

ENTITY_FORMATS = ROW_FORMATS | RDF_FORMATS | MARC_FORMATS | {Format.ANNIF_VOCABULARY, Format.MESH_XML}

_EXPECTED_FORMATS_DESCRIPTION = (
    "entities: CSV, TSV, xlsx, JSON, SKOS, the GND, MeSH, MARC authority records or an Annif vocabulary"
)


def read_entities(path: Path, language: str | None = None) -> Iterator[EntityRecord]:
    """Stream the entities of a file.

    Args:
        path: A file in one of `ENTITY_FORMATS`.
        language: The language code that selects the name among the labels of an RDF file or an Annif vocabulary.

    Raises:
        InputError: The file has another format, an invalid record or no entities, or a table repeats an id.
    """
    is_empty = True
    with open_input(path) as file:
        for record in _read_records(file, language):
            is_empty = False
            yield _add_unqualified_aliases(record)
    if is_empty:
        requirement = "ids and names"
        if file.format in RDF_FORMATS:
            requirement = "resources with a skos:prefLabel, a GND preferred name or a MeSH descriptor's label"
        raise InputError(f"There are no entities. The file needs {requirement}.", path)


def parse_entity(values: Mapping[str, Any], source_location: str) -> EntityRecord:
    """Convert a mapping whose keys are the columns of an entity table. `source_location` names it in errors."""
    fields = {name: list(value) if isinstance(value, tuple | set) else value for name, value in values.items()}
    check_column_names(fields)
    record = parse_entity_row(Row(source_location, 0, fields))
    return replace(_add_unqualified_aliases(record), source_location=source_location)


def detect_declared_language(path: Path) -> str | None:
    """Return the language code that an entity file declares for its names, or None if it declares none."""
    with open_input(path) as file:
        if file.format in RDF_FORMATS:
            return detect_label_language(file)
        if file.format in MARC_FORMATS:
            return detect_cataloguing_language(file)
        if file.format is Format.MESH_XML:
            return "en"
        label_languages = get_label_languages(file)
        return label_languages[0] if label_languages else None


def _read_records(file: InputFile, language: str | None) -> Iterator[EntityRecord]:
    file.require_format(ENTITY_FORMATS, _EXPECTED_FORMATS_DESCRIPTION)
    if file.format in RDF_FORMATS:
        return read_rdf_authority(file, language)
    if file.format in MARC_FORMATS:
        return read_marc_authority(file)
    if file.format is Format.MESH_XML:
        return read_mesh(file)
    if file.format is Format.ANNIF_VOCABULARY:
        return _require_unique_ids(read_annif_tsv(file))
    if get_label_languages(file):
        return _require_unique_ids(read_annif_csv(file, language))
    return _require_unique_ids(read_entity_table(file))


def _require_unique_ids(records: Iterator[EntityRecord]) -> Iterator[EntityRecord]:
    locations_by_id: dict[str, str] = {}  # Without the file name, as in "line 2".
    for record in records:
        if record.id in locations_by_id:
            message = f"The id {record.id!r} is also on {locations_by_id[record.id]}. Merge the rows, or change one id."
            raise InputError(message, record.source_location)
        locations_by_id[record.id] = record.source_location.rpartition(", ")[2]
        yield record


def _add_unqualified_aliases(record: EntityRecord) -> EntityRecord:
    """Add the alias `Bank` for a name or alias such as `Bank <Möbel>`."""
    names = (record.name, *record.aliases)
    unqualified_names = dict.fromkeys(remove_catalogue_qualifiers(name) for name in names if "<" in name)
    new_aliases = [name for name in unqualified_names if name not in names]
    return replace(record, aliases=(*record.aliases, *new_aliases)) if new_aliases else record
