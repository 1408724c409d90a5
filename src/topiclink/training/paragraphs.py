"""PV-DBOW with negative sampling (Le and Mikolov 2014), trained by gensim's Doc2Vec.

The corpus is trained one chunk at a time. Within a chunk, all sentences of an entity form one document, which is passed
as a line of a `corpus_file`. gensim reads such a file without the GIL, whereas a `TaggedDocument` for each sentence
costs more time in Python than in training. gensim truncates a document at 10,000 words; the sentences are shuffled in
each pass, so a longer document contributes a different sample each time.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from topiclink.arrays import counts_to_offsets, expand_ranges
from topiclink.errors import TopiclinkError

_NEGATIVE_SAMPLES = 2
_START_LEARNING_RATE = 0.15
_END_LEARNING_RATE = 0.001
# An entity's learning rate is multiplied by `scale * sentence_count ** -exponent`. Most entities have one or two
# sentences, and would stay near their initial vector at a rate that suits those with hundreds.
_ENTITY_RATE_SCALE = 3.0
_ENTITY_RATE_EXPONENT = 0.6
_INITIAL_WORD_DEVIATION = 0.02
_NOISE_EXPONENT = 1.0
_DOCUMENTS_PER_WRITE = 10_000


class Sentences(NamedTuple):
    """Sentences and their entities, as two ragged arrays.

    Attributes:
        words: The vocabulary indices of the words of all sentences, concatenated.
        lengths: Shape (sentences,). The number of `words` of each sentence.
        rows: The entity rows of all sentences, concatenated.
        row_counts: Shape (sentences,). The number of `rows` of each sentence.
    """

    words: np.ndarray
    lengths: np.ndarray
    rows: np.ndarray
    row_counts: np.ndarray

    @classmethod
    def concatenate(cls, shards: Sequence["Sentences"]) -> "Sentences":
        return cls(*map(np.concatenate, zip(*shards, strict=True)))

    def filter_words(self, keep_mask: np.ndarray) -> "Sentences":
        """Remove the words at which `keep_mask`, of the shape of `words`, is false."""
        offsets = counts_to_offsets(keep_mask)[counts_to_offsets(self.lengths)]
        return self._replace(words=self.words[keep_mask], lengths=np.diff(offsets))


def require_gensim() -> None:
    """Raise `TopiclinkError` if gensim is not installed."""
    try:
        import gensim  # noqa: F401
    except ModuleNotFoundError as error:
        raise TopiclinkError(
            f"Training vectors needs {error.name}, which is not installed. Build the KB with `vectors=False`, "
            "or install gensim, which needs Python 3.11 to 3.13."
        ) from error


class ParagraphVectorTrainer:
    """Trains entity vectors and output word vectors. With one worker, the result is deterministic.

    Args:
        sentence_counts: Shape (entities,). The number of sentences of each entity in the whole corpus.
        word_counts: Shape (words,). The expected count of each word after subsampling, for negative sampling.
        dimensions: The size of a vector.
        window: The skip-gram window within an entity's document, or 0 for plain PV-DBOW.
        workers: The number of training threads.
        corpus_path: A temporary file, which is overwritten for each chunk.

    Attributes:
        entity_vectors: Shape (entities, dimensions). An entity that was never trained has a zero vector.
    """

    def __init__(
        self,
        sentence_counts: np.ndarray,
        word_counts: np.ndarray,
        *,
        dimensions: int,
        window: int,
        workers: int,
        corpus_path: Path,
    ) -> None:
        from gensim.models import Doc2Vec

        self.entity_vectors = np.zeros((len(sentence_counts), dimensions), np.float32)
        rate_factors = _ENTITY_RATE_SCALE * np.maximum(sentence_counts, 1) ** -_ENTITY_RATE_EXPONENT
        self._entity_rate_factors = rate_factors.astype(np.float32)
        self._corpus_path = corpus_path
        self._rng = np.random.default_rng(0)

        # gensim divides a file among its workers by bytes but stops each by word count, so tokens have equal width.
        token_width = len(str(len(word_counts)))
        tokens = [str(index).zfill(token_width) for index in range(len(word_counts))]
        self._token_bytes = np.array([f"{token} " for token in tokens], f"S{token_width + 1}")

        self._model = Doc2Vec(
            dm=0,
            dbow_words=int(window > 0),
            window=max(window, 1),
            vector_size=dimensions,
            negative=_NEGATIVE_SAMPLES,
            ns_exponent=_NOISE_EXPONENT,
            sample=0,
            min_count=1,
            sorted_vocab=0,
            workers=workers,
        )
        self._model.build_vocab_from_freq(dict(zip(tokens, np.ceil(word_counts).astype(int).tolist(), strict=True)))
        # Entity vectors start at zero, so the output vectors must not, as they do in gensim: all gradients would be 0.
        self._rng.standard_normal(dtype=np.float32, out=self._model.syn1neg)
        self._model.syn1neg *= _INITIAL_WORD_DEVIATION

    @property
    def word_vectors(self) -> np.ndarray:
        """Shape (words, dimensions). The output vectors, whose product with an entity vector predicts the word."""
        return self._model.syn1neg

    def train_chunk(self, sentences: Sentences, start_progress: float, end_progress: float) -> None:
        """Make one pass over `sentences`.

        Args:
            sentences: A chunk of the corpus, already subsampled.
            start_progress: The fraction of the whole training that precedes this pass. It sets the learning rate.
            end_progress: The fraction that is complete after this pass.
        """
        rows, word_count = self._write_documents(sentences)
        if not word_count:
            return
        # The tag of a document in a `corpus_file` is its line number, so gensim gets the chunk's vectors in that order.
        document_vectors = self._model.dv
        document_vectors.index_to_key = range(len(rows))
        document_vectors.vectors = self.entity_vectors[rows]
        document_vectors.vectors_lockf = self._entity_rate_factors[rows]
        start_rate, end_rate = np.interp(
            [start_progress, end_progress], [0, 1], [_START_LEARNING_RATE, _END_LEARNING_RATE]
        )
        self._model.alpha = start_rate
        self._model.min_alpha = end_rate
        # gensim warns if the rate exceeds that at the end of the previous call, which rounding can cause.
        self._model.min_alpha_yet_reached = start_rate
        self._model.train(corpus_file=str(self._corpus_path), total_words=word_count, epochs=1)
        self.entity_vectors[rows] = document_vectors.vectors

    def _write_documents(self, sentences: Sentences) -> tuple[np.ndarray, int]:
        """Write one line for each entity that has words. Return the entity row of each line, and the word count."""
        pair_sentences = np.repeat(np.arange(len(sentences.lengths)), sentences.row_counts)
        # gensim skips an empty line without counting it, which would shift the tags of all later lines.
        pair_order = self._rng.permutation(np.flatnonzero(sentences.lengths[pair_sentences]))
        rows, pair_entities = np.unique(sentences.rows[pair_order], return_inverse=True)

        # Shuffle the documents. The sentences within each stay in the random order of `pair_order`.
        entity_lines = self._rng.permutation(len(rows))
        pair_lines = entity_lines[pair_entities]
        ordered_sentences = pair_sentences[pair_order[np.argsort(pair_lines, kind="stable")]]
        line_offsets = counts_to_offsets(np.bincount(pair_lines, minlength=len(rows)))

        sentence_offsets = counts_to_offsets(sentences.lengths)
        with self._corpus_path.open("wb") as stream:
            for first_line in range(0, len(rows), _DOCUMENTS_PER_WRITE):
                pair_offsets = line_offsets[first_line : first_line + _DOCUMENTS_PER_WRITE + 1]
                batch = ordered_sentences[pair_offsets[0] : pair_offsets[-1]]
                lengths = sentences.lengths[batch]
                _, word_indices = expand_ranges(sentence_offsets[batch], lengths)
                text = self._token_bytes[sentences.words[word_indices]].view(np.uint8)
                line_ends = counts_to_offsets(lengths)[pair_offsets[1:] - pair_offsets[0]]
                text[line_ends * self._token_bytes.itemsize - 1] = ord("\n")
                stream.write(text.tobytes())
        return rows[np.argsort(entity_lines)], int(sentences.lengths[ordered_sentences].sum())
