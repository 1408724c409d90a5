"""The summary of a KB that `topiclink info` prints."""

from dataclasses import asdict
from itertools import islice
from typing import Any

import numpy as np

from topiclink.kb import artifact_types
from topiclink.kb.kb import KB
from topiclink.kb.overlay import get_visible_mask

_MAX_LISTED_TYPES = 50


def summarize_kb(kb: KB) -> dict[str, Any]:
    generation = kb.generation
    metadata = kb.metadata
    edits = _count_edits(kb)
    has_ranker = artifact_types.RANKER in generation
    return {
        "folder": str(generation.root),
        "format": generation.format,
        "generation": generation.name,
        "created": generation.created,
        "language": kb.language,
        "sources": [source["name"] for source in generation.sources],
        "options": _get_explicit_options(generation.settings),
        "dump": None if kb.site is None else "complete" if metadata.complete else "partial",
        "entities": metadata.entities + edits["added"] - edits["removed"],
        "aliases": metadata.aliases,
        "articles": metadata.articles,
        "links": metadata.links,
        "held_out": metadata.held_out,
        "pairs": generation.get_metadata(artifact_types.PAIRS).count if artifact_types.PAIRS in generation else 0,
        "unpacked": artifact_types.is_unpacked(generation),
        "edits": edits,
        "corrections": generation.get_metadata(artifact_types.CORRECTIONS).count
        if artifact_types.CORRECTIONS in generation
        else 0,
        "topics": asdict(
            generation.get_metadata(
                artifact_types.TOPICS if artifact_types.TOPICS in generation else artifact_types.EXPLICIT_TOPICS
            )
        ),
        "types": dict(islice(kb.types.counts.items(), _MAX_LISTED_TYPES)),
        "model": kb.model_path is not None,
        "vectors": _describe_vectors(kb) if kb.has_vectors else None,
        "ranker": f"trained on {generation.get_metadata(artifact_types.RANKER).count:,} names"
        if has_ranker
        else "default",
        "engine": kb.engine_settings,
        "bytes": sum(artifact.size for artifact in set(generation.artifacts.values())),
    }


def _get_explicit_options(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the options that the user set and that the rest of the summary does not show."""
    options = {name: settings[name] for name in ("language", "complete", "held_out", "max_entities")}
    options["excluded_pages"] = len(settings["excluded"]) or None
    options["public_columns"] = settings.get("public_columns") or None
    return {name: value for name, value in options.items() if value is not None}


def _count_edits(kb: KB) -> dict[str, int]:
    """Count the entities that the overlays add to, replace in and remove from the base tables."""
    no_rows = np.empty(0, np.uint32)
    visible_row_sets = (
        overlay.rows[get_visible_mask(overlay.rows, kb.overlays[depth:])]
        for depth, overlay in enumerate(kb.overlays, 1)
    )
    edited_rows = np.concatenate([no_rows, *visible_row_sets])
    hidden_rows = np.unique(np.concatenate([no_rows, *(overlay["hidden"]["key"] for overlay in kb.overlays)]))
    replaced_count = int((edited_rows < kb.metadata.entities).sum())
    return {
        "added": len(edited_rows) - replaced_count,
        "replaced": replaced_count,
        "removed": int((hidden_rows < kb.metadata.entities).sum()) - replaced_count,
    }


def _describe_vectors(kb: KB) -> dict[str, Any]:
    metadata = kb.generation.get_metadata(artifact_types.VECTORS)
    return {
        **metadata.settings,
        "dimensions": metadata.dimensions,
        "trained": metadata.trained,
        "in_hnswlib": kb.generation.get_metadata(artifact_types.NEIGHBOURS).count,
    }
