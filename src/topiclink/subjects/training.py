"""Training of a subject model: index the records, and fine-tune the network on cross-validated candidates."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, compress
from pathlib import Path

import numpy as np
from scipy.special import expit

from topiclink.ddc.model.features import MAX_TEXT_LENGTH
from topiclink.errors import InputError
from topiclink.kb.kb import KB
from topiclink.ml.mlp import MLP
from topiclink.ml.ranking import RankingDataset, fit_mlp
from topiclink.ml.sparse import get_cells
from topiclink.progress import track_progress
from topiclink.records import LabelledRecord
from topiclink.subjects.catalogue import Catalogue, RecordMatrices
from topiclink.subjects.features import RECORD_BATCH_SIZE, HeadingFeatureExtractor
from topiclink.subjects.headings import HeadingVocabulary, find_heading_indices
from topiclink.subjects.matching import HeadingMatcher
from topiclink.subjects.model import SUBJECTS_STORE, SubjectModel, find_model_losses, load_pretrained_network
from topiclink.subjects.suggester import predict_probabilities

_FOLD_COUNT = 8
_TARGET_HELD_OUT_COUNT = 15_000  # Cross-validation stops after the fold that reaches this many records.
_EPOCHS = 3
_BIAS_PRIOR_PRECISION = 100  # With this Gaussian prior, a few records change the output bias little.

# A negative candidate is sampled in proportion to its score, or at a constant rate if there is no network yet.
_SAMPLING_RATE_PER_SCORE = 20
_MIN_SAMPLING_RATE = 0.03
_CONSTANT_SAMPLING_RATE = 0.2

# The fractions of the held-out records that keep their Dewey numbers, lose their text, or have no separate title.
_WITH_DDC_FRACTION = 0.2
_TITLE_ONLY_FRACTION = 0.2
_MERGED_TITLE_FRACTION = 0.05


@dataclass(frozen=True, slots=True)
class SubjectDataset:
    """The records that have words and a known heading.

    Attributes:
        records: The usable records.
        heading_indices: Each record's headings, as indices into the `HeadingVocabulary`.
        skipped_count: The number of other records.
        unknown_headings: How often each unknown or ambiguous id or name occurred.
    """

    records: list[LabelledRecord]
    heading_indices: list[set[int]]
    skipped_count: int
    unknown_headings: Counter[str]

    @classmethod
    def build(cls, records: Iterable[LabelledRecord], kb: KB, rows: np.ndarray) -> "SubjectDataset":
        """Resolve the `categories` of `records`. `rows` is `HeadingVocabulary.rows`.

        Raises:
            InputError: No record is usable.
        """
        all_records = [replace(record, text=record.text[:MAX_TEXT_LENGTH], fields={}) for record in records]
        reference_counts = Counter(chain.from_iterable(record.categories for record in all_records))
        indices = find_heading_indices(kb, rows, list(reference_counts)).tolist()
        index_by_reference = dict(zip(reference_counts, indices, strict=True))
        unknown = Counter({name: count for name, count in reference_counts.items() if index_by_reference[name] < 0})
        usable_records = []
        heading_indices = []
        for record in all_records:
            record_headings = {index_by_reference[reference] for reference in record.categories} - {-1}
            if record_headings and any(map(str.isalnum, record.full_text)):
                usable_records.append(record)
                heading_indices.append(record_headings)
        if not usable_records:
            example = "".join(f" It lacks {name[:80]!r}." for name, _ in unknown.most_common(1))
            raise InputError(
                f"None of the {len(all_records):,} records has both words and a heading that the KB knows.{example} "
                'Give records with a "subjects" field, and the KB of their vocabulary.'
            )
        return cls(usable_records, heading_indices, len(all_records) - len(usable_records), unknown)


def train(
    records: Iterable[LabelledRecord], kb: Path | str, folder: Path | str, *, overwrite: bool = False
) -> SubjectDataset:
    """Train and save a subject model.

    Args:
        records: The training records. A record's `categories` are its headings, by id or by name.
        kb: The directory of the KB that holds the headings.
        folder: The directory in which the model is saved.
        overwrite: Whether to replace a model even if that loses training examples.

    Returns:
        The records that were used, and the counts of skipped records and unknown headings.

    Raises:
        InputError: No record has both words and a heading that the KB knows.
        StoreError: The KB cannot be read, or `folder` holds other files and no model.
        DataLossError: `folder` has a model with examples that `records` lack, and `overwrite` is false.
    """
    directory = Path(folder)
    SUBJECTS_STORE.check_writable(directory)
    opened_kb = KB.open(kb)
    matcher = HeadingMatcher(HeadingVocabulary.from_kb(opened_kb))
    dataset = SubjectDataset.build(records, opened_kb, matcher.headings.rows)
    find_losses = partial(find_model_losses, opened_kb, matcher.headings.rows, dataset.heading_indices)
    save = SUBJECTS_STORE.open_writer(directory, find_losses, overwrite=overwrite)

    matrices = RecordMatrices.build(dataset.records, dataset.heading_indices, matcher)
    network = load_pretrained_network()
    examples = RankingDataset.concatenate(list(_cross_validate(dataset.records, matrices, matcher, network)))
    if len(examples.sizes):
        network = recalibrate_bias(fit_mlp(network, examples, _EPOCHS), examples)
    extractor = HeadingFeatureExtractor(matcher, Catalogue.build(dataset.records, matrices))
    save(*SubjectModel(extractor, network).serialize(opened_kb))
    return dataset


def _cross_validate(
    records: list[LabelledRecord], matrices: RecordMatrices, matcher: HeadingMatcher, network: MLP
) -> Iterator[RankingDataset]:
    """Yield the examples of each fold, with features from a catalogue of the other folds."""
    folds = np.random.default_rng(0).permutation(len(records)) % _FOLD_COUNT
    for fold in range(min(_FOLD_COUNT, len(records))):
        is_training = folds != fold
        catalogue = Catalogue.build(list(compress(records, is_training)), matrices[is_training])
        held_out_indices = np.flatnonzero(~is_training)[:_TARGET_HELD_OUT_COUNT]
        held_out_records = [records[index] for index in held_out_indices]
        extractor = HeadingFeatureExtractor(matcher, catalogue)
        yield from generate_examples(extractor, held_out_records, matrices[held_out_indices], network)
        del catalogue, extractor  # Free them before the next fold's are built.
        if (folds <= fold).sum() >= _TARGET_HELD_OUT_COUNT:
            return


def recalibrate_bias(network: MLP, examples: RankingDataset) -> MLP:
    """Apply one Newton step to the output bias. The noise of small batches leaves all scores off by a few percent."""
    probabilities = expit(network(network.stack_features(examples.features)) + examples.base_logits)
    gradient = examples.labels.sum() - probabilities.sum()
    curvature = probabilities @ (1 - probabilities) + _BIAS_PRIOR_PRECISION
    *other_parameters, output_bias = network.parameters
    return replace(network, parameters=[*other_parameters, output_bias + gradient / curvature])


def generate_examples(
    extractor: HeadingFeatureExtractor, records: Sequence[LabelledRecord], gold: RecordMatrices, network: MLP | None
) -> Iterator[RankingDataset]:
    """Yield the labelled candidates of `records`, a batch at a time. `gold` has a row for each record.

    Each candidate is a list of one item, since a record may have any number of headings. The negatives that `network`
    already rejects are subsampled, and `base_logits` corrects for the sampling rate.
    """
    rng = np.random.default_rng(0)
    batch_starts = range(0, len(records), RECORD_BATCH_SIZE)
    for start in track_progress(batch_starts, "Generating candidates", len(batch_starts)):
        batch = [_augment_record(record, rng.random()) for record in records[start : start + RECORD_BATCH_SIZE]]
        candidates = extractor.generate_candidates(batch)
        labels = get_cells(gold.subjects, start + candidates.record_indices, candidates.heading_indices)
        if network:
            scores = predict_probabilities(network, candidates)
            sampling_rates = (_SAMPLING_RATE_PER_SCORE * scores).clip(_MIN_SAMPLING_RATE, 1)
        else:
            sampling_rates = np.full(len(labels), _CONSTANT_SAMPLING_RATE)
        keep_mask = (labels > 0) | (rng.random(len(labels)) < sampling_rates)
        yield RankingDataset(
            sizes=np.ones(keep_mask.sum(), int),
            weights=np.ones(keep_mask.sum()),
            features={name: values[keep_mask].astype(np.float16) for name, values in candidates.features.items()},
            labels=labels[keep_mask],
            base_logits=-np.log(sampling_rates[keep_mask]),
        )


def _augment_record(record: LabelledRecord, random_value: float) -> LabelledRecord:
    """Return `record` in one of the forms that users submit. `random_value` is uniform in [0, 1)."""
    independent_value = random_value * 20 % 1  # The lower digits are independent of the comparisons below.
    ddc = record.ddc if independent_value < _WITH_DDC_FRACTION else ()
    if record.title and record.text:
        if random_value < _TITLE_ONLY_FRACTION:
            return replace(record, ddc=ddc, text="")
        if random_value < _TITLE_ONLY_FRACTION + _MERGED_TITLE_FRACTION:
            return LabelledRecord(f"{record.title} {record.text}", ddc)
    return replace(record, ddc=ddc)
