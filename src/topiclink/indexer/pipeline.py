"""The ordered list of stages, and the runner that brings a KB's artifacts up to date.

A stage runs only if its cache key has changed. Every operation therefore changes the settings or a user-provided
artifact, and then calls `build_and_commit` with the whole list. Edits and packs use the same list: the overlay stage
calls each stage's `update`, and `packs.packing` calls each stage's `compact`.
"""

from collections.abc import Sequence
from typing import Any

from topiclink.indexer.job import Job
from topiclink.indexer.settings import Settings
from topiclink.indexer.stage import Stage
from topiclink.indexer.stages import (
    context_embeddings,
    custom_scorer,
    edited_text_index,
    explicit_topics,
    gold_aliases,
    gold_names,
    mention_detector,
    name_variants,
    neighbours,
    overlay,
    pairs,
    phrases,
    profiles,
    ranker,
    text_index,
    topic_model,
    topics,
    training_pairs,
    typos,
    vectors,
)
from topiclink.indexer.stages.tables import stage as tables
from topiclink.indexer.stages.types import stage as types
from topiclink.kb.artifact_types import USER_PROVIDED, is_unpacked, make_missing_sources_error
from topiclink.kb.kb import KB
from topiclink.resources import Resources
from topiclink.storage.generations import Artifact, Generation
from topiclink.storage.writer import GenerationWriter

# These stages build the KB from its sources, and do not see the user's edits.
_BASE_STAGES = (
    tables.STAGE,
    phrases.STAGE,
    typos.STAGE,
    name_variants.STAGE,
    pairs.STAGE,
    profiles.STAGE,
    context_embeddings.STAGE,
    mention_detector.STAGE,
    training_pairs.STAGE,
    vectors.STAGE,
    neighbours.STAGE,
    explicit_topics.STAGE,
    topic_model.STAGE,
    topics.STAGE,
    types.STAGE,
    text_index.STAGE,
)
STAGES = (
    *_BASE_STAGES,
    overlay.create_stage(_BASE_STAGES),
    edited_text_index.STAGE,
    ranker.STAGE,
    gold_names.STAGE,
    gold_aliases.STAGE,
    custom_scorer.STAGE,
)


def build_and_commit(writer: GenerationWriter, resources: Resources, stages: Sequence[Stage] = STAGES) -> None:
    """Bring every artifact of the pending generation up to date, make it current, and delete the unused artifacts."""
    run_stages(writer, stages, resources)
    writer.commit()
    text_index.publish_index(KB(writer.pending_generation))
    writer.delete_unused_artifacts(text_index.release_index)


def run_stages(writer: GenerationWriter, stages: Sequence[Stage], resources: Resources) -> None:
    """Bring the artifacts of `stages` in the pending generation up to date with their inputs and settings.

    Raises:
        InputError: The KB came from a pack, and the change would rebuild a stage that needs the sources.
    """
    generation = writer.pending_generation
    settings = Settings.parse(generation.settings)
    for stage in stages:
        if stage.needs_sources and is_unpacked(generation):
            _check_unchanged(stage, writer)
            continue
        # This only unlists the artifacts. `_ensure_artifact` lists them again if their cache keys are unchanged.
        generation.drop(stage.artifact_type)
        if not stage.is_enabled(generation, settings):
            continue
        for series_item in generation.get_all(stage.for_each) if stage.for_each else [None]:
            _ensure_artifact(writer, stage, series_item, stage.select_settings(settings), resources)


def _ensure_artifact(
    writer: GenerationWriter,
    stage: Stage,
    series_item: Artifact | None,
    stage_settings: dict[str, Any],
    resources: Resources,
) -> None:
    """Add one artifact of `stage` to the pending generation, and build it unless its cache key exists."""
    inputs = writer.pending_generation.select(*stage.inputs, *stage.untracked_inputs)
    if stage.for_each and series_item:
        inputs.put(stage.for_each, series_item)
    cache_key = [stage.version, stage_settings, series_item, inputs.select(*stage.inputs).artifacts]
    writer.ensure_artifact(
        stage.artifact_type,
        cache_key,
        lambda output_directory: stage.build(Job(inputs, output_directory, resources), **stage_settings),
        message=stage.message,
        is_usable=stage.is_usable,
    )


def _check_unchanged(stage: Stage, writer: GenerationWriter) -> None:
    """Refuse a change to the settings or user-provided inputs of a stage that cannot run in an unpacked KB."""

    def get_configuration(generation: Generation) -> tuple[dict[str, Any], dict[str, Artifact]]:
        user_inputs = generation.select(*stage.inputs).select(*USER_PROVIDED)
        return stage.select_settings(Settings.parse(generation.settings)), user_inputs.artifacts

    if get_configuration(writer.pending_generation) != get_configuration(writer.previous_generation):
        artifact_name = stage.artifact_type.name.replace("-", " ")
        raise make_missing_sources_error(writer.pending_generation, f"from which its {artifact_name} would be built")
