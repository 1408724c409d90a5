"""Names as sets of hashed character n-grams, by which similar names are found and compared."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from topiclink.arrays import to_code_points
from topiclink.text.words import normalize_name

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MAX_CHARACTERS = 200


class NGrams(NamedTuple):
    """The distinct n-grams of some names: the index of the name and a 32-bit key, sorted by both."""

    group_indices: np.ndarray
    keys: np.ndarray

    @property
    def packed_keys(self) -> np.ndarray:
        """Each pair as one sorted int64."""
        return self.group_indices << 32 | self.keys

    @classmethod
    def from_pairs(cls, group_indices: np.ndarray, keys: np.ndarray) -> "NGrams":
        """Sort the pairs and drop duplicates."""
        packed_keys = np.sort(group_indices.astype(np.int64) << 32 | keys)
        packed_keys = packed_keys[np.diff(packed_keys, prepend=-1) > 0]
        return cls(packed_keys >> 32, packed_keys & 0xFFFFFFFF)


def extract_ngrams(names: Sequence[str], lengths: Sequence[int] = (2, 3, 4)) -> NGrams:
    """Return the n-grams within the words of `names`. A word's boundaries count as characters."""
    padded_names = [f" {normalize_name(name)[:_MAX_CHARACTERS]} " for name in names]
    code_points = to_code_points("".join(padded_names)).astype(np.uint64)
    name_indices = np.repeat(np.arange(len(names)), list(map(len, padded_names)))
    # Both have an item for each offset at which an n-gram of the current length can start.
    hashes = code_points
    is_valid = np.ones(len(code_points), bool)
    pairs = [(name_indices[:0], name_indices[:0])]
    for length in range(2, max(lengths) + 1):
        is_valid = is_valid[:-1] & (name_indices[: 1 - length] == name_indices[length - 1 :])
        # A space may only be the first or the last character of an n-gram.
        is_valid &= (code_points[length - 2 : -1] != ord(" ")) | (length == 2)
        hashes = hashes[:-1] * _HASH_MULTIPLIER + code_points[length - 1 :]
        if length in lengths:
            keys = (hashes[is_valid] * _HASH_MULTIPLIER >> np.uint64(32)).astype(np.int64)
            pairs.append((name_indices[: 1 - length][is_valid], keys))
    return NGrams.from_pairs(*map(np.concatenate, zip(*pairs, strict=True)))
