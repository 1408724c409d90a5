"""Links documents into an index on a search server, and skips those whose stored annotation is current."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import tee
from pathlib import Path
from typing import Any, TypeVar

from topiclink import mappings
from topiclink.batching import batched
from topiclink.data_loss import DataLoss, check_data_loss
from topiclink.engines.elasticsearch.allocation import create_index
from topiclink.engines.elasticsearch.bulk import send_bulk
from topiclink.engines.elasticsearch.client import SearchClient
from topiclink.engines.elasticsearch.server_errors import ServerError
from topiclink.errors import DataLossError, EngineError, InputError
from topiclink.filters import FilterValues
from topiclink.linker.linker import Linker
from topiclink.progress import log, track_progress
from topiclink.records import Document, Failure
from topiclink.retrying import retry_with_backoff
from topiclink.search.annotation import build_annotation
from topiclink.search.fields import (
    ANNOTATION_FIELD,
    get_annotation_mappings,
    get_vector_paths,
    is_annotation,
    iterate_field_types,
    list_text_fields,
)
from topiclink.search.source_index import (
    Address,
    BrokenScanError,
    SourceIndex,
    build_failure,
    get_address,
    validate_index_name,
)
from topiclink.search.writing.replacement import Change, Origin, get_origin
from topiclink.search.writing.stamps import StampCalculator, compute_digest
from topiclink.search.writing.target_ids import CopyIdResolver, InputDocument, identify_documents, identify_updates
from topiclink.search.writing.write_plan import PendingWrite, WritePlan, describe_overwrite, open_write_plan
from topiclink.search.writing.writers import AnnotatedDocument, AnnotationWriter, DocumentWriter, get_precondition

Item = TypeVar("Item")

_BATCH_SIZE = 200
# How often a scan of the source index is restarted after it breaks.
_MAX_RESTARTS = 3
_NEW_INDEX_ADVICE = "To keep everything, write to a new index."

Writer = DocumentWriter | AnnotationWriter


@dataclass
class WriteCounts:
    """The number of input documents with each outcome. Each document is in one count.

    Attributes:
        written: Linked and written.
        current: Skipped, because the stored stamp is current.
        failed: Reported as a `Failure`.
        repeated: Skipped, because they have no id and the same content as an earlier input document.
    """

    written: int = 0
    current: int = 0
    failed: int = 0
    repeated: int = 0

    def __str__(self) -> str:
        repeated = f", {self.repeated:,} identical to an earlier one" if self.repeated else ""
        return f"{self.written:,} linked, {self.current:,} already up to date, {self.failed:,} failed{repeated}"


class LinkedIndex:
    """The target of a linking run.

    An index that topiclink created, or creates now, receives whole documents. In any other index, only the annotation
    of existing documents is updated. A document is skipped while its stamp is current; see `stamps`.

    Args:
        url: The server.
        name: The index. To link in place, it may also be an alias or pattern.
        linker: The linker to use.
        topic: Restricts the links, as in `Linker.link_many`.
        type: Restricts the links, as in `Linker.link_many`.
        report: Called with each document that fails.
        overwrite: Whether the user has confirmed writes that lose data.
        skip_conflicts: Report a document that would overwrite another as failed, instead of refusing the whole run.
        resources: The `workers` and `scheduler` of `Linker.link_many`.
    """

    def __init__(
        self,
        url: str,
        name: str,
        linker: Linker,
        topic: FilterValues = None,
        type: FilterValues = None,
        *,
        report: Callable[[Failure], None] = lambda failure: log.error("%s", failure.error),
        overwrite: bool = False,
        skip_conflicts: bool = False,
        **resources: Any,
    ) -> None:
        self.name = validate_index_name(name)
        self._client = SearchClient(url, name)
        self._report = report
        self._link_documents = lambda documents: linker.link_many(documents, topic, type, **resources)
        self._generation_name = linker.kb.generation.name
        # The field names of the options and of the filter are hashed into the stored stamps.
        self.stamps = StampCalculator(linker.kb, [vars(linker.options), repr(linker.kb.parse_filter(topic, type))])
        self._check_losses = partial(check_data_loss, confirmed=overwrite, parameter="overwrite")
        self._skips_conflicts = skip_conflicts and not overwrite
        self._counts = WriteCounts()

    def write(
        self,
        documents: Iterable[Document | Failure],
        text_field: str | Sequence[str] = "text",
        path: Path | None = None,
    ) -> WriteCounts:
        """Link documents into the index. One without an id is identified by its content.

        Args:
            documents: The input. A `SourceIndex` may be this index.
            text_field: The fields that hold the text, unless `documents` is a `SourceIndex`.
            path: The file or directory that `documents` are read from.

        Returns:
            The number of input documents with each outcome.

        Raises:
            DataLossError: The run would lose data and `overwrite` is false. Nothing has been written.
        """
        if not isinstance(documents, SourceIndex):
            text_fields = list_text_fields(text_field)
            writer = self._prepare_writer(text_fields, {})
            return self._write_checked(identify_documents(documents, path), writer, text_fields[0])

        def get_restart_delay(_error: BrokenScanError, failure_count: int) -> float | None:
            if failure_count > _MAX_RESTARTS:
                return None
            log.warning("The scan of %s broke off. Restarting it, and skipping the linked documents.", documents.name)
            return 0

        return retry_with_backoff(partial(self._write_source_index, documents), BrokenScanError, get_restart_delay)

    def _write_source_index(self, source_index: SourceIndex) -> WriteCounts:
        target_mappings = self._client.get_mappings(self.name)
        in_place = source_index.indices == target_mappings.keys()
        writer = self._prepare_writer(source_index.text_fields, source_index.vector_mappings, in_place=in_place)
        text_field = source_index.text_fields[0]
        if in_place:
            self._counts = WriteCounts()
            return self._link_and_write(self._find_stale_in_place(source_index), writer, text_field)
        if isinstance(writer, AnnotationWriter):
            if source_index.indices & target_mappings.keys():
                raise InputError(f"{self.name} is a part of {source_index.name}. Use the same name for both.")
            return self._write_checked(identify_updates(source_index), writer, text_field)
        # A pattern such as logs-* also matches the target logs-linked, whose documents are copies already.
        source_index.exclude_index(next(iter(target_mappings), self.name))
        copies = CopyIdResolver(self._client, source_index, self.name, writer).identify_copies()
        return self._write_checked(copies, writer, text_field)

    def _prepare_writer(
        self, text_fields: list[str], vector_mappings: dict[str, Any], *, in_place: bool = False
    ) -> Writer:
        """Create the index, or check that it can be written. `vector_mappings` are those of the input."""
        target_mappings = self._client.get_mappings(self.name)
        if not in_place and (len(target_mappings) > 1 or "*" in self.name or "," in self.name):
            raise InputError(f"{self.name} is not one index. Name one, or make it the source too to link it in place.")
        input_vector_paths = get_vector_paths([{"properties": vector_mappings}])
        if not target_mappings:
            create_index(self._client, self.name, _build_index_definition(vector_mappings))
            return DocumentWriter(text_fields, input_vector_paths, ())
        for index, mapping in target_mappings.items():
            if problem := _find_mapping_problem(mapping):
                raise EngineError(f"{index} {problem}. Nothing was changed; write to a new index.")
        vector_paths = get_vector_paths(target_mappings.values())
        if not in_place and all(
            mappings.get_index_kind(mapping) == "documents" for mapping in target_mappings.values()
        ):
            return DocumentWriter(text_fields, vector_paths, vector_paths - input_vector_paths)
        annotation_writer = AnnotationWriter(self._client, self.name, vector_paths, self._confirm_document_losses)
        self._check_losses(annotation_writer.find_losses(), alternative=_NEW_INDEX_ADVICE, path=self.name)
        return annotation_writer

    def _update_mapping(self) -> None:
        annotation_mapping = mappings.load_index_definition("documents")["mappings"]["properties"][ANNOTATION_FIELD]
        target_mappings = self._client.get_mappings(self.name).values()
        if not all(
            annotation_mapping["properties"].keys() <= get_annotation_mappings(mapping).keys()
            for mapping in target_mappings
        ):
            self._client.request(
                "PUT", f"/{self.name}/_mapping", {"properties": {ANNOTATION_FIELD: annotation_mapping}}
            )

    def _find_stale_in_place(self, source_index: SourceIndex) -> Iterator[PendingWrite]:
        hits = source_index.scan_hits(other_fields=False)
        parsed_hits = ((get_address(hit), source_index.parse_hit(hit, hit["_id"])) for hit in hits)
        inputs = (
            document if isinstance(document, Failure) else (address, document) for address, document in parsed_hits
        )
        for batch in self._batch_readable(inputs, "Linking documents"):
            items = self._get_annotations([address for address, _ in batch])
            for (address, document), item in zip(batch, items, strict=True):
                content_digest = _compute_content_digest(document, source_index.text_fields[0], is_whole_document=False)
                if problem := _find_update_problem(item):
                    self._report_failure(build_failure(address, problem))
                elif self._is_current(item, document, content_digest):
                    self._counts.current += 1
                else:
                    yield PendingWrite(address, document, content_digest, Origin())

    def _write_checked(self, inputs: Iterable[InputDocument | Failure], writer: Writer, text_field: str) -> WriteCounts:
        """Read all `inputs`, and write the stale ones only if that destroys no stored document."""
        self._counts = WriteCounts()
        with open_write_plan() as plan:
            for batch in self._batch_readable(inputs, "Checking documents"):
                self._plan_batch(plan, batch, writer, text_field)
            losses = plan.find_losses()
            if not self._skips_conflicts:
                self._check_losses(losses, alternative=_NEW_INDEX_ADVICE, path=self.name)
            self._counts.current = plan.count_current()
            stale_writes = (
                write
                for write, is_destructive in track_progress(plan.iterate_writes(), "Linking documents")
                if not (is_destructive and self._skips_conflicts)
                or self._confirm_document_losses(write.address, [describe_overwrite([], 1)])
            )
            return self._link_and_write(stale_writes, writer, text_field)

    def _plan_batch(self, plan: WritePlan, batch: list[InputDocument], writer: Writer, text_field: str) -> None:
        is_whole_document = isinstance(writer, DocumentWriter)
        addresses: list[Address] = [{"_index": self.name, "_id": entry.target_id} for entry in batch]
        if is_whole_document:  # The stored documents will be replaced, so they are read in full to be compared.
            items = self._client.get_documents(addresses, **self._exclusion_params)
        else:
            items = self._get_annotations(addresses)
        for entry, address, item in zip(batch, addresses, items, strict=True):
            if first_location := plan.get_location(entry.target_id):
                self._reject_duplicate(plan, entry, first_location)
                continue
            if not is_whole_document and (problem := _find_update_problem(item)):
                self._report_failure(build_failure(address, problem))
                continue
            content_digest = _compute_content_digest(entry.document, text_field, is_whole_document=is_whole_document)
            is_stale = not self._is_current(item, entry.document, content_digest)
            stored = item.get("_source", {})
            stored_origin = get_origin(stored)
            change = Change.LOSSLESS if item.get("found") else Change.CREATE
            # The copy of an indexed document must name its origin, since only that identifies it after a rewrite.
            lacks_origin = entry.origin.index_name is not None and entry.origin.source != stored_origin.source
            if isinstance(writer, DocumentWriter) and item["found"] and (is_stale or lacks_origin):
                address |= get_precondition(item)
                actual_change = writer.classify_change(stored, entry.target_id, entry.document, entry.origin)
                if is_stale or actual_change is Change.LOSSLESS:
                    change = actual_change
                    is_stale = True
            write = PendingWrite(address, entry.document, content_digest, entry.origin)
            plan.add_document(write, entry.location, stored_origin, change, is_stale=is_stale)

    def _reject_duplicate(self, plan: WritePlan, entry: InputDocument, first_location: str) -> None:
        if entry.has_content_id:
            self._counts.repeated += 1
            return
        self._counts.failed += plan.mark_duplicate(entry.target_id)
        advice = "Link the index in place" if entry.origin.index_name else "Give each its own id, or check `id_field`"
        message = (
            f"{entry.location}: The id {entry.target_id!r} is also that of {first_location}. "
            f"No document with this id is written. {advice}."
        )
        self._report_failure(Failure(entry.document.id, message))

    def _batch_readable(self, inputs: Iterable[Item | Failure], description: str) -> Iterator[list[Item]]:
        """Report the failures among `inputs`, and yield the others in non-empty batches."""
        for batch in batched(track_progress(inputs, description), _BATCH_SIZE):
            for entry in batch:
                if isinstance(entry, Failure):
                    self._report_failure(entry)
            if readable := [entry for entry in batch if not isinstance(entry, Failure)]:
                yield readable

    @property
    def _exclusion_params(self) -> dict[str, str]:
        """The `_mget` parameter that excludes the large subfields of the annotation that no stamp depends on."""
        mentions = "" if self.stamps.has_edits else f",{ANNOTATION_FIELD}.mentions"
        return {"_source_excludes": f"{ANNOTATION_FIELD}.entity_scores,{ANNOTATION_FIELD}.topic_scores{mentions}"}

    def _get_annotations(self, addresses: list[Address]) -> list[dict[str, Any]]:
        """Return the `_mget` items of `addresses`, with only the annotation in their `_source`."""
        params = {"_source_includes": ANNOTATION_FIELD, **self._exclusion_params}
        return self._client.request("POST", "/_mget", {"docs": addresses}, **params)["docs"]

    def _is_current(self, item: dict[str, Any], document: Document, content_digest: str) -> bool:
        annotation = item.get("_source", {}).get(ANNOTATION_FIELD)
        if not is_annotation(annotation):
            return False
        current_stamp = self.stamps.compute_stamp(content_digest, document.text, annotation.get("mentions", ()))
        return annotation["stamp"] == current_stamp

    def _link_and_write(self, stale_writes: Iterable[PendingWrite], writer: Writer, text_field: str) -> WriteCounts:
        self._update_mapping()
        batches = batched(self._annotate_documents(stale_writes, text_field), _BATCH_SIZE)
        actions = self._count_written(action for batch in batches for action in writer.build_actions(batch))
        rejections = send_bulk(self._client, actions, max_chunk_actions=_BATCH_SIZE, amend_action=writer.amend_action)
        for address, error in rejections:
            self._counts.written -= 1
            self._report_failure(build_failure(address, error))
        with suppress(ServerError):  # Without the privilege to refresh, the documents become searchable a moment later.
            self._client.request("POST", f"/{self.name}/_refresh")
        return self._counts

    def _count_written(self, actions: Iterable[Item]) -> Iterator[Item]:
        for action in actions:
            self._counts.written += 1
            yield action

    def _annotate_documents(self, stale_writes: Iterable[PendingWrite], text_field: str) -> Iterator[AnnotatedDocument]:
        to_link, to_write = tee(stale_writes)
        for result, write in zip(self._link_documents(write.document for write in to_link), to_write, strict=True):
            if isinstance(result, Failure):
                self._report_failure(result)
                continue
            annotation = build_annotation(result, text_field)
            stamp = self.stamps.compute_stamp(write.content_digest, result.document.text, annotation["mentions"])
            stamped_annotation = {"generation": self._generation_name, "stamp": stamp, **annotation}
            yield AnnotatedDocument(write.address, result.document, stamped_annotation, write.origin)

    def _confirm_document_losses(self, address: Address, losses: list[DataLoss]) -> bool:
        """Return whether the document at `address` may be written. If not, report it as failed."""
        try:
            self._check_losses(losses)
        except DataLossError as error:
            self._report_failure(build_failure(address, error))
            return False
        return True

    def _report_failure(self, failure: Failure) -> None:
        self._counts.failed += 1
        self._report(failure)


def _compute_content_digest(document: Document, text_field: str, *, is_whole_document: bool) -> str:
    return compute_digest(
        [document.text, document.mentions, is_whole_document and document.fields, document.parts, text_field]
    )


def _find_update_problem(item: dict[str, Any]) -> str | None:
    """Return why an annotation cannot be added to the document of an `_mget` item, or None if it can."""
    if item.get("found") is False:
        return (
            "It does not exist, and topiclink adds no documents to an index that it did not create. Check `id_field`."
        )
    field = item.get("_source", {}).get(ANNOTATION_FIELD)
    if field not in (None, {}) and not is_annotation(field):
        return f"It has a field {ANNOTATION_FIELD} of its own. Write to a new index."
    return None


def _build_index_definition(vector_mappings: dict[str, Any]) -> dict[str, Any]:
    definition = mappings.load_index_definition("documents")
    definition["mappings"]["properties"] |= vector_mappings
    if any(field_type == "knn_vector" for _, field_type in iterate_field_types({"properties": vector_mappings})):
        definition["settings"]["knn"] = True
    return definition


def _find_mapping_problem(mapping: dict[str, Any]) -> str | None:
    """Return why the index with `mapping` must not be written, or None if it may."""
    source_settings = mapping.get("_source", {})
    field_mapping = mapping.get("properties", {}).get(ANNOTATION_FIELD)
    if mappings.get_index_kind(mapping) == "entities":
        return "holds a KB's entities"
    if source_settings.get("enabled") is False or source_settings.get("includes") or source_settings.get("excludes"):
        return "leaves fields out of _source, and an update would erase them"
    if field_mapping is not None and "stamp" not in field_mapping.get("properties", {}):
        return f"has a field {ANNOTATION_FIELD} of its own"
    return None
