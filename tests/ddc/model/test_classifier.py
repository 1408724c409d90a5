import json
import shutil
import subprocess
import sys
import tempfile
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.support.dewey import make_records
from topiclink import Classifier
from topiclink.ddc.evaluation.metrics import LevelMetrics, evaluate_classifier
from topiclink.ddc.model.training import train_classifier
from topiclink.errors import DataLossError, InputError, StoreError
from topiclink.notation import Topic, load_topic_labels
from topiclink.records import LabelledRecord


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("model")
    train_classifier(make_records(), directory)
    return directory


@pytest.fixture
def model(model_directory):
    return Classifier.open(model_directory)


def get_prefixes(topics):
    return [topic.prefix for topic in topics]


def test_the_default_level_is_the_deepest_confident_one(model):
    assert get_prefixes(model.classify("The moons of Jupiter and Saturn")) == ["523"]
    assert get_prefixes(model.classify("marketing strategy for customers")) == ["65"]
    assert get_prefixes(model.classify("router protocol compiler debugging")) == ["00"]
    assert model.classify_many(["", "  ", "zzz qqq", "\ud800"]) == [(), (), (), ()]


def test_an_explicit_level_always_returns_ranked_topics(model):
    topics = model.classify("prime theorem, prime divisor and orbit", level=2, top=2)
    assert get_prefixes(topics) == ["51", "52"] and topics[0].score > topics[1].score
    assert len(model.classify("", level=1, top=50)) == len(model.list_classes(1)) == 3
    row = model.predict_probabilities(["prime theorem, prime divisor and orbit"], 2)[0]
    assert row[model.list_classes(2).index("51")] == topics[0].score
    assert model.predict_probabilities([], 3).shape == (0, 5)


def test_a_result_does_not_depend_on_the_batch(model):
    texts = ["", *(record.text for record in make_records(140, seed=1, noise=0.6)), "惑星 orbit", ""]
    individual = np.concatenate([model.predict_probabilities([text], 3) for text in texts])
    np.testing.assert_allclose(model.predict_probabilities(texts, 3), individual, atol=1e-5)


def test_case_accents_and_unicode_forms_make_no_difference(model):
    forms = [
        "Crème Gemüse",
        unicodedata.normalize("NFD", "crème gemüse"),
        "CREME GEMU\xadSE",
        "\n \x98crème\x9c gemüse",
    ]
    probabilities = model.predict_probabilities(forms, 3)
    np.testing.assert_allclose(probabilities, probabilities[[0] * len(forms)], atol=1e-6)
    assert model.list_classes(3)[probabilities[0].argmax()] == "641"


def test_scripts_without_spaces_are_learnt(tmp_path):
    texts = {"523": "太陽系の惑星と衛星の軌道", "641": "家庭料理の献立と調理の基本"}
    train_classifier(
        [LabelledRecord(text[start:], (ddc,)) for ddc, text in texts.items() for start in range(6)], tmp_path
    )
    results = Classifier.open(tmp_path).classify_many(["惑星探査", "料理教室"], 3)
    assert list(map(get_prefixes, results)) == [["523"], ["641"]]


@pytest.mark.parametrize(("titles_only", "noise"), [(False, 0.7), (True, 0.5)])
def test_probabilities_are_calibrated(tmp_path, titles_only, noise):
    train_classifier(make_records(1000, noise=noise), tmp_path)
    result = evaluate_classifier(
        Classifier.open(tmp_path), make_records(1500, seed=1, noise=noise), titles_only=titles_only
    )
    metrics = result.levels[1].to_dict()
    assert 0.5 < metrics["p_at_1"] < 0.95
    assert metrics["confidence"] == pytest.approx(metrics["p_at_1"], abs=0.05)
    assert result.summarize_confident_answers()["p_at_1"] > 0.85, result.summarize_confident_answers()


def test_random_labels_give_no_confident_prediction(tmp_path):
    train_classifier(make_records(300, noise=1), tmp_path)
    assert not any(
        Classifier.open(tmp_path).classify_many(record.full_text for record in make_records(200, seed=1, noise=1))
    )


def test_a_tiny_corpus_gives_no_confident_prediction_from_a_stop_word(tmp_path):
    train_classifier(
        [LabelledRecord("the planets", ("523",)), LabelledRecord("a cake", ("523",)), *make_records(1)], tmp_path
    )
    assert Classifier.open(tmp_path).classify("the history of Peru") == ()


def test_duplicate_texts_do_not_invert_the_ranking(tmp_path):
    texts = {"520": "planets orbit a star", "780": "violins play a sonata", "914": "travels across Europe"}
    copies = {"520": 30, "780": 30, "914": 1}
    records = [
        LabelledRecord(texts[ddc], (ddc,), title=f"Part {number}") for ddc in texts for number in range(copies[ddc])
    ]
    train_classifier(records, tmp_path)
    model = Classifier.open(tmp_path)
    for level in (1, 2):
        results = model.classify_many([texts["520"], texts["780"]], level)
        assert list(map(get_prefixes, results)) == [["52"[:level]], ["78"[:level]]]
    assert get_prefixes(model.classify(texts["520"])) in ([], ["5"], ["52"])


def test_training_reports_rare_topics_and_skipped_records(tmp_path):
    unusual_records = [
        LabelledRecord("sonnets", ("821", "B")),
        LabelledRecord("novel", ("[Fic]",)),
        LabelledRecord("?", ("523",)),
    ]
    summary = train_classifier([*make_records(60), *unusual_records], tmp_path)
    assert (summary.record_count, summary.list_rare_topics(2), summary.list_rare_topics(3)) == (61, ["82"], ["821"])
    assert summary.skipped == {
        "notation: a letter code or words, not a number": 2,
        "record: no usable number": 1,
        "record: no words": 1,
    }


@pytest.mark.parametrize("records", [[], [LabelledRecord("stars", ("B",))], [LabelledRecord("stars", ("523.8",))] * 9])
def test_fewer_than_two_topics_are_refused(tmp_path, records):
    with pytest.raises(InputError, match="fewer than two topics"):
        train_classifier(records, tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_a_model_of_divisions_refuses_level_3(tmp_path):
    train_classifier(
        [replace(record, ddc=(record.ddc[0][:2] + "0",)) for record in make_records(90)], tmp_path, language="de"
    )
    model = Classifier.open(tmp_path)
    assert [(topic.prefix, topic.label) for topic in model.classify("planets orbit comet")] == [
        ("52", load_topic_labels("de")["52"])
    ]
    with pytest.raises(InputError, match="no examples at level 3"):
        model.classify("planets", 3)


def test_predicting_imports_no_training_library(model_directory):
    statement = f"topiclink.Classifier.open({str(model_directory)!r}).classify('orbit')"
    script = f"import sys, topiclink; {statement}; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "numpy" in modules and not {"sklearn", "scipy", "fasttext", "simplemma"} & set(modules)


def test_training_again_replaces_the_model_and_leaves_an_open_one_working(tmp_path):
    train_classifier(make_records(30), tmp_path)
    old_model = Classifier.open(tmp_path)
    file_count = len(list(tmp_path.iterdir()))
    (tmp_path / "notes.txt").write_text("mine")
    train_classifier([record for record in make_records(30) if record.ddc[0][0] != "5"], tmp_path, overwrite=True)
    assert Classifier.open(tmp_path).list_classes(1) == ["0", "6"]
    assert get_prefixes(old_model.classify("planets orbit", 1)) == ["5"]
    assert len(list(tmp_path.iterdir())) == file_count + 1


def test_a_full_disk_leaves_the_old_model(tmp_path, monkeypatch):
    train_classifier(make_records(30), tmp_path)
    original_files = set(tmp_path.iterdir())

    def raise_disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(json, "dump", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        train_classifier(make_records(2), tmp_path, overwrite=True)
    assert Classifier.open(tmp_path).list_classes(1) == ["0", "5", "6"]
    assert set(tmp_path.iterdir()) == original_files


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_temporary_directory_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: Path("/dev/full").open("w+b"))  # noqa: SIM115
    with pytest.raises(OSError, match=r"scratch files in .*TMPDIR.*the disk is full"):
        train_classifier(make_records(30), tmp_path)


def test_training_again_is_refused_only_if_examples_or_a_language_are_lost(tmp_path):
    sonnets = [LabelledRecord(f"sonnet {number}", ("821",)) for number in range(10)]
    for record_count in (120, 120, 150, 148):
        train_classifier([*make_records(record_count), *sonnets], tmp_path, language="en")
    manifest = (tmp_path / "model.json").read_bytes()
    for new_records, language, expected in [
        (make_records(6), "en", "drop 152 of the model's 158 training examples"),
        (make_records(148), "en", r"drop 1 topic that the model knows \(821-821\)"),
        ([*make_records(148), *sonnets], "de", r"drop 1 language of the model \(en\)"),
    ]:
        with pytest.raises(DataLossError, match=f"{expected}.*`overwrite`"):
            train_classifier(new_records, tmp_path, language=language)
    assert (tmp_path / "model.json").read_bytes() == manifest


def test_a_model_of_a_newer_format_is_not_replaced_by_default(model_directory, tmp_path):
    manifest = shutil.copytree(model_directory, tmp_path / "copy") / "model.json"
    manifest.write_text(manifest.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(DataLossError, match="newer format"):
        train_classifier(make_records(), manifest.parent)


@pytest.mark.parametrize("name", ["thesis.docx", "model.json"])
def test_a_directory_of_other_files_is_not_overwritten(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(StoreError, match="holds other files"):
        train_classifier(make_records(30), tmp_path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "{}")]


@pytest.mark.parametrize(
    ("pattern", "corrupt", "message"),
    [
        ("model.json", lambda data: data.replace(b'"format": 1', b'"format": 2'), "has format 2"),
        ("model.json", lambda data: data[:200], "damaged"),
        ("model.json", lambda data: data.replace(b'"523"', b'"512"'), "damaged"),
        ("model.json", lambda _: b"", "holds no topic model"),
        ("weights.*", lambda data: data[:-100], "damaged"),
        ("keys.*", lambda _: b"", "damaged"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(model_directory, tmp_path, pattern, corrupt, message):
    copy = shutil.copytree(model_directory, tmp_path / "copy")
    file = next(copy.glob(pattern))
    file.write_bytes(corrupt(file.read_bytes()))
    with pytest.raises(StoreError, match=message):
        Classifier.open(copy)


def test_metrics_match_a_worked_example():
    level_metrics = LevelMetrics(2, ["51", "52", "61"])
    for gold_topics, ranked, confidence in [
        (["51"], ["51", "52"], 0.9),
        (["52", "51"], ["51", "61"], 0.8),
        (["52"], ["51", "52"], 0.7),
        (["52"], ["52", "51"], 0.6),
        (["52"], ["61", "51"], 0.5),
    ]:
        level_metrics.add_prediction(gold_topics, [Topic(prefix, confidence, "predicted") for prefix in ranked])
    metrics = level_metrics.to_dict()
    assert (metrics["p_at_1"], metrics["top_3"], metrics["accepted_at_90"]) == (0.6, 0.8, 0.4)
    assert [(row["support"], row["f1"]) for row in metrics["classes"]] == [(2, 0.8), (4, 0.4)]
    assert metrics["macro_f1"] == pytest.approx(0.6)
    assert metrics["untested"] == ["610-619"]
