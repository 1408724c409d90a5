"""Regenerate the pretrained mention detector and ranker from the held-out pages of wikis.

The wikis should be in several languages, since all languages share these two files.
"""

import argparse
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from topiclink.kb.artifact_types import MENTION_DETECTOR
from topiclink.kb.kb import KB
from topiclink.kb.language_stats.stats import DictionaryLanguageStats
from topiclink.kb.pages import read_held_out_pages
from topiclink.linker.detection.detector import DETECTOR_FILE, PRETRAINED_DETECTOR_PATH
from topiclink.linker.detection.proposals import DETECTOR_FEATURES
from topiclink.linker.scoring.ranker_weights import PRETRAINED_RANKER_PATH, RankerWeights
from topiclink.ml.mlp import MLP
from topiclink.ml.ranking import train_mlp
from topiclink.resources import Resources
from topiclink.storage.generations import Artifact
from topiclink.training import detector, ranker
from topiclink.training.detector import SimulatedKB

# Every third batch hides the KB's context embeddings, so that the ranker also works in a KB that has none.
_USE_CONTEXT_EMBEDDINGS = (True, True, False)


def _list_detector_settings(kb: KB) -> list[SimulatedKB]:
    """Return the KB conditions that the batches cycle through.

    Most are those of a small KB or of one without a wiki, since a large KB fine-tunes its own detector.
    """
    dictionary_stats = DictionaryLanguageStats(kb.language)
    return [
        SimulatedKB(),
        SimulatedKB(0),
        SimulatedKB(0.003),
        SimulatedKB(0.03),
        SimulatedKB(),
        SimulatedKB(0, capitalises_nouns=True),
        SimulatedKB(0, dictionary_stats),
        SimulatedKB(),
        SimulatedKB(0.0003),
        SimulatedKB(0.01, capitalises_nouns=True),
        SimulatedKB(0.01, dictionary_stats),
    ]


def train_detector(kbs: Sequence[KB], resources: Resources) -> MLP:
    datasets = []
    for kb in kbs:
        datasets += detector.build_detector_datasets(
            kb, read_held_out_pages(kb), _list_detector_settings(kb), resources
        )
    return train_mlp(None, DETECTOR_FEATURES, detector.HIDDEN_SIZES, datasets, detector.PRETRAINING_EPOCHS)


def train_ranker(kbs: Sequence[KB], detector_path: Path, resources: Resources) -> RankerWeights:
    """Train a ranker from random weights. The detector at `detector_path` replaces those of `kbs`, in memory only."""
    with TemporaryDirectory() as detector_directory:
        shutil.copyfile(detector_path, Path(detector_directory, DETECTOR_FILE))
        batches = []
        for kb in kbs:
            generation = kb.generation.copy()
            generation.put(MENTION_DETECTOR, Artifact(Path(detector_directory), digest=""))
            batches += ranker.build_training_batches(
                KB(generation), read_held_out_pages(kb), resources, _USE_CONTEXT_EMBEDDINGS
            )
        return ranker.fit_ranker(batches, None, resources)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.train_ranker", description=__doc__)
    parser.add_argument("kbs", type=Path, nargs="+", metavar="kb", help="the KB of a wiki, with held-out pages")
    parser.add_argument(
        "--output",
        type=Path,
        default=PRETRAINED_RANKER_PATH.parent,
        help="the directory for both files (default: %(default)s)",
    )
    arguments = parser.parse_args(argv)
    kbs = [KB.open(path) for path in arguments.kbs]
    resources = Resources()
    arguments.output.mkdir(parents=True, exist_ok=True)
    detector_path = arguments.output / PRETRAINED_DETECTOR_PATH.name
    train_detector(kbs, resources).save(detector_path)
    train_ranker(kbs, detector_path, resources).save(arguments.output / PRETRAINED_RANKER_PATH.name)


if __name__ == "__main__":
    main()
