"""Index settings, mappings and console requests for a search server, as data files."""

import json
from pathlib import Path
from typing import Any

DATA_DIRECTORY = Path(__file__).parent


def load_index_definition(kind: str) -> dict[str, Any]:
    """Return the `settings` and `mappings` of a new index. `kind` is "entities" or "documents"."""
    return json.loads((DATA_DIRECTORY / f"{kind}.json").read_bytes())


def get_index_kind(mapping: dict[str, Any]) -> str | None:
    """Return "entities" or "documents" if topiclink created the index that has `mapping`, and otherwise None."""
    return mapping.get("_meta", {}).get("topiclink", {}).get("holds")
