"""Regenerate the pretrained scorer of custom entities, from custom KBs that are simulated from wikis.

The language statistics must have been built from the same KBs, so that they have not seen the held-out pages.
"""

import argparse
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from tools.custom_scorer.labelling import MIN_CONCEPT_LOWER_CASE_FRACTION, WikiLabeller
from tools.custom_scorer.reduction import reduce_entities
from tools.custom_scorer.simulation import Simulation, Simulator
from tools.custom_scorer.wiki_texts import split_page
from topiclink.batching import batched
from topiclink.indexer.job import Job
from topiclink.indexer.pipeline import STAGES, run_stages
from topiclink.indexer.settings import Settings
from topiclink.indexer.stages.gold_aliases import build_index_with_gold_aliases
from topiclink.kb.artifact_types import NAME_VARIANTS, SOURCE, TABLES, TYPES, SourceMetadata
from topiclink.kb.kb import KB
from topiclink.kb.language_stats.stats import DictionaryLanguageStats, LanguageStats
from topiclink.kb.pages import read_held_out_pages
from topiclink.kb.schema import EntityFlag
from topiclink.kb.shards import record_to_row, write_shards
from topiclink.linker.candidates.custom.source import CustomCandidateSource
from topiclink.linker.scoring.custom_features.extraction import CUSTOM_FEATURES
from topiclink.linker.scoring.custom_scorer import PRETRAINED_SCORER_PATH
from topiclink.ml.mlp import MLP
from topiclink.ml.ranking import RankingDataset, fit_mlp, initialize_mlp, merge_ensemble, subsample_easy_lists
from topiclink.resources import Resources
from topiclink.storage.generations import Generation
from topiclink.storage.writer import open_writer
from topiclink.training.custom_scorer import NIL, LabelledText, build_ranking_datasets
from topiclink.workers import parallel_map

_HIDDEN_SIZES = (64, 32)
_EPOCHS = 8
_ENSEMBLE_SIZE = 5
# The expected number of uniformly sampled entities, besides those with a page, the concepts and the mentioned ones.
_SAMPLED_ENTITY_COUNT = 90_000

# The passes over the sizes of the small KBs. With a single pass, the weights vary too much with the seed.
_PASS_COUNT = 2
# The pages of each simulation, and the maximum of its log-uniform number of random entities.
_ENTITY_LIST_SIZES = ((4, 30), (10, 300), (20, 3000))
_VOCABULARY_SIZES = (20, 100, 300, 1000, 3000, 3000, 10_000, 30_000)
_PAGES_PER_VOCABULARY = 15
# The number of entities, and whether they are only popular ones.
_AUTHORITY_FILE_SIZES = ((2000, True), (15_000, True), (30_000, False), (100_000, False), (7000, True), (40_000, True))
_MISSING_TERM_VOCABULARY_SIZES = (300, 1000, 3000, 3000, 10_000, 20_000)

_GOLD_ALIAS_PROBABILITY = 0.2  # Such a simulation learns aliases from a third of its texts, as from a user's gold.
_DICTIONARY_STATS_PROBABILITY = 0.2  # Such a simulation has no word counts, like most languages.
_ONE_CORE = Resources(workers=1)


def create_simulator(wiki: KB, rng: Random) -> tuple[Simulator, list[list[LabelledText]]]:
    """Return a simulator for `wiki`, and the labelled texts of each held-out page."""
    texts_by_page = [list(split_page(wiki, page, rng)) for page in read_held_out_pages(wiki)]
    texts = list(chain.from_iterable(texts_by_page))
    mentioned_ids = [entity_id for text in texts for entity_id in text.labels.values() if entity_id != NIL]
    mentioned_rows = np.array(list(map(int, mentioned_ids)), np.int64)

    entities = wiki.get_table(TABLES, "entities")
    is_concept = entities["lower"] > MIN_CONCEPT_LOWER_CASE_FRACTION * entities["links"]
    # Whether an entity is sampled does not depend on the texts, so that simulated authority files are unbiased.
    is_sampled = np.random.default_rng(0).random(entities.row_count) < _SAMPLED_ENTITY_COUNT / entities.row_count
    is_sampled |= entities["flags"] & EntityFlag.PAGE > 0
    is_sampled |= is_concept & (entities["links"] > 1)

    records, described_ids = reduce_entities(wiki, np.union1d(np.flatnonzero(is_sampled), mentioned_rows), rng)
    named_entities = {entity_id: record for entity_id, record in records.items() if not is_concept[int(entity_id)]}
    concepts = {entity_id: record for entity_id, record in records.items() if is_concept[int(entity_id)]}
    unbiased_ids = {entity_id for entity_id in named_entities if is_sampled[int(entity_id)]}
    return Simulator(wiki, named_entities, concepts, described_ids, unbiased_ids, texts, rng), texts_by_page


def generate_simulations(
    simulator: Simulator, texts_by_page: list[list[LabelledText]], rng: Random
) -> Iterator[Simulation]:
    """Yield simulations of every kind and size."""
    page_count = len(texts_by_page)

    def shuffle_into_batches(pages_per_batch: int) -> Iterator[list[LabelledText]]:
        shuffled_pages = rng.sample(texts_by_page, page_count)
        return (list(chain.from_iterable(pages)) for pages in batched(shuffled_pages, pages_per_batch))

    for pages_per_list, max_size in _ENTITY_LIST_SIZES * _PASS_COUNT:
        for texts in shuffle_into_batches(pages_per_list):
            yield simulator.simulate_entity_list(texts, round(max_size ** rng.random()))
    vocabulary_sizes = _VOCABULARY_SIZES * (page_count // 500 + 1) * _PASS_COUNT
    for texts, size in zip(shuffle_into_batches(_PAGES_PER_VOCABULARY), vocabulary_sizes, strict=False):
        yield simulator.simulate_vocabulary(texts, size)
    for texts, (size, only_popular) in zip(shuffle_into_batches(page_count // 12), _AUTHORITY_FILE_SIZES, strict=False):
        yield simulator.simulate_authority_file(texts, size, only_popular)
    for size in _MISSING_TERM_VOCABULARY_SIZES * _PASS_COUNT:
        yield simulator.simulate_missing_terms(size, query_count=page_count // 2)


def build_datasets(wiki: KB, simulation: Simulation, rng: Random) -> list[RankingDataset]:
    """Index the records of `simulation` in a temporary KB, and return the labelled candidates of its texts."""
    if not simulation.records:
        return []

    def write_source(output_directory: Path) -> SourceMetadata:
        write_shards(output_directory, "records", map(record_to_row, simulation.records))
        return SourceMetadata("simulated", "entities", wiki.language, None)

    gold_text_count = len(simulation.texts) // 3 if rng.random() < _GOLD_ALIAS_PROBABILITY else 0
    stats_class = DictionaryLanguageStats if rng.random() < _DICTIONARY_STATS_PROBABILITY else LanguageStats
    language_stats = stats_class(wiki.language)
    language_stats.inflects_names = simulation.inflects_names
    labeller = WikiLabeller(wiki, simulation.original_case_texts[gold_text_count:], simulation.genuine_ids)
    stages = [stage for stage in STAGES if stage.artifact_type in (TABLES, NAME_VARIANTS, TYPES)]

    with TemporaryDirectory() as scratch_directory, open_writer(Path(scratch_directory, "kb"), create=True) as writer:
        writer.pending_generation.settings = Settings().to_dict()
        writer.ensure_artifact(SOURCE, [], write_source)
        run_stages(writer, stages, _ONE_CORE)
        job = Job(writer.pending_generation, Path(scratch_directory, "gold_aliases"), _ONE_CORE)
        name_variants = build_index_with_gold_aliases(job, job.output_directory, simulation.texts[:gold_text_count])
        candidate_source = CustomCandidateSource(job.kb, name_variants, language_stats)
        return build_ranking_datasets(candidate_source, simulation.texts[gold_text_count:], labeller)


def train_ensemble(datasets: Sequence[RankingDataset]) -> MLP:
    """Train networks with different seeds, and return one that computes the mean of their logits."""
    with threadpool_limits(1):
        dataset = subsample_easy_lists(RankingDataset.concatenate(datasets), CUSTOM_FEATURES)
        networks = [
            fit_mlp(initialize_mlp(dataset, CUSTOM_FEATURES, _HIDDEN_SIZES, seed), dataset, _EPOCHS, seed)
            for seed in range(_ENSEMBLE_SIZE)
        ]
    return merge_ensemble(networks)


def _generate_datasets(wiki: KB, max_simulations: int | None) -> Iterator[RankingDataset]:
    rng = Random(0)
    simulator, texts_by_page = create_simulator(wiki, rng)
    simulations = islice(generate_simulations(simulator, texts_by_page, rng), max_simulations)
    build_in_worker = partial(_build_datasets_in_worker, wiki.generation.copy())
    return chain.from_iterable(parallel_map(build_in_worker, enumerate(simulations)))


def _build_datasets_in_worker(wiki_generation: Generation, task: tuple[int, Simulation]) -> list[RankingDataset]:
    seed, simulation = task
    return build_datasets(KB(wiki_generation), simulation, Random(seed))


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.train_custom_scorer", description=__doc__)
    parser.add_argument("kbs", type=Path, nargs="+", metavar="kb", help="the KB of a wiki, with held-out pages")
    parser.add_argument(
        "--output", type=Path, default=PRETRAINED_SCORER_PATH, help="the file to write (default: %(default)s)"
    )
    parser.add_argument(
        "--max-simulations", type=int, metavar="N", help="for a trial run, use only each wiki's first N simulations"
    )
    arguments = parser.parse_args(argv)
    datasets: list[RankingDataset] = []
    for path in arguments.kbs:
        wiki = KB.open(path)
        datasets += _generate_datasets(wiki, arguments.max_simulations)
    train_ensemble(datasets).save(arguments.output)


if __name__ == "__main__":
    main()
