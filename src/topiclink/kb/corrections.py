"""The stored form of a KB's corrections."""

import json
from collections.abc import Sequence
from pathlib import Path

from topiclink.formats.entities.corrections import Correction
from topiclink.kb.artifact_types import CORRECTIONS, CountMetadata
from topiclink.storage.generations import Generation

_FILE = "corrections.json"


def load_corrections(generation: Generation) -> list[Correction]:
    """Return the corrections, oldest first."""
    stored = json.loads((generation[CORRECTIONS].path / _FILE).read_bytes()) if CORRECTIONS in generation else []
    return [Correction(name, identifier, rule, tuple(near)) for name, identifier, rule, near in stored]


def write_corrections(corrections: Sequence[Correction], directory: Path) -> CountMetadata:
    rows = [[correction.name, correction.id, correction.rule, correction.context_words] for correction in corrections]
    (directory / _FILE).write_text(json.dumps(rows))
    return CountMetadata(len(corrections))
