"""Tracks the files that topiclink wrote to a download directory. No other file there is ever overwritten or deleted.

A download grows in `.NAME.topiclink-part`. A finished one has a receipt, `.NAME.topiclink-receipt`, with its size and
modification time, so a file that a user later puts under the same name does not match the receipt.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from topiclink.errors import DownloadError

_PARTIAL_SUFFIX = ".topiclink-part"
_RECEIPT_SUFFIX = ".topiclink-receipt"


def get_partial_path(path: Path) -> Path:
    return path.with_name(f".{path.name}{_PARTIAL_SUFFIX}")


def finish_download(path: Path) -> None:
    """Rename the partial file to `path`. The receipt is written first, so a kill leaves no unrecorded download."""
    if is_user_file(path):
        raise DownloadError(f"Another program wrote {path} during the download. It was kept; run this again.")
    _get_receipt_path(path).write_bytes(_format_receipt(get_partial_path(path)))
    get_partial_path(path).replace(path)


def is_user_file(path: Path) -> bool:
    """Whether something exists at `path` that is not an unchanged download."""
    receipt = _get_receipt_path(path)
    return os.path.lexists(path) and not (receipt.is_file() and receipt.read_bytes() == _format_receipt(path))


def list_downloads(directory: Path) -> set[Path]:
    """Return the final paths of the finished and partial downloads under `directory`."""
    return {
        file.with_name(file.name[1:].removesuffix(suffix))
        for suffix in (_PARTIAL_SUFFIX, _RECEIPT_SUFFIX)
        for file in directory.rglob(f".?*{suffix}")
    }


def delete_downloads(paths: Iterable[Path], directory: Path) -> None:
    """Delete the downloads at `paths`, and the directories up to `directory` that this leaves empty."""
    for path in paths:
        if not is_user_file(path):
            path.unlink(missing_ok=True)
        get_partial_path(path).unlink(missing_ok=True)
        _get_receipt_path(path).unlink(missing_ok=True)
        with suppress(OSError):  # The directory is not empty.
            for parent in path.relative_to(directory).parents:
                (directory / parent).rmdir()


def _get_receipt_path(path: Path) -> Path:
    return path.with_name(f".{path.name}{_RECEIPT_SUFFIX}")


def _format_receipt(path: Path) -> bytes:
    status = path.lstat()
    return f"{status.st_size} {status.st_mtime_ns}\n".encode()
