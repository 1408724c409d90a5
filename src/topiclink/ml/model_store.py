"""Storage of a trained model in a directory: the manifest `model.json`, and the arrays that it lists.

Each save gives its arrays new file names and then replaces the manifest, so the manifest never lists a mix of models.
"""

import fcntl
import json
import os
import re
import secrets
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from topiclink.data_loss import DataLoss, check_data_loss, format_count
from topiclink.errors import StoreError
from topiclink.formats.write_errors import translate_write_errors
from topiclink.formats.writing import write_atomically

MODEL_FORMAT_VERSION = 1
MODEL_MANIFEST_NAME = "model.json"

_MANIFEST_HEADER_SIZE = 100  # "kind" is the manifest's first key, so it lies within this many bytes.
# A catalogue that is exported again has lost or reclassified a few records. More than this is other training data.
_MAX_LOST_FRACTION = 0.1
_MIN_ESTABLISHED_EXAMPLES = 10  # Losing all examples of a label with at least this many is reported.

Metadata = Mapping[str, Any]
Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class ModelStore:
    """Saves and loads the models of one kind.

    Attributes:
        command: The COMMAND in `topiclink COMMAND train`. It also tags the manifest and the names of array files.
        noun: What error messages call such a model.
    """

    command: str
    noun: str

    def load(self, directory: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Return the model's metadata and its memory-mapped arrays.

        Raises:
            StoreError: `directory` holds no model of this kind, a damaged one or one of a newer format.
        """
        manifest_path = directory / MODEL_MANIFEST_NAME
        if not (directory.is_dir() and manifest_path.is_file() and self._is_model_directory(directory)):
            raise StoreError(f"{directory} holds no {self.noun}. Train one with: {self._training_command}")
        try:
            metadata = json.loads(manifest_path.read_bytes())
            if metadata["format"] > MODEL_FORMAT_VERSION:
                raise StoreError(
                    f"The model in {directory} has format {metadata['format']}, and this version reads "
                    f"{MODEL_FORMAT_VERSION}. Upgrade topiclink, or train the model again with `overwrite`."
                )
            return metadata, {name: _load_array(directory, **entry) for name, entry in metadata["arrays"].items()}
        except (OSError, ValueError, KeyError, TypeError, EOFError) as error:
            raise self.create_corruption_error(directory, error) from error

    def create_corruption_error(self, directory: Path, cause: Exception) -> StoreError:
        advice = f"Copy it again, or train it with: {self._training_command} --overwrite"
        return StoreError(f"The model in {directory} is damaged ({cause}). {advice}")

    def check_writable(self, directory: Path) -> None:
        """Raise StoreError if `directory` exists and holds neither such a model nor only an interrupted save."""
        if directory.exists() and not (directory.is_dir() and self._is_model_directory(directory)):
            advice = "Name a new or empty directory for the model."
            raise StoreError(f"{directory} holds other files, and is no {self.noun}. {advice}")

    def open_writer(
        self, directory: Path, find_losses: Callable[[Metadata, Arrays], Iterator[DataLoss]], *, overwrite: bool
    ) -> Callable[[Metadata, Arrays], None]:
        """Check that the model in `directory` may be replaced, and return the function that saves the new one.

        Args:
            find_losses: Takes the existing model's metadata and arrays, and yields what the new model will lack.

        Raises:
            StoreError: `directory` holds other files and no model.
            DataLossError: There is a loss, or the existing model cannot be read, and `overwrite` is false.
        """
        self.check_writable(directory)
        if (directory / MODEL_MANIFEST_NAME).exists():
            try:
                losses = list(find_losses(*self.load(directory)))
            except (StoreError, LookupError, TypeError, ValueError):
                losses = [DataLoss("replace a model that is damaged or of a newer format")]
            alternative = "Train on the earlier records too, or name another directory for the model."
            check_data_loss(losses, confirmed=overwrite, parameter="overwrite", alternative=alternative, path=directory)
        return partial(self._save, directory)

    @property
    def _kind(self) -> str:
        return f"topiclink-{self.command}"

    @property
    def _training_command(self) -> str:
        return f"topiclink {self.command} train FILE --model DIR"

    def _is_model_directory(self, directory: Path) -> bool:
        manifest_path = directory / MODEL_MANIFEST_NAME
        if manifest_path.is_file():
            with manifest_path.open("rb") as stream:
                return self._kind.encode() in stream.read(_MANIFEST_HEADER_SIZE)
        return all(self._is_array_or_temporary_file(path) or path.name == ".DS_Store" for path in directory.iterdir())

    def _is_array_or_temporary_file(self, path: Path) -> bool:
        array_pattern = rf"[a-z_]+\.{self.command}-[0-9a-f]{{8}}\.npy"
        temporary_pattern = rf"\.(model\.json|{array_pattern})\.[0-9a-f]{{8}}\.part"
        return bool(re.fullmatch(f"{array_pattern}|{temporary_pattern}", path.name))

    def _save(self, directory: Path, metadata: Metadata, arrays: Arrays) -> None:
        self.check_writable(directory)
        with translate_write_errors(directory):
            directory.mkdir(parents=True, exist_ok=True)
        token = secrets.token_hex(4)
        file_names = {name: f"{name}.{self.command}-{token}.npy" for name in arrays}
        lock_descriptor = os.open(directory, os.O_RDONLY)
        try:
            fcntl.flock(lock_descriptor, fcntl.LOCK_EX)
            try:
                self._write_files(directory, metadata, arrays, file_names)
            except OSError:
                for file_name in file_names.values():
                    (directory / file_name).unlink(missing_ok=True)
                raise
            for path in directory.iterdir():
                if self._is_array_or_temporary_file(path) and path.name not in file_names.values():
                    path.unlink()
        finally:
            os.close(lock_descriptor)

    def _write_files(self, directory: Path, metadata: Metadata, arrays: Arrays, file_names: Mapping[str, str]) -> None:
        for name, array in arrays.items():
            with write_atomically(directory / file_names[name], binary=True) as stream:
                # Given a real file, NumPy bypasses `write` and reports a full disk without its errno.
                np.save(SimpleNamespace(write=stream.write), array, allow_pickle=False)
        entries = {name: {"file": file_names[name], "shape": array.shape} for name, array in arrays.items()}
        manifest = {"kind": self._kind, "format": MODEL_FORMAT_VERSION, **metadata, "arrays": entries}
        with write_atomically(directory / MODEL_MANIFEST_NAME) as stream:
            json.dump(manifest, stream, indent=1)


def find_lost_examples(old_counts: Counter[str], new_counts: Counter[str], label_noun: str) -> Iterator[DataLoss]:
    """Compare two models' numbers of training examples by label. `label_noun` names a label, such as "topic"."""
    lost_counts = old_counts - new_counts
    labels = [label for label, _ in lost_counts.most_common()]
    if lost_counts.total() > _MAX_LOST_FRACTION * old_counts.total():
        amount = f"{lost_counts.total():,} of the model's {old_counts.total():,} training examples"
        yield DataLoss(f"drop {amount}, for {format_count(len(labels), label_noun)}", labels)
        return
    lost_labels = [
        label for label in labels if old_counts[label] >= _MIN_ESTABLISHED_EXAMPLES and not new_counts[label]
    ]
    if lost_labels:
        yield DataLoss(f"drop {format_count(len(lost_labels), label_noun)} that the model knows", lost_labels)


def _load_array(directory: Path, file: str, shape: list[int]) -> np.ndarray:
    """`file` and `shape` are the keys of an entry in the manifest."""
    array = np.load(directory / Path(file).name, mmap_mode="r", allow_pickle=False)
    if list(array.shape) != shape:
        raise ValueError(f"{file} belongs to another model")
    return np.asarray(array)  # Slicing a plain view is faster than slicing a memmap.
