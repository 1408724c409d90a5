"""`pack` and `unpack` replace something only if nothing is lost, or on request."""

import shutil
from pathlib import Path

import pytest

from tests.support.kbs import ONE_CORE, build_entity_kb
from topiclink.errors import DataLossError
from topiclink.indexer import operations
from topiclink.kb.kb import KB

ROWS = [("c1", "Oslo"), ("c2", "Bergen"), ("c3", "Bodø")]
RULE = {"name": "the capital", "id": "c1", "rule": "always"}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A directory with `kb` and its `kb.pack`."""
    directory = tmp_path_factory.mktemp("original")
    build_entity_kb(directory, ROWS)
    operations.correct(RULE, directory / "kb")
    operations.pack(directory / "kb.pack", directory / "kb")
    return directory


def test_a_file_that_is_no_pack_needs_overwrite(original, tmp_path, cli):
    path = tmp_path / "notes"
    path.write_text("mine")
    message = cli("pack", path, "--kb", original / "kb", status=1).stderr
    assert "4 bytes that is not a valid pack" in message and "--overwrite" in message
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
    cli("pack", path, "--kb", original / "kb", "--overwrite")
    assert path.read_bytes() == (original / "kb.pack").read_bytes()


def test_a_pack_of_another_kb_needs_overwrite(original, tmp_path):
    path = shutil.copy(original / "kb.pack", tmp_path / "kb.pack")
    build_entity_kb(tmp_path, [("c1", "Oslo"), ("c2", "Paris")])
    with pytest.raises(DataLossError, match=r"2 entities that this KB lacks \(Bergen, Bodø\).* 1 correction"):
        operations.pack(path, tmp_path / "kb")
    assert path.read_bytes() == (original / "kb.pack").read_bytes()
    operations.pack(path, tmp_path / "kb", overwrite=True)
    assert path.read_bytes() != (original / "kb.pack").read_bytes()


def test_an_edited_copy_and_a_rebuild_are_packed_again_without_an_option(original, tmp_path):
    path, kb = shutil.copytree(original, tmp_path, dirs_exist_ok=True) / "kb.pack", tmp_path / "kb"
    operations.remove("c2", kb)
    operations.add([{"id": "c3", "name": "Bodø town"}, {"id": "c4", "name": "Hamar"}], kb)
    operations.pack(path, kb)
    operations.add({"id": "c4", "name": "Hamar town"}, kb)
    operations.correct([], kb, replace=True)
    build_entity_kb(tmp_path, [("c1", "Oslo city"), *ROWS[1:]], replace=True)
    operations.pack(path, kb)
    operations.unpack(path, tmp_path / "unpacked", resources=ONE_CORE)
    titles = {entity.title for entity in KB.open(tmp_path / "unpacked").entities(range(3))}
    assert titles == {"Oslo city", "Bodø town", "Hamar town"}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda kb: operations.remove(["c2", "c3"], kb), r"delete 2 edits\."),
        (lambda kb: operations.correct({"name": "Bergen", "rule": "never"}, kb), "the changes to its 2 corrections"),
    ],
)
def test_the_same_unpack_needs_replace_only_after_a_change(original, tmp_path, change, expected):
    kb, generations = tmp_path / "kb", set()
    for _ in range(2):
        operations.unpack(original / "kb.pack", kb, resources=ONE_CORE)
        generations.add((kb / "CURRENT").read_text())
    assert len(generations) == 1
    change(kb)
    changed_generation = (kb / "CURRENT").read_text()
    with pytest.raises(DataLossError, match=f"{expected}.*`replace`"):
        operations.unpack(original / "kb.pack", kb, resources=ONE_CORE)
    assert (kb / "CURRENT").read_text() == changed_generation
    operations.unpack(original / "kb.pack", kb, replace=True, resources=ONE_CORE)
    assert (kb / "CURRENT").read_text() in generations


def test_the_same_unpack_does_not_publish_a_column_that_was_made_private(tmp_path):
    operations.index(
        Path(__file__).with_name("staff.csv"), tmp_path / "kb", public_columns="salary", resources=ONE_CORE
    )
    operations.pack(tmp_path / "kb.pack", tmp_path / "kb")
    operations.unpack(tmp_path / "kb.pack", tmp_path / "unpacked", resources=ONE_CORE)
    operations.add([], tmp_path / "unpacked", private_columns="salary")
    with pytest.raises(DataLossError, match="its choice of public columns"):
        operations.unpack(tmp_path / "kb.pack", tmp_path / "unpacked", resources=ONE_CORE)


def test_the_kb_that_was_packed_is_not_replaced_by_its_pack(original, tmp_path):
    kb = shutil.copytree(original / "kb", tmp_path / "kb")
    operations.remove("c2", kb)
    with pytest.raises(DataLossError, match="delete a KB of 2 entities, 1 edit, 1 correction"):
        operations.unpack(original / "kb.pack", kb, resources=ONE_CORE)
