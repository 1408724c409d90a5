import csv
import gzip
import io
import json
from datetime import datetime

import openpyxl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.support.samples import write_file
from topiclink.errors import InputError
from topiclink.formats.explicit_encoding import use_encoding
from topiclink.formats.tables.delimited import parse_delimited_rows
from topiclink.formats.tables.reading import read_rows
from topiclink.formats.tables.row import InvalidRow

CSV_TEXT = 'id,name\n004,"Woolf, Virginia"\n2,Köln\n'
EXPECTED_ROWS = [("004", "Woolf, Virginia"), ("2", "Köln")]


@pytest.fixture
def read_content(tmp_path):
    def read_content(content, name="names.csv", required=("id", "name")):
        return list(read_rows(write_file(tmp_path / name, content), required=required))

    return read_content


def summarize_rows(rows):
    """Return the id and name of each valid row, and the error message of each invalid one."""
    return [
        str(row.error) if isinstance(row, InvalidRow) else (row.get_text("id"), row.get_text("name")) for row in rows
    ]


def build_workbook(*sheets):
    workbook = openpyxl.Workbook()
    content = io.BytesIO()
    workbook.remove(workbook.active)
    for rows in sheets:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
    workbook.save(content)
    return content.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CSV_TEXT,
        CSV_TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        CSV_TEXT.replace("\n", "\r"),
        CSV_TEXT.encode("utf-16"),
        CSV_TEXT.encode("utf-16-be"),
        "id;name\n004;Woolf, Virginia\n2;Köln",
        f"```csv\n{CSV_TEXT}```\n",
        "sep=;\nid;name\n004;Woolf, Virginia\n2;Köln",
        "id\tname\n004\tWoolf, Virginia\n2\tKöln\n",
        '"ID", "Name"\n004, "Woolf, Virginia"\n2, Köln\n',
        "Our names, as of May\n\n" + CSV_TEXT + "\n,\n",
        'name,id,,\n"Woolf, Virginia",004,,\nname,id,,\nKöln,2\n',
    ],
)
def test_dialect_and_header_variants_give_the_same_rows(read_content, content):
    assert summarize_rows(read_content(content)) == EXPECTED_ROWS


def test_json_lines_and_compression(read_content):
    lines = '\ufeff{"id": "004", "Name": "Woolf, Virginia"}\r\n\n{"id": 2, "name": "K\\u00f6ln", "url": NaN}'
    assert (
        summarize_rows(read_content(lines, "names.jsonl"))
        == summarize_rows(read_content(gzip.compress(CSV_TEXT.encode()), "names.CSV.gz"))
        == EXPECTED_ROWS
    )


def test_a_table_in_a_code_page(read_content):
    with pytest.raises(InputError, match=r"names.csv, line 3: .*ambiguous.*`encoding`"):
        read_content(CSV_TEXT.encode("cp1252"))
    with use_encoding("cp1252"):
        assert summarize_rows(read_content(CSV_TEXT.encode("cp1252"))) == EXPECTED_ROWS


@pytest.mark.parametrize("indent", [None, 0, 2])
def test_a_json_list_and_indented_objects(read_content, indent):
    objects = [{"id": number, "name": name} for number, name in EXPECTED_ROWS]
    rows = read_content(json.dumps(objects, indent=indent), "a.json")
    assert (summarize_rows(rows), [row.line for row in rows]) == (EXPECTED_ROWS, [1, 1] if indent is None else [2, 6])
    assert (
        summarize_rows(read_content("\n".join(json.dumps(record, indent=indent) for record in objects), "a.json"))
        == EXPECTED_ROWS
    )


def test_tsv_distinguishes_a_quotation_over_several_rows_from_a_quoted_cell(read_content):
    assert summarize_rows(read_content('id\tname\n1\t"A\n\n2\tB"\n3\t"C\nD"\n')) == [
        ("1", '"A'),
        ("2", 'B"'),
        ("3", "C\nD"),
    ]


def test_a_leading_space_belongs_to_the_text(read_content):
    assert read_content("id,name\n1,  Oslo\n")[0].get_value("name") == "  Oslo"


def test_lines_are_counted_past_cells_with_line_breaks(read_content):
    assert [row.line for row in read_content('Title\nid,name\n1,"a\nb"\n\n2,c\n')] == [3, 6]


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("a.csv", '9,"Open', "quote is not closed"),
        ("a.csv", "9,Woolf, Virginia", "3 cells under 2 columns"),
        ("a.jsonl", '{"id": 9', "Not valid JSON"),
        ("a.jsonl", "[" * 100_000, "Not valid JSON"),
        ("a.jsonl", "9", "not a JSON object"),
        ("a.jsonl", '{"id": 9}', "No field 'name'"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_record_does_not_affect_other_lines(read_content, name, line, message):
    valid_line = '{"id": 1, "name": "A"}\n'
    before, after = ("id,name\n1,A\n", "1,A\n") if name == "a.csv" else (valid_line + "\n", valid_line)
    first, error_message, last = summarize_rows(read_content(f"{before}{line}\n{after}", name))
    assert first == last == ("1", "A")
    assert f"{name}, line 3: " in error_message
    assert message in error_message


def test_quotes_in_tsv_without_quoting(read_content):
    assert summarize_rows(read_content('id\tname\n1\t"Weird Al" Yankovic\n2\tB\n')) == [
        ("1", '"Weird Al" Yankovic'),
        ("2", "B"),
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "The file is empty"),
        ("a.csv", "key;label\n1;A\n", "No header row with 'id', 'name'.*'key', 'label'"),
        ("a.csv", "id,name,Name\n", "line 1: The header repeats 'name'"),
        ("a.csv", CSV_TEXT.encode("utf-16")[:-1], "not text in the file's encoding"),
        ("a.json", '[\n{"id": 1, "name": "A"},\n{"id" 2}]', "line 3: Not valid JSON"),
        ("a.json", '[\n{"id": 1, "name": "A"},', "ends before its closing"),
        ("a.html", "<table>", "This is HTML. Give CSV"),
        ("a.xls", "", "Save it as xlsx or CSV"),
        ("a.xlsx", CSV_TEXT, "not a readable xlsx"),
    ],
)
def test_unreadable_file_is_refused_with_the_cause(read_content, name, content, message):
    with pytest.raises(InputError, match=message):
        read_content(content, name)


def test_a_workbook_gives_every_sheet_that_has_the_header(read_content):
    sheets = [["Notes"]], [["Names"], [], ["ID", "Name"], ["004", "Woolf, Virginia"]], [["name", "id"], ["Köln", 2.0]]
    rows = read_content(build_workbook(*sheets), "names.xlsx")
    assert summarize_rows(rows) == EXPECTED_ROWS
    assert (rows[0].line, rows[0].source.rpartition(", ")[2]) == (4, "sheet Sheet1")
    with pytest.raises(InputError, match="No header row"):
        read_content(build_workbook([["Notes"]]), "names.xlsx")


def test_a_workbook_gives_numbers_as_they_were_typed(read_content):
    rows = read_content(
        build_workbook([["id", "name", "DDC"], [4, datetime(1984, 1, 2), 4], [5, 0.1 + 0.2, 4.6]]), "a.xlsx"
    )
    assert [list(row.fields.values()) for row in rows] == [["4", "1984-01-02", "004"], ["5", "0.3", "004.6"]]


@given(st.lists(st.text(st.sampled_from('aö ,;\t|"\n\r'), max_size=8), max_size=6), st.sampled_from(",;\t"))
def test_output_of_the_csv_module_round_trips(names, delimiter):
    assume(delimiter != "\t" or not any("\t" in name for name in names))  # Such a cell is indistinguishable from rows.
    stream = io.StringIO(newline="")
    csv.writer(stream, delimiter=delimiter).writerows([("id", "name"), *enumerate(names)])
    stream.seek(0)
    assert [row.get_value("name") for row in parse_delimited_rows(stream, "a", required=("id", "name"))] == names
