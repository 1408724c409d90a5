import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.samples import write_file
from topiclink.cli.output import print_rows
from topiclink.formats.entities.corrections import Correction, read_corrections
from topiclink.formats.tables.escaping import escape_cell, unescape_cell, write_csv


@given(st.text(st.sampled_from('a ;\t\r\n"-=+@＝＋－＠'), max_size=8))
def test_unescape_cell_inverts_escape_cell(value):
    assert unescape_cell(escape_cell(value)) == value


@pytest.mark.parametrize("value", ["@anna", "-17", "+x", "=y", "a;-b", "'s-Hertogenbosch", "'t Hooft", "5'-end"])
def test_corrections_printed_as_csv_are_read_back_unchanged(tmp_path, capsys, value):
    print_rows([{"name": value, "id": value, "rule": "always", "near": "C++|boss"}], "csv")
    path = write_file(tmp_path / "rules.csv", capsys.readouterr().out)
    assert list(read_corrections(path)) == [Correction(value, value, "always", ("C++", "boss"))]


def test_json_is_not_unescaped(tmp_path):
    path = write_file(tmp_path / "rules.jsonl", json.dumps({"name": "the boss", "id": "'@anna", "rule": "always"}))
    assert [correction.id for correction in read_corrections(path)] == ["'@anna"]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", " =1", "\tx", "＝1"])
def test_formula_is_escaped(text):
    assert escape_cell(text) == f"'{text}"


@pytest.mark.parametrize("value", ["Jean-Paul; a=b", "a; -5", "", -5, -0.5, None])
def test_other_values_are_not_escaped(value):
    assert escape_cell(value) == value


@given(st.text(st.sampled_from('=+-@a,;"\t\r\n'), max_size=8), st.sampled_from(",;\t"))
def test_no_cell_starts_a_formula_under_any_delimiter(text, delimiter):
    stream = io.StringIO(newline="")
    write_csv(stream, ["id", text, "list"], [{"id": 1, text: text, "list": [text]}])
    rows = csv.reader(io.StringIO(stream.getvalue().removeprefix("\ufeff"), newline=""), delimiter=delimiter)
    assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))]
