"""The Parquet files into which each source is read once, and which the later stages share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from topiclink.batching import batched
from topiclink.kb.artifact_types import SOURCE
from topiclink.records import EntityRecord
from topiclink.storage.generations import Generation

_TEXT = pa.string()
_TEXTS = pa.list_(pa.string())
_NUMBERS = pa.list_(pa.int32())
SCHEMAS = {
    # `starts` and `ends` are the offsets of the first `anchors`. The other anchors are outside the prose.
    "pages": pa.schema({
        "key": pa.uint64(), "id": pa.int64(), "title": _TEXT, "kind": _TEXT, "redirect": _TEXT, "description": _TEXT,
        "categories": _TEXTS, "names": _TEXTS, "gnd": _TEXT, "text": _TEXT,
        "anchors": _TEXTS, "targets": _TEXTS, "starts": _NUMBERS, "ends": _NUMBERS,
    }),
    # `record` is JSON. One that is `upstream` is from a Wikidata dump, and a user's record with its id replaces it.
    "records": pa.schema({
        "id": _TEXT, "former_ids": _TEXTS, "record": _TEXT, "origin": _TEXT, "upstream": pa.bool_(),
    }),
    "items": pa.schema({
        "id": _TEXT, "title": _TEXT, "names": _TEXTS, "description": _TEXT, "topics": _TEXTS, "gnd": _TEXTS,
        "type": _TEXT,
    }),
    "members": pa.schema({"page": pa.int64(), "category": _TEXT}),
    "subcategories": pa.schema({"category": _TEXT, "parent": _TEXT}),
    "titles": pa.schema({"page": pa.int64(), "title": _TEXT}),
    "redirects": pa.schema({"page": pa.int64(), "target": _TEXT}),
    "props": pa.schema({"page": pa.int64(), "property": _TEXT, "value": _TEXT}),
}  # fmt: skip


def list_shards(generation: Generation, table: str) -> list[Path]:
    """Return the files of `table`, a key of `SCHEMAS`, in the order of their sources."""
    return [
        file for artifact in generation.get_all(SOURCE) for file in sorted(artifact.path.glob(f"*.{table}.parquet"))
    ]


def write_shards(directory: Path, table: str, rows: Iterable[dict[str, Any]], size: int = 20_000) -> None:
    for index, batch in enumerate(batched(rows, size)):
        write_parquet(directory / f"{index:06}.{table}.parquet", SCHEMAS[table], batch)


def record_to_row(record: EntityRecord, *, upstream: bool = False) -> dict[str, Any]:
    columns = {"record": record.to_json(), "origin": record.source_location, "upstream": upstream}
    return {"id": record.id, "former_ids": record.former_ids, **columns}


def write_parquet(path: Path, schema: pa.Schema, rows: list[dict[str, Any]]) -> None:
    pq.write_table(pa.Table.from_pylist(rows, schema), path, compression="zstd", use_dictionary=False)


def read_parquet(path: Path, *columns: str, filters: Any = None) -> list[dict[str, Any]]:
    return pq.read_table(path, columns=list(columns), filters=filters, partitioning=None).to_pylist()
