"""Builds the bulk actions that write an annotation, either with its whole document or into an existing one."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

from topiclink.data_loss import DataLoss, format_count
from topiclink.engines.elasticsearch.bulk import BulkAction
from topiclink.engines.elasticsearch.client import SearchClient
from topiclink.engines.elasticsearch.decimals import contains_verbatim_float, exceeds_double_precision
from topiclink.engines.elasticsearch.server_errors import ServerError
from topiclink.formats.documents.validation import rename_conflicting_fields
from topiclink.progress import warn_once
from topiclink.records import Document
from topiclink.search.fields import ANNOTATION_FIELD, ORIGIN_FIELD, UNINDEXED_FIELD, get_field_value, strip_annotation
from topiclink.search.source_index import Address
from topiclink.search.writing.replacement import Change, DocumentComparer, Origin

# The number of documents that are checked for external versions before the first write.
_VERSION_SAMPLE_SIZE = 200


class AnnotatedDocument(NamedTuple):
    address: Address
    document: Document
    annotation: dict[str, Any]
    origin: Origin


class DocumentWriter:
    """Writes whole documents, to an index that topiclink created.

    A text that was not joined from several fields goes into the first of `text_fields`. The other arguments are those
    of `DocumentComparer`.
    """

    def __init__(
        self, text_fields: Sequence[str], vector_paths: Collection[str], custom_vector_paths: Collection[str]
    ) -> None:
        self._text_fields = text_fields
        self._comparer = DocumentComparer(text_fields, vector_paths, custom_vector_paths)

    def classify_change(self, stored: dict[str, Any], target_id: str, document: Document, origin: Origin) -> Change:
        """Classify the replacement of the `_source` in `stored` by `document`."""
        return self._comparer.classify_change(stored, self._build_source(target_id, document), document.text, origin)

    def build_actions(self, batch: Sequence[AnnotatedDocument]) -> Iterator[BulkAction]:
        """Each action fails if another program has written to its id since the id was checked."""
        for address, document, annotation, origin in batch:
            source = self._build_source(address["_id"], document)
            stored_origin = origin._asdict() | {"checksum": self._comparer.compute_checksum(source)}
            operation = "index" if "if_seq_no" in address else "create"
            body = source | {ANNOTATION_FIELD: annotation | {ORIGIN_FIELD: stored_origin}}
            yield BulkAction(operation, address, body, preserve_decimals=True)

    def _build_source(self, target_id: str, document: Document) -> dict[str, Any]:
        fields = rename_conflicting_fields(strip_annotation(document.fields), [ANNOTATION_FIELD])
        text_field = self._text_fields[0]
        text = {} if document.parts or get_field_value(fields, text_field) is not None else {text_field: document.text}
        return {"id": target_id, **text, **fields}

    def amend_action(self, action: BulkAction, error: ServerError) -> BulkAction | None:
        """After a mapping error, move the rejected field into the annotation, where it is stored but not indexed.

        If `error` names no field, all fields but the texts are moved, and after another error the texts too.
        """
        source = action.body or {}
        movable_fields = [name for name in source if name not in ("id", ANNOTATION_FIELD)]
        if error.status != 400 or not movable_fields:
            return None
        quoted_paths = re.findall(r"\[([^\]]*)\]", error.reason)
        rejected_fields = [
            name for path in quoted_paths for name in movable_fields if f"{path}.".startswith(f"{name}.")
        ]
        non_text_fields = [name for name in movable_fields if name not in self._text_fields]
        moved_fields = rejected_fields[:1] or non_text_fields or movable_fields
        subject = f"{rejected_fields[0]!r} does" if rejected_fields else "some fields do"
        unindexed_path = f"{ANNOTATION_FIELD}.{UNINDEXED_FIELD}"
        warn_once(f"Where {subject} not fit the index's mapping, the value is stored under {unindexed_path}.")
        annotation = source[ANNOTATION_FIELD]
        unindexed_values = annotation.get(UNINDEXED_FIELD, {}) | {name: source[name] for name in moved_fields}
        body = {name: value for name, value in source.items() if name not in moved_fields}
        body[ANNOTATION_FIELD] = annotation | {UNINDEXED_FIELD: unindexed_values}
        return action._replace(body=body)


class AnnotationWriter:
    """Adds annotations to the existing documents of the indices that `name` resolves to.

    `confirm_losses` is called for a document that cannot be annotated intact, and returns whether to write it.
    """

    def __init__(
        self,
        client: SearchClient,
        name: str,
        vector_paths: Collection[str],
        confirm_losses: Callable[[Address, list[DataLoss]], bool],
    ) -> None:
        self._client = client
        self._name = name
        self._vector_paths = vector_paths
        self._confirm_losses = confirm_losses
        # A shard's earliest documents have the lowest `_seq_no`, so they reveal the smallest external versions.
        order = {"_seq_no": {"order": "asc", "unmapped_type": "long"}}  # An empty index has no mapping for it.
        body = {"size": _VERSION_SAMPLE_SIZE, "sort": order, "version": True, "seq_no_primary_term": True}
        sample = client.search(name, body | {"_source": False})["hits"]["hits"]
        self._externally_versioned_indices = {hit["_index"] for hit in sample if _has_external_version(hit)}

    def find_losses(self) -> list[DataLoss]:
        """Describe the final pipelines, which no request can bypass and which may change any field."""
        losses = []
        for index, settings in self._client.get_settings(self._name, "final_pipeline").items():
            if (pipeline := settings["final_pipeline"]) != "_none":
                documents = format_count(self._client.count_documents(index, {"match_all": {}}), "document")
                losses.append(DataLoss(f"let the final pipeline {pipeline} change fields in up to {documents}"))
        return losses

    def build_actions(self, batch: Sequence[AnnotatedDocument]) -> Iterator[BulkAction]:
        items = self._client.request("POST", "/_mget", {"docs": [annotated.address for annotated in batch]})["docs"]
        self._externally_versioned_indices |= {item["_index"] for item in items if _has_external_version(item)}
        for annotated, item in zip(batch, items, strict=True):
            if action := self._build_action(annotated.address, annotated.annotation, item):
                yield action

    def _build_action(self, address: Address, annotation: dict[str, Any], item: dict[str, Any]) -> BulkAction | None:
        """Return a partial update or a full rewrite, whichever keeps the document intact. None skips the document.

        An update increments `_version` and rounds decimals to doubles. A rewrite loses vectors that `_source` omits.
        """
        source = item.get("_source", {})
        is_external = bool(item.get("found")) and item["_index"] in self._externally_versioned_indices
        has_all_vectors = all(get_field_value(source, path) is not None for path in self._vector_paths)
        if has_all_vectors and (is_external or contains_verbatim_float(source)):
            same_version = {"version": item["_version"], "version_type": "external_gte"}
            precondition = same_version if is_external else get_precondition(item)
            body = source | {ANNOTATION_FIELD: (source.get(ANNOTATION_FIELD) or {}) | annotation}
            return BulkAction("index", address | precondition | {"pipeline": "_none"}, body, preserve_decimals=True)
        losses = [DataLoss("raise the external version of 1 document")] if is_external else []
        if exceeds_double_precision(source):
            losses.append(DataLoss("round a number in 1 document to a double"))
        if not self._confirm_losses(address, losses):
            return None
        return BulkAction("update", address | {"retry_on_conflict": 5}, {"doc": {ANNOTATION_FIELD: annotation}})

    def amend_action(self, action: BulkAction, error: ServerError) -> BulkAction | None:
        """Return None: the fields of a document that topiclink did not write are never moved."""
        return None


def get_precondition(item: dict[str, Any]) -> dict[str, int]:
    """Return the bulk parameters that make a write fail if the document of an `_mget` item has changed since."""
    return {"if_seq_no": item["_seq_no"], "if_primary_term": item["_primary_term"]}


def _has_external_version(item: dict[str, Any]) -> bool:
    """An internal version counts the writes to one document, so it cannot exceed the number of writes to its shard."""
    return item.get("_version", 0) > item.get("_seq_no", 0) + 1
