"""A KB directory as readers see it: immutable artifacts, generations that list them, and CURRENT, which names one.

In stored files, an artifact is a "part" and its metadata are "facts".
"""

import fcntl
import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Generic, TypeVar

from xxhash import xxh3_64

from topiclink.errors import StoreError

FORMAT = 2
MARKER_FILE = "TOPICLINK"
ARTIFACT_MANIFEST = "part.json"

Metadata = TypeVar("Metadata")


def compute_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxh3_64).hexdigest()


@dataclass(frozen=True)
class ArtifactType(Generic[Metadata]):
    """A kind of artifact. A generation has at most one of each type, or a list of them if the type `is_series`."""

    name: str
    metadata_class: type[Metadata]
    is_series: bool = False

    def get_metadata(self, artifact: "Artifact") -> Metadata:
        return self.metadata_class(**artifact.metadata)


@dataclass(frozen=True)
class Artifact:
    """The directory that one build stage writes. `digest`, the checksum of its manifest, identifies its content."""

    path: Path
    digest: str

    @cached_property
    def _manifest(self) -> dict[str, Any]:
        return json.loads((self.path / ARTIFACT_MANIFEST).read_bytes())

    @property
    def metadata(self) -> dict[str, Any]:
        """The counts and settings that the stage returned."""
        return self._manifest["facts"]

    @property
    def files(self) -> list[str]:
        return list(self._manifest["files"])

    @property
    def size(self) -> int:
        return sum(size for size, _ in self._manifest["files"].values())

    def find_damage(self, *, thorough: bool = False) -> str | None:
        """Describe the first missing or changed file, judged by its size or, if `thorough`, by its checksum."""
        manifest_path = self.path / ARTIFACT_MANIFEST
        if not manifest_path.is_file():
            return f"{manifest_path} is missing"
        if compute_checksum(manifest_path) != self.digest:
            return f"{manifest_path} belongs to another build"
        for name, (size, checksum) in self._manifest["files"].items():
            path = self.path / name
            if not path.is_file():
                return f"{path} is missing"
            if path.stat().st_size != size or (thorough and compute_checksum(path) != checksum):
                return f"{path} has changed"
        return None


@dataclass
class Generation:
    """One state of a KB. Its artifacts stay on disk while `lock_file` is open.

    The keys of `artifacts` are type names, with the index after a full stop in a series: `tables`, `source.0`.
    """

    root: Path
    name: str = ""
    created: str = ""
    sources: list[dict[str, Any]] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    artifacts: dict[str, Artifact] = field(default_factory=dict)
    format: int = FORMAT
    lock_file: IO[bytes] | None = None

    @classmethod
    def parse(cls, root: Path, path: Path, content: bytes) -> "Generation":
        """Parse `content`, the manifest at `path` of the KB in `root`."""
        try:
            manifest = json.loads(content)
            if manifest["format"] > FORMAT:
                raise StoreError(
                    f"The KB in {root} has format {manifest['format']}, and this topiclink reads up to {FORMAT}. "
                    "Upgrade topiclink."
                )
            artifacts = {
                key: Artifact(root / "parts" / directory_name, digest)
                for key, (directory_name, digest) in manifest["parts"].items()
            }
            other_fields = {name: manifest[name] for name in ("created", "sources", "settings", "format")}
            return cls(root, path.stem, artifacts=artifacts, **other_fields)
        except (ValueError, KeyError, TypeError) as error:
            raise StoreError(
                f"The KB in {root} is damaged: {path} is no manifest. Restore it, or build in a new directory."
            ) from error

    def to_manifest(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "created": self.created,
            "sources": self.sources,
            "settings": self.settings,
            "parts": {key: [artifact.path.name, artifact.digest] for key, artifact in self.artifacts.items()},
        }

    def __contains__(self, artifact_type: ArtifactType) -> bool:
        return (f"{artifact_type.name}.0" if artifact_type.is_series else artifact_type.name) in self.artifacts

    def __getitem__(self, artifact_type: ArtifactType) -> Artifact:
        """Return the artifact of `artifact_type`, or the last of a series."""
        artifacts = self.get_all(artifact_type)
        if not artifacts:
            raise KeyError(f"There is no artifact {artifact_type.name!r}. A stage sees only those that it declares.")
        return artifacts[-1]

    def get_all(self, artifact_type: ArtifactType) -> list[Artifact]:
        name = artifact_type.name
        if not artifact_type.is_series:
            return [self.artifacts[name]] if name in self.artifacts else []
        return [artifact for key, artifact in self.artifacts.items() if _get_type_name(key) == name]

    def get_metadata(self, artifact_type: ArtifactType[Metadata]) -> Metadata:
        return artifact_type.get_metadata(self[artifact_type])

    def put(self, artifact_type: ArtifactType, artifact: Artifact) -> None:
        """Set the artifact of `artifact_type`, or append to its series."""
        index_suffix = f".{len(self.get_all(artifact_type))}" if artifact_type.is_series else ""
        self.artifacts[artifact_type.name + index_suffix] = artifact

    def drop(self, artifact_type: ArtifactType, *, keep: int = 0) -> None:
        """Remove the artifacts of `artifact_type`, except the first `keep`."""
        keys = [key for key in self.artifacts if _get_type_name(key) == artifact_type.name]
        for key in keys[keep:]:
            del self.artifacts[key]

    def copy(self) -> "Generation":
        return replace(self, artifacts=dict(self.artifacts), lock_file=None)

    def select(self, *artifact_types: ArtifactType) -> "Generation":
        """Return a generation with only these artifacts. It holds no lock, so it can be sent to a worker."""
        names = {artifact_type.name for artifact_type in artifact_types}
        artifacts = {key: artifact for key, artifact in self.artifacts.items() if _get_type_name(key) in names}
        return Generation(self.root, artifacts=artifacts)

    def verify(self, *, thorough: bool = False) -> None:
        """Raise a `StoreError` if the format is outdated or a file is damaged. `thorough` verifies checksums."""
        if self.format < FORMAT:
            raise StoreError(
                f"The KB in {self.root} has format {self.format}, from an earlier topiclink. Migrate it with "
                f"`topiclink upgrade --kb {self.root}`, which keeps all its data and needs none of its sources."
            )
        for key, artifact in self.artifacts.items():
            # Linking never reads the sources' artifacts, which have thousands of files for a whole Wikipedia.
            if key.startswith("source.") and not thorough:
                continue
            if damage := artifact.find_damage(thorough=thorough):
                raise StoreError(
                    f"The KB in {self.root} is damaged: {damage}. Restore it, or run `topiclink index` again."
                )

    def close(self) -> None:
        if self.lock_file:
            self.lock_file.close()

    __del__ = close


def _get_type_name(artifact_key: str) -> str:
    return artifact_key.partition(".")[0]


def read_current_name(root: Path) -> str:
    """Return the name of the current generation of the KB in `root`."""
    try:
        return (root / "CURRENT").read_text(errors="replace").strip()
    except (FileNotFoundError, NotADirectoryError):
        state = "holds no finished KB" if (root / MARKER_FILE).exists() else "is not a KB"
        raise StoreError(f"{root} {state}. Build one with `topiclink index SOURCE --kb {root}`.") from None


def open_generation(root: Path, name: str | None = None) -> Generation:
    """Open the current generation, or that with `name`, under a shared lock that stops writers from deleting it."""
    resolved_name = name or read_current_name(root)
    path = root / "generations" / f"{resolved_name}.json"
    try:
        lock_file = path.open("rb")
        fcntl.flock(lock_file, fcntl.LOCK_SH)
        path.stat()  # A writer may have deleted it while this process waited for the lock.
    except (FileNotFoundError, ValueError):
        if name is None and read_current_name(root) != resolved_name:
            return open_generation(root)
        raise StoreError(
            f"The KB in {root} is damaged: {path} is missing. Restore it, or build in a new directory."
        ) from None
    generation = Generation.parse(root, path, lock_file.read())
    generation.lock_file = lock_file
    return generation
