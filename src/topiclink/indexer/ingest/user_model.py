"""The user's Dewey classifier, which a KB stores and uses instead of training one."""

import json
import shutil
from functools import partial
from pathlib import Path

from topiclink.ddc.model.classifier import Classifier
from topiclink.indexer.packs.compaction import CompactionJob
from topiclink.kb.artifact_types import USER_MODEL, EmptyMetadata
from topiclink.ml.model_store import MODEL_MANIFEST_NAME
from topiclink.storage.generations import compute_checksum
from topiclink.storage.pack_file import PackedArtifact
from topiclink.storage.writer import GenerationWriter


def store_user_model(writer: GenerationWriter, model_directory: Path) -> None:
    """Copy the classifier in `model_directory` into the pending generation."""
    Classifier.open(model_directory)  # Raises if the directory holds no valid model.
    files = _list_model_files(model_directory)
    writer.ensure_artifact(USER_MODEL, [compute_checksum(file) for file in files], partial(_copy_files, files))


def compact_user_model(job: CompactionJob) -> PackedArtifact:
    """Pack only the model's files. Earlier releases copied the user's whole directory into the artifact."""
    model_files = {f"model/{file.name}" for file in _list_model_files(job.artifact.path / "model")}
    return job.to_packed_artifact(file_filter=lambda name: name in model_files)


def _copy_files(files: list[Path], output_directory: Path) -> EmptyMetadata:
    (output_directory / "model").mkdir()
    for file in files:
        shutil.copyfile(file, output_directory / "model" / file.name)
    return EmptyMetadata()


def _list_model_files(model_directory: Path) -> list[Path]:
    """Return the manifest and the files that it lists. The user's other files must not get into a KB or a pack."""
    manifest_path = model_directory / MODEL_MANIFEST_NAME
    arrays = json.loads(manifest_path.read_bytes())["arrays"].values()
    return sorted([manifest_path, *(model_directory / Path(array["file"]).name for array in arrays)])
