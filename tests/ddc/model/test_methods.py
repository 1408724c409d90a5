"""Our trainer and predictor, each against the library that it must agree with."""

import fasttext
import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.svm import LinearSVC

from tests.support.dewey import make_records
from topiclink import Classifier
from topiclink.ddc.model import linear
from topiclink.ddc.model.examples import write_examples
from topiclink.ddc.model.fasttext import PRESETS, FastTextScorer, export_arrays
from topiclink.ddc.model.features import FeatureVocabulary
from topiclink.ddc.model.preprocessing import Lemmatizer
from topiclink.ddc.model.storage import DEWEY_STORE
from topiclink.ddc.model.taxonomy import Taxonomy
from topiclink.ddc.model.training import train_classifier
from topiclink.errors import InputError
from topiclink.notation import notation_to_prefix


def test_the_linear_trainer_converges_to_the_optimum_of_liblinear(tmp_path, monkeypatch):
    monkeypatch.setattr(linear, "_EPOCHS", 20)
    records = make_records(600, noise=0.6)
    with (tmp_path / "examples.jsonl").open("w+b") as file:
        examples, support, _ = write_examples(records, file)
        taxonomy = Taxonomy(support)
        arrays = linear.fit_linear(examples, taxonomy)
    vectors = FeatureVocabulary(arrays["keys"], arrays["rarity"]).encode_texts(
        [f"{record.title}\n{record.text}" for record in records]
    )
    matrix = csr_array((vectors.values, vectors.columns, vectors.offsets)).toarray()
    signs = np.where([record.ddc == ("523.4",) for record in records], 1, -1)
    oracle = LinearSVC(C=0.5, intercept_scaling=10, dual=False).fit(matrix, signs)

    def compute_loss(weights, bias):
        return weights @ weights / 2 + 0.5 * (np.maximum(0, 1 - signs * (matrix @ weights + bias)) ** 2).sum()

    column = taxonomy.column_by_topic["523"]
    actual_loss = compute_loss(arrays["weights"][:, column] * arrays["scales"], arrays["bias"][column])
    assert actual_loss == pytest.approx(compute_loss(oracle.coef_[0], oracle.intercept_[0]), rel=0.01)


@pytest.mark.parametrize(("ngrams", "buckets"), [(1, 0), (2, 997)])
def test_stored_fasttext_predicts_as_the_library_does(tmp_path, ngrams, buckets):
    records = make_records(120, noise=0.5)
    lemmatizer = Lemmatizer([])
    corpus = tmp_path / "corpus.txt"
    lines = (f"__label__{notation_to_prefix(record.ddc[0])} {record.text}\n" for record in records)
    corpus.write_text("".join(lines), encoding="utf-8")
    model = fasttext.train_supervised(
        str(corpus), lr=1, epoch=30, dim=16, wordNgrams=ngrams, bucket=buckets, thread=1, verbose=0
    )
    taxonomy = Taxonomy(notation_to_prefix(record.ddc[0]) for record in records)
    scorer = FastTextScorer(export_arrays(model, taxonomy), [])
    for text in ["crème gemüse unseen orbit", "prime", *(record.text for record in make_records(5, seed=1, noise=0.9))]:
        names, expected = model.predict(" ".join(lemmatizer(text)), k=-1)
        columns = [taxonomy.column_by_topic[name.removeprefix("__label__")] for name in names]
        np.testing.assert_allclose(scorer.score_texts([text])[0][0, columns], expected, atol=5e-3)


def test_the_lemmatizer_returns_lemmas_without_function_words():
    assert Lemmatizer(["de"])("Die Häuser, und ihre Kinder!") == ["haus", "kind"]
    assert Lemmatizer(["ur", "an", "li"])("Las casas") == ["las", "casas"]


@pytest.mark.parametrize("language", ["de", "en", "an", "es", "fr", "it", "li", "pl", "ru", "sh", "ur"])
def test_every_language_of_text2ddc_is_accepted(language):
    assert Lemmatizer([language])("2020") == ["2020"]


@pytest.mark.parametrize("method", PRESETS)
def test_fasttext_trains_without_pretrained_vectors(tmp_path, method):
    train_classifier(make_records(60), tmp_path, language=["en", "ur"], method=method)
    model = Classifier.open(tmp_path)
    assert (model.method, model.classify("A planet and its moons in orbit", 3)[0].prefix) == (method, "523")
    assert model.classify("") == ()


def test_fasttext_starts_from_pretrained_vectors(tmp_path):
    vectors = tmp_path / "words.vec"
    vectors.write_text("3 4\nOrbit 0 0 0 2\nunused 0 1 0 0\noven 0 0 1 0\n")
    train_classifier(make_records(30), tmp_path / "model", method="fasttext", vectors=vectors)
    arrays = DEWEY_STORE.load(tmp_path / "model")[1]
    words = arrays["words"].tobytes().decode().split()
    assert "unused" not in words
    orbit = arrays["input"][words.index("orbit")]
    assert orbit.shape == (4,) and orbit[3] > 0.8 * np.linalg.norm(orbit)
    for invalid_content in ["orbit 1 0 0 0\n", "1 4\norbit 1 0\n", "1 4\nunused 1 0 0 0\n", "1 4\norbit a b c d\n"]:
        vectors.write_text(invalid_content)
        with pytest.raises(InputError, match=r"words\.vec"):
            train_classifier(make_records(30), tmp_path / "model", method="fasttext", vectors=vectors)
