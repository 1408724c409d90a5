"""A made-up wiki in which each name is a person's, a country's, a company's and a team's, with weights of its own."""

import pytest

from tests.support.homonyms import build_homonyms_wiki
from tests.support.kbs import get_linked_ids
from topiclink.indexer.stages import context_embeddings
from topiclink.kb.artifact_types import CONTEXT_EMBEDDINGS, MENTION_DETECTOR, RANKER


@pytest.fixture(scope="module")
def linker(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(context_embeddings, "MIN_TRAINING_LINKS", 0)
        return build_homonyms_wiki(tmp_path_factory.mktemp("occurrences"), page_count=1500)


def test_the_build_trains_every_model(linker):
    assert all(
        linker.kb.generation.get_metadata(artifact_type).count > 1000
        for artifact_type in (CONTEXT_EMBEDDINGS, MENTION_DETECTOR, RANKER)
    )


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("Later Kelria wrote a novel.", "Anna Kelria"),
        ("She visited Kelria in the spring.", "Kelria"),
        ("She founded Kelria with a friend.", "Kelria Motors"),
        ("Her cat Kelria slept for a week.", None),
    ],
)
def test_the_words_beside_a_name_can_overrule_its_long_form(linker, sentence, expected):
    actual = get_linked_ids(linker, f"The writer Anna Kelria was born there. {sentence}")
    assert actual == [("Anna Kelria", "Anna Kelria"), ("Kelria", expected)]


def test_one_name_has_two_meanings_in_a_text(linker):
    actual = get_linked_ids(linker, "Shares of Valmon rose again. Rain fell across Valmon for a week.")
    assert actual == [("Valmon", "Valmon Motors"), ("Valmon", "Valmon")]


def test_a_text_is_linked_the_same_alone_and_in_a_batch(linker):
    texts = ["Anna Kelria", "", "She visited Kelria.", "(Valmon) beat", "!", "kelria motors", "Later Kelria wrote,"]
    linker = linker.using(top=5)
    assert [result.mentions for result in linker.link_many(texts)] == [linker.link(text).mentions for text in texts]
    assert get_linked_ids(linker, "?!", [(0, 1)]) == [("?", None)]


def test_the_evidence_is_that_of_the_occurrence(linker):
    first, second = linker.using(top=9).link("He founded Valmon with a loan. They sailed to Valmon.").mentions
    fits = [
        next(c.features["kind_fit"] for c in result.candidates if c.entity.id == "Valmon") for result in (first, second)
    ]
    assert fits[0] < fits[1]
