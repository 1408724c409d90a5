import json
import shutil
from itertools import islice

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import f1_score, ndcg_score

from tests.support import headings
from tests.support.kbs import ONE_CORE, build_wiki_kb
from topiclink import Suggester
from topiclink.errors import InputError, StoreError
from topiclink.formats.indexed import read_indexed
from topiclink.indexer.operations import add, index, remove
from topiclink.ml.mlp import MLP
from topiclink.ml.ranking import RankingDataset
from topiclink.records import LabelledRecord
from topiclink.subjects.evaluation import compute_ranking_metrics, evaluate_suggester
from topiclink.subjects.training import SubjectDataset, recalibrate_bias, train


@pytest.fixture(scope="module")
def untrained_suggester(kb):
    return Suggester.open(kb)


@pytest.fixture(scope="module")
def trained_suggester(kb, model):
    return Suggester.open(kb, model)


def get_scores(suggester, text, **options):
    return {subject.entity.id: subject.score for subject in suggester.suggest(text, **options)}


def get_top_id(suggester, text, **options):
    return next(iter(get_scores(suggester, text, **options)))


@pytest.mark.parametrize(
    ("text", "heading"),
    [
        ("Einführung in die organischen Chemien", "4043793-0"),
        ("Die Leuchttürme der Ostsee", "lighthouse"),
        ("Aufbau von Computernetzen", "4070085-9"),
        ("Lighthouses of Norway", "lighthouse"),
        ("Der letzte Leuchtturmwärter", "lighthouse"),
        ("Chemie, vor allem organische", "4043793-0"),
    ],
    ids=["inflected", "umlaut", "synonym", "English", "compound", "reordered"],
)
def test_the_vocabulary_alone_finds_a_heading(untrained_suggester, text, heading):
    assert get_top_id(untrained_suggester, text) == heading


def test_the_broader_term_ranks_after_the_mentioned_one(untrained_suggester):
    assert list(get_scores(untrained_suggester, "Die Planeten")) == ["4046212-2", "4003311-9"]


def test_the_title_counts_for_more_than_the_text(untrained_suggester):
    assert get_top_id(untrained_suggester, "Auch das Kochen kommt vor.", title="Management") == "4037278-9"
    assert get_top_id(untrained_suggester, "Auch das Management kommt vor.", title="Kochen") == "4031445-5"


def test_the_dewey_number_disambiguates_homonyms(untrained_suggester):
    assert [get_top_id(untrained_suggester, "Der Stern", ddc=number) for number in ("523.8", "053.1")] == [
        "star",
        "magazine",
    ]


@pytest.mark.parametrize("text", ["", " \n", "?!", "zzzz qqqq"])
def test_a_text_without_known_words_gets_no_heading(untrained_suggester, trained_suggester, text):
    assert untrained_suggester.suggest(text) == trained_suggester.suggest(text) == ()


def test_training_adds_unmentioned_headings_and_keeps_lexical_matches(trained_suggester):
    assert get_scores(trained_suggester, "prime integers and congruence", threshold=0.5).keys() == {"4067277-3"}
    assert "lighthouse" in get_scores(trained_suggester, "Leuchttürme")


def test_scores_do_not_depend_on_the_batch(trained_suggester):
    records = [
        LabelledRecord(record.text, title=record.title)
        for record in headings.make_indexed_records(70, seed=3, noise=0.5)
    ]
    for record, batch_result in list(zip(records, trained_suggester.suggest_many(records), strict=True))[::23]:
        assert get_scores(trained_suggester, record.text, title=record.title) == pytest.approx(
            {subject.entity.id: subject.score for subject in batch_result}, abs=1e-4
        )


def test_a_model_is_remapped_after_kb_edits(kb, model, tmp_path):
    copy = shutil.copytree(kb, tmp_path / "kb")
    remove(["4031445-5"], copy)
    add([{"id": "numbers", "name": "Zahlentheorie", "former_ids": "4067277-3"}, {"id": "ferry", "name": "Fähre"}], copy)
    suggester = Suggester.open(copy, model)
    assert get_top_id(suggester, "prime integers and congruence") == "numbers"
    assert "4031445-5" not in get_scores(suggester, "cooking recipes")
    assert "ferry" in get_scores(suggester, "Fähren")


def test_wiki_titles_are_headings_and_the_model_of_another_kb_is_refused(model, tmp_path):
    build_wiki_kb(
        tmp_path, {"Lighthouse": "A tower near [[Oslo]].", "Oslo": "A city with a [[Lighthouse]]."}, vectors=False
    )
    assert get_top_id(Suggester.open(tmp_path / "kb"), "Lighthouses") == "Lighthouse"
    with pytest.raises(StoreError, match="knows no heading of this KB"):
        Suggester.open(tmp_path / "kb", model)


def test_a_damaged_newer_or_missing_model_is_refused(kb, model, tmp_path):
    copy = shutil.copytree(model, tmp_path / "model")
    (indices,) = copy.glob("lessons_postings_indices.*")
    np.save(indices, np.load(indices) + 1_000_000)
    with pytest.raises(StoreError, match="is damaged"):
        Suggester.open(kb, copy)
    (copy / "model.json").write_text(json.dumps({"kind": "topiclink-subjects", "format": 99}))
    with pytest.raises(StoreError, match="has format 99"):
        Suggester.open(kb, copy)
    with pytest.raises(StoreError, match="subjects train"):
        Suggester.open(kb, tmp_path / "none")


def test_one_record_suffices_and_headings_resolve_by_id_uri_or_name(kb, tmp_path):
    references = ("(DE-588)4046212-2", "http://d-nb.info/gnd/4003311-9", "Kochen", "Stern", "unheard of")
    dataset = train([LabelledRecord("moons", categories=references), LabelledRecord("oars")], kb, tmp_path)
    assert (len(dataset.heading_indices[0]), set(dataset.unknown_headings), dataset.skipped_count) == (
        3,
        {"Stern", "unheard of"},
        1,
    )
    assert "4046212-2" in get_scores(Suggester.open(kb, tmp_path), "moons")
    with pytest.raises(InputError, match="It lacks 'x'"):
        train([LabelledRecord("moons", categories=("x",))], kb, tmp_path)


def test_metrics_match_scikit_learn():
    ranked = [3, 0, 7, 1, 5, 9, 2, 4, 6, 8]
    gold = {0, 5, 6}
    gold_mask = np.isin([range(10)], list(gold))
    metrics = compute_ranking_metrics(ranked, gold)
    assert metrics["f1_at_5"] == pytest.approx(f1_score(gold_mask, np.isin([range(10)], ranked[:5]), average="samples"))
    assert metrics["ndcg_at_5"] == pytest.approx(ndcg_score(gold_mask, [-np.argsort(ranked)], k=5))
    assert (metrics["recall_at_5"], metrics["recall_at_10"]) == (2 / 3, 1)


@pytest.mark.parametrize(("count", "score"), [(100_000, 0.45), (20, 0.5)])
def test_bias_recalibration_approaches_the_positive_rate_with_many_examples(count, score):
    zero_network = MLP(["x"], np.zeros(1), np.ones(1), [np.zeros((1, 1)), np.zeros(1)])
    labels = np.arange(count) < 0.45 * count
    examples = RankingDataset(np.ones(count, int), np.ones(count), {"x": np.zeros(count)}, labels, np.zeros(count))
    assert expit(recalibrate_bias(zero_network, examples)(np.zeros((1, 1)))) == pytest.approx(score, abs=0.005)


def test_on_real_records_training_improves_f1_and_scores_are_calibrated(data, tmp_path):
    index([data / "ddc" / "gnd-subjects.csv.xz"], tmp_path / "kb", vectors=False, resources=ONE_CORE)
    records = list(islice(read_indexed(data / "ddc" / "tibkat-de-train.jsonl.xz"), 2600))
    # Sampled throughout, since the file's first records have fewer headings than the others.
    held_out = records[::4]
    del records[::4]
    train(records, tmp_path / "kb", tmp_path / "model")
    suggesters = Suggester.open(tmp_path / "kb"), Suggester.open(tmp_path / "kb", tmp_path / "model")
    before, after = (
        evaluate_suggester(suggester, SubjectDataset.build(held_out, suggester.kb, suggester.rows))
        for suggester in suggesters
    )
    assert 0.2 < before["f1_at_5"] < after["f1_at_5"] - 0.01
    assert after["confidence"] == pytest.approx(after["precision_at_5"], abs=0.02)
