import pytest

from topiclink.errors import InputError
from topiclink.review.decisions import read_decisions


@pytest.mark.parametrize(
    ("answer", "number"),
    [("523,4", "523.4"), ("4.6", "004.6"), ("'005", "005"), ("004 Computers (62%)", "004")]
    + [("523.4; 629.4", "523.4 629.4"), ("523, 524", "523 524"), ("first|004 Computers (62%); 512", "004 512")]
    + [(answer, None) for answer in ("52", "yes", "523 or 524", "520-529")],
)
def test_a_decision_is_numbers_or_suggestions(tmp_path, answer, number):
    sheet = tmp_path / "sheet.csv"
    sheet.write_text(f'first;decision;key\n004 Computers (62%);"{answer}";k1\n')
    if number:
        assert read_decisions(sheet)["k1"].numbers == tuple(number.split())
    else:
        with pytest.raises(InputError, match="line 2: The decision"):
            read_decisions(sheet)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [("b a", ("2", "1")), ("Oil; gas [2] (9%); C", ("2", "C")), ("None", ()), ("a, c", None)],
)
def test_headings_are_chosen_by_letter_copy_or_name(tmp_path, answer, expected):
    sheet = tmp_path / "sheet.csv"
    sheet.write_text(f'heading_a,heading_b,headings,key\nTea [1] (30%),Oil; gas [2] (9%),"{answer}",k1\n')
    if expected is None:
        with pytest.raises(InputError, match=r"line 2: .* a suggestion that the row lacks"):
            read_decisions(sheet)
    else:
        assert read_decisions(sheet)["k1"].headings == expected
