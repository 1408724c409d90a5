"""An ablation study of the ranker's context features: `python -m benchmarks.ablation DATA KB`.

For each group of features, the context network is retrained without it on the KB's held-out pages, and evaluated on
the tuning sets.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from topiclink.eval.runs import evaluate
from topiclink.formats.gold import read_gold
from topiclink.kb.kb import KB
from topiclink.kb.pages import read_held_out_pages
from topiclink.linker.linker import Linker
from topiclink.linker.scoring.ranker import Ranker
from topiclink.linker.scoring.ranker_weights import RankerWeights
from topiclink.linker.scoring.wiki_features.coherence import PAGE_FEATURES, SIMILARITY_FEATURES
from topiclink.linker.scoring.wiki_features.coreference import COREFERENCE_FEATURES
from topiclink.linker.scoring.wiki_features.extraction import CONTEXT_FEATURES
from topiclink.linker.scoring.wiki_features.words import WORD_FEATURES
from topiclink.ml.mlp import MLP
from topiclink.ml.ranking import RankingDataset, fit_mlp, initialize_mlp
from topiclink.resources import Resources
from topiclink.training.ranker import CONTEXT_HIDDEN_SIZES, PRETRAINING_EPOCHS, build_training_batches

FEATURE_PREFIXES_BY_ABLATION = {
    "Nothing": (),
    "Words shared with the text": WORD_FEATURES,
    "The models of kind and topic": ("kind_", "topic_"),
    "Coherence with other names": (*PAGE_FEATURES, *SIMILARITY_FEATURES),
    "Long forms and acronyms": COREFERENCE_FEATURES,
}


def train_context_network(dataset: RankingDataset, ablated_prefixes: tuple[str, ...] = ()) -> MLP:
    """Train from scratch, without the features whose names start with one of `ablated_prefixes`."""
    network = initialize_mlp(dataset, CONTEXT_FEATURES, CONTEXT_HIDDEN_SIZES)
    is_ablated = [name.startswith(ablated_prefixes) for name in network.feature_names]
    # An infinite scale standardises a feature to 0, in training and in inference.
    network = replace(network, scale=np.where(is_ablated, np.inf, network.scale))
    return fit_mlp(network, dataset, PRETRAINING_EPOCHS)


def main(data_directory: Path, kb_directory: Path) -> None:
    kb = KB.open(kb_directory)
    weights = RankerWeights.from_kb(kb)
    batches = build_training_batches(kb, read_held_out_pages(kb), Resources())
    batch_datasets = [dataset for batch in batches for dataset in batch.build_context_datasets(weights.names)]
    full_dataset = RankingDataset.concatenate(batch_datasets)
    ranker = Ranker(kb, weights)
    gold_directory = data_directory / "gold"
    tuning_sets = [*read_gold(gold_directory / "news-2025.jsonl"), *read_gold(gold_directory / "nif")]

    def print_accuracy(ablation: str, network: MLP) -> None:
        ranker.weights = replace(weights, context=network)  # Reusing the ranker preserves its candidate cache.
        (result,) = evaluate([Linker(kb, None, ranker).using(threshold=0)], tuning_sets).strategy_results
        print(f"| {ablation} | {100 * result.to_dict()['mean']['accuracy']:.1f} |", flush=True)

    print("| Left out | Accuracy |\n|---|---|")
    for ablation, prefixes in FEATURE_PREFIXES_BY_ABLATION.items():
        print_accuracy(ablation, train_context_network(full_dataset, prefixes))
    quarter_dataset = RankingDataset.concatenate(batch_datasets[::4])
    print_accuracy("Three quarters of the pages", train_context_network(quarter_dataset))
    zero_parameters = [np.zeros_like(parameter) for parameter in weights.context.parameters]
    print_accuracy("All context", replace(weights.context, parameters=zero_parameters))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
