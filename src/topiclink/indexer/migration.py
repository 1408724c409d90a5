"""Upgrades a KB of format 1: the user-provided artifacts are converted, and the stages rebuild the others."""

import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from topiclink.indexer.change_validation import verify_artifacts
from topiclink.indexer.edits import Edit, append_edits
from topiclink.indexer.job import Job
from topiclink.indexer.pipeline import STAGES
from topiclink.indexer.settings import VectorSettings
from topiclink.indexer.stage import Stage
from topiclink.kb.artifact_types import (
    GOLD,
    LABELS,
    NEIGHBOURS,
    SOURCE,
    TABLES,
    TOPIC_MODEL,
    USER_MODEL,
    USER_PAIRS,
    VECTORS,
    CountMetadata,
    EmptyMetadata,
    SourceMetadata,
    VectorMetadata,
)
from topiclink.kb.schema import DEFAULT_CUSTOM_LINK_COUNT, AliasFlag
from topiclink.kb.shards import record_to_row, write_shards
from topiclink.notation import format_range
from topiclink.records import EntityRecord
from topiclink.storage.generations import ARTIFACT_MANIFEST, FORMAT, Artifact, ArtifactType, compute_checksum
from topiclink.storage.writer import GenerationWriter, link_or_copy
from topiclink.text.lemmas import lemmatize_name
from topiclink.text.titles import to_direct_order

_OldArtifacts = dict[str, Artifact]
"""The artifacts of a KB of format 1, by their names in that format."""


def migrate_generation(writer: GenerationWriter) -> Sequence[Stage]:
    """Convert the sources and user-provided artifacts of the pending generation to the current format.

    Returns:
        The stages that build the other artifacts. If the KB already has the current format, these are `STAGES`.

    Raises:
        StoreError: An artifact is damaged.
    """
    generation = writer.pending_generation
    if generation.format == FORMAT:
        return STAGES
    verify_artifacts(generation)
    old_artifacts = generation.artifacts
    generation.artifacts = {}
    generation.format = FORMAT
    language = old_artifacts["tables"].metadata["language"]
    site = old_artifacts["tables"].metadata["site"]

    def convert_artifact(artifact_type: ArtifactType, artifact: Artifact, metadata: Any) -> None:
        copy = partial(_copy_artifact, artifact, metadata, language=language)
        writer.ensure_artifact(artifact_type, [artifact, metadata], copy)

    if categories := old_artifacts.get("source.categories"):
        convert_artifact(SOURCE, categories, SourceMetadata("categories", "categories", language, site))
    for index, source in enumerate(source for source in generation.sources if source["kind"] != "categories"):
        metadata = SourceMetadata(source["name"], source["kind"], language, site)
        convert_artifact(SOURCE, old_artifacts[f"source.{index}"], metadata)
    if edits := old_artifacts.get("edits"):
        append_edits(writer, _convert_edits(edits, language))
    if labels := old_artifacts.get(LABELS.name):
        convert_artifact(LABELS, labels, CountMetadata(labels.metadata["labels"]))
    if gold := old_artifacts.get(GOLD.name):
        convert_artifact(GOLD, gold, CountMetadata(gold.metadata["documents"]))
    if pairs := old_artifacts.get(USER_PAIRS.name):
        convert_artifact(USER_PAIRS, pairs, EmptyMetadata())
    if "model" in old_artifacts and old_artifacts["model"].metadata["given"]:
        convert_artifact(USER_MODEL, old_artifacts.pop("model"), EmptyMetadata())
    return [replace(stage, build=partial(_reuse_or_build, old_artifacts, stage)) for stage in STAGES]


def _reuse_or_build(old_artifacts: _OldArtifacts, stage: Stage, job: Job, **settings: Any) -> Any:
    """Copy a trained artifact of format 1 if it is still valid, since training can take hours. Build any other."""
    artifact = old_artifacts.get(stage.artifact_type.name)
    if artifact and stage.artifact_type == TOPIC_MODEL:
        return _copy_artifact(artifact, CountMetadata(artifact.metadata["articles"]), job.output_directory)
    if artifact and stage.artifact_type == VECTORS and _can_reuse_vectors(old_artifacts, job, settings["vectors"]):
        old_metadata = artifact.metadata
        metadata = VectorMetadata(old_metadata["dimensions"], old_metadata["trained"], vars(settings["vectors"]))
        return _copy_artifact(artifact, metadata, job.output_directory)
    if artifact and stage.artifact_type == NEIGHBOURS and _can_reuse_neighbours(old_artifacts, job):
        return _copy_artifact(artifact, CountMetadata(artifact.metadata["entities"]), job.output_directory)
    return stage.build(job, **settings)


def _can_reuse_vectors(old_artifacts: _OldArtifacts, job: Job, settings: VectorSettings) -> bool:
    old_metadata = old_artifacts["vectors"].metadata
    old_settings = {name: old_metadata[name] for name in VectorSettings.get_field_names()}
    return _has_same_rows(old_artifacts, job) and (not old_metadata["trained"] or old_settings == vars(settings))


def _can_reuse_neighbours(old_artifacts: _OldArtifacts, job: Job) -> bool:
    has_same_vectors = _has_same_file(old_artifacts["vectors"], job.generation[VECTORS], "vectors/vector")
    return has_same_vectors and _has_same_rows(old_artifacts, job)


def _has_same_rows(old_artifacts: _OldArtifacts, job: Job) -> bool:
    return _has_same_file(old_artifacts["tables"], job.generation[TABLES], "entities/id")


def _has_same_file(old: Artifact, new: Artifact, file_name: str) -> bool:
    return compute_checksum(old.path / file_name) == compute_checksum(new.path / file_name)


def _copy_artifact(artifact: Artifact, metadata: Any, output_directory: Path, language: str = "") -> Any:
    """Copy the files of `artifact`, convert its shards of records if it has any, and return `metadata`."""
    ignored = shutil.ignore_patterns(ARTIFACT_MANIFEST, "*.records.parquet")
    shutil.copytree(artifact.path, output_directory, ignore=ignored, copy_function=link_or_copy, dirs_exist_ok=True)
    shard_paths = sorted(artifact.path.glob("*.records.parquet"))
    records = (_convert_record(row, language) for path in shard_paths for row in pq.read_table(path).to_pylist())
    # In format 1, the later of two records with the same id took precedence. Upstream records still behave that way.
    write_shards(output_directory, "records", (record_to_row(record, upstream=True) for record in records))
    return metadata


def _convert_edits(artifact: Artifact, language: str) -> list[Edit]:
    edits = []
    for line in (artifact.path / "edits.jsonl").read_text(encoding="utf-8").splitlines():
        stored = json.loads(line)
        record = None if "removed" in stored else _convert_record(stored, language)
        edits.append(Edit(stored["id"], record, is_complete=True))
    return edits


def _convert_record(stored: dict[str, Any], language: str) -> EntityRecord:
    """Reconstruct a record from the derived values that format 1 stored, without the generated name variants."""
    aliases = [name["text"] for name in stored["names"] if name["flags"] & AliasFlag.LABEL]
    derive_variant: Callable = partial(lemmatize_name, language=language) if stored["subject"] else to_direct_order
    derived_variants = {variant for alias in aliases if (variant := derive_variant(alias)) != alias}
    return EntityRecord(
        id=stored["id"],
        name=stored["name"],
        aliases=tuple(alias for alias in aliases if alias != stored["name"] and alias not in derived_variants),
        description=stored["description"],
        url=stored["url"] or None,
        type="subject" if stored["subject"] else "",
        ddc=tuple(map(format_range, stored["topics"])),
        count=stored["links"] if stored["links"] > DEFAULT_CUSTOM_LINK_COUNT else 0,
        former_ids=tuple(stored["former_ids"]),
        subject=stored["subject"],
    )
