"""Training of the ranker's two networks on held-out pages and users' gold.

The name network scores candidates by the name alone. The context network reranks its top candidates.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, cycle

import numpy as np

from topiclink.arrays import split_groups
from topiclink.batching import batched
from topiclink.errors import InputError
from topiclink.kb.kb import KB
from topiclink.kb.pages import Page
from topiclink.kb.schema import EntityFlag
from topiclink.linker.batches import MentionBatch, PassageInput, tokenize_passages
from topiclink.linker.candidates.source import CandidateRequest
from topiclink.linker.candidates.wiki.first_stage import FirstStageRanker
from topiclink.linker.candidates.wiki.mention_groups import MentionGroups, group_mentions
from topiclink.linker.candidates.wiki.name_features import NAME_FEATURES, extract_name_features
from topiclink.linker.candidates.wiki.retrieval import GroupedRows, NameAliases, retrieve_candidates
from topiclink.linker.candidates.wiki.source import WikiCandidateSource
from topiclink.linker.detection.detector import detect_mentions
from topiclink.linker.scoring.ranker_weights import PRETRAINED_RANKER_PATH, RankerWeights
from topiclink.linker.scoring.wiki_features.extraction import CONTEXT_FEATURES, extract_context_features
from topiclink.ml.mlp import MLP, Features
from topiclink.ml.ranking import RankingDataset, train_mlp
from topiclink.resources import Resources
from topiclink.storage.generations import Generation
from topiclink.training.ranker_examples import RankerExample, build_ranker_examples

NAME_HIDDEN_SIZES = (32, 16)
CONTEXT_HIDDEN_SIZES = (64, 32)
# With more epochs, the context network overfits.
PRETRAINING_EPOCHS = 3
_FINE_TUNING_EPOCHS = 2
_PAGES_PER_BATCH = 25
_MAX_GOLD_WEIGHT = 10


class TrainingBatch:
    """Examples and their candidates, which are retrieved once for both networks.

    It holds no open KB, so that it can be pickled for a worker process.

    Attributes:
        weights: Shape (mention_count,). The weight of each labelled mention of the examples, in order.
        name_dataset: The training data of the name network.
    """

    def __init__(self, kb: KB, examples: Sequence[RankerExample], *, use_context_embeddings: bool = True) -> None:
        self._generation = kb.generation.copy()
        self._examples = examples
        self._use_context_embeddings = use_context_embeddings
        self._gold_rows = np.concatenate([example.rows for example in examples])
        self._candidate_rows_by_name: dict[str, np.ndarray] = {}
        self.weights = np.concatenate([example.weights for example in examples])
        self.name_dataset = self._build_name_dataset(kb)

    def scale_weights(self, factor: float) -> None:
        self.weights *= factor
        self.name_dataset = replace(self.name_dataset, weights=self.name_dataset.weights * factor)

    def _build_name_dataset(self, kb: KB) -> RankingDataset:
        """Return a list for each distinct pair of a mention group and a gold entity, weighted by its mentions."""
        groups = group_mentions(self._detect_mentions(kb))
        mention_group_indices = groups.group_indices[_get_labelled_mention_indices(groups)]
        pairs, pair_indices = np.unique([mention_group_indices, self._gold_rows], axis=1, return_inverse=True)
        group_indices, gold_rows = pairs
        names, name_indices = np.unique(np.array(groups.names, object)[group_indices], return_inverse=True)
        aliases = NameAliases(kb, names.tolist())
        candidates = self._retrieve_candidates(kb, aliases, CandidateRequest())
        return _build_dataset(
            candidates,
            features=extract_name_features(kb, aliases, candidates),
            base_logits=np.zeros(len(candidates.rows)),
            group_indices=name_indices,
            gold_rows=gold_rows,
            weights=np.bincount(pair_indices, self.weights),
        )

    def build_context_datasets(self, name_network: MLP) -> list[RankingDataset]:
        """Return one dataset of the top candidates of `name_network`, or none if there are no candidates."""
        kb = KB(self._generation)
        source = WikiCandidateSource(FirstStageRanker(kb, name_network, self._retrieve_candidates))
        candidates = source.generate_candidates(self._detect_mentions(kb), CandidateRequest())
        if not candidates.has_context:
            return []
        dataset = _build_dataset(
            GroupedRows(candidates.mention_indices, candidates.rows),
            features=extract_context_features(candidates, use_embeddings=self._use_context_embeddings),
            base_logits=candidates.name_logits,
            group_indices=_get_labelled_mention_indices(candidates.groups),
            gold_rows=self._gold_rows,
            weights=self.weights,
        )
        return [dataset]

    def _detect_mentions(self, kb: KB) -> MentionBatch:
        inputs = [PassageInput(example.text, example.spans) for example in self._examples]
        return detect_mentions(tokenize_passages(kb, inputs))

    def _retrieve_candidates(self, kb: KB, aliases: NameAliases, request: CandidateRequest) -> GroupedRows:
        """Retrieve through a cache. Omit the entities that occur only in held-out pages, which would leak labels."""
        cache = self._candidate_rows_by_name
        missing_names = [name for name in aliases.names if name not in cache]
        if missing_names:
            candidates = retrieve_candidates(kb, NameAliases(kb, missing_names) if cache else aliases, request)
            (flags,) = kb.columns.take(candidates.rows, "flags")
            candidates = candidates.take(flags & EntityFlag.UNSEEN == 0)
            rows_by_name = split_groups(candidates.rows, candidates.group_indices, len(missing_names))
            cache.update(zip(missing_names, rows_by_name, strict=True))
        return GroupedRows.from_arrays([cache[name] for name in aliases.names])


def _get_labelled_mention_indices(groups: MentionGroups) -> np.ndarray:
    """Return the index in `groups.mentions` of each span of the examples, in order."""
    return np.array([index for index_by_span in groups.requested_indices for index in index_by_span.values()])


def _build_dataset(
    candidates: GroupedRows,
    *,
    features: Features,
    base_logits: np.ndarray,
    group_indices: np.ndarray,
    gold_rows: np.ndarray,
    weights: np.ndarray,
) -> RankingDataset:
    """Return a dataset whose lists are groups of `candidates`.

    Args:
        candidates: KB rows, grouped by name or by mention.
        features: Columns of shape (candidate_count,).
        base_logits: Shape (candidate_count,).
        group_indices: Shape (list_count,). The group of `candidates` that each list consists of.
        gold_rows: Shape (list_count,). The correct KB row for each list.
        weights: Shape (list_count,).
    """
    list_indices, candidate_indices = candidates.find_members(group_indices)
    return RankingDataset(
        sizes=np.bincount(list_indices, minlength=len(group_indices)),
        weights=weights,
        features={name: column[candidate_indices].astype(np.float16) for name, column in features.items()},
        labels=candidates.rows[candidate_indices] == gold_rows[list_indices],
        base_logits=base_logits[candidate_indices],
    )


def fine_tune_ranker(
    kb: KB, wiki_pages: Sequence[Page], gold_pages: Sequence[Page], resources: Resources
) -> tuple[RankerWeights, int]:
    """Return the pretrained weights, fine-tuned on both sets of pages, and the number of labelled mentions."""
    batches = build_training_batches(kb, wiki_pages, resources)
    if gold_pages:
        gold_batches = build_training_batches(kb, gold_pages, resources)
        # A small gold set is upweighted to balance the wiki's mentions.
        gold_weight = np.clip(_count_mentions(batches) / max(_count_mentions(gold_batches), 1), 1, _MAX_GOLD_WEIGHT)
        for batch in gold_batches:
            batch.scale_weights(gold_weight)
        batches += gold_batches
    return fit_ranker(batches, RankerWeights.load(PRETRAINED_RANKER_PATH), resources), _count_mentions(batches)


def _count_mentions(batches: Sequence[TrainingBatch]) -> int:
    return sum(len(batch.weights) for batch in batches)


def build_training_batches(
    kb: KB, pages: Sequence[Page], resources: Resources, context_embedding_flags: Sequence[bool] = (True,)
) -> list[TrainingBatch]:
    """Return the training batches for `pages`. They cycle through the flags for using the context embeddings."""
    tasks = list(zip(batched(pages, _PAGES_PER_BATCH), cycle(context_embedding_flags)))
    batches = resources.map(partial(_build_training_batch, kb.generation.copy()), tasks, "Making examples")
    return [batch for batch in batches if batch is not None]


def _build_training_batch(generation: Generation, task: tuple[list[Page], bool]) -> TrainingBatch | None:
    kb = KB(generation)
    pages, use_context_embeddings = task
    examples = build_ranker_examples(kb, pages)
    return TrainingBatch(kb, examples, use_context_embeddings=use_context_embeddings) if examples else None


def fit_ranker(
    batches: list[TrainingBatch], initial_weights: RankerWeights | None, resources: Resources
) -> RankerWeights:
    """Fine-tune `initial_weights` on `batches`, or train from scratch if it is None.

    Raises:
        InputError: No mention in `batches` has a candidate.
    """
    name_datasets = [batch.name_dataset for batch in batches]
    if not any(len(dataset.labels) for dataset in name_datasets):
        raise InputError("No name in the training texts has a candidate in this KB. Give gold that fits the KB.")
    epochs = _FINE_TUNING_EPOCHS if initial_weights else PRETRAINING_EPOCHS
    name_network = initial_weights.names if initial_weights else None
    name_network = train_mlp(name_network, NAME_FEATURES, NAME_HIDDEN_SIZES, name_datasets, epochs)

    build_datasets = partial(TrainingBatch.build_context_datasets, name_network=name_network)
    context_datasets = list(chain.from_iterable(resources.map(build_datasets, batches, "Extracting context features")))
    context_network = initial_weights.context if initial_weights else None
    context_network = train_mlp(context_network, CONTEXT_FEATURES, CONTEXT_HIDDEN_SIZES, context_datasets, epochs)
    return RankerWeights(name_network, context_network)
