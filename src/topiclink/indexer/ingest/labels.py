"""Labels: the known Dewey numbers of entities, from Wikidata, the GND, or a table of ids and numbers."""

import json
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

from topiclink.ddc.corpus.known_labels import KnownLabels, is_label_source, read_known_labels
from topiclink.downloads.redaction import redact_url
from topiclink.downloads.sparql import is_endpoint
from topiclink.errors import DownloadError
from topiclink.formats.tables.reading import read_valid_rows
from topiclink.indexer.packs.compaction import CompactionJob
from topiclink.kb.artifact_types import LABELS, CountMetadata
from topiclink.notation import MAX_DIGITS, notations_to_prefixes
from topiclink.progress import log
from topiclink.storage.generations import Generation
from topiclink.storage.pack_file import PackedArtifact
from topiclink.storage.writer import GenerationWriter

Labels = dict[str, Sequence[str]]
"""Dewey prefixes by QID, GND id, title or custom id."""
_LABELS_FILE = "labels.json"


def add_labels(writer: GenerationWriter, sources: Sequence[str]) -> None:
    """Merge the labels of `sources` into those of the pending generation."""
    if sources:
        labels = merge_labels(writer.pending_generation, sources)
        writer.ensure_artifact(LABELS, labels, partial(_write_labels, labels))


def merge_labels(generation: Generation, sources: Sequence[str]) -> Labels:
    """Return the stored labels, updated with those of `sources`, which are paths or URLs of SPARQL endpoints.

    Raises:
        DownloadError: An endpoint has failed, and no other source has given labels.
        InputError: A table has an invalid Dewey number.
    """
    endpoints = [source for source in sources if is_endpoint(source)]
    files = [Path(source) for source in sources if source not in endpoints]
    authority_files = [file for file in files if is_label_source(file)]
    table_labels = dict(label for file in files if file not in authority_files for label in _read_label_table(file))
    try:
        known_labels = read_known_labels([*authority_files, *endpoints])
    except DownloadError as error:
        if not table_labels:
            raise
        log.warning("Going on with the tables' Dewey numbers alone. %s", error)
        known_labels = KnownLabels(is_complete=False)
    stored_labels = load_labels(generation)
    authority_labels = known_labels.get_topics_by_id()
    if not known_labels.is_complete:
        log.warning("%s", format_retry_advice(generation.root, sources))
        # Some of an entity's stored topics may have come from the endpoint that has failed, so they are kept.
        authority_labels = {
            entity_id: tuple(dict.fromkeys([*stored_labels.get(entity_id, ()), *topics]))
            for entity_id, topics in authority_labels.items()
        }
    return {**stored_labels, **authority_labels, **table_labels}


def format_retry_advice(kb: Path | str, sources: Sequence[str]) -> str:
    """Name the command that adds the labels later. It has all `sources`, as one may map the ids of another."""
    command = ["topiclink", "ddc", "apply", "--kb", str(kb)]
    for source in sources:
        command += ["--labels", redact_url(source) if is_endpoint(source) else source]
    return f"Add the missing numbers later with: {shlex.join(command)}"


def load_labels(generation: Generation) -> Labels:
    return json.loads((generation[LABELS].path / _LABELS_FILE).read_bytes()) if LABELS in generation else {}


def compact_labels(job: CompactionJob) -> PackedArtifact:
    """Omit the labels of removed entities."""
    if not job.has_edits:
        return job.to_packed_artifact()
    labels = load_labels(job.kb.generation)
    removed_ids = job.removed_entities.find_references(labels)
    remaining = {entity_id: topics for entity_id, topics in labels.items() if entity_id not in removed_ids}
    return job.to_packed_artifact(asdict(_write_labels(remaining, job.output_directory)))


def _read_label_table(path: Path) -> Iterator[tuple[str, Sequence[str]]]:
    for row in read_valid_rows(path, required=("id", "ddc")):
        notations = row.get_list("ddc")
        if not notations:
            continue
        prefixes = notations_to_prefixes(notations, MAX_DIGITS)
        if not prefixes:
            raise row.create_error(f"{notations[0]!r} is no Dewey number. Write three digits or more, as in 004.6.")
        yield row.get_text("id"), prefixes


def _write_labels(labels: Labels, output_directory: Path) -> CountMetadata:
    (output_directory / _LABELS_FILE).write_text(json.dumps(labels))
    return CountMetadata(len(labels))
