"""Computes a document's stamp: a hash of everything that its links depend on.

A document is stale, and is linked again, when its stored stamp differs from the computed one. Of the edits to a KB, a
stamp covers only those that match the names in the document. So the stamp changes whenever such an edit is made,
changed or undone, and no history is needed.

Stamps are stored in users' indices: any change to the hashed values makes every document stale.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from xxhash import xxh3_128_hexdigest

from topiclink.kb import artifact_types
from topiclink.kb.corrections import load_corrections
from topiclink.kb.kb import KB
from topiclink.kb.overlay import get_visible_mask
from topiclink.kb.schema import AliasFlag
from topiclink.search.annotation import ANNOTATION_FORMAT
from topiclink.search.writing.fuzzy_names import FuzzyNameIndex
from topiclink.text.words import normalize_name

# The artifacts whose digests are not part of every stamp.
_EXCLUDED_ARTIFACT_NAMES = {
    # These are tracked per entity or per name.
    artifact_types.EDITS.name,
    artifact_types.OVERLAY.name,
    artifact_types.CORRECTIONS.name,
    # These are derived from other artifacts, and give the same links with any engine.
    artifact_types.TEXT.name,
    artifact_types.EDITED_TEXT.name,
    artifact_types.NEIGHBOURS.name,
    artifact_types.GOLD_ALIASES.name,
}
# A larger batch of edits makes every document stale.
_MAX_TRACKED_EDITS = 20_000


def compute_digest(value: Any) -> str:
    """Hash a JSON value."""
    return xxh3_128_hexdigest(json.dumps(value, sort_keys=True).encode())


class StampCalculator:
    """Computes stamps for one generation of `kb`. `options` is a JSON value with all else that affects the links.

    Attributes:
        state_digest: A hash of `options`, the KB and all its edits and corrections.
    """

    def __init__(self, kb: KB, options: Any) -> None:
        overlay_sizes = [len(overlay.rows) + overlay["hidden"].row_count for overlay in kb.overlays]
        # The overlays up to the last large one are treated as part of the base KB.
        base_overlay_count = max(
            (count for count, size in enumerate(overlay_sizes, 1) if size > _MAX_TRACKED_EDITS), default=0
        )
        artifact_digests = {
            name: artifact.digest
            for name, artifact in kb.generation.artifacts.items()
            if name.split(".")[0] not in _EXCLUDED_ARTIFACT_NAMES
        }
        base_edits = kb.generation.get_all(artifact_types.EDITS)[:base_overlay_count]
        self._base_digest = compute_digest(
            [ANNOTATION_FORMAT, options, artifact_digests, [artifact.digest for artifact in base_edits]]
        )
        # The values of these four lookups are digests of an entity's edit, or of a name's corrections.
        self._edit_by_entity_id: dict[str, str] = {}
        self._edits_by_alias: defaultdict[str, set[str]] = defaultdict(set)
        self._edits_by_custom_name: FuzzyNameIndex[str] = FuzzyNameIndex(kb)
        self._corrections_by_name: FuzzyNameIndex[str] = FuzzyNameIndex(kb)
        self._index_edits(kb, base_overlay_count)
        self._correction_digests = self._index_corrections(kb)
        self.state_digest = compute_digest([self._base_digest, self._edit_by_entity_id, self._correction_digests])

    @property
    def has_edits(self) -> bool:
        """Whether there are tracked edits or corrections. If not, `compute_stamp` ignores `text` and `mentions`."""
        return bool(self._edit_by_entity_id or self._correction_digests)

    def compute_stamp(self, content_digest: str, text: str, mentions: Sequence[Mapping[str, Any]]) -> str:
        """Return the stamp of a document, from a hash of its content, its text and the mentions in its annotation."""
        edit_digests = sorted(set(self._find_relevant_edits(text, mentions))) if self.has_edits else []
        return compute_digest([self._base_digest, content_digest, edit_digests])

    def _find_relevant_edits(self, text: str, mentions: Sequence[Mapping[str, Any]]) -> Iterator[str]:
        yield from self._edits_by_custom_name.find_in_text(text)
        yield from self._corrections_by_name.find_in_text(text)
        for mention in mentions:
            if mention["entity"] in self._edit_by_entity_id:
                yield self._edit_by_entity_id[mention["entity"]]
        for name, confidence in {
            (mention["text"], mention["entity"] and mention["confidence"]) for mention in mentions
        }:
            yield from self._edits_by_alias.get(normalize_name(name), ())
            yield from self._edits_by_custom_name.find_similar(name, confidence or 0)

    def _index_edits(self, kb: KB, base_overlay_count: int) -> None:
        """Index each entity that a later overlay edits, under both its names in the base KB and its current names."""
        base_kb = kb.truncate_overlays(base_overlay_count)
        overlays = kb.overlays[base_overlay_count:]
        hidden_rows = np.unique(_concatenate_rows(overlay["hidden"]["key"] for overlay in overlays))
        old_rows = hidden_rows[hidden_rows < base_kb.overlay_metadata.rows]
        new_rows = _concatenate_rows(
            overlay.rows[get_visible_mask(overlay.rows, overlays[index + 1 :])]
            for index, overlay in enumerate(overlays)
        )
        new_records = dict(zip(new_rows.tolist(), kb.columns.take(new_rows, "record")[0], strict=True))
        for kb_version, rows in ((base_kb, old_rows), (kb, new_rows)):
            entity_ids = kb_version.columns.take(rows, "id")[0]
            edit_digests = [
                compute_digest([entity_id, new_records.get(row)])
                for entity_id, row in zip(entity_ids, rows.tolist(), strict=True)
            ]
            self._edit_by_entity_id.update(zip(entity_ids, edit_digests, strict=True))
            for entity_index, name, flags in zip(*kb_version.names.find(rows, "text", "flags"), strict=True):
                self._edits_by_alias[normalize_name(name)].add(edit_digests[entity_index])
                if flags & AliasFlag.CUSTOM:
                    self._edits_by_custom_name.add(name, edit_digests[entity_index])

    def _index_corrections(self, kb: KB) -> list[str]:
        """Index and return one digest per corrected name. It covers the rules in order, and their entities' edits."""
        rules_by_name = defaultdict(list)
        for correction in load_corrections(kb.generation):
            entity_edit = self._edit_by_entity_id.get(correction.id)
            rule = [correction.name, correction.id, correction.rule, correction.context_words, entity_edit]
            rules_by_name[normalize_name(correction.name)].append(rule)
        digests = {name: compute_digest(rules) for name, rules in rules_by_name.items()}
        for name, digest in digests.items():
            self._corrections_by_name.add(name, digest)
        return sorted(digests.values())


def _concatenate_rows(row_arrays: Iterable[np.ndarray]) -> np.ndarray:
    """Concatenate zero or more one-dimensional arrays of entity rows."""
    return np.concatenate([np.empty(0, np.int64), *row_arrays])
