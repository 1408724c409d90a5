"""Assigns each input document its id in the target index. A document keeps its target id in every later run."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from topiclink.batching import batched
from topiclink.engines.elasticsearch.client import SearchClient
from topiclink.records import Document, Failure
from topiclink.search.fields import ANNOTATION_FIELD, ORIGIN_FIELD
from topiclink.search.source_index import SourceIndex, get_qualified_id
from topiclink.search.writing.replacement import Change, Origin, get_origin
from topiclink.search.writing.stamps import compute_digest
from topiclink.search.writing.writers import DocumentWriter

_BATCH_SIZE = 200
# The server's limit for `_id`.
_MAX_ID_BYTES = 512


class InputDocument(NamedTuple):
    """A readable document. `location` names its position in the input, for error messages."""

    target_id: str
    document: Document
    location: str
    origin: Origin

    @property
    def has_content_id(self) -> bool:
        """Whether the input gave no id, so that `target_id` is a hash of the content."""
        return self.document.id in (None, "")


def identify_documents(documents: Iterable[Document | Failure], path: Path | None) -> Iterator[InputDocument | Failure]:
    """Give target ids to `documents`, which were read from the file or directory `path`, or else from a stream."""
    origin = Origin()
    # A path such as /dev/stdin names another file in each run.
    if path is not None and (path.is_file() or path.is_dir()) and not path.is_relative_to("/dev"):
        origin = Origin(f"file:{compute_digest(str(path.resolve()))}")
    for number, document in enumerate(documents, 1):
        yield _identify_document(document, f"{path or 'Input'}, record {number}", origin)


def _identify_document(document: Document | Failure, location: str, origin: Origin) -> InputDocument | Failure:
    if isinstance(document, Failure):
        return document
    location = document.source_location or location
    target_id = compute_digest([document.text, document.fields]) if document.id in (None, "") else str(document.id)
    if len(target_id.encode()) > _MAX_ID_BYTES:
        message = f"{location}: The id {target_id[:40]}… is over {_MAX_ID_BYTES} bytes. Give a shorter one."
        return Failure(document.id, message)
    return InputDocument(target_id, document, location, origin)


def identify_updates(source_index: SourceIndex) -> Iterator[InputDocument | Failure]:
    """Read `source_index` to update another program's index, which decides the ids and stores no origin."""
    for hit in source_index.scan_hits(other_fields=False):
        target_id = hit["_id"] if len(source_index.indices) == 1 else get_qualified_id(hit)
        yield _identify_document(source_index.parse_hit(hit, target_id), _format_location(hit), Origin())


class CopyIdResolver:
    """Chooses between `ID` and `INDEX/ID` for the copies of the documents of `source_index` in the index `target`.

    An existing copy keeps its id, whichever indices `source_index` resolved to when it was written.
    """

    def __init__(self, client: SearchClient, source_index: SourceIndex, target: str, writer: DocumentWriter) -> None:
        self._client = client
        self._source_index = source_index
        self._target = target
        self._writer = writer

    def identify_copies(self) -> Iterator[InputDocument | Failure]:
        """Read the source index, and yield each document with the id of its copy."""
        settings = self._client.get_settings(self._source_index.name, "uuid")
        legacy_index = self._find_legacy_index()
        for hits in batched(self._source_index.scan_hits(), _BATCH_SIZE):
            origin_only = {"_source_includes": f"{ANNOTATION_FIELD}.stamp,{ANNOTATION_FIELD}.{ORIGIN_FIELD}"}
            plain_copies = self._get_copies([hit["_id"] for hit in hits], **origin_only)
            qualified_copies = self._get_copies(list(map(get_qualified_id, hits)), _source="false")
            for hit, plain_copy, qualified_copy in zip(hits, plain_copies, qualified_copies, strict=True):
                index = hit["_index"]
                stored_origin = get_origin(plain_copy.get("_source", {}))
                plain_copy_index = stored_origin.index_name if stored_origin.source else legacy_index
                if qualified_copy["found"]:
                    target_id = get_qualified_id(hit)
                elif plain_copy["found"] and plain_copy_index == index:
                    target_id = hit["_id"]
                else:
                    target_id = self._source_index.get_default_id(hit)
                origin = Origin(f"{index}/{settings.get(index, {}).get('uuid')}", hit.get("_routing"))
                yield _identify_document(self._source_index.parse_hit(hit, target_id), _format_location(hit), origin)

    def _find_legacy_index(self) -> str | None:
        """Return the source index of the copies that have a plain id and no origin, by comparing their content.

        Earlier releases wrote such copies while a pattern or alias resolved to only one index.
        """
        without_origin = {"bool": {"must_not": {"exists": {"field": f"{ANNOTATION_FIELD}.{ORIGIN_FIELD}.source"}}}}
        if not self._source_index.qualifies_ids or not self._client.count_documents(self._target, without_origin):
            return None
        equal_counts: Counter[str] = Counter()
        similar_counts: Counter[str] = Counter()
        for hits in batched(self._source_index.scan_hits(), _BATCH_SIZE):
            for hit, copy in zip(hits, self._get_copies([hit["_id"] for hit in hits]), strict=True):
                if not copy["found"] or isinstance(document := self._source_index.parse_hit(hit, hit["_id"]), Failure):
                    continue
                change = self._writer.classify_change(copy["_source"], hit["_id"], document, Origin())
                equal_counts[hit["_index"]] += change is Change.LOSSLESS
                similar_counts[hit["_index"]] += change is not Change.REWRITE
        matching_indices = sorted(+similar_counts)
        return max(matching_indices, key=lambda index: (equal_counts[index], similar_counts[index]), default=None)

    def _get_copies(self, target_ids: list[str], **params: str) -> list[dict[str, Any]]:
        addresses = [{"_index": self._target, "_id": target_id} for target_id in target_ids]
        return self._client.get_documents(addresses, **params)


def _format_location(hit: dict[str, Any]) -> str:
    routing = hit.get("_routing")
    return f"{hit['_index']}, document {hit['_id']}" + (f" with routing {routing!r}" if routing else "")
