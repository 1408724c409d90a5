import lzma
import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from topiclink.errors import InputError
from topiclink.notation import (
    InvalidNotation,
    Topic,
    TopicFilter,
    format_range,
    load_topic_labels,
    notation_to_prefix,
    notations_to_prefixes,
    parse_notation,
)


@pytest.mark.parametrize(
    ("typed", "number"),
    [
        ("004.6", "004.6"),
        ("823/.912", "823.912"),
        ("302.23'0943", "302.230943"),
        ("302.23’0943", "302.230943"),
        ("ddc:741.5", "741.5"),
        ("650#DNB", "650"),
        (" 523,4 ", "523.4"),
        ("j398.2", "398.2"),
        ("C813/.54", "813.54"),
        ("[22/ger] 510", "510"),
        ("５２０", "520"),
        ("http://dewey.info/class/641/e23/", "641"),
        ("523-525", "520-529"),
    ],
)
def test_numbers_as_typed(typed, number):
    assert parse_notation(typed) == number


@pytest.mark.parametrize(
    ("typed", "reason"),
    [
        ("B", "letter code"),
        ("[Fic]", "letter code"),
        ("2--43", "auxiliary"),
        ("T1--09", "auxiliary"),
        ("4.6", "drops the zeros"),
        ("65822", "more than three digits"),
        ("BL65.H78", "another scheme"),
        ("100-300", "several classes"),
        (" ", "empty"),
    ],
)
def test_what_is_no_topic_says_why(typed, reason):
    assert reason in parse_notation(typed).reason
    assert notation_to_prefix(typed) is None


def test_a_bare_round_number_implies_only_its_division():
    typed = ["720", "720.9", "004", "500-599", "B", "004.6", "000"]
    assert notations_to_prefixes(typed) == ("72", "720", "004", "5", "00")


def test_every_real_spelling_is_a_number_or_has_a_reason(data):
    with lzma.open(data / "ddc" / "notation-spellings.tsv.xz", "rt", encoding="utf-8") as lines:
        spellings = [line.rpartition("\t")[0] for line in lines][1:]
    reasons = Counter()
    for typed in spellings:
        number = parse_notation(typed)
        if isinstance(number, InvalidNotation):
            reasons[number.reason] += 1
        elif "-" not in number:
            assert number.replace(".", "") in re.sub(r"\D", "", typed), typed
    assert len(spellings) > 32_000
    assert all(reasons) and reasons.total() < len(spellings) / 100


@given(st.text("0123456789./'-–[] ,TBjddc:#²٣", max_size=14) | st.text(max_size=20))
def test_any_text_gives_a_reason_or_a_number_that_parses_to_itself(typed):
    number = parse_notation(typed)
    if not isinstance(number, InvalidNotation):
        assert parse_notation(number) == number
        assert re.fullmatch("[0-9]{1,3}", notation_to_prefix(typed))


@pytest.mark.parametrize(
    ("value", "prefixes"),
    [
        ("500", ("5",)),
        ("520", ("52",)),
        ("000", ("0",)),
        ("004", ("004",)),
        ("523.4", ("5234",)),
        ("823/.912", ("823912",)),
        ("523.0", ("523",)),
        ("500-509", ("50",)),
        ("520-520", ("520",)),
        ("510-531", ("51", "52", "530", "531")),
        (["500", "523", "61"], ("5", "61")),
    ],
)
def test_filters(value, prefixes):
    assert TopicFilter.parse(value).prefixes == prefixes


def test_a_filter_keeps_only_what_lies_wholly_inside():
    maths = TopicFilter.parse("51")
    assert [maths.accepts(notation_to_prefix(notation)) for notation in ("512.7", "151", "500-599")] == [
        True,
        False,
        False,
    ]


@given(st.text("0123456789", min_size=1, max_size=3))
def test_a_topics_range_filters_for_that_topic(prefix):
    assert TopicFilter.parse(format_range(prefix)).prefixes == (prefix,)


@pytest.mark.parametrize("value", ["astronomy", "5200", "529-520"])
def test_a_bad_filter_is_refused(value):
    with pytest.raises(InputError, match="is no topic"):
        TopicFilter.parse(value)


def test_every_class_and_division_has_a_label_that_its_sections_share():
    expected = {f"{number:0{level}}" for level in (1, 2) for number in range(10**level)}
    assert set(load_topic_labels("en")) == set(load_topic_labels("de")) == expected
    assert Topic("523", 0.64321, "predicted").to_dict() == {
        **{"ddc": "523", "level": 3, "range": "523-523"},
        **{"label": load_topic_labels()["52"], "score": 0.6432, "origin": "predicted"},
    }
