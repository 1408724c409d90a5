"""The fastText methods, as text2ddc uses them. The library trains; its matrices are stored and applied with NumPy."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from topiclink.ddc.model.examples import ExampleFile
from topiclink.ddc.model.preprocessing import Lemmatizer
from topiclink.ddc.model.taxonomy import Taxonomy
from topiclink.errors import InputError
from topiclink.ml.activations import softmax
from topiclink.workers import count_usable_cores

# The arguments of `fasttext.train_supervised`, by method.
PRESETS: dict[str, dict[str, Any]] = {
    "fasttext": {"lr": 1.0, "epoch": 25, "dim": 100, "minCount": 2, "wordNgrams": 1},
    # Baumartz (2020), section 4.3.2, with the epochs for level 3.
    "text2ddc": {
        "lr": 0.2,
        "epoch": 100,
        "dim": 300,
        "minCount": 10,
        "wordNgrams": 2,
        "lrUpdateRate": 150,
        "ws": 10,
        "neg": 10,
    },
}

# These must equal the library's constants.
_LABEL_PREFIX = "__label__"
_END_OF_SENTENCE = "</s>"
_BIGRAM_HASH_MULTIPLIER = np.uint64(116049371)
_FNV_OFFSET_BASIS = 2166136261
_FNV_PRIME = 16777619

_FLOAT_PATTERN = re.compile(r"[-+]?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?")
_MAX_BUCKETS = 500_000  # The thesis's 20 million would take 24 GB.
_TOKENS_PER_BUCKET = 8
_SMALL_CORPUS_SIZE = 2000  # With fewer examples, every word is kept and one thread trains.


def get_fasttext_settings(method: str, vectors: Path | None) -> dict[str, Any]:
    """Return the preset for `method`, adapted to the pretrained word `vectors` if there are any."""
    if vectors is None:
        return PRESETS[method]
    with vectors.open("rb") as stream:
        header = stream.readline(100).split()
    if len(header) != 2 or not all(map(bytes.isdigit, header)):
        message = "Expected the number of words and of dimensions. Give vectors as text, in fastText's .vec format."
        raise InputError(message, vectors, 1)
    return PRESETS[method] | {"dim": int(header[1]), "pretrainedVectors": vectors}


class FastTextScorer:
    """A `Scorer` for the arrays that `export_arrays` returns."""

    def __init__(self, arrays: Mapping[str, np.ndarray], languages: Sequence[str]) -> None:
        self._lemmatizer = Lemmatizer(languages)
        self._row_by_word = {word: row for row, word in enumerate(arrays["words"].tobytes().decode().split("\n"))}
        self._input_matrix = arrays["input"]
        self._output_matrix = arrays["output"]
        self._label_ancestors = arrays["within"]
        self._bucket_count = len(self._input_matrix) - len(self._row_by_word)

    def score_texts(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """See `Scorer.score_texts`. A topic's score sums the labels under it, and only known words are counted."""
        text_vectors = np.zeros((len(texts), self._input_matrix.shape[1]), np.float32)
        word_counts = np.zeros(len(texts), int)
        for index, text in enumerate(texts):
            tokens = [*self._lemmatizer(text), _END_OF_SENTENCE]
            word_rows = [self._row_by_word[token] for token in tokens if token in self._row_by_word]
            word_counts[index] = len(word_rows) - 1
            embeddings = self._input_matrix[word_rows + self._get_bigram_rows(tokens)]
            text_vectors[index] = embeddings.mean(axis=0, dtype=np.float32)
        return softmax(text_vectors @ self._output_matrix.T) @ self._label_ancestors, word_counts

    def _get_bigram_rows(self, tokens: list[str]) -> list[int]:
        if not self._bucket_count:
            return []
        # The library sign-extends its 32-bit hashes.
        hashes = np.array([_hash_token(token) for token in tokens], np.uint32).view(np.int32).astype(np.uint64)
        buckets = (hashes[:-1] * _BIGRAM_HASH_MULTIPLIER + hashes[1:]) % np.uint64(self._bucket_count)
        return (len(self._row_by_word) + buckets).tolist()


@lru_cache(1 << 18)
def _hash_token(token: str) -> int:
    """fastText's FNV-1a, which reads bytes as signed."""
    value = _FNV_OFFSET_BASIS
    for byte in memoryview(token.encode()).cast("b"):
        value = ((value ^ byte) * _FNV_PRIME) & 0xFFFFFFFF
    return value


def fit_fasttext(
    examples: ExampleFile, taxonomy: Taxonomy, *, languages: Sequence[str], settings: Mapping[str, Any]
) -> dict[str, np.ndarray]:
    """Train with `settings` from `get_fasttext_settings`, and return the arrays to store."""
    import fasttext

    lemmatizer = Lemmatizer(languages)
    settings = dict(settings)
    vectors_path = settings.get("pretrainedVectors")
    vocabulary: set[str] = set()
    token_count = 0
    with tempfile.TemporaryDirectory() as temporary_directory:
        corpus_path = Path(temporary_directory, "corpus.txt")
        with corpus_path.open("w", encoding="utf-8") as stream:
            for example in examples.iter_examples():
                lemmas = lemmatizer(example.full_text)
                print(*(_LABEL_PREFIX + prefix for prefix in example.prefixes), " ".join(lemmas), file=stream)
                token_count += len(lemmas)
                if vectors_path:
                    vocabulary.update(lemmas)
        if vectors_path:
            filtered_path = Path(temporary_directory, "filtered.vec")
            _filter_vectors(vectors_path, vocabulary, settings["dim"], filtered_path)
            settings["pretrainedVectors"] = str(filtered_path)
        is_small_corpus = len(examples) < _SMALL_CORPUS_SIZE
        if is_small_corpus:
            settings["minCount"] = 1
        bucket_count = min(_MAX_BUCKETS, token_count // _TOKENS_PER_BUCKET + 1) if settings["wordNgrams"] > 1 else 0
        thread_count = 1 if is_small_corpus else count_usable_cores()
        try:
            model = fasttext.train_supervised(
                str(corpus_path), loss="softmax", bucket=bucket_count, thread=thread_count, verbose=0, **settings
            )
        except RuntimeError as error:
            raise InputError(f"fastText failed ({error}) Try other vectors, or the default method.") from error
    return export_arrays(model, taxonomy)


def export_arrays(model: Any, taxonomy: Taxonomy) -> dict[str, np.ndarray]:
    """Return the arrays of a trained fastText `model`.

    "words" is the vocabulary in UTF-8, one word a line. "input" has the shape (word_count + bucket_count, dimensions),
    and "output" (label_count, dimensions). "within", of shape (label_count, topic_count), marks each label's topic and
    its ancestors.
    """
    label_columns = [taxonomy.column_by_topic[label.removeprefix(_LABEL_PREFIX)] for label in model.labels]
    return {
        "words": np.frombuffer("\n".join(model.words).encode(), np.uint8),
        "input": model.get_input_matrix().astype(np.float16),
        "output": model.get_output_matrix(),
        "within": taxonomy.ancestor_matrix[label_columns].astype(np.float32),
    }


def _filter_vectors(source: Path, vocabulary: set[str], dimensions: int, target: Path) -> None:
    """Copy the vectors of `vocabulary`, in lowercase like the lemmas. fastText would store every word of `source`."""
    vector_by_word: dict[str, str] = {}
    with source.open(encoding="utf-8", errors="replace") as lines:
        next(lines)
        for line_number, line in enumerate(lines, 2):
            word, _, vector = line.partition(" ")
            if word.lower() in vocabulary:
                components = vector.split()
                if len(components) != dimensions or not all(map(_FLOAT_PATTERN.fullmatch, components)):
                    message = f"Expected a word and {dimensions} numbers. Get the file again."
                    raise InputError(message, source, line_number)
                vector_by_word.setdefault(word.lower(), vector.strip())
    if not vector_by_word:
        raise InputError("None of these words occurs in the records. Give vectors for their language.", source)
    with target.open("w", encoding="utf-8") as stream:
        print(len(vector_by_word), dimensions, file=stream)
        stream.writelines(f"{word} {vector}\n" for word, vector in vector_by_word.items())
