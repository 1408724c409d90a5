"""Keys: 64-bit hashes of words, names and ids. Tables are sorted by them, so a KB holds no dictionary in memory.

A name's key is a polynomial rolling hash of its words' keys, which lets one array operation extend every phrase of a
text by a word. Among 50 million names, the probability of any collision is below 1 in 10,000.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from xxhash import xxh3_64_intdigest

from topiclink.arrays import expand_ranges
from topiclink.text.words import fold_word, normalize_name, split_words

MAX_PHRASE_TOKENS = 12
HASH_MULTIPLIER = 0x9E3779B97F4A7C15
HASH_MASK = (1 << 64) - 1
_MULTIPLIER_POWERS = np.array([HASH_MULTIPLIER**power & HASH_MASK for power in range(MAX_PHRASE_TOKENS)], np.uint64)
_MIN_TYPO_LENGTH = 5
_MAX_TYPO_LENGTH = 32


def hash_text(text: str) -> int:
    """Return the key of exactly `text`."""
    return xxh3_64_intdigest(text.encode(errors="surrogatepass"))


def hash_word(word: str) -> int:
    """Return the key of `word` without case or accents."""
    # For ASCII, the cache of `fold_word` would take longer than this.
    return xxh3_64_intdigest(word.lower().encode()) if word.isascii() else hash_text(fold_word(word))


def to_key_array(keys: Iterable[int]) -> np.ndarray:
    return np.fromiter(keys, np.uint64)


def hash_prefixes(name_words: Iterable[str]) -> list[int]:
    """Return the keys of the first word, the first two, and so on to the whole name."""
    key = 0
    return [key := (key * HASH_MULTIPLIER + hash_word(word)) & HASH_MASK for word in name_words]


def hash_batch_prefixes(word_keys: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """`hash_prefixes` for concatenated names. All arrays have the shape (word_count,).

    `positions` has the index of each word in its name.
    """
    prefix_keys = word_keys.copy()
    has_next_word = np.append(positions[1:] > 0, False)
    word_indices = np.flatnonzero(positions == 1)
    while len(word_indices):
        prefix_keys[word_indices] += prefix_keys[word_indices - 1] * np.uint64(HASH_MULTIPLIER)
        word_indices = word_indices[has_next_word[word_indices]] + 1
    return prefix_keys


def hash_name(name: str) -> int:
    """Return a key that ignores case, accents and punctuation. A name without words has the key 0."""
    return (hash_prefixes(split_words(name)) or [0])[-1]


def hash_deletion_variants(names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Hash each name with one character or none deleted, as in SymSpell. Names one edit apart share a key.

    Returns:
        The index of a name and a 32-bit key, each of shape (variant_count,). Very short and long names have none.
    """
    normalized_names = {
        index: name
        for index, name in enumerate(map(normalize_name, names))
        if _MIN_TYPO_LENGTH <= len(name) <= _MAX_TYPO_LENGTH
    }
    variants = [name[:cut] + name[cut + 1 :] for name in normalized_names.values() for cut in range(len(name) + 1)]
    keys = to_key_array(map(xxh3_64_intdigest, map(str.encode, variants)))
    variant_counts = [len(name) + 1 for name in normalized_names.values()]
    return np.repeat(np.fromiter(normalized_names, np.intp), variant_counts), keys.astype(np.uint32)


def iterate_phrases(
    word_keys: np.ndarray, is_prefix: Callable[[np.ndarray], np.ndarray]
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yield the phrases in a sequence of words, one length at a time, as (length, start indices, keys).

    A phrase is extended only if `is_prefix`, which takes keys and returns a mask, says that a longer name starts so.
    """
    starts = np.arange(len(word_keys))
    phrase_keys = word_keys
    for length in range(1, MAX_PHRASE_TOKENS + 1):
        yield length, starts, phrase_keys
        keep_mask = is_prefix(phrase_keys) & (starts + length < len(word_keys))
        starts = starts[keep_mask]
        if not len(starts):
            return
        phrase_keys = phrase_keys[keep_mask] * np.uint64(HASH_MULTIPLIER) + word_keys[starts + length]


def hash_phrases(word_keys: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return the key of each range of `word_keys`, from its first `MAX_PHRASE_TOKENS` words."""
    phrase_keys = np.zeros(len(starts), np.uint64)
    lengths = np.minimum(ends - starts, MAX_PHRASE_TOKENS)
    phrase_indices, word_indices = expand_ranges(starts, lengths)
    exponents = (starts + lengths - 1)[phrase_indices] - word_indices
    np.add.at(phrase_keys, phrase_indices, word_keys[word_indices] * _MULTIPLIER_POWERS[exponents])
    return phrase_keys
