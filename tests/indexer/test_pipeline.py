"""The stage declarations, and the runner's caching."""

from dataclasses import replace

import pytest

from tests.support.kbs import ONE_CORE, build_wiki_kb
from topiclink.indexer.pipeline import STAGES, build_and_commit
from topiclink.kb.artifact_types import PAIRS, PHRASES, SOURCE, TRAINING_PAIRS, TYPOS, USER_PROVIDED
from topiclink.storage.writer import open_writer

PAGES = {"Oslo": "A city near [[Bergen]].", "Bergen": "A port."}


def find_rebuilt_artifacts(directory, artifact_type, **changes):
    """Return the names of the artifacts that change when the declaration of one stage does."""
    previous_artifacts = build_wiki_kb(directory, PAGES).kb.generation.artifacts
    stages = [replace(stage, **changes) if stage.artifact_type == artifact_type else stage for stage in STAGES]
    with open_writer(directory / "kb") as writer:
        build_and_commit(writer, ONE_CORE, stages)
        artifacts = writer.pending_generation.artifacts
    return {name for name, artifact in artifacts.items() if artifact != previous_artifacts[name]}


def test_a_new_version_with_the_same_output_rebuilds_no_later_stage(tmp_path):
    assert find_rebuilt_artifacts(tmp_path, PHRASES, version=-1) == {"phrases"}


def test_a_stage_cannot_read_an_undeclared_input(tmp_path):
    with pytest.raises(KeyError, match=r"'tables'.* declares"):
        find_rebuilt_artifacts(tmp_path, TYPOS, inputs=())


def test_each_stage_comes_after_its_inputs():
    available_types = {SOURCE, *USER_PROVIDED}
    for stage in STAGES:
        available_types.add(stage.artifact_type)
        assert {*stage.inputs, *stage.untracked_inputs} <= available_types


def test_each_stage_that_needs_the_sources_is_packed_except_for_the_sentences():
    omitted_types = {stage.artifact_type for stage in STAGES if stage.needs_sources and not stage.compact}
    assert omitted_types == {PAIRS, TRAINING_PAIRS}
