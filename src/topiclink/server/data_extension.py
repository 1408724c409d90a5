"""Data extension: the properties of matched entities that OpenRefine can add as columns."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from topiclink.formats.tables.row import normalize_field_name
from topiclink.kb.kb import KB
from topiclink.kb.references import cache_per_kb, get_referenced_entities, resolve_references, sample_evenly
from topiclink.kb.schema import EntityFlag
from topiclink.records import EntityRecord

# These map a property's id to its display name.
_COMMON_PROPERTIES = {"ddc": "Dewey numbers", "description": "Description", "type": "Type", "url": "URL"}
_RELATION_PROPERTIES = {"broader": "Broader terms", "related": "Related terms"}
_PROPERTY_NAMES = {**_COMMON_PROPERTIES, **_RELATION_PROPERTIES, "aliases": "Other names"}
# Reading every record to discover its properties would be slow in a large KB.
_SAMPLE_SIZE = 5000


def list_properties(kb: KB) -> list[dict[str, str]]:
    """Return the `id` and `name` of each property that the service proposes."""
    return list(map(_describe_property, _discover_property_ids(kb)))


def build_extension_response(kb: KB, ids: Sequence[str], property_ids: Sequence[str]) -> dict[str, Any]:
    """Return the values of `property_ids` for the entities `ids`. An unknown entity or property has no values."""
    cells_by_entity = {}
    for entity_id, row in zip(ids, resolve_references(kb, ids), strict=True):
        values = {} if row is None else _read_property_values(kb, row)
        cells_by_entity[entity_id] = {
            property_id: _format_cells(kb, property_id, values.get(property_id, [])) for property_id in property_ids
        }
    return {"meta": list(map(_describe_property, property_ids)), "rows": cells_by_entity}


@cache_per_kb
def _discover_property_ids(kb: KB) -> list[str]:
    """Return the common properties, and those that have a value in a sample of the custom entities."""
    rows = kb.get_live_rows()
    (flags,) = kb.columns.take(rows, "flags")
    custom_rows = rows[flags & EntityFlag.CUSTOM > 0]
    # Entities that edits have added are sampled separately, since they may be few and have different columns.
    base_rows, added_rows = np.split(custom_rows, [custom_rows.searchsorted(kb.metadata.entities)])
    sample_rows = np.concatenate([sample_evenly(base_rows, _SAMPLE_SIZE), sample_evenly(added_rows, _SAMPLE_SIZE)])
    records = filter(None, kb.get_records(sample_rows))
    record_property_ids = (property_id for record in records for property_id in _get_record_values(kb, record))
    return list(dict.fromkeys([*_COMMON_PROPERTIES, *record_property_ids]))


def _describe_property(property_id: str) -> dict[str, str]:
    return {"id": property_id, "name": _PROPERTY_NAMES.get(property_id, property_id)}


def _read_property_values(kb: KB, row: int) -> dict[str, list[str]]:
    (entity,) = kb.entities([row])
    (record,) = kb.get_records([row])
    values = {"ddc": [number for topic in entity.topics for number in topic.numbers or [topic.ddc]]}
    for property_id, value in (("description", entity.description), ("type", entity.type), ("url", entity.url)):
        if value:
            values[property_id] = [value]
    if record:
        values.update(_get_record_values(kb, record))
    return values


def _get_record_values(kb: KB, record: EntityRecord) -> dict[str, list[str]]:
    """Return the non-empty values of a custom entity by property id. Of its extra columns, only the public ones."""
    list_fields = ((name, value) for name in ("aliases", *_RELATION_PROPERTIES) for value in getattr(record, name))
    labels = ((f"name_{language}", name) for language, name in record.labels)
    public_columns = (
        (name, value) for name, value in record.columns if normalize_field_name(name) in kb.public_columns
    )
    values = defaultdict(list)
    for property_id, value in (*list_fields, *labels, *public_columns):
        if value:
            values[property_id].append(value)
    return values


def _format_cells(kb: KB, property_id: str, values: list[str]) -> list[dict[str, str]]:
    """Format `values` as strings or, where a relation refers to an entity in the KB, as reconciled cells."""
    if property_id not in _RELATION_PROPERTIES or not values:
        return [{"str": value} for value in values]
    return [
        {"id": entity.id, "name": entity.title} if entity else {"str": value}
        for entity, value in zip(get_referenced_entities(kb, values), values, strict=True)
    ]
