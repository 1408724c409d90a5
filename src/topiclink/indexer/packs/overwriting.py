"""Detects the data that `pack` would overwrite in an existing file, and `unpack` in an existing KB."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from topiclink.data_loss import MAX_EXAMPLES, DataLoss, check_data_loss, format_count
from topiclink.errors import LimitError, StoreError
from topiclink.formats.write_errors import translate_write_errors
from topiclink.formats.writing import describe_unrelated_file
from topiclink.indexer.edits import EDIT_ID_KINDS, load_edits
from topiclink.indexer.packs.scratch import create_scratch_directory
from topiclink.kb.artifact_types import CORRECTIONS, GOLD, LABELS, TABLES, USER_MODEL, USER_PAIRS
from topiclink.kb.corrections import load_corrections
from topiclink.kb.kb import KB
from topiclink.storage.generations import MARKER_FILE, Artifact, Generation
from topiclink.storage.pack_file import Pack, PackHeader
from topiclink.storage.tables import TextColumn

_BATCH_SIZE = 100_000
_NAME_FILES = ("entities/id", "entities/id.offsets", "entities/title", "entities/title.offsets")


def get_kb_id(kb: KB) -> str:
    """Return an id that edits, rebuilds and renaming leave unchanged, and that reveals no path or content.

    It comes from the marker file, which is created with the directory and never written. A copy has another id.
    """
    marker = kb.generation.root / MARKER_FILE
    status = (marker if marker.exists() else kb.generation.root).stat()
    return hashlib.sha256(f"{status.st_ino} {status.st_mtime_ns}".encode()).hexdigest()[:32]


def find_pack_losses(path: Path, kb: KB) -> list[DataLoss]:
    """Return what a pack of `kb` would destroy at `path`.

    That is nothing if the file is a pack of `kb`, or a pack whose entities and corrections `kb` has too.
    """
    try:
        pack = Pack(path, path)
        if pack.kb_id == get_kb_id(kb):
            return []
        pack.check_size_limit()
        with translate_write_errors(path), create_scratch_directory(path.parent) as scratch_directory:
            return list(_compare_contents(pack, kb, scratch_directory))
    except (StoreError, LimitError):
        return [describe_unrelated_file(path, "a valid pack")]


def _compare_contents(pack: Pack, kb: KB, scratch_directory: Path) -> Iterator[DataLoss]:
    removed_ids = {edit.id for edit in load_edits(kb.generation) if not edit.record}
    states = [kb, kb.truncate_overlays(0)] if kb.overlays else [kb]
    lost_titles: list[str] = []
    for ids, titles in _read_entity_names(pack, scratch_directory):
        is_known = np.array([entity_id in removed_ids for entity_id in ids])
        for state in states:
            rows = np.array([-1 if row is None else row for row in state.resolve(ids.tolist(), EDIT_ID_KINDS)])
            is_known[rows >= 0] |= state.columns.take(rows[rows >= 0], "title")[0] == titles[rows >= 0]
        lost_titles += titles[~is_known].tolist()
    if lost_titles:
        entities = format_count(len(lost_titles), "entity", "entities")
        action = f"overwrite a pack with {entities} that this KB lacks"
        yield DataLoss(action, lost_titles[:MAX_EXAMPLES], len(lost_titles))
    if CORRECTIONS.name in pack.facts:
        pack.extract(CORRECTIONS.name, scratch_directory)
        with pack.translate_read_errors():
            packed_rules = load_corrections(
                Generation(scratch_directory, artifacts={CORRECTIONS.name: Artifact(scratch_directory, "")})
            )
        present_rules = set(load_corrections(kb.generation))
        if lost_names := [rule.name for rule in packed_rules if rule not in present_rules]:
            yield DataLoss(f"overwrite {format_count(len(lost_names), 'correction')} that this KB lacks", lost_names)


def _read_entity_names(pack: Pack, scratch_directory: Path) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the ids and the titles of the pack's entities, in batches of two parallel arrays."""
    pack.extract(TABLES.name, scratch_directory, _NAME_FILES)
    with pack.translate_read_errors():
        ids = TextColumn(scratch_directory / "entities/id")
        titles = TextColumn(scratch_directory / "entities/title")
        entity_count = pack.facts[TABLES.name]["entities"]
        for start in range(0, entity_count, _BATCH_SIZE):
            rows = np.arange(start, min(start + _BATCH_SIZE, entity_count))
            yield ids.take(rows), titles.take(rows)


def describe_pack_source(header: PackHeader, generation: Generation) -> dict[str, Any]:
    """Return the entry in an unpacked KB's `sources` that identifies its pack, with the state that users can change."""
    return {
        "name": f"pack sha256:{header.digest}",
        "kind": "pack",
        "bytes": header.size,
        "corrections": generation[CORRECTIONS].digest if CORRECTIONS in generation else None,
        "public_columns": sorted(KB(generation).public_columns),
    }


def check_kb_replacement(generation: Generation, header: PackHeader, *, confirmed: bool) -> None:
    """Allow a directory without a KB, or with one that came from the pack with this `header` and is unchanged."""
    if not generation.artifacts:
        return
    try:
        contents = list(_list_lost_contents(generation, header))
    except (OSError, ValueError, KeyError, TypeError):
        contents = ["a KB that is damaged or of an earlier format"]
    losses = [DataLoss(f"delete {', '.join(contents)}")] if contents else []
    alternative = "Set `kb` to a new directory to keep this KB."
    check_data_loss(losses, confirmed=confirmed, parameter="replace", alternative=alternative, path=generation.root)


def _list_lost_contents(generation: Generation, header: PackHeader) -> Iterator[str]:
    current = describe_pack_source(header, generation)
    original = next((source for source in generation.sources if source["name"] == current["name"]), None)
    if not original:
        yield f"a KB of {format_count(len(KB(generation).get_live_rows()), 'entity', 'entities')}"
    if edit_count := len(load_edits(generation)):
        yield format_count(edit_count, "edit")
    if original:
        if current["corrections"] != original["corrections"]:
            yield f"the changes to its {format_count(len(load_corrections(generation)), 'correction')}"
        if current["public_columns"] != original["public_columns"]:
            yield "its choice of public columns"
        return
    for role, noun in ((CORRECTIONS, "correction"), (LABELS, "Dewey label"), (GOLD, "gold document")):
        if role in generation:
            yield format_count(generation.get_metadata(role).count, noun)
    if USER_PAIRS in generation:
        yield "its training pairs"
    if USER_MODEL in generation:
        yield "its Dewey model"
