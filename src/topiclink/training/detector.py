"""Training of the mention detector, as a ranking task: the proposed spans that contain a token compete for it."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np

from topiclink.arrays import expand_ranges
from topiclink.batching import batched
from topiclink.kb.kb import KB
from topiclink.kb.language_stats.stats import LanguageStats
from topiclink.kb.pages import Page
from topiclink.kb.schema import EntityFlag
from topiclink.linker.detection.aliases import AliasMatches, find_alias_matches
from topiclink.linker.detection.detector import PRETRAINED_DETECTOR_PATH, load_detector
from topiclink.linker.detection.proposals import DETECTOR_FEATURES, Proposals, propose_spans
from topiclink.linker.detection.token_features import TokenFeatures
from topiclink.ml.mlp import MLP
from topiclink.ml.ranking import RankingDataset, train_mlp
from topiclink.resources import Resources
from topiclink.storage.generations import Generation
from topiclink.training.detector_augmentation import OUTSIDE, augment_texts
from topiclink.training.detector_labels import label_names

HIDDEN_SIZES = (96, 32)
PRETRAINING_EPOCHS = 3  # For training from scratch.
_FINE_TUNING_EPOCHS = 2
_PAGES_PER_BATCH = 10
_RARE_ALIAS_LINK_LIMIT = 10
_RARE_ALIAS_DROPOUT = 0.3


@dataclass(frozen=True)
class SimulatedKB:
    """A simulated KB. The pretrained weights are trained with several, since they must work with any KB."""

    page_fraction: float = 1  # The fraction of the real KB's pages that the simulated one has counted.
    language_stats: LanguageStats | None = None  # A replacement for the real KB's language statistics.
    capitalises_nouns: bool = False  # Whether the language capitalises common nouns.


class _PageBatch(NamedTuple):
    pages: list[Page]
    simulation: SimulatedKB
    seed: int


def fine_tune_detector(kb: KB, pages: Sequence[Page], resources: Resources) -> tuple[MLP, int]:
    """Return the pretrained network, fine-tuned on `pages`, and the number of tokens that it was trained on."""
    datasets = build_detector_datasets(kb, pages, [SimulatedKB()], resources)
    pretrained_network = load_detector(PRETRAINED_DETECTOR_PATH)
    network = train_mlp(pretrained_network, DETECTOR_FEATURES, HIDDEN_SIZES, datasets, _FINE_TUNING_EPOCHS)
    return network, sum(len(dataset.sizes) for dataset in datasets)


def build_detector_datasets(
    kb: KB, pages: Sequence[Page], simulations: Sequence[SimulatedKB], resources: Resources
) -> list[RankingDataset]:
    """Return a dataset for each batch of `pages` that has tokens. The batches cycle through `simulations`."""
    batches = [
        _PageBatch(batch_pages, simulation, seed)
        for seed, (batch_pages, simulation) in enumerate(zip(batched(pages, _PAGES_PER_BATCH), cycle(simulations)))
    ]
    datasets = resources.map(partial(_build_batch_dataset, kb.generation.copy()), batches, "Labelling names")
    return [dataset for dataset in datasets if dataset is not None]


def _build_batch_dataset(generation: Generation, batch: _PageBatch) -> RankingDataset | None:
    kb = KB(generation)
    pages, simulation, seed = batch
    tokens, labels = augment_texts(
        label_names(kb, pages), random.Random(seed), capitalise_nouns=simulation.capitalises_nouns
    )
    if not len(tokens):
        return None
    features = TokenFeatures(
        kb,
        tokens,
        simulation.language_stats,
        use_kb_counts=simulation.page_fraction == 1,
        simulate_capitalised_nouns=simulation.capitalises_nouns,
    )
    matches = _drop_unseen_aliases(kb, find_alias_matches(kb, tokens))
    matches = _downsample_counts(matches, simulation.page_fraction, np.random.default_rng(seed))
    return _label_proposals(propose_spans(kb, features, matches), labels, np.random.default_rng(seed))


def _drop_unseen_aliases(kb: KB, matches: AliasMatches) -> AliasMatches:
    """Remove the titles that occur only in held-out pages, which would leak the labels.

    Editors mostly link names that have articles. To simulate other names, some rare multi-word aliases are removed too.
    """
    is_seen = matches.link_counts > 0
    unlinked_indices = np.flatnonzero(~is_seen)
    hits = kb.find_aliases(matches.keys[unlinked_indices], 3)
    (flags,) = kb.columns.take(hits.rows, "flags")
    is_seen[unlinked_indices[hits.group_indices[flags & EntityFlag.UNSEEN == 0]]] = True
    is_rare = (matches.spans.ends - matches.spans.starts > 1) & (matches.link_counts < _RARE_ALIAS_LINK_LIMIT)
    is_dropped = is_rare & (matches.keys % 100 < 100 * _RARE_ALIAS_DROPOUT)
    return matches.take(is_seen & ~is_dropped)


def _downsample_counts(matches: AliasMatches, page_fraction: float, rng: np.random.Generator) -> AliasMatches:
    """Simulate a KB with a `page_fraction` of the pages, by binomial thinning of the counts of each alias."""
    if page_fraction == 1:
        return matches
    _, first_indices, alias_indices = np.unique(matches.keys, return_index=True, return_inverse=True)
    link_counts = matches.link_counts[first_indices]
    unlinked_page_counts = np.maximum(matches.page_counts[first_indices].astype(int) - link_counts, 0)
    sampled_link_counts = rng.binomial(link_counts, page_fraction)
    sampled_page_counts = sampled_link_counts + rng.binomial(unlinked_page_counts, page_fraction)
    keep_mask = (sampled_link_counts > 0) | (rng.random(len(first_indices)) < page_fraction)
    sampled_matches = replace(
        matches,
        link_counts=sampled_link_counts[alias_indices],
        page_counts=sampled_page_counts[alias_indices],
        corpus_page_count=matches.corpus_page_count * page_fraction,
    )
    return sampled_matches.take(keep_mask[alias_indices])


def _label_proposals(proposals: Proposals, token_labels: np.ndarray, rng: np.random.Generator) -> RankingDataset:
    """Return a list of proposals for each token outside names, and for one random token of each proposed name.

    That token is weighted by the length of its name. `token_labels` has the shape (token_count,).
    """
    starts, ends = proposals.spans
    start_labels = token_labels[starts]
    padded_labels = np.append(token_labels, OUTSIDE)
    is_inside_name = (start_labels >= 0) & (start_labels == token_labels[ends - 1])
    is_correct = is_inside_name & (padded_labels[starts - 1] != start_labels) & (padded_labels[ends] != start_labels)
    token_weights = (token_labels == OUTSIDE).astype(float)
    token_weights[rng.integers(starts[is_correct], ends[is_correct])] = (ends - starts)[is_correct]

    proposal_indices, token_indices = expand_ranges(starts, ends - starts)
    keep_mask = token_weights[token_indices] > 0
    token_indices = token_indices[keep_mask]
    proposal_indices = proposal_indices[keep_mask][np.argsort(token_indices, kind="stable")]
    list_token_indices, list_sizes = np.unique(token_indices, return_counts=True)
    features = proposals.extract_features()
    return RankingDataset(
        sizes=list_sizes,
        weights=token_weights[list_token_indices],
        features={name: column[proposal_indices].astype(np.float16) for name, column in features.items()},
        labels=is_correct[proposal_indices],
        base_logits=np.zeros(len(proposal_indices), np.float32),
    )
