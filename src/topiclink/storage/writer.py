"""The only writer of a KB directory. Readers see no change until CURRENT is replaced, which is atomic."""

import errno
import fcntl
import json
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from xxhash import xxh3_64_hexdigest

from topiclink.errors import StoreError
from topiclink.progress import log
from topiclink.storage.generations import (
    ARTIFACT_MANIFEST,
    FORMAT,
    MARKER_FILE,
    Artifact,
    ArtifactType,
    Generation,
    compute_checksum,
    open_generation,
)

BuildFunction = Callable[[Path], Any]
"""Fills an empty directory and returns the artifact's metadata, as a dataclass."""

# The names that a writer generates. Any other file in those directories is the user's, and is never deleted.
_GENERATION_NAME = re.compile("[0-9a-f]{16}")
_ARTIFACT_NAME = re.compile("[a-z-]+-[0-9a-f]{16}")
_MIN_LOGGED_SECONDS = 5


def _compute_fingerprint(value: Any) -> str:
    return xxh3_64_hexdigest(json.dumps(value, sort_keys=True, default=_to_json_value).encode())


def _to_json_value(value: Any) -> Any:
    return value.digest if isinstance(value, Artifact) else asdict(value)


def _sync_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def link_or_copy(source: str, target: str) -> None:
    """Share an immutable file between two artifacts."""
    try:
        os.link(source, target)
    except OSError:  # The file system has no hard links.
        shutil.copyfile(source, target)


class GenerationWriter:
    """Builds `pending_generation`, which starts as a copy of the current one, `previous_generation`.

    With `thorough`, an existing artifact is reused only after its checksums have been verified.
    """

    def __init__(self, root: Path, *, thorough: bool) -> None:
        self.root = root
        self.scratch_directory = root / "scratch"
        self._thorough = thorough
        self.pending_generation = open_generation(root) if (root / "CURRENT").exists() else Generation(root)
        self.pending_generation.close()
        self.previous_generation = self.pending_generation.copy()
        shutil.rmtree(self.scratch_directory, ignore_errors=True)
        for directory in (self.scratch_directory, root / "parts", root / "generations"):
            directory.mkdir(exist_ok=True)

    def ensure_artifact(
        self,
        artifact_type: ArtifactType,
        cache_key: Any,
        build: BuildFunction,
        *,
        message: str = "",
        is_usable: Callable[[Artifact], bool] | None = None,
    ) -> Artifact:
        """Put an artifact into `pending_generation`. It is built only if none with this `cache_key` is on disk.

        Args:
            artifact_type: The type of the artifact.
            cache_key: All that determines its content, such as settings and other artifacts.
            build: Writes its files.
            message: Logged before `build` runs.
            is_usable: A further check of an existing artifact, such as that its index is still on the server.
        """
        path = self.root / "parts" / f"{artifact_type.name}-{_compute_fingerprint([FORMAT, cache_key])}"
        manifest_path = path / ARTIFACT_MANIFEST
        artifact = Artifact(path, compute_checksum(manifest_path)) if manifest_path.is_file() else None
        if artifact is None or self._is_damaged(artifact) or (is_usable and not is_usable(artifact)):
            if message:
                log.info("%s", message)
            start_time = time.monotonic()
            artifact = self._build_artifact(path, build)
            elapsed_seconds = time.monotonic() - start_time
            if elapsed_seconds >= _MIN_LOGGED_SECONDS:
                log.info("  done in %.0f s", elapsed_seconds)
        self.pending_generation.put(artifact_type, artifact)
        return artifact

    def _is_damaged(self, artifact: Artifact) -> bool:
        try:
            return artifact.find_damage(thorough=self._thorough) is not None
        except (ValueError, KeyError):
            return True

    def _build_artifact(self, path: Path, build: BuildFunction) -> Artifact:
        directory = self.scratch_directory / path.name
        directory.mkdir()
        metadata = asdict(build(directory))
        # An engine creates and deletes lock files while it reads its index.
        files = sorted(file for file in directory.rglob("*") if file.is_file() and file.suffix != ".lock")
        file_entries = {
            file.relative_to(directory).as_posix(): [file.stat().st_size, compute_checksum(file)] for file in files
        }
        (directory / ARTIFACT_MANIFEST).write_text(json.dumps({"facts": metadata, "files": file_entries}))
        for written_path in [*directory.rglob("*"), directory]:
            _sync_to_disk(written_path)
        shutil.rmtree(path, ignore_errors=True)
        directory.rename(path)
        return Artifact(path, compute_checksum(path / ARTIFACT_MANIFEST))

    def commit(self) -> None:
        """Make `pending_generation` the current one."""
        generation = self.pending_generation
        generation.created = datetime.now(UTC).isoformat(timespec="seconds")
        generation.name = _compute_fingerprint([generation.artifacts, generation.settings, generation.sources])
        _sync_to_disk(self.root / "parts")
        manifest_path = self.root / "generations" / f"{generation.name}.json"
        if not manifest_path.exists():  # Replacing it would drop its readers' locks.
            self._replace_file(manifest_path, json.dumps(generation.to_manifest(), indent=1))
        self._replace_file(self.root / "CURRENT", f"{generation.name}\n")

    def _replace_file(self, path: Path, content: str) -> None:
        temporary_path = self.scratch_directory / path.name
        temporary_path.write_text(content)
        _sync_to_disk(temporary_path)
        temporary_path.replace(path)
        _sync_to_disk(path.parent)

    def delete_unused_artifacts(self, release: Callable[[Artifact], bool]) -> None:
        """Delete the old generations that no reader has locked, and the artifacts that only they listed.

        `release` frees an artifact's external resources. If it returns false, the artifact is kept.
        """
        used_paths: set[Path] = set()
        for path in (self.root / "generations").glob("*.json"):
            if not _GENERATION_NAME.fullmatch(path.stem):
                continue
            with path.open("rb") as file:
                if path.stem != self.pending_generation.name and _try_lock(file):
                    path.unlink()
                else:
                    generation = Generation.parse(self.root, path, file.read())
                    used_paths.update(artifact.path for artifact in generation.artifacts.values())
        for path in set((self.root / "parts").iterdir()) - used_paths:
            if not _ARTIFACT_NAME.fullmatch(path.name):
                continue
            if not (path / ARTIFACT_MANIFEST).is_file() or release(Artifact(path, "")):
                path.rename(self.scratch_directory / path.name)  # So that a kill leaves no partial artifact.


def _try_lock(file: Any) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def open_writer(root: Path, *, create: bool = False) -> Iterator[GenerationWriter]:
    """Hold the KB's write lock. With `create`, the KB may be new or damaged, and reused artifacts are verified."""
    root = root.resolve()
    if not create:
        open_generation(root).verify()
    elif root.exists() and not (root / MARKER_FILE).exists() and (root.is_file() or any(root.iterdir())):
        raise StoreError(f"{root} holds other files and is not a KB. Give `kb` a new or empty directory.")
    try:
        root.mkdir(parents=True, exist_ok=True)
        marker_file = (root / MARKER_FILE).open("ab")
    except OSError as error:
        raise StoreError(f"Cannot write to {root} ({error.strerror}). Work on a copy that you may write to.") from None
    with marker_file:
        if not _try_lock(marker_file):
            raise StoreError(f"Another command is writing to the KB in {root}. Try again when it has finished.")
        try:
            yield GenerationWriter(root, thorough=create)
        except Exception as error:
            # Each library wraps ENOSPC in an exception type of its own.
            if os.strerror(errno.ENOSPC) not in str(error):
                raise
            raise StoreError(
                f"The disk that holds {root} is full. The KB is as it was; free some space and run this again."
            ) from error
        finally:
            shutil.rmtree(root / "scratch", ignore_errors=True)
