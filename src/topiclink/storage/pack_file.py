"""A pack as a file: a line with its version, size and checksum, and then a ZIP of compressed files and a manifest."""

import hashlib
import json
import re
import struct
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
from rich.filesize import decimal as format_size

from topiclink.errors import LimitError, StoreError
from topiclink.progress import progress_bar
from topiclink.storage.generations import FORMAT

VERSION = 1
_MANIFEST = "manifest.json"
_MAX_MANIFEST_BYTES = 1 << 27
# A pack's files may total `BASE_SIZE_LIMIT` bytes plus `MAX_EXPANSION` times the size of the pack.
BASE_SIZE_LIMIT = 50_000_000
MAX_EXPANSION = 200
_BLOCK_BYTES = 1 << 25
_SAMPLE_BYTES = 1 << 20
_ZSTD_LEVEL = 9
_BLOCK_HEADER = struct.Struct("<BII")  # The width of the values in it, its size, and its size when compressed.


class PackHeader(NamedTuple):
    """`size` is that of the whole file, and `digest` the SHA-256 of all that follows the header."""

    size: int
    digest: str

    def to_bytes(self) -> bytes:
        return f"topiclink pack {VERSION} {self.size:016} sha256:{self.digest:064}\n".encode()

    @classmethod
    def parse(cls, start: bytes, location: Path | str) -> "PackHeader":
        version = re.match(rb"topiclink pack (\d+) ", start)
        if version and int(version[1]) > VERSION:
            raise StoreError(f"{location} is from a newer topiclink. Upgrade topiclink.")
        match = re.match(rb"topiclink pack \d (\d{16}) sha256:([0-9a-f]{64})\n", start)
        if not match:
            raise StoreError(f"{location} is no pack. Give a file that `topiclink pack` has written.")
        return cls(int(match[1]), match[2].decode())


HEADER_BYTES = len(PackHeader(0, "").to_bytes())


@dataclass(frozen=True)
class PackedArtifact:
    """An artifact's metadata, and the path of each of its files by relative name."""

    facts: dict[str, Any]
    files: Mapping[str, Path]


def write_pack(
    stream: IO[bytes], artifacts: Mapping[str, PackedArtifact], settings: dict[str, Any], kb_id: str
) -> PackHeader:
    """Write a pack that is within the size limit to the file `stream`. `kb_id` identifies the KB of the `artifacts`."""
    sizes = {
        artifact_key: {name: file.stat().st_size for name, file in artifact.files.items()}
        for artifact_key, artifact in artifacts.items()
    }
    artifact_entries = {
        artifact_key: {"facts": artifact.facts, "files": sizes[artifact_key]}
        for artifact_key, artifact in artifacts.items()
    }
    manifest = {"format": FORMAT, "kb_id": kb_id, "sources": [], "settings": settings, "parts": artifact_entries}
    total_bytes = sum(sum(file_sizes.values()) for file_sizes in sizes.values())
    with progress_bar("Packing", total_bytes) as advance:
        stream.write(bytes(HEADER_BYTES))
        with zipfile.ZipFile(stream, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest))
            members = (
                (f"{artifact_key}/{name}", file)
                for artifact_key, artifact in artifacts.items()
                for name, file in artifact.files.items()
            )
            for member_name, file in members:
                with file.open("rb") as source, archive.open(member_name, "w", force_zip64=True) as member:
                    while block := source.read(_BLOCK_BYTES):
                        member.write(_compress_block(block))
                        advance(len(block))
            # Very repetitive data compresses beyond the limit. An unlisted member brings the pack up to size.
            if (excess_bytes := total_bytes - _get_size_limit(stream.tell())) > 0:
                archive.writestr(zipfile.ZipInfo("padding"), bytes(excess_bytes // MAX_EXPANSION + 1))
        stream.flush()
        header = _compute_header(Path(stream.name))
        stream.seek(0)
        stream.write(header.to_bytes())
    return header


def _get_size_limit(pack_size: int) -> int:
    return BASE_SIZE_LIMIT + MAX_EXPANSION * pack_size


def _compute_header(path: Path) -> PackHeader:
    with path.open("rb") as file:
        file.seek(HEADER_BYTES)
        return PackHeader(path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest())


def _transpose_bytes(data: bytes, width: int) -> bytes:
    return np.frombuffer(data, np.uint8).reshape(-1, width).T.tobytes() if width > 1 else data


def _compress_block(block: bytes) -> bytes:
    """Compress `block` after a byte shuffle, with the value width that works best on a sample."""
    widths = [width for width in (1, 2, 4, 8) if len(block) % width == 0]
    sample = block[:_SAMPLE_BYTES]
    codec = pa.Codec("zstd", _ZSTD_LEVEL)
    width = min(widths, key=lambda width: len(codec.compress(_transpose_bytes(sample, width))))
    data = codec.compress(_transpose_bytes(block, width), asbytes=True)
    return _BLOCK_HEADER.pack(width, len(block), len(data)) + data


def _read_blocks(member: IO[bytes]) -> Iterator[bytes]:
    while block_header := member.read(_BLOCK_HEADER.size):
        width, size, compressed_size = _BLOCK_HEADER.unpack(block_header)
        if not (0 < size <= _BLOCK_BYTES and compressed_size <= 2 * _BLOCK_BYTES):
            raise ValueError("a block has an impossible size")
        yield _transpose_bytes(pa.decompress(member.read(compressed_size), size, "zstd", asbytes=True), size // width)


class Pack:
    """A pack with a valid checksum. It is untrusted input, so every path and size in it is checked."""

    def __init__(self, path: Path, location: Path | str) -> None:
        self._path = path
        self._location = location
        with path.open("rb") as file:
            self.header = PackHeader.parse(file.read(HEADER_BYTES), location)
        if _compute_header(path) != self.header:
            raise StoreError(f"{location} is incomplete or damaged: it does not match its checksum. Get it again.")
        with self._open_archive() as archive, archive.open(_MANIFEST) as member:
            manifest = json.loads(member.read(min(_MAX_MANIFEST_BYTES, self.header.size)))
            if manifest["format"] != FORMAT:
                raise StoreError(f"{location} holds a KB of format {manifest['format']}. Upgrade topiclink.")
            self.sources = list(manifest["sources"])
            self.settings = dict(manifest["settings"])
            self.kb_id: str | None = manifest.get("kb_id")
            self.facts = {artifact_key: dict(artifact["facts"]) for artifact_key, artifact in manifest["parts"].items()}
            self._files = {
                artifact_key: dict(artifact["files"]) for artifact_key, artifact in manifest["parts"].items()
            }
            _check_relative_paths(name for files in self._files.values() for name in files)
            if not all(type(size) is int and size >= 0 for files in self._files.values() for size in files.values()):
                raise ValueError("a file has an impossible size")

    def check_size_limit(self) -> None:
        """Raise a LimitError if the sizes in the manifest, which `extract` enforces, total more than the limit."""
        unpacked_size = sum(map(self.get_artifact_size, self._files))
        limit = _get_size_limit(self.header.size)
        if unpacked_size > limit:
            raise LimitError(
                f"This pack of {format_size(self.header.size)} would unpack to {format_size(unpacked_size)}. The limit "
                f"is {format_size(BASE_SIZE_LIMIT)} plus {MAX_EXPANSION} times a pack's size, here "
                f"{format_size(limit)}. If you trust the pack, set `size_limit=False`.",
                self._location,
            )

    @contextmanager
    def translate_read_errors(self) -> Iterator[None]:
        """Convert errors that invalid content causes into a `StoreError`. Errors of the operating system pass."""
        try:
            yield
        except (ValueError, KeyError, TypeError, AttributeError, ArithmeticError, RuntimeError, struct.error) as error:
            raise self._make_invalid_error(error) from None
        except (zipfile.BadZipFile, OSError) as error:
            raise error if getattr(error, "errno", None) else self._make_invalid_error(error) from None

    def _make_invalid_error(self, error: Exception) -> StoreError:
        return StoreError(f"{self._location} is no valid pack ({error}). Ask for a new one.")

    @contextmanager
    def _open_archive(self) -> Iterator[zipfile.ZipFile]:
        with self.translate_read_errors(), zipfile.ZipFile(self._path) as archive:
            yield archive

    def get_artifact_size(self, artifact_key: str) -> int:
        return sum(self._files[artifact_key].values())

    def extract(self, artifact_key: str, directory: Path, names: Collection[str] | None = None) -> None:
        """Write the files of the artifact `artifact_key` into `directory`: those in `names`, or all."""
        with self._open_archive() as archive:
            for name in self._files[artifact_key] if names is None else names:
                size = self._files[artifact_key][name]
                (directory / name).parent.mkdir(parents=True, exist_ok=True)
                with archive.open(f"{artifact_key}/{name}") as member, (directory / name).open("xb") as file:
                    for block in _read_blocks(member):
                        if file.tell() + len(block) > size:
                            raise ValueError(f"{name} is larger than stated")
                        file.write(block)
            # A table's columns are files too.
            for table in directory.rglob("table.json"):
                _check_relative_paths(json.loads(table.read_bytes())["schema"])


def _check_relative_paths(names: Iterable[str]) -> None:
    for name in names:
        if not {"", ".", ".."}.isdisjoint(name.split("/")):
            raise ValueError(f"{name!r} would lie outside its directory")
