import importlib.metadata
import sys

import numpy as np
import pytest

from topiclink import Linker
from topiclink.arrays import normalize_vectors
from topiclink.cli.demo import find_demo_dump
from topiclink.errors import TopiclinkError
from topiclink.indexer import operations
from topiclink.resources import Resources
from topiclink.training import paragraphs
from topiclink.training.paragraphs import ParagraphVectorTrainer, Sentences

ENTITY_COUNT, WORDS_PER_ENTITY, PASS_COUNT = 40, 10, 3


def generate_sentences(sentence_count):
    """Each sentence has one or two entities, and only words that are specific to them. Some have no words."""
    rng = np.random.default_rng(0)
    rows = [rng.choice(ENTITY_COUNT, rng.integers(1, 3), replace=False) for _ in range(sentence_count)]
    lengths = rng.choice([0, 3, 8, 60], sentence_count)
    words = [
        rng.choice(sentence_rows, length) * WORDS_PER_ENTITY + rng.integers(WORDS_PER_ENTITY, size=length)
        for sentence_rows, length in zip(rows, lengths, strict=True)
    ]
    return Sentences(np.concatenate(words), lengths, np.concatenate(rows), np.array(list(map(len, rows))))


def train_vectors(sentences, directory, *, window=0, workers=1):
    pytest.importorskip("gensim")
    trainer = ParagraphVectorTrainer(
        np.bincount(sentences.rows, minlength=ENTITY_COUNT + 1),
        np.bincount(sentences.words, minlength=ENTITY_COUNT * WORDS_PER_ENTITY) + 1,
        dimensions=50,
        window=window,
        workers=workers,
        corpus_path=directory / "corpus.txt",
    )
    for index in range(PASS_COUNT):
        trainer.train_chunk(sentences, index / PASS_COUNT, (index + 1) / PASS_COUNT)
    return trainer


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("window", [0, 5])
def test_each_word_is_nearest_to_the_entity_of_its_sentences(tmp_path, monkeypatch, window, workers):
    monkeypatch.setattr(paragraphs, "_DOCUMENTS_PER_WRITE", 7)
    trainer = train_vectors(generate_sentences(2000), tmp_path, window=window, workers=workers)
    words = normalize_vectors(trainer.word_vectors - trainer.word_vectors.mean(0))
    entities = normalize_vectors(trainer.entity_vectors - trainer.entity_vectors.mean(0))
    nearest_rows = (words @ entities[:ENTITY_COUNT].T).argmax(1)
    assert (nearest_rows == np.arange(len(words)) // WORDS_PER_ENTITY).mean() > 0.95
    assert not trainer.entity_vectors[ENTITY_COUNT].any()


def test_one_worker_is_deterministic(tmp_path):
    first, second = (train_vectors(generate_sentences(200), tmp_path) for _ in range(2))
    assert np.array_equal(first.entity_vectors, second.entity_vectors)
    assert np.array_equal(first.word_vectors, second.word_vectors)


def test_window_changes_the_word_vectors(tmp_path):
    narrow, wide = (train_vectors(generate_sentences(200), tmp_path, window=window) for window in (1, 5))
    assert not np.allclose(narrow.word_vectors, wide.word_vectors)


@pytest.mark.parametrize(("lengths", "expected_rows"), [([0, 2, 0, 1], [3, 7]), ([0, 0, 0, 0], [])])
def test_only_entities_with_words_are_trained(tmp_path, lengths, expected_rows):
    sentences = Sentences(np.arange(sum(lengths)), np.array(lengths), np.array([1, 3, 5, 7]), np.ones(4, int))
    trainer = train_vectors(sentences, tmp_path)
    assert np.flatnonzero(trainer.entity_vectors.any(axis=1)).tolist() == expected_rows


def test_gensim_is_required_only_to_train(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim", None)
    records, pairs, kb = tmp_path / "records.csv", tmp_path / "pairs.tsv", tmp_path / "kb"
    records.write_text("id,name\nada,Ada Lovelace\n")
    pairs.write_text("".join(f"ada\tShe wrote note {number}.\n" for number in range(2000)))
    operations.index([records], kb, resources=Resources(workers=1))
    with pytest.raises(TopiclinkError, match=r"needs gensim.*vectors=False"):
        operations.train_vectors(kb, pairs=pairs, resources=Resources(workers=1))
    assert Linker.open(kb).search("Ada Lovelace")[0].entity.id == "ada"


def test_demo_reports_missing_gensim(monkeypatch):
    def raise_not_found(name):
        raise importlib.metadata.PackageNotFoundError(name)

    monkeypatch.setattr(importlib.metadata, "files", raise_not_found)
    with pytest.raises(TopiclinkError, match="gensim package, which is not installed"):
        find_demo_dump()
