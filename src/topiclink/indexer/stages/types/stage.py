"""The `types` stage: each entity's type and type probabilities, and the model that also types mentions.

`rules` assigns the types that an entity's texts state. `training` fine-tunes the pretrained model on those, from the
inputs that `features` extracts, and the model's probabilities are then combined with the rules' types.
"""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from topiclink.indexer.job import Job, UpdateJob
from topiclink.indexer.packs.compaction import CompactionJob
from topiclink.indexer.packs.table_merging import TableMerger
from topiclink.indexer.stage import Stage
from topiclink.indexer.stages.types.features import extract_title_features, stack_pooling_inputs, write_feature_files
from topiclink.indexer.stages.types.rules import RuleKind, apply_all_rules, apply_text_rules
from topiclink.indexer.stages.types.training import train_type_model
from topiclink.kb import schema
from topiclink.kb.artifact_types import SOURCE, TABLES, TYPES, TypeMetadata
from topiclink.kb.schema import WIKI_TYPES, EntityFlag
from topiclink.kb.types import hash_type_names
from topiclink.linker.entity_types.model import MODEL_DIRECTORY, TypeModel
from topiclink.ml.activations import softmax
from topiclink.storage.pack_file import PackedArtifact
from topiclink.storage.tables import write_table

# With fewer entities whose type is stated, the pretrained model is not fine-tuned.
MIN_TRAINING_ENTITIES = 1000
# An entity gets no type if the most probable one has less than this.
_MIN_TYPE_PROBABILITY = 0.5


def build_types(job: Job, initial_model: TypeModel | None = None) -> TypeMetadata:
    """`initial_model` is fine-tuned. By default it is the pretrained model of the KB's language."""
    kb = job.kb
    rule_types = apply_all_rules(job)
    model = initial_model or TypeModel.load_pretrained(kb.language)
    flags, link_counts = kb.columns.take(np.arange(kb.metadata.entities), "flags", "links")
    # Custom records are not trained on, or `add` would give other types than `index`.
    is_trainable = flags & (EntityFlag.WIKI | EntityFlag.CUSTOM | EntityFlag.UNSEEN) == EntityFlag.WIKI
    accuracy = None
    with TemporaryDirectory(dir=job.scratch_directory) as feature_directory:
        features = write_feature_files(job, Path(feature_directory))
        if (rule_types.kinds[is_trainable] >= RuleKind.DEFINITION).sum() >= MIN_TRAINING_ENTITIES:
            model, accuracy = train_type_model(model, features, rule_types, is_trainable, link_counts)
            model.save(job.output_directory / MODEL_DIRECTORY)
        logits = features.compute_pooling_inputs(model) @ model.pooling
    probabilities = rule_types.combine_with(_to_model_probabilities(logits, flags))
    _write_types(job, (probabilities[rows] for rows in job.row_batches), Counter())
    return TypeMetadata(int((rule_types.kinds > RuleKind.NONE).sum()), accuracy)


def update_types(job: UpdateJob) -> None:
    model = TypeModel.from_kb(job.base_kb)
    count_changes: Counter[str | None] = Counter()
    count_changes.subtract(job.base_kb.types.get_names(job.hidden_rows))
    _write_types(job, (_predict_edited_types(job, model, rows) for rows in job.row_batches), count_changes)


def compact_types(job: CompactionJob) -> PackedArtifact:
    job.merge_table("types", TableMerger.merge_by_row)
    job.merge_table("tally", TableMerger.merge_counts)
    return job.to_packed_artifact()


STAGE = Stage(
    artifact_type=TYPES,
    version=3,
    inputs=(TABLES, SOURCE),
    message="Assigning types",
    build=build_types,
    update=update_types,
    compact=compact_types,
)


def _predict_edited_types(job: UpdateJob, model: TypeModel, rows: np.ndarray) -> np.ndarray:
    """Return probabilities of shape (len(rows), type_count). A wiki's entity with an untyped record keeps its type."""
    kb = job.kb
    (flags,) = kb.columns.take(rows, "flags")
    title_logits = model.compute_logits(extract_title_features(kb, rows).full_title)
    inputs = stack_pooling_inputs(title_logits, np.zeros_like(title_logits), np.zeros(len(rows)))
    probabilities = apply_text_rules(kb, rows).combine_with(_to_model_probabilities(inputs @ model.pooling, flags))
    is_untyped = np.array([not (record and record.type) for record in kb.get_records(rows)])
    keeps_type = is_untyped & (flags & EntityFlag.WIKI > 0)
    probabilities[keeps_type] = job.base_kb.types.probabilities(rows[keeps_type])
    return probabilities


def _to_model_probabilities(logits: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """Return the softmax of `logits`, of shape (entity_count, type_count), but uniform for an entity outside the wiki.

    The name of a custom entity says little about its type: `Phoenix` can be a project.
    """
    return softmax(logits * (flags & EntityFlag.WIKI > 0)[:, None])


def _write_types(job: Job, probability_batches: Iterable[np.ndarray], type_counts: Counter) -> None:
    """Write the table `types`, and the table `tally` with the entities' types added to `type_counts`.

    `probability_batches` has an array of shape (len(rows), type_count) for each of `job.row_batches`.
    """

    def to_columns(rows: np.ndarray, probabilities: np.ndarray) -> dict[str, Any]:
        is_wiki_entity = job.kb.columns.take(rows, "flags")[0] & EntityFlag.WIKI > 0
        is_confident = is_wiki_entity & (probabilities.max(1) >= _MIN_TYPE_PROBABILITY)
        predicted_names = np.where(is_confident, np.array(WIKI_TYPES)[probabilities.argmax(1)], "").tolist()
        names = [
            record.type if record and record.type else predicted_name
            for record, predicted_name in zip(job.kb.get_records(rows), predicted_names, strict=True)
        ]
        type_counts.update(names)
        return {"name": names, "term": hash_type_names(names), "probabilities": probabilities}

    write_table(job.output_directory / "types", schema.TYPES, map(to_columns, job.row_batches, probability_batches))
    counts_by_name = {name: count for name, count in type_counts.items() if name}
    columns = {"name": list(counts_by_name), "count": list(counts_by_name.values())}
    write_table(job.output_directory / "tally", schema.TYPE_COUNTS, [columns])
