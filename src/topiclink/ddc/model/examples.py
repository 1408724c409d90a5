"""Training examples in a temporary file, so that a corpus of any size can be read repeatedly and in any order."""

import json
import math
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import IO, NamedTuple

import numpy as np
from xxhash import xxh32_intdigest

from topiclink.ddc.model.features import MAX_TEXT_LENGTH
from topiclink.ddc.model.taxonomy import include_ancestors
from topiclink.notation import InvalidNotation, notations_to_prefixes, parse_notation
from topiclink.records import LabelledRecord

_BATCH_SIZE = 128
_GROUP_PREFIX_LENGTH = 200  # Records that share this many leading characters count as duplicates.


class Example(NamedTuple):
    """A training record. `prefixes` are its topics."""

    title: str
    text: str
    prefixes: list[str]

    @property
    def full_text(self) -> str:
        return f"{self.title}\n{self.text}"


@dataclass(frozen=True, slots=True)
class ExampleFile:
    """An ordered subset of the examples in a JSON Lines file.

    Attributes:
        file: The open file.
        offsets: Shape (example_count,). The byte offset of each example's line.
        group_hashes: Shape (example_count,). Duplicates share a hash, which keeps them in one cross-validation fold.
    """

    file: IO[bytes]
    offsets: np.ndarray
    group_hashes: np.ndarray

    def __len__(self) -> int:
        return len(self.offsets)

    def select(self, selection: np.ndarray | slice) -> "ExampleFile":
        """Return the subset given by indices, a Boolean mask or a slice."""
        return replace(self, offsets=self.offsets[selection], group_hashes=self.group_hashes[selection])

    @property
    def batch_count(self) -> int:
        return math.ceil(len(self) / _BATCH_SIZE)

    def read_batch(self, batch_index: int) -> list[Example]:
        start = batch_index * _BATCH_SIZE
        examples = []
        for offset in self.offsets[start : start + _BATCH_SIZE].tolist():
            self.file.seek(offset)
            examples.append(Example(*json.loads(self.file.readline())))
        return examples

    def iter_batches(self) -> Iterator[list[Example]]:
        return map(self.read_batch, range(self.batch_count))

    def iter_examples(self) -> Iterator[Example]:
        for batch in self.iter_batches():
            yield from batch


def write_examples(
    records: Iterable[LabelledRecord], file: IO[bytes]
) -> tuple[ExampleFile, Counter[str], Counter[str]]:
    """Write the `records` that have words and a valid Dewey number to `file`.

    Returns:
        The examples in shuffled order, their count by topic, and the count of skipped records and notations by reason.
    """
    offsets = array("q")
    group_hashes = array("I")
    support: Counter[str] = Counter()
    skipped: Counter[str] = Counter()
    for record in records:
        for notation in map(parse_notation, record.ddc):
            if isinstance(notation, InvalidNotation):
                skipped[f"notation: {notation.reason}"] += 1
        prefixes = notations_to_prefixes(record.ddc)
        title = " ".join(record.title.split())
        text = record.text.strip()[:MAX_TEXT_LENGTH]
        if not prefixes:
            skipped["record: no usable number"] += 1
        elif not any(map(str.isalnum, title + text)):
            skipped["record: no words"] += 1
        else:
            support.update(include_ancestors(prefixes))
            offsets.append(file.tell())
            group_key = (text or title)[:_GROUP_PREFIX_LENGTH].casefold()
            group_hashes.append(xxh32_intdigest(group_key.encode(errors="replace")))
            file.write(json.dumps([title, text, prefixes]).encode() + b"\n")
    examples = ExampleFile(file, np.array(offsets), np.array(group_hashes))
    return examples.select(np.random.default_rng(0).permutation(len(examples))), support, skipped
