"""Regenerate the pretrained entity type model of a wiki's language.

The English model is trained from zero weights. The model of any other language is fine-tuned from the English one.
"""

import argparse
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from topiclink.indexer.job import Job
from topiclink.indexer.stages.types.stage import build_types
from topiclink.kb.artifact_types import TYPES
from topiclink.kb.kb import KB
from topiclink.kb.schema import WIKI_TYPES
from topiclink.linker.entity_types.features import FEATURE_COUNT
from topiclink.linker.entity_types.model import MODEL_DIRECTORY, PRETRAINED_DIRECTORY, TypeModel
from topiclink.resources import Resources


def train_type_model(kb: KB, output_directory: Path) -> None:
    """Run the indexer's type stage on `kb`, print its metadata, and copy its model to `output_directory`."""
    # The stage stores an accuracy if and only if it has enough examples to train on.
    if TYPES in kb.generation and kb.generation.get_metadata(TYPES).right is None:
        raise SystemExit("The KB has too few wiki entities with an explicit type to train a model.")
    if kb.language == "en":
        initial_model = TypeModel(np.zeros((FEATURE_COUNT, len(WIKI_TYPES)), np.int8), np.empty(0))
    else:
        initial_model = TypeModel.load_pretrained("en")
    with TemporaryDirectory() as scratch_directory:
        # The copy holds no open file, so it can be pickled for the workers.
        job = Job(kb.generation.copy(), Path(scratch_directory, "types"), Resources())
        print(build_types(job, initial_model))
        shutil.copytree(job.output_directory / MODEL_DIRECTORY, output_directory, dirs_exist_ok=True)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.train_type_model", description=__doc__)
    parser.add_argument("kb", type=Path, help="the KB of a wiki")
    parser.add_argument(
        "--output", type=Path, help=f"the directory to write (default: {PRETRAINED_DIRECTORY}/LANGUAGE)"
    )
    arguments = parser.parse_args(argv)
    kb = KB.open(arguments.kb)
    train_type_model(kb, arguments.output or PRETRAINED_DIRECTORY / kb.language)


if __name__ == "__main__":
    main()
