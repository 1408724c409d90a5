import json
import shutil

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.support.kbs import ONE_CORE, build_entity_kb, build_wiki_kb, get_linked_ids, search_top_id
from topiclink import Linker
from topiclink.arrays import normalize_vectors
from topiclink.errors import InputError
from topiclink.filters import EntityFilter
from topiclink.indexer.operations import train_vectors
from topiclink.linker.strategies import SIMILARITIES, STRATEGY_NAMES

TEXT = "Plato taught Aristotle in Athens, long before Abraham Lincoln was born."


@pytest.fixture(scope="module")
def linker(demo_kb):
    return Linker.open(demo_kb)


@pytest.mark.parametrize("strategy", STRATEGY_NAMES)
def test_every_strategy_links_plain_names(linker, strategy):
    linked = linker.using(strategy=strategy, top=3).link(TEXT)
    assert [mention.text for mention in linked.mentions] == ["Plato", "Aristotle", "Athens", "Abraham Lincoln"]
    assert linked.mentions[1].entity.id == "Aristotle"
    assert (linked.mentions[0].confidence is None) == (strategy != "ranker")
    for mention in linked.mentions:
        scores = [candidate.score for candidate in mention.candidates]
        assert scores == sorted(scores, reverse=True)


@given(arrays(np.float32, (8, 6), elements=st.integers(-9, 9)))
def test_concat_and_sum_rank_alike(vectors):
    assume(vectors.any(axis=1).all())
    mention, sentence, *entities = normalize_vectors(vectors)
    concat, summed = (SIMILARITIES[name](mention, sentence, np.array(entities)) for name in ("concat", "sum"))
    assert (np.diff(summed[np.argsort(concat)]) > -1e-5).all()


def test_prior_takes_the_most_linked_and_bm25_the_best_match(tmp_path):
    linker = build_wiki_kb(tmp_path, {"A": "[[Paris Saint-Germain|Paris]] " * 3 + "[[Paris]] [[Paris Hilton]]"})
    assert [(hit.entity.id, hit.score) for hit in linker.using(strategy="prior").search("Paris")] == [
        ("Paris Saint-Germain", 0.75),
        ("Paris", 0.25),
        ("Paris Hilton", 0),
    ]
    assert search_top_id(linker.using(strategy="bm25"), "Paris") == "Paris"


def test_nn_needs_no_text_index_and_finds_an_entity_from_a_description(demo_kb, monkeypatch):
    linker = Linker.open(demo_kb, strategy="nn")
    monkeypatch.setattr(linker.kb, "engine", None)
    assert ("Aristotle", "Aristotle") in get_linked_ids(linker, TEXT)
    hits = linker.search("lunar mission of astronauts in a spacecraft to the Moon")
    assert any(hit.entity.title.startswith(("Apollo", "Moon", "NASA")) for hit in hits)


def test_a_process_holds_the_index_of_vectors_once(demo_kb):
    one = Linker.open(demo_kb)
    other = Linker.open(demo_kb)
    assert one.kb.neighbour_index.index is other.kb.neighbour_index.index


@pytest.mark.parametrize("topic", [None, "900", "520"])
def test_hnswlib_agrees_with_exact_search(linker, topic, monkeypatch):
    monkeypatch.setattr("topiclink.kb.neighbours._MAX_EXACT_POINTS", 500)
    neighbours = linker.kb.neighbour_index
    topics = EntityFilter.parse(topic)
    rows = neighbours.rows[linker.kb.matches_filter(neighbours.rows, topics)]
    queries = neighbours.get_points(rows[:50])
    exact = rows[np.argsort(-queries @ neighbours.get_points(rows).T)[:, :10]]
    actual = neighbours.search(queries, 10, topics)
    assert np.mean([np.isin(expected, hits.rows).mean() for expected, hits in zip(exact, actual, strict=True)]) >= 0.95


@pytest.mark.parametrize("strategy", STRATEGY_NAMES)
def test_an_entity_without_links_or_known_words_is_still_ranked(tmp_path, strategy):
    linker = build_wiki_kb(tmp_path, {"Zzyzx": "", "Oslo": "A city near [[Bergen]]."}).using(strategy=strategy, top=2)
    (mention,) = linker.link("Zzyzx").mentions
    assert mention.entity.id == "Zzyzx"
    json.dumps(mention.to_dict(), allow_nan=False)


def test_without_vectors_the_ranker_links_and_nn_says_what_to_do(tmp_path):
    linker = build_entity_kb(tmp_path, [("c1", "Oslo")], vectors=False)
    assert get_linked_ids(linker, "We saw Oslo.") == [("Oslo", "c1")]
    with pytest.raises(InputError, match="topiclink train vectors"):
        linker.using(strategy="nn").search("Oslo")


def test_an_unknown_strategy_is_refused(linker):
    for name, message in (("best", "Choose from ranker"), ("no_such_module:f", "Cannot load")):
        with pytest.raises(InputError, match=message):
            linker.using(strategy=name)


def test_vectors_retrain_from_exported_pairs_with_other_settings(demo_kb, tmp_path, cli):
    kb = shutil.copytree(demo_kb, tmp_path / "kb")
    lines = cli("pairs", "--kb", kb).stdout.splitlines(keepends=True)
    (tmp_path / "pairs.tsv").write_text("".join(lines[:3000]), encoding="utf-8")
    settings = {
        "dimensions": 24,
        "epochs": 1,
        "iterations": 2,
        "window": 2,
        "preprocessor": "minimal",
        "trigrams": True,
    }
    train_vectors(kb, pairs=tmp_path / "pairs.tsv", resources=ONE_CORE, **settings)
    before = Linker.open(demo_kb).kb
    after = Linker.open(kb).kb
    assert (len(lines), after.generation.artifacts["training-pairs"].metadata["count"]) == (
        before.generation.artifacts["pairs"].metadata["count"],
        3000,
    )
    assert after.generation.artifacts["vectors"].metadata["settings"].items() >= settings.items()
    assert after.generation.artifacts["tables"].path.name == before.generation.artifacts["tables"].path.name
    assert after.embedding.embed_words(["Ánarchistic9"]).any(), "trigrams give an unseen word a vector"


def test_neighbouring_sentences_widen_the_training_pairs(tmp_path):
    from topiclink.indexer.stages.pairs import list_pair_files
    from topiclink.kb.shards import read_parquet

    linker = build_wiki_kb(
        tmp_path,
        {"A": "First came rain. Then snow fell. We left [[Oslo]]. All slept. None woke."},
        neighbours=1,
    )
    (row,) = linker.kb.resolve(["Oslo"])
    pairs = read_parquet(list_pair_files(linker.kb.generation.artifacts["training-pairs"])[0], "rows", "sentence")
    assert [pair["sentence"] for pair in pairs if row in pair["rows"]] == ["Then snow fell. We left Oslo. All slept."]
