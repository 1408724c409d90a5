"""The data that an edited entity inherits from the entities that it hides: all that came from the sources' pages."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from topiclink.indexer.stages.tables.custom_records import get_pseudo_link_count
from topiclink.kb.kb import KB
from topiclink.kb.schema import AliasFlag, EntityFlag

_INTEGER = pa.int64()
_TEXT = pa.string()
# If `is_update` is false, the entity is superseded, and passes on only its link counts and names.
_ENTITY_SCHEMA = pa.schema({
    "row": _INTEGER, "is_update": pa.bool_(), "url": _TEXT, "description": _TEXT, "categories": _TEXT,
    "links": _INTEGER, "piped": _INTEGER, "lower": _INTEGER, "flags": _INTEGER,
})  # fmt: skip
_NAME_SCHEMA = pa.schema({
    "row": _INTEGER, "text": _TEXT, "count": _INTEGER, "lower": _INTEGER, "upper": _INTEGER, "flags": _INTEGER,
})  # fmt: skip


@dataclass(frozen=True)
class InheritedData:
    """The tables `inherited` and `inherited_names` of `sql/entities.sql`. Their `row` is the successor's."""

    entities: pa.Table = field(default_factory=_ENTITY_SCHEMA.empty_table)
    names: pa.Table = field(default_factory=_NAME_SCHEMA.empty_table)


def collect_inherited_data(kb: KB, successors: Mapping[int, int]) -> InheritedData:
    """Read what the keys of `successors`, which are rows of `kb`, have apart from their custom records."""
    rows = np.fromiter(successors, np.int64)
    successor_rows = np.fromiter(successors.values(), np.int64)
    is_update = rows == successor_rows
    records = kb.get_records(rows)
    pseudo_link_counts = np.array([get_pseudo_link_count(record) if record else 0 for record in records], np.int64)

    urls = []
    descriptions = []
    for record, entity in zip(records, kb.entities(rows), strict=True):
        urls.append(None if record and record.url else entity.url)
        descriptions.append("" if record and record.description else entity.description)
    categories, links, piped, lower, flags = kb.columns.take(rows, "categories", "links", "piped", "lower", "flags")
    entity_columns = {
        "row": successor_rows,
        "is_update": is_update,
        "url": urls,
        "description": descriptions,
        "categories": categories,
        "links": links - pseudo_link_counts,
        "piped": piped,
        "lower": lower,
        "flags": flags & EntityFlag.WIKI,
    }

    row_indices, texts, counts, lower, upper, flags = kb.names.find(rows, "text", "count", "lower", "upper", "flags")
    counts = counts - pseudo_link_counts[row_indices] * (flags & AliasFlag.CUSTOM > 0)
    # The title of a superseded entity of the wiki becomes a redirect.
    is_former_title = ~is_update[row_indices] & (flags & AliasFlag.BASE > 0) & (flags & AliasFlag.WIKI > 0)
    flags = (flags & (AliasFlag.REDIRECT | AliasFlag.LISTED)) | (AliasFlag.REDIRECT * is_former_title)
    name_columns = {
        "row": successor_rows[row_indices],
        "text": texts,
        "count": counts,
        "lower": lower,
        "upper": upper,
        "flags": flags | AliasFlag.WIKI,
    }
    names = pa.table(name_columns, schema=_NAME_SCHEMA).filter((counts > 0) | (flags > 0))
    return InheritedData(pa.table(entity_columns, schema=_ENTITY_SCHEMA), names)
