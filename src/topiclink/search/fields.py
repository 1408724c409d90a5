"""Reads fields from the mapping of a document index and from the `_source` of its documents."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

ANNOTATION_FIELD = "topiclink"
"""The object field with everything that topiclink adds to a document."""
UNINDEXED_FIELD = "unindexed"
"""In the annotation: the document's fields that the index's mapping rejects."""
ORIGIN_FIELD = "origin"
"""In the annotation of a document that topiclink wrote: its `source`, `routing` and the other fields' `checksum`."""

_VECTOR_TYPES = ("dense_vector", "sparse_vector", "rank_vectors", "knn_vector", "rank_features")


def list_text_fields(text_field: str | Sequence[str]) -> list[str]:
    """Return the distinct field names in `text_field`, or ["text"] for an empty sequence."""
    if isinstance(text_field, str):
        return [text_field]
    return list(dict.fromkeys(text_field)) or ["text"]


def get_field_value(source: Any, path: str) -> Any:
    """Return the value at a `path` such as `body.text`, from a dotted key or nested objects. It is None if absent."""
    if isinstance(source, list):
        values = [get_field_value(item, path) for item in source]
        return values if any(value is not None for value in values) else None
    if not isinstance(source, dict):
        return None
    if path in source:
        return source[path]
    for key, child in source.items():
        if path.startswith(f"{key}."):
            value = get_field_value(child, path[len(key) + 1 :])
            if value is not None:
                return value
    return None


def is_annotation(value: Any) -> bool:
    """Return whether topiclink wrote `value`. A user's document may have its own field named `ANNOTATION_FIELD`."""
    return isinstance(value, dict) and "stamp" in value


def get_annotation_mappings(mapping: dict[str, Any]) -> dict[str, Any]:
    """Return the mappings of the annotation's subfields. They are empty if the index was never linked."""
    return mapping.get("properties", {}).get(ANNOTATION_FIELD, {}).get("properties", {})


def strip_annotation(source: dict[str, Any]) -> dict[str, Any]:
    """Return the user's original document: `source` without its annotation, and with its unindexed fields restored."""
    annotation = source.get(ANNOTATION_FIELD, {})
    if not is_annotation(annotation):
        return source
    indexed_fields = {key: value for key, value in source.items() if key != ANNOTATION_FIELD}
    return indexed_fields | annotation.get(UNINDEXED_FIELD, {})


def iterate_field_types(mapping: dict[str, Any], path_prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield the dotted path and the type of each leaf field outside the annotation."""
    for name, field in mapping.get("properties", {}).items():
        if "properties" not in field:
            yield f"{path_prefix}{name}", field.get("type", "")
        elif name != ANNOTATION_FIELD:
            yield from iterate_field_types(field, f"{path_prefix}{name}.")


def get_vector_paths(mappings: Iterable[dict[str, Any]]) -> set[str]:
    """Return the dotted paths of the vector fields in any of `mappings`."""
    return {
        path for mapping in mappings for path, _ in iterate_field_types({"properties": get_vector_mappings(mapping)})
    }


def get_vector_mappings(mapping: dict[str, Any]) -> dict[str, Any]:
    """Return the subtree of a mapping's `properties` with the vector fields, which dynamic mapping cannot infer."""
    vector_mappings = {}
    for name, field in mapping.get("properties", {}).items():
        if field.get("type") in _VECTOR_TYPES:
            vector_mappings[name] = field
        elif child_mappings := get_vector_mappings(field):
            vector_mappings[name] = {"type": field.get("type", "object"), "properties": child_mappings}
    return vector_mappings
