"""Smoke tests of the script that regenerates a language's word counts and vectors."""

from random import Random

import numpy as np
import pytest

from tests.support.headings import write_jsonl
from tools.build_language_stats import main, open_corpus
from topiclink.kb.kb import KB
from topiclink.kb.language_stats import stats
from topiclink.text.hashing import hash_name, to_key_array

DOCUMENT_COUNT = 31  # The stored logarithm represents this count exactly.


def hash_names(*names):
    return to_key_array(map(hash_name, names))


@pytest.fixture
def documents_path(tmp_path):
    rng = Random(0)
    verbs = ["baute", "prüfte", "zeichnete"]
    template = "Dann {} Ada Lovelace eine Maschine, und so wurde Lovelace bekannt."
    texts = [template.format(rng.choice(verbs)) for _ in range(DOCUMENT_COUNT)]
    return write_jsonl(tmp_path / "documents.jsonl", [{"text": text} for text in texts])


def test_written_stats_load_and_have_the_counts_of_the_corpus(documents_path, tmp_path, monkeypatch):
    main(["de", str(documents_path), "--output", str(tmp_path / "de")])

    stats.load_language_stats("en")  # German stats use the English ones, which are cached before the patch.
    monkeypatch.setattr(stats, "DATA_DIRECTORY", tmp_path)
    language_stats = stats.LanguageStats("de")
    words = ["Ada", "Maschine"]
    usage = language_stats.get_word_usage(hash_names(*words), words)
    assert usage.proper.tolist() == [DOCUMENT_COUNT, 0]
    assert usage.common.tolist() == [0, DOCUMENT_COUNT]
    assert language_stats.get_name_counts(hash_names("Ada Lovelace", "Maschine")).tolist() == [DOCUMENT_COUNT, 0]
    assert language_stats.get_bigram_counts(hash_names("so wurde")).tolist() == [DOCUMENT_COUNT]
    word_vectors = language_stats.get_word_vectors(hash_names("Maschine", "Leuchtturm"))
    context_vectors = language_stats.get_name_context_vectors(hash_names("Ada Lovelace", "Alan Turing"))
    assert np.linalg.norm(word_vectors, axis=1) == pytest.approx([1, 0], abs=0.02)
    assert np.linalg.norm(context_vectors, axis=1) == pytest.approx([1, 0], abs=0.02)


def test_old_tables_are_replaced_and_other_files_are_kept(documents_path, tmp_path):
    (tmp_path / "words").mkdir()
    (tmp_path / "words" / "obsolete_column").touch()
    main(["de", str(documents_path), "--output", str(tmp_path)])
    assert not (tmp_path / "words" / "obsolete_column").exists()
    assert documents_path.exists()


def test_the_corpus_of_a_kb_has_its_articles_on_every_pass(demo_kb):
    corpus = open_corpus(demo_kb)
    for _ in range(2):
        assert sum(len(tokens.token_counts) for tokens in corpus()) == KB.open(demo_kb).metadata.articles
