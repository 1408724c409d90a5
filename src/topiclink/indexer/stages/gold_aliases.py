"""The `taught` stage: the gold names resolved to rows, as a further layer of the index of name variants.

It reads the overlays, so it is rebuilt after each edit and needs no `update`.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from topiclink.indexer.job import Job
from topiclink.indexer.stage import Stage
from topiclink.indexer.stages.gold_names import GoldName, count_gold_names, load_gold_names
from topiclink.indexer.stages.name_variants import index_variants, write_variant_index
from topiclink.indexer.stages.variant_generation import NameVariant
from topiclink.kb.artifact_types import GOLD_ALIASES, GOLD_NAMES, OVERLAY, TABLES, CountMetadata
from topiclink.kb.name_variants import NameVariantIndex
from topiclink.kb.overlay import Overlay
from topiclink.kb.schema import EntityFlag, VariantKind
from topiclink.text.hashing import hash_name, to_key_array
from topiclink.training.custom_scorer import LabelledText


def build_gold_aliases(job: Job) -> CountMetadata:
    return CountMetadata(_write_gold_aliases(job, job.output_directory, load_gold_names(job.generation)))


STAGE = Stage(
    artifact_type=GOLD_ALIASES,
    version=1,
    inputs=(TABLES, GOLD_NAMES, OVERLAY),
    is_enabled=lambda generation, settings: GOLD_NAMES in generation,
    build=build_gold_aliases,
)


def build_index_with_gold_aliases(
    job: Job, output_directory: Path, passages: Iterable[LabelledText]
) -> NameVariantIndex:
    """Return the KB's name variants with the linked names of `passages`, whose tables go into `output_directory`."""
    _write_gold_aliases(job, output_directory, count_gold_names(passages))
    return job.kb.name_variants.with_layer(Overlay(output_directory))


def _write_gold_aliases(job: Job, output_directory: Path, names: Sequence[GoldName]) -> int:
    """Index `names`, except those that a wiki's entity already has as an alias, and return their number."""
    kb = job.kb
    variants = [
        NameVariant(row, name.name, VariantKind.TAUGHT, name.passage_count)
        for name, row in zip(names, kb.resolve([name.id for name in names]), strict=True)
        if row is not None
    ]
    rows = np.array([variant.row for variant in variants], np.int64)
    matches = kb.find_aliases(to_key_array(hash_name(variant.text) for variant in variants))
    is_same_entity = matches.rows == rows[matches.group_indices]
    is_existing_alias = np.isin(np.arange(len(rows)), matches.group_indices[is_same_entity])
    is_custom = kb.columns.take(rows, "flags")[0] & EntityFlag.CUSTOM > 0
    new_variants = sorted(variants[index] for index in np.flatnonzero(is_custom | ~is_existing_alias))
    write_variant_index(job, output_directory, [index_variants(new_variants, kb.language)])
    return len(new_variants)
