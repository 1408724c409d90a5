"""Training of the custom entity scorer: labelled texts become ranking datasets, with a candidate list per mention."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from topiclink.batching import batched
from topiclink.kb.kb import KB
from topiclink.kb.name_variants import NameVariantIndex
from topiclink.linker.batches import MentionBatch, PassageInput, tokenize_passages
from topiclink.linker.candidates.custom.source import CustomCandidateSource
from topiclink.linker.candidates.source import CandidateRequest
from topiclink.linker.scoring.custom_features.extraction import (
    CUSTOM_FEATURES,
    CandidateFeatures,
    extract_custom_features,
)
from topiclink.linker.scoring.custom_scorer import PRETRAINED_SCORER_PATH
from topiclink.ml.mlp import MLP
from topiclink.ml.ranking import RankingDataset, fit_mlp
from topiclink.records import Span

NIL = ""  # The label of a mention that refers to no entity in the KB.
_FINE_TUNING_EPOCHS = 8
_TEXTS_PER_BATCH = 100
_UNLABELLED_WEIGHT = 0.5  # Gold may be incomplete, so a missing label is weaker evidence than an explicit one.


class LabelledText(NamedTuple):
    """A training text, whose `labels` have the entity id of each span, or `NIL`."""

    text: str
    labels: dict[Span, str]
    has_fixed_spans: bool  # Whether only the spans in `labels` are scored. Otherwise the candidate source adds spans.


class WeightedLabel(NamedTuple):
    """The entity `id` of a mention, or `NIL`, and its `weight` in the loss. A weight of 0 drops the mention."""

    id: str
    weight: float


MentionLabeller = Callable[[int, Span, CandidateFeatures, slice], WeightedLabel]
"""Labels a mention, from its text's index, its span, a batch of candidates and the mention's slice of that batch."""


def build_gold_datasets(kb: KB, name_variants: NameVariantIndex, texts: Sequence[LabelledText]) -> list[RankingDataset]:
    """Return the datasets for a user's gold `texts`. Each text is used twice: with fixed spans, and as raw text."""
    variants = [
        LabelledText(labelled_text.text, labelled_text.labels, has_fixed_spans)
        for labelled_text in texts
        for has_fixed_spans in (True, False)
    ]

    def label_mention(text_index: int, span: Span, _candidates: CandidateFeatures, _slice: slice) -> WeightedLabel:
        labels = variants[text_index].labels
        return WeightedLabel(labels[span], 1) if span in labels else WeightedLabel(NIL, _UNLABELLED_WEIGHT)

    return build_ranking_datasets(CustomCandidateSource(kb, name_variants, kb.language_stats), variants, label_mention)


def fine_tune_custom_scorer(datasets: Sequence[RankingDataset]) -> MLP:
    """Return the pretrained network, fine-tuned on `datasets`."""
    network = MLP.load(PRETRAINED_SCORER_PATH, CUSTOM_FEATURES)
    if not datasets:
        return network
    with threadpool_limits(1):
        return fit_mlp(network, RankingDataset.concatenate(datasets), _FINE_TUNING_EPOCHS)


def build_ranking_datasets(
    source: CustomCandidateSource, texts: Sequence[LabelledText], label_mention: MentionLabeller
) -> list[RankingDataset]:
    """Generate candidates for `texts` with `source`, and return their features and labels in batches."""
    datasets: list[RankingDataset] = []
    for text_indices in batched(range(len(texts)), _TEXTS_PER_BATCH):
        datasets += _build_batch_datasets(source, texts, text_indices, label_mention)
    return datasets


class _Mention(NamedTuple):
    text_index: int
    span: Span
    name: str


def _build_batch_datasets(
    source: CustomCandidateSource,
    texts: Sequence[LabelledText],
    text_indices: list[int],
    label_mention: MentionLabeller,
) -> Iterator[RankingDataset]:
    """Yield the datasets for the `texts` at `text_indices`."""
    batch = [texts[index] for index in text_indices]
    gold_ids = [labelled_text.labels for labelled_text in batch]
    candidates = source.generate_candidates(_build_mentions(source.kb, batch), CandidateRequest(), gold_ids)
    if candidates is None:
        return

    def list_mentions(chunk: CandidateFeatures) -> list[_Mention]:
        return [
            _Mention(text_indices[index], span, batch[index].text[span.start : span.end])
            for index, span in zip(chunk.mentions.text_indices.tolist(), chunk.mentions.spans, strict=True)
        ]

    chunks = list(extract_custom_features(candidates))
    mentions_by_chunk = [list_mentions(chunk) for chunk in chunks]
    name_counts = Counter((mention.text_index, mention.name) for mention in chain.from_iterable(mentions_by_chunk))
    for chunk, mentions in zip(chunks, mentions_by_chunk, strict=True):
        yield _label_candidates(chunk, mentions, name_counts, label_mention)


def _label_candidates(
    candidates: CandidateFeatures,
    mentions: Sequence[_Mention],
    name_counts: Counter[tuple[int, str]],
    label_mention: MentionLabeller,
) -> RankingDataset:
    """`mentions` is parallel to `candidates.mentions`. The keys of `name_counts` are a text index and a name."""
    offsets = np.searchsorted(candidates.mention_indices, np.arange(len(mentions) + 1))
    gold_ids = []
    weights = np.empty(len(mentions))
    for index, (text_index, span, name) in enumerate(mentions):
        label = label_mention(text_index, span, candidates, slice(offsets[index], offsets[index + 1]))
        gold_ids.append(label.id)
        # Repetitions of a name in one text are correlated, so they weigh less than as many different names.
        weights[index] = label.weight / name_counts[text_index, name] ** 0.5
    candidate_ids = np.array([record.id for record in candidates.records])
    labels = candidate_ids == np.array(gold_ids)[candidates.mention_indices]
    mention_mask = weights > 0
    candidate_mask = mention_mask[candidates.mention_indices]
    return RankingDataset(
        sizes=np.diff(offsets)[mention_mask],
        weights=weights[mention_mask],
        features={name: column[candidate_mask].astype(np.float16) for name, column in candidates.features.items()},
        labels=labels[candidate_mask],
        base_logits=np.log(candidates.multiplicities[candidate_mask]),
    )


def _build_mentions(kb: KB, texts: Sequence[LabelledText]) -> MentionBatch:
    passages = tokenize_passages(kb, [PassageInput(labelled_text.text) for labelled_text in texts])
    span_lists = [_select_input_spans(labelled_text) for labelled_text in texts]
    return MentionBatch(passages, span_lists, [labelled_text.has_fixed_spans for labelled_text in texts], span_lists)


def _select_input_spans(labelled_text: LabelledText) -> list[Span]:
    """Return the labelled spans. In raw text, simulate the mention detector by omitting those in lower case."""
    text = labelled_text.text
    if labelled_text.has_fixed_spans or text.islower():
        return list(labelled_text.labels)
    return [span for span in labelled_text.labels if not text[span.start : span.end].islower()]
