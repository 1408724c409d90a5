"""Regenerate the pretrained network that scores subject headings.

The network must work for any vocabulary with any number of catalogue records, including none. It is therefore trained
on subsamples of a large vocabulary and catalogue, in several sizes.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from topiclink.ddc.corpus.known_labels import read_known_labels
from topiclink.formats.indexed import read_indexed
from topiclink.kb.kb import KB
from topiclink.ml.mlp import MLP
from topiclink.ml.ranking import RankingDataset, fit_mlp, initialize_mlp
from topiclink.records import LabelledRecord
from topiclink.subjects.catalogue import Catalogue, RecordMatrices
from topiclink.subjects.features import HeadingFeatureExtractor
from topiclink.subjects.headings import HeadingVocabulary, build_dewey_matrix
from topiclink.subjects.matching import HeadingMatcher
from topiclink.subjects.model import PRETRAINED_NETWORK_PATH
from topiclink.subjects.training import SubjectDataset, generate_examples

# The catalogue sizes for each vocabulary size. A vocabulary keeps the most frequent headings, or all for None.
_CATALOGUE_SIZES = {
    None: (0, 0, 300, 5000, 20_000),
    20_000: (0, 30, 2000),
    2000: (0, 100, 3000),
    100: (0, 10, 500),
}
_HELD_OUT_RECORD_COUNT = 1000  # For each catalogue. The training examples are these records' candidate headings.
_HIDDEN_SIZES = (64, 32)
_EPOCHS = 5


def train_subject_scorer(kb: KB, records: Sequence[LabelledRecord], topics_by_id: Mapping[str, tuple[str, ...]]) -> MLP:
    """Train on `records`, whose headings are entities of `kb`. `topics_by_id` has the headings' Dewey prefixes."""
    dataset = RankingDataset.concatenate(list(_generate_datasets(kb, records, topics_by_id)))
    network = initialize_mlp(dataset, list(dataset.features), _HIDDEN_SIZES)
    return fit_mlp(network, dataset, _EPOCHS)


def _generate_datasets(
    kb: KB, records: Sequence[LabelledRecord], topics_by_id: Mapping[str, tuple[str, ...]]
) -> Iterator[RankingDataset]:
    rng = np.random.default_rng(0)
    full_vocabulary = HeadingVocabulary.from_kb(kb)
    full_dataset = SubjectDataset.build(records, kb, full_vocabulary.rows)
    heading_counts = Counter(chain.from_iterable(full_dataset.heading_indices))
    for vocabulary_size, catalogue_sizes in _CATALOGUE_SIZES.items():
        vocabulary = full_vocabulary
        if vocabulary_size is not None:
            frequent_indices = sorted(index for index, _ in heading_counts.most_common(vocabulary_size))
            vocabulary = HeadingVocabulary.from_kb(kb, full_vocabulary.rows[frequent_indices])
        (heading_ids,) = kb.columns.take(vocabulary.rows, "id")
        dewey_matrix = build_dewey_matrix([topics_by_id.get(heading_id, ()) for heading_id in heading_ids])
        # The catalogues alternate between headings with the Dewey numbers of `topics_by_id` and with those of `kb`.
        matchers = HeadingMatcher(replace(vocabulary, dewey=dewey_matrix)), HeadingMatcher(vocabulary)
        dataset = SubjectDataset.build(records, kb, vocabulary.rows)
        for index, catalogue_size in enumerate(catalogue_sizes):
            yield from _sample_examples(dataset, matchers[index % 2], catalogue_size, rng)


def _sample_examples(
    dataset: SubjectDataset, matcher: HeadingMatcher, catalogue_size: int, rng: np.random.Generator
) -> Iterator[RankingDataset]:
    """Build a catalogue of `catalogue_size` random records, and return the examples of records outside it."""
    indices = rng.permutation(len(dataset.records))[: catalogue_size + _HELD_OUT_RECORD_COUNT]
    records = [dataset.records[index] for index in indices]
    matrices = RecordMatrices.build(records, [dataset.heading_indices[index] for index in indices], matcher)
    catalogue = Catalogue.build(records[:catalogue_size], matrices[:catalogue_size])
    extractor = HeadingFeatureExtractor(matcher, catalogue)
    return generate_examples(extractor, records[catalogue_size:], matrices[catalogue_size:], None)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.train_subject_scorer", description=__doc__)
    parser.add_argument("kb", type=Path, help="the KB of a large vocabulary")
    parser.add_argument("labels", type=Path, help="a file with the headings' Dewey numbers, such as CrissCross")
    parser.add_argument("records", type=Path, nargs="+", help="files of catalogue records with subject headings")
    parser.add_argument(
        "--output", type=Path, default=PRETRAINED_NETWORK_PATH, help="the file to write (default: %(default)s)"
    )
    arguments = parser.parse_args(argv)
    kb = KB.open(arguments.kb)
    records = [record for path in arguments.records for record in read_indexed(path)]
    topics_by_id = read_known_labels([arguments.labels]).get_topics_by_id()
    network = train_subject_scorer(kb, records, topics_by_id)
    arguments.output.write_text(json.dumps(network.to_dict()))


if __name__ == "__main__":
    main()
