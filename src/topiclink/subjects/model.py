"""Saving and loading of a subject model, and the pretrained network with which every model starts."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import block_diag

from topiclink.data_loss import DataLoss
from topiclink.ddc.model.features import FeatureVocabulary
from topiclink.errors import StoreError
from topiclink.kb.kb import KB
from topiclink.ml.mlp import MLP
from topiclink.ml.model_store import Arrays, Metadata, ModelStore, find_lost_examples
from topiclink.ml.serialization import flatten_dataclass, restore_dataclass
from topiclink.ml.sparse import build_from_coordinates
from topiclink.progress import log
from topiclink.subjects.catalogue import Catalogue, CatalogueStatistics, RecordMatrices
from topiclink.subjects.features import HeadingFeatureExtractor
from topiclink.subjects.headings import HeadingVocabulary, find_heading_indices, get_kb_fingerprint
from topiclink.subjects.matching import HeadingMatcher

SUBJECTS_STORE = ModelStore(command="subjects", noun="model of subject headings")
PRETRAINED_NETWORK_PATH = Path(__file__).with_name("default_network.json")

# The prefixes of the stored arrays.
_VOCABULARY_PREFIX = "features"
_HEADINGS_PREFIX = "headings"
_RECORDS_PREFIX = "records"
_STATISTICS_PREFIX = "lessons"


def load_pretrained_network() -> MLP:
    return _parse_network(json.loads(PRETRAINED_NETWORK_PATH.read_bytes()), PRETRAINED_NETWORK_PATH)


def _parse_network(stored: dict[str, Any], path: Path) -> MLP:
    return MLP.from_dict(stored, stored["features"], path)


@dataclass(frozen=True)
class SubjectModel:
    """`extractor` generates candidates with their features, and `network` scores them."""

    extractor: HeadingFeatureExtractor
    network: MLP

    @classmethod
    def create_untrained(cls, kb: KB) -> "SubjectModel":
        """Return a model with an empty catalogue and the pretrained network."""
        matcher = HeadingMatcher(HeadingVocabulary.from_kb(kb))
        catalogue = Catalogue.build([], RecordMatrices.build([], [], matcher))
        return cls(HeadingFeatureExtractor(matcher, catalogue), load_pretrained_network())

    def serialize(self, kb: KB) -> tuple[Metadata, Arrays]:
        """The heading vocabulary is included, since memory-mapping it is faster than rebuilding it from `kb`."""
        headings = self.extractor.headings
        catalogue = self.extractor.catalogue
        (heading_ids,) = kb.columns.take(headings.rows, "id")
        arrays = {
            "ids": np.frombuffer(json.dumps(heading_ids.tolist()).encode(), np.uint8),
            **flatten_dataclass(catalogue.vocabulary, _VOCABULARY_PREFIX),
            **flatten_dataclass(headings, _HEADINGS_PREFIX),
            **flatten_dataclass(catalogue.records, _RECORDS_PREFIX),
            **flatten_dataclass(catalogue.statistics, _STATISTICS_PREFIX),
        }
        metadata = {"kb": get_kb_fingerprint(kb), "records": len(catalogue.records), "network": self.network.to_dict()}
        return metadata, arrays

    @classmethod
    def load(cls, directory: Path, kb: KB) -> "SubjectModel":
        """Load a model. If `kb` has changed since training, the stored headings are mapped to its current ones.

        Raises:
            StoreError: The model is missing, damaged or of a newer format, or shares no heading with `kb`.
        """
        metadata, arrays = SUBJECTS_STORE.load(directory)
        try:
            vocabulary = restore_dataclass(FeatureVocabulary, arrays, _VOCABULARY_PREFIX)
            records = restore_dataclass(RecordMatrices, arrays, _RECORDS_PREFIX)
            statistics = restore_dataclass(CatalogueStatistics, arrays, _STATISTICS_PREFIX)
            if metadata["kb"] == get_kb_fingerprint(kb):
                headings = restore_dataclass(HeadingVocabulary, arrays, _HEADINGS_PREFIX)
                catalogue = Catalogue(vocabulary, records, statistics)
            else:
                log.info(f"The KB has changed since {directory} was trained. Training again would make it open sooner.")
                headings = HeadingVocabulary.from_kb(kb)
                new_indices = find_heading_indices(kb, headings.rows, _decode_heading_ids(arrays))
                records = _remap_headings(records, new_indices, len(headings), directory)
                catalogue = Catalogue.from_vectors(vocabulary, statistics.vectors, records)
            extractor = HeadingFeatureExtractor(HeadingMatcher(headings), catalogue)
            return cls(extractor, _parse_network(metadata["network"], directory))
        except (KeyError, TypeError, ValueError, IndexError) as error:
            raise SUBJECTS_STORE.create_corruption_error(directory, error) from error


def find_model_losses(
    kb: KB, rows: np.ndarray, record_headings: Sequence[set[int]], _: Metadata, arrays: Arrays
) -> Iterator[DataLoss]:
    """Compare the stored model's `arrays` with new training records, whose headings are indices into `rows`.

    `rows` has shape (heading_count,), and holds each heading's row in `kb`. Merged headings count as their successor.
    """
    new_ids = kb.columns.take(rows, "id")[0].tolist()
    old_ids = _decode_heading_ids(arrays)
    stored_subjects = restore_dataclass(RecordMatrices, arrays, _RECORDS_PREFIX).subjects
    stored_counts = Counter(old_ids[index] for index in stored_subjects.indices.tolist())
    new_indices = find_heading_indices(kb, rows, list(stored_counts))
    old_counts = Counter[str]()
    for (old_id, count), index in zip(stored_counts.items(), new_indices, strict=True):
        old_counts[new_ids[index] if index >= 0 else old_id] += count
    new_counts = Counter(new_ids[index] for indices in record_headings for index in indices)
    return find_lost_examples(old_counts, new_counts, "heading")


def _decode_heading_ids(arrays: Arrays) -> list[str]:
    return json.loads(arrays["ids"].tobytes())


def _remap_headings(
    records: RecordMatrices, new_indices: np.ndarray, heading_count: int, directory: Path
) -> RecordMatrices:
    """`new_indices`, of shape (old_heading_count,), has each stored heading's current index, or -1 if it is gone."""
    old_indices = np.flatnonzero(new_indices >= 0)
    mapping = build_from_coordinates(old_indices, new_indices[old_indices], (len(new_indices), heading_count))
    subjects = (records.subjects @ mapping).sign()
    if not subjects.nnz:
        raise StoreError(f"The model in {directory} knows no heading of this KB. Give the KB that it was trained with.")
    mentions = (records.mentions @ block_diag([mapping] * 2, "csr")).sign()
    return replace(records, subjects=subjects, mentions=mentions)
