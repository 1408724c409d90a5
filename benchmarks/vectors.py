"""The thesis's comparison of vector settings, on one part of the sample: `python -m benchmarks.vectors DATA WORK`."""

import sys
from functools import partial
from pathlib import Path

from benchmarks.measure import call_with_cpu_time
from topiclink import Linker
from topiclink.eval.runs import evaluate
from topiclink.formats.gold import read_gold
from topiclink.indexer import operations
from topiclink.indexer.settings import VectorSettings
from topiclink.resources import Resources

BASE_SETTINGS = vars(VectorSettings(epochs=2))
SETTING_CHANGES: list[dict] = [
    {}, {"dimensions": 50}, {"dimensions": 300}, {"epochs": 1}, {"epochs": 5}, {"iterations": 2},
    {"preprocessor": "minimal"}, {"window": 2}, {"window": 10}, {"neighbours": 1}, {"trigrams": True}, {"epochs": 10},
]  # fmt: skip


def main(data_directory: Path, work_directory: Path) -> None:
    kb = work_directory / "kb-part-1"
    gold_sets = read_gold(data_directory / "gold" / "news-2025.jsonl")
    if not (kb / "CURRENT").exists():
        sources = [data_directory / "wikipedia" / f"enwiki-sample-{part}.xml.xz" for part in ("1", "redirects")]
        operations.index(sources, kb, held_out=0, vectors=False)
    print("| Change | mention | sentence | concat | concat, no preference | Words, MB | All, MB | CPU s |")
    print("|---" * 8 + "|")
    for change in SETTING_CHANGES:
        train_vectors = partial(operations.train_vectors, kb, resources=Resources(workers=1), **BASE_SETTINGS | change)
        _, seconds = call_with_cpu_time(train_vectors)
        linker = Linker.open(kb)
        linkers = [linker.using(strategy=name) for name in ("mention", "sentence", "concat")]
        linkers.append(linker.using(strategy="concat", attested=False))
        results = evaluate(linkers, gold_sets).strategy_results

        artifacts = linker.kb.generation.artifacts
        word_bytes = (artifacts["vectors"].path / "words" / "vector").stat().st_size
        total_bytes = artifacts["vectors"].size + artifacts["neighbours"].size
        cells = [
            ", ".join(f"{setting} {value}" for setting, value in change.items()) or "none",
            *(f"{100 * result.dataset_results[0].scores['accuracy_in_kb']:.1f}" for result in results),
            f"{word_bytes / 1e6:.0f}",
            f"{total_bytes / 1e6:.0f}",
            f"{seconds:.0f}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
