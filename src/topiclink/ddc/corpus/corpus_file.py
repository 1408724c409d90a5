"""A corpus on disk: how it is written, and what replacing it would lose."""

import json
import shutil
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import IO, Any

import numpy as np
from xxhash import xxh64_intdigest

from topiclink.data_loss import DataLoss, format_count
from topiclink.errors import InputError
from topiclink.formats.detection import Format, get_format_by_extension
from topiclink.formats.results import write_jsonl
from topiclink.formats.writing import LossFinder, describe_unrelated_file, write_output
from topiclink.records import LabelledRecord

INFERRED_ORIGIN = "categories"  # The "origin" of a record whose numbers were inferred.

_LEADING_KEYS = ["id", "title", "ddc", "categories"]


class CorpusContent:
    """Hashes of the records in a new corpus, to compare an existing corpus with."""

    def __init__(self, records: Iterable[LabelledRecord] = ()) -> None:
        self._hashes = array("Q")
        for record in records:
            self.add_record(record)

    def add_record(self, record: LabelledRecord) -> None:
        self._hashes.extend(_hash_content(_to_row(record)))

    def find_losses(self, path: Path) -> list[DataLoss]:
        """Return the records of the corpus at `path` that are absent here, or have a number or field that is."""
        if losses := find_unrelated_file_loss(path):
            return losses
        # The sentinel keeps the result of `searchsorted` in range.
        hashes = np.sort(np.append(np.frombuffer(self._hashes, np.uint64), np.uint64(2**64 - 1)))
        names = []
        for row in filter(None, _read_rows(path)):
            row_hashes = np.array(_hash_content(row), np.uint64)
            if (hashes[hashes.searchsorted(row_hashes)] != row_hashes).any():
                names.append(str(row["title"] or row["id"] or row["text"])[:40])
        action = f"overwrite {format_count(len(names), 'record')} that the new corpus lacks or has with less data"
        return [DataLoss(action, names)] if names else []


def find_unrelated_file_loss(path: Path) -> list[DataLoss]:
    """Return the loss of the whole file, unless each of its lines is one that `write_record` writes."""
    return [] if all(_read_rows(path)) else [describe_unrelated_file(path, "a corpus by topiclink")]


@contextmanager
def open_corpus(path: Path, find_losses: LossFinder, *, overwrite: bool, inputs: Iterable[Path]) -> Iterator[IO[str]]:
    if get_format_by_extension(path.suffix.lower()) is not Format.JSON:
        raise InputError("A corpus is written as JSON Lines. Give a name that ends in .jsonl.", path)
    with write_output(path, find_losses=find_losses, overwrite=overwrite, inputs=inputs) as stream:
        yield stream


def write_record(stream: IO[str], record: LabelledRecord) -> None:
    write_jsonl(stream, [_to_row(record)])


def save_under_unused_name(stream: IO[str], path: Path) -> Path:
    """Move what `open_corpus` has written for `path` to `NAME.new.jsonl`, or a numbered name, and return that."""
    candidates = (path.with_stem(f"{path.stem}.new{number if number > 1 else ''}") for number in count(1))
    unused_path = next(candidate for candidate in candidates if not candidate.exists())
    stream.flush()
    shutil.move(stream.name, unused_path)
    return unused_path


def _to_row(record: LabelledRecord) -> dict[str, Any]:
    leading_values = (record.id, record.title, record.ddc, record.categories)
    return {**dict(zip(_LEADING_KEYS, leading_values, strict=True)), **record.fields, "text": record.text}


def _read_rows(path: Path) -> Iterator[dict[str, Any] | None]:
    """Yield None for a line that `write_record` did not write."""
    with path.open("rb") as stream:
        for line in filter(bytes.strip, stream):
            try:
                row = json.loads(line)
                is_corpus_row = (
                    list(row)[: len(_LEADING_KEYS)] == _LEADING_KEYS and "text" in row and type(row["ddc"]) is list
                )
            except (ValueError, TypeError, RecursionError):
                is_corpus_row = False
            yield row if is_corpus_row else None


def _hash_content(row: dict[str, Any]) -> list[int]:
    """Hash a record's identity, and its pairing with each known number and extra field.

    Inferred numbers are left out, and so are the text and categories of a titled record, which each dump revises.
    """
    identity = [row["id"], row["title"] or row["text"]]
    is_inferred = row.get("origin") == INFERRED_ORIGIN
    ignored_keys = {*_LEADING_KEYS, "text", *(("origin", "score") if is_inferred else ())}
    values = [
        None,
        *(() if is_inferred else row["ddc"]),
        *(item for item in row.items() if item[0] not in ignored_keys),
    ]
    return [xxh64_intdigest(json.dumps([identity, value]).encode()) for value in values]
