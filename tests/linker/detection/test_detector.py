"""The pretrained mention detector, on made-up wikis that are too small to train their own."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.kbs import build_kb, get_linked_ids
from tests.support.wiki import write_dump
from topiclink.linker.detection.aliases import select_non_overlapping_spans
from topiclink.text.batch import TokenBatch, TokenSpans

ENGLISH = (
    "We saw [[Star Quest: The Last Voyage]] and [[1999: A Moon Journey]] near [[Bremen Zoo]]. "
    "The [[Moon]] shone on [[Bremen]], [[Portugal]] and [[Canada]], and [[Oliver Twist]] watched [[Star Quest]]."
)
FRENCH = "Il a quitté la [[France]] et l'[[Union]] pour la [[Ligue hanséatique]], puis pour la [[France combattante]]."


def build_small_wiki(directory, text, language):
    pages = {f"Page {number}": text for number in range(8)}
    return build_kb(
        directory, write_dump(directory / "wiki.xml", pages, language=language), vectors=False, complete=False
    )


@pytest.fixture(scope="module")
def linker(tmp_path_factory):
    return build_small_wiki(tmp_path_factory.mktemp("english"), ENGLISH, "en")


@pytest.mark.parametrize("name", ["Star Quest: The Last Voyage", "Bremen Zoo"])
def test_a_fragment_loses_to_the_whole_name(linker, name):
    assert get_linked_ids(linker, f"They enjoyed {name} very much.") == [(name, name)]


@pytest.mark.parametrize(
    ("text", "entities"),
    [
        ("She moved from portugal to Canada.", ["Portugal", "Canada"]),
        ("oliver twist summary", ["Oliver Twist"]),
        ("Why Portugal Never Left Canada Alone", ["Portugal", "Canada"]),
        ("STORMS HIT PORTUGAL AGAIN", ["Portugal"]),
        ("how to cook rice", []),
    ],
)
def test_case_may_say_nothing(linker, text, entities):
    assert [entity for _, entity in get_linked_ids(linker, text)] == entities


def test_french_names_end_in_lower_case(tmp_path):
    actual = get_linked_ids(
        build_small_wiki(tmp_path, FRENCH, "fr"), "Elle aide la France combattante et la Ligue hanséatique."
    )
    assert actual == [("France combattante",) * 2, ("Ligue hanséatique",) * 2]


@given(st.sets(st.tuples(st.integers(0, 20), st.integers(1, 4))), st.randoms())
def test_the_best_phrases_are_chosen_as_one_by_one(phrases, rng):
    ranked = rng.sample(sorted(phrases), len(phrases))
    covered = set()
    expected = []
    for index, (first, length) in enumerate(ranked):
        if covered.isdisjoint(range(first, first + length)):
            covered.update(range(first, first + length))
            expected.append(index)
    first, lengths = np.array(ranked, int).reshape(-1, 2).T
    selected = select_non_overlapping_spans(
        TokenBatch(["word " * 25]), TokenSpans(first, first + lengths), -np.arange(len(ranked))
    )
    assert selected.tolist() == sorted(expected, key=ranked.__getitem__)
