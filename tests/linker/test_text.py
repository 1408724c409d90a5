"""Texts that trip linkers, against an entity file alone and against the same entities on top of a real wiki."""

import shutil
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.kbs import build_entity_kb, get_linked_ids, search_top_id, write_entities
from topiclink import Document, Linker
from topiclink.errors import InputError
from topiclink.indexer.operations import add

NAMES = [
    "Oslo", "Ada Lovelace", "New York Public Library", "New York", "Flann O'Brien", "McDonald's", "Virginia Woolf",
    "Virginia", "Marie Curie", "California", "İzmir", "Henry Ford", "Harrison Ford", "World Health Organization",
]  # fmt: skip


@pytest.fixture(scope="module", params=["entity file", "wiki"])
def linker(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("text")
    rows = [(name, name) for name in NAMES]
    if request.param == "entity file":
        return build_entity_kb(directory, rows)
    shutil.copytree(request.getfixturevalue("demo_kb"), directory / "kb")
    add([write_entities(directory / "names.csv", rows)], directory / "kb")
    return Linker.open(directory / "kb")


def get_spans(linked):
    return [(mention.start, mention.end) for mention in linked.mentions]


def test_repeats_have_their_own_offsets(linker):
    assert get_spans(linker.link("Oslo. Oslo. Oslo.")) == [(0, 4), (6, 10), (12, 16)]


def test_offsets_count_code_points(linker):
    assert get_spans(linker.link("📚𐤀 Ada Lovelace")) == [(3, 15)]


def test_the_longest_name_is_one_span(linker):
    assert get_linked_ids(linker, "She joined the New York Public Library.") == [("New York Public Library",) * 2]


@pytest.mark.parametrize("mark", "'’")
def test_a_possessive_is_outside_the_span_unless_it_is_part_of_the_name(linker, mark):
    assert get_linked_ids(linker, f"Flann O{mark}Brien{mark}s novels") == [(f"Flann O{mark}Brien", "Flann O'Brien")]
    assert get_linked_ids(linker, f"We ate at McDonald{mark}s today.") == [(f"McDonald{mark}s", "McDonald's")]


@pytest.mark.parametrize("name", ["virginia woolf", "VIRGINIA WOOLF", "Virginia Wolf", "Woolf, Virginia, 1882-1941"])
def test_other_spellings_reach_the_same_entity(linker, name):
    assert search_top_id(linker, name) == "Virginia Woolf"
    assert get_linked_ids(linker, name, [(0, len(name))]) == [(name, "Virginia Woolf")]
    assert get_linked_ids(linker, f"A novel by {name}.", [(11, 11 + len(name))]) == [(name, "Virginia Woolf")]


@pytest.mark.parametrize("change", [str.lower, str.upper, str.title])
def test_names_are_found_in_lower_case_and_in_headlines(linker, change):
    detected = get_linked_ids(linker, change("Why Marie Curie never met Ada Lovelace"))
    assert [entity for _, entity in detected if entity] == ["Marie Curie", "Ada Lovelace"]


def test_numbers_and_function_words_are_no_names(linker):
    assert get_linked_ids(linker, "If it is 02 or -5, tell us.") == []


def test_an_unknown_name_is_found_whole_as_nil(linker):
    assert get_linked_ids(linker, "They thanked Zebulon Quirkstad on Monday.") == [("Zebulon Quirkstad", None)]


@pytest.mark.parametrize("person", ["Henry Ford", "Harrison Ford"])
def test_a_surname_means_the_person_named_before(linker, person):
    assert get_linked_ids(linker, f"We wrote to {person}. A week later, Ford replied.") == [
        (person, person),
        ("Ford", person),
    ]


def test_an_acronym_means_the_name_that_defines_it(linker):
    detected = get_linked_ids(linker, "The World Health Organization (WHO) met. Later the WHO spoke.")
    assert [entity for _, entity in detected] == ["World Health Organization"] * 3


def test_a_batch_keeps_its_order_and_ids(linker):
    texts = ["", "  ", "a", "İzmir Straße"]
    results = list(
        linker.link_many([*({"id": f"d{index}", "text": text} for index, text in enumerate(texts)), {"id": 9}])
    )
    assert [result.id for result in results] == ["d0", "d1", "d2", "d3", 9]
    assert [(result.mentions, result.topics) for result in results[:3]] == [((), ())] * 3
    assert "text" in results[4].error


def test_the_end_of_a_long_text_is_linked(linker):
    text = "It was a long and quiet day, and nothing happened. " * 20_000 + "Marie Curie"
    (mention,) = linker.link(text).mentions
    assert (mention.start, mention.entity.id) == (len(text) - 11, "Marie Curie")
    assert get_linked_ids(linker, text, [(len(text) - 11, len(text)), (0, 30_000)])[0] == ("Marie Curie", "Marie Curie")


TEXT = "Henry Ford left Virginia for Oslo, where Dr. Quirkstad and Ford read Woolf in the New York Public Library."


def test_passing_the_detected_spans_gives_the_same_links(linker):
    # An explicit span is known to be a name, so its confidence may differ.
    linker = linker.using(threshold=0.2)
    detected = linker.link(TEXT)
    explicit = linker.link(TEXT, detected.mentions)
    assert [(item.text, item.entity) for item in explicit.mentions] == [
        (item.text, item.entity) for item in detected.mentions
    ]
    assert linker.link(TEXT, detected.mentions[::-2]).mentions == explicit.mentions[::-2]


def test_thresholds_give_nested_sets_of_links(linker):
    loose, middle, strict = (
        {link for link in get_linked_ids(linker.using(threshold=item), TEXT) if link[1]} for item in (0, 0.0001, 0.5)
    )
    assert loose >= middle >= strict
    assert strict


def test_an_abbreviation_has_its_entity_as_a_candidate(linker):
    (mention,) = linker.using(top=100).link("in Burbank, Calif.", [(12, 18)]).mentions
    assert "California" in [candidate.entity.id for candidate in mention.candidates]


def test_thousands_of_overlapping_spans_are_each_answered(linker):
    text = "Oslo " * 8000
    explicit = [(start, start + length) for start in range(0, len(text) - 9, 10) for length in (4, 9)]
    linked = linker.using(threshold=0).link(text, explicit)
    assert get_spans(linked) == explicit
    assert {mention.entity.id.removesuffix(", Norway") for mention in linked.mentions[::2]} == {"Oslo"}


def test_a_custom_alias_is_as_good_as_the_name(tmp_path):
    linker = build_entity_kb(tmp_path, [("p1", "Mary Ann Evans", "novelist", "", "George Eliot")])
    assert get_linked_ids(linker, "We read George Eliot.") == [("George Eliot", "p1")]


def test_a_span_outside_the_text_is_an_error(linker):
    with pytest.raises(InputError, match="outside the text"):
        linker.link("Oslo", [(2, 9)])
    (failure,) = linker.link_many([Document("Oslo", "d", ((2, 9),))])
    assert (failure.id, "outside the text" in failure.error) == ("d", True)


@pytest.mark.parametrize("name", ["Mercury", "Mercury (planet)"])
def test_a_lone_candidate_does_not_win_by_default(tmp_path, name):
    linker = build_entity_kb(tmp_path, [("planet", name, "The planet closest to the Sun")])
    assert get_linked_ids(linker, "The mercury in the thermometer rose.") == []
    assert get_linked_ids(linker, "The orbit of Mercury is close to the Sun.")[0] == ("Mercury", "planet")


def test_a_lone_candidate_does_not_win_in_a_query(tmp_path):
    linker = build_entity_kb(tmp_path, [("planet", "Mercury", "The planet closest to the Sun")])
    assert not any(entity for _, entity in get_linked_ids(linker, "mercury in the thermometer"))


PIECES = st.sampled_from([*NAMES, *" .,'-\n&(", " ", " ", "the", "s", "U.S.", "Inc", "42", "東京", "é"]) | st.text(
    max_size=3
)


@given(st.lists(PIECES, max_size=25).map("".join), st.booleans())
def test_spans_never_overlap_and_slice_to_their_text(linker, text, concepts):
    mentions = linker.using(concepts=concepts).link(text).mentions
    assert all(text[mention.start : mention.end] == mention.text != "" for mention in mentions)
    assert all(first.end <= second.start for first, second in pairwise(mentions))
    assert all(0 <= mention.confidence <= 1 for mention in mentions)
