"""An unpacked KB gives the same results as the one that was packed, and holds nothing that an edit had hidden."""

import io
import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.indexer.test_edits import COLUMNS, WIKI, collect_results, disable_batch_merging
from tests.support.kbs import ONE_CORE, get_linked_ids, search_top_id, write_entities
from tests.support.wiki import write_dump
from topiclink import Linker
from topiclink.errors import InputError
from topiclink.indexer import operations
from topiclink.indexer.packs.packing import _KBCompactor
from topiclink.indexer.packs.scratch import create_scratch_directory
from topiclink.indexer.stages.pairs import export_pairs
from topiclink.kb.artifact_types import NEIGHBOURS, PROFILES
from topiclink.kb.kb import KB
from topiclink.kb.summary import summarize_kb
from topiclink.text.hashing import hash_name, hash_text, hash_word

ROWS = [
    ("a", "Edvard Grieg", "", "a composer from the port", "780", "person"),
    ("b", "Mercury (planet)", "", "a planet near the Sun", "523.4", "subject"),
    ("c", "Kestrel Orbital Works", "KOW|Zugzwang Works", "a maker of clandestine rockets", "", "cabal"),
    ("q-vandal", "Project Nightjar", "Nightjar", "the takeover of Quillfeather", "355", "intrigue"),
    ("old", "Grieg, Nina", "", "a singer", "", "person"),
]
SECRETS = [
    *("Zugzwang Works", "Zugzwang", "clandestine", "cabal"),
    *("q-vandal", "Project Nightjar", "Nightjar", "takeover", "Quillfeather", "intrigue"),
    *("q-later", "Operation Bittern", "Bittern", "layoffs"),
]


def apply_edits(kb):
    """Add, supersede, update and remove entities, each operation in a separate overlay."""
    with pytest.MonkeyPatch.context() as patch:
        disable_batch_merging(patch)
        successor = {"id": "d", "name": "Nina Grieg", "former_ids": "old", "type": "person"}
        operations.add([{"id": "q-later", "name": "Operation Bittern", "description": "layoffs"}, successor], kb)
        updated_row = ("c", "Kestrel Orbital Works", "KOW", "a maker of rockets", "", "company")
        operations.add(dict(zip(COLUMNS, updated_row, strict=True)), kb)
        rules = [("Nightjar", "q-vandal"), ("the composer", "a")]
        operations.correct([{"name": name, "id": entity_id, "rule": "always"} for name, entity_id in rules], kb)
        operations.remove(["q-vandal", "q-later"], kb)


def pack_and_unpack(kb, directory):
    operations.pack(directory / "kb.pack", kb)
    operations.unpack(directory / "kb.pack", directory / "unpacked", resources=ONE_CORE)
    return directory / "unpacked"


@pytest.fixture(scope="module", params=["custom entities only", "with a wiki"])
def edited_kb(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("edited")
    (directory / "labels.csv").write_text("id,ddc\nq-vandal,355\nProject Nightjar,355\nfuture,520\n")
    wiki = [write_dump(directory / "wiki.xml", WIKI)] if request.param == "with a wiki" else []
    sources = [*wiki, write_entities(directory / "custom.csv", ROWS, COLUMNS)]
    operations.index(sources, directory / "kb", labels=[str(directory / "labels.csv")], resources=ONE_CORE)
    apply_edits(directory / "kb")
    return directory / "kb"


@pytest.fixture(scope="module")
def unpacked_kb(edited_kb, tmp_path_factory):
    return pack_and_unpack(edited_kb, tmp_path_factory.mktemp("unpacked"))


def find_secrets(kb):
    """Return the `SECRETS` that a file of `kb` contains as text, or as a full or truncated hash."""
    content = b"".join(file.read_bytes() for file in kb.rglob("*") if file.is_file())

    def encode_secret(secret):
        keys = (hash_function(secret).to_bytes(8, "little")[:4] for hash_function in (hash_text, hash_name))
        return secret.encode(), secret.lower().encode(), *keys

    return {secret for secret in SECRETS if any(form in content for form in encode_secret(secret))}


def test_nothing_is_left_of_what_was_removed_or_replaced(edited_kb, unpacked_kb):
    assert find_secrets(edited_kb) == set(SECRETS)
    assert find_secrets(unpacked_kb) == set()


def test_an_edited_kb_gives_the_same_results_after_unpacking(edited_kb, unpacked_kb):
    assert collect_results(unpacked_kb) == collect_results(edited_kb)
    assert summarize_kb(KB.open(unpacked_kb))["entities"] == summarize_kb(KB.open(edited_kb))["entities"]
    assert Linker.open(unpacked_kb).entity("old").id == "d"
    assert get_linked_ids(Linker.open(unpacked_kb), "We met the composer.") == [("the composer", "a")]


def test_an_unpacked_kb_can_be_edited_and_packed_again(unpacked_kb, tmp_path):
    kb = shutil.copytree(unpacked_kb, tmp_path / "kb")
    operations.add({"id": "future", "name": "Halley Observatory"}, kb)
    operations.remove("a", kb)
    operations.correct([{"name": "Mercury", "rule": "never"}], kb)
    linker = Linker.open(pack_and_unpack(kb, tmp_path))
    assert (search_top_id(linker, "Halley Observatory"), linker.entity("a")) == ("future", None)
    assert linker.entity("future").topics[0].prefix == "52"  # From the labels.


@pytest.fixture(scope="module")
def unpacked_demo_kb(demo_kb, tmp_path_factory):
    return pack_and_unpack(demo_kb, tmp_path_factory.mktemp("demo"))


def test_without_edits_even_the_index_of_vectors_is_the_same(demo_kb, unpacked_demo_kb):
    before = Linker.open(demo_kb, top=5)
    after = Linker.open(unpacked_demo_kb, top=5)
    text = "Aristotle and Plato never saw Alaska, Angolla or the moon that Apollo 11 reached."
    assert sum(bool(entity_id) for _, entity_id in get_linked_ids(before, text)) >= 4
    assert after.link(text) == before.link(text)
    assert after.kb.generation[NEIGHBOURS].digest == before.kb.generation[NEIGHBOURS].digest
    assert (unpacked_demo_kb.parent / "kb.pack").stat().st_size < summarize_kb(before.kb)["bytes"] / 3


def test_every_table_is_merged_when_a_kb_has_edits(demo_kb, tmp_path):
    """A table that its stage's `compact` function skips would keep the rows from before the removal."""
    kb = shutil.copytree(demo_kb, tmp_path / "kb")
    operations.remove("Aristotle", kb)
    artifacts = _KBCompactor(KB.open(kb)).compact_artifacts(tmp_path)
    headers = {
        f"{name}/{file_name.removesuffix('/table.json')}": path
        for name, artifact in artifacts.items()
        for file_name, path in artifact.files.items()
        if path.name == "table.json" and not file_name.startswith("model/")
    }
    assert {"tables/entities", "vectors/words", "topics/topics"} <= headers.keys()
    # Apart from a model's weights, only the vectors of context features have no relation to entities.
    assert {table for table, path in headers.items() if path.is_relative_to(kb)} <= {"cues/cues"}


def test_an_edited_entity_keeps_the_words_of_its_sentences(unpacked_demo_kb, tmp_path):
    kb = shutil.copytree(unpacked_demo_kb, tmp_path / "kb")
    operations.add({"id": "Aristotle", "name": "Aristotle", "description": "quillfeather"}, kb)
    opened_kb = KB.open(kb)
    (row,) = opened_kb.resolve(["Aristotle"])
    built_words = opened_kb.get_table(PROFILES, "profiles")["near"][row]
    current_words = opened_kb.profiles.take(np.array([row]), "near")[0][0]
    assert hash_word("quillfeather") % 2**32 in current_words
    assert set(built_words[:20]) <= set(current_words)


@pytest.mark.parametrize(
    "change",
    [
        lambda kb, directory: operations.train_vectors(kb, dimensions=20),
        lambda kb, directory: operations.train_ranker(directory / "gold.jsonl", kb),
        lambda kb, directory: operations.apply_topics(kb, labels=[str(directory / "labels.csv")]),
        lambda kb, directory: operations.index(write_entities(directory / "custom.csv", ROWS, COLUMNS), kb),
        lambda kb, directory: export_pairs(KB.open(kb), io.StringIO()),
    ],
)
def test_an_operation_that_needs_the_sources_is_refused(unpacked_demo_kb, tmp_path, change):
    (tmp_path / "gold.jsonl").write_text('{"text": "Plato", "mentions": [{"start": 0, "end": 5, "gold": "Plato"}]}')
    (tmp_path / "labels.csv").write_text("id,ddc\nPlato,184\n")
    before = (unpacked_demo_kb / "CURRENT").read_text()
    with pytest.raises(InputError, match="came from a pack"):
        change(unpacked_demo_kb, tmp_path)
    assert (unpacked_demo_kb / "CURRENT").read_text() == before


def test_drop_sources_allows_rebuilding_an_unpacked_kb(unpacked_kb, tmp_path):
    kb = shutil.copytree(unpacked_kb, tmp_path / "kb")
    operations.index(
        write_entities(tmp_path / "custom.csv", ROWS[:1], COLUMNS), kb, drop_sources=True, resources=ONE_CORE
    )
    assert [summarize_kb(KB.open(kb))[name] for name in ("entities", "unpacked")] == [1, False]


def test_a_pack_is_reproducible_and_stays_out_of_the_kb(edited_kb, tmp_path):
    with pytest.raises(InputError, match="inside the KB's directory"):
        operations.pack(edited_kb / "kb.pack", edited_kb)
    operations.pack(tmp_path / "kb.pack", edited_kb)
    first = (tmp_path / "kb.pack").read_bytes()
    operations.pack(tmp_path / "kb.pack", edited_kb)
    assert (tmp_path / "kb.pack").read_bytes() == first
    assert [path.name for path in tmp_path.iterdir()] == ["kb.pack"]


def test_the_next_run_deletes_the_temporary_files_of_a_killed_run(edited_kb, tmp_path):
    script = (
        "import os, sys; from topiclink.indexer import operations; from topiclink.storage import pack_file;"
        "pack_file._compress_block = lambda block: os.kill(os.getpid(), 9); operations.pack(*sys.argv[1:])"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "kb.pack", edited_kb]).returncode == -9
    assert sorted(path.is_dir() for path in tmp_path.iterdir()) == [False, True]
    operations.pack(tmp_path / "kb.pack", edited_kb)
    assert [path.name for path in tmp_path.iterdir()] == ["kb.pack"]


def test_the_scratch_directory_of_a_running_process_stays(edited_kb, tmp_path):
    with create_scratch_directory(tmp_path) as scratch_directory:
        operations.pack(tmp_path / "kb.pack", edited_kb)
        assert scratch_directory.is_dir()
