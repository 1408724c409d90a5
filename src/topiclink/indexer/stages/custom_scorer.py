"""The `own-ranker` stage: fine-tunes the scorer of custom entities on the user's gold."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from topiclink.indexer.job import Job
from topiclink.indexer.packs.compaction import pack_unchanged
from topiclink.indexer.stage import Stage
from topiclink.indexer.stages.gold_aliases import build_index_with_gold_aliases
from topiclink.indexer.stages.gold_names import read_gold_passages
from topiclink.kb.artifact_types import CUSTOM_SCORER, GOLD, NAME_VARIANTS, OVERLAY, TABLES, TYPES, CountMetadata
from topiclink.kb.kb import KB
from topiclink.linker.scoring.custom_scorer import CUSTOM_SCORER_FILE
from topiclink.training.custom_scorer import NIL, LabelledText, build_gold_datasets, fine_tune_custom_scorer

_FOLD_COUNT = 5


def build_custom_scorer(job: Job) -> CountMetadata:
    """Compute each fold's features with the gold aliases of the other folds only, as a new text will have them."""
    passages = _canonicalize_ids(job.kb, read_gold_passages(job.generation))
    datasets = []
    for fold in range(min(_FOLD_COUNT, len(passages))):
        with TemporaryDirectory(dir=job.scratch_directory) as index_directory:
            other_passages = (passage for index, passage in enumerate(passages) if index % _FOLD_COUNT != fold)
            variant_index = build_index_with_gold_aliases(job, Path(index_directory), other_passages)
            datasets += build_gold_datasets(job.kb, variant_index, passages[fold::_FOLD_COUNT])
    fine_tune_custom_scorer(datasets).save(job.output_directory / CUSTOM_SCORER_FILE)
    return CountMetadata(sum(len(passage.labels) for passage in passages))


STAGE = Stage(
    artifact_type=CUSTOM_SCORER,
    version=1,
    inputs=(TABLES, NAME_VARIANTS, GOLD),
    untracked_inputs=(TYPES, OVERLAY),
    is_enabled=lambda generation, settings: GOLD in generation,
    message="Learning from the gold",
    build=build_custom_scorer,
    compact=pack_unchanged,
)


def _canonicalize_ids(kb: KB, passages: list[LabelledText]) -> list[LabelledText]:
    """Replace each label, which may be a title or a former id, with its entity's id, or with `NIL` if it has none."""
    labels = list({label for passage in passages for label in passage.labels.values()})
    rows_by_label = {label: row for label, row in zip(labels, kb.resolve(labels), strict=True) if row is not None}
    (ids,) = kb.columns.take(np.fromiter(rows_by_label.values(), np.int64), "id")
    ids_by_label = dict(zip(rows_by_label, ids, strict=True))
    return [
        passage._replace(labels={span: ids_by_label.get(label, NIL) for span, label in passage.labels.items()})
        for passage in passages
    ]
