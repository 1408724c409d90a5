import pytest

from topiclink.errors import InputError
from topiclink.formats.labelled import read_captions, read_labelled, read_training_records
from topiclink.records import LabelledRecord

EXPECTED = [("Netze für alle", ("004.6", "384")), ("Planets", ("523.4",))]


def read_content(tmp_path, name, content, encoding="utf-8"):
    (tmp_path / name).write_bytes(content.encode(encoding))
    return list(read_labelled(tmp_path / name))


@pytest.mark.parametrize(
    ("name", "content", "encoding"),
    [
        (
            "a.jsonl",
            '{"text": "Netze für alle", "ddc": ["004.6", "384"]}\n{"text": "Planets", "ddc": 523.4}\n',
            "utf-8",
        ),
        ("a.csv", "text,ddc\nNetze für alle,004.6|384\nPlanets,523.4\n", "utf-8"),
        ("a.csv", 'text,ddc\nNetze für alle,"004.6, 384"\nPlanets,523.4\n', "utf-8"),
        ("a.CSV", 'Export;\r\n\r\nDDC;Text\r\n"004.6; 384";Netze für alle\r\n;\r\n523.4;Planets\r\n', "utf-8-sig"),
        ("a.txt", "Text\tDDC\r\nNetze für alle\t004.6|384\r\nPlanets\t523.4\r\n", "utf-16"),
        ("a.txt", "__label__004.6 __label__384 Netze für alle\n\n__label__523.4 Planets\n", "utf-8"),
        ("a.txt", "004.6|384\tNetze für alle\r\n523.4 Planets", "utf-8-sig"),
    ],
)
def test_every_format_gives_the_same_records(tmp_path, name, content, encoding):
    assert [(record.text, record.ddc) for record in read_content(tmp_path, name, content, encoding)] == EXPECTED


def test_optional_and_other_fields(tmp_path):
    lines = '{"id": 7, "title": "T", "categories": ["c"], "year": 1999}\n{"title": "1984", "text": "", "ddc": "823"}\n'
    assert read_content(tmp_path, "a.jsonl", lines) == [
        LabelledRecord("", (), 7, "T", ("c",), {"year": 1999}),
        LabelledRecord("", ("823",), None, "1984"),
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,ddc\n523.4,The planets\n", r"a\.csv, line 2: Expected a Dewey number under 'ddc'"),
        ("a.csv", "text,ddc\n523.4,100 moons\n", "line 2: Expected a Dewey number"),
        ("a.jsonl", '{"text": ["523.4"], "ddc": "The planets"}\n', "line 1: Expected a Dewey number"),
        ("a.csv", "text,ddc\nPlanets,523.4\nNetworks,4.6\n", "line 3: .*drops the zeros"),
        ("a.csv", "abstract,ddc\nPlanets,523.4\n", "line 2: No field 'text' or 'title'"),
        ("a.csv", "text,class\nPlanets,523.4\n", "No header row with 'ddc'"),
        ("a.jsonl", '{"text": "a", "ddc": "523"}\n{"text"\n', "line 2: Not valid JSON"),
        ("a.txt", "523.4 Planets\nNetworks 004.6\n", "line 2: Expected a Dewey number and then the text"),
    ],
)
def test_invalid_record_is_reported_with_its_line(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read_content(tmp_path, name, content)


def test_short_number_is_accepted_if_another_has_leading_zeros(tmp_path):
    assert len(read_content(tmp_path, "a.csv", "text,ddc\nLaw,34\nNetworks,004.6\n")) == 2


def test_column_that_training_ignores_is_logged(tmp_path, caplog):
    (tmp_path / "a.csv").write_text("title,abstract,empty,ddc\nPlanets,A tour.,,523.4\n")
    assert len(list(read_training_records(tmp_path / "a.csv"))) == 1
    assert "these columns are ignored: 'abstract'. " in caplog.text


def test_captions_are_keyed_by_prefix_and_invalid_ones_are_refused(tmp_path):
    path = tmp_path / "captions.csv"
    path.write_text("ddc,label\n500,Science\n500-509,General\n520,Sky\n004,Computers\n")
    assert read_captions(path) == {"5": "Science", "50": "General", "52": "Sky", "004": "Computers"}
    for rows, message in [("4,Computers", "line 2: '4' is no topic"), ("500,a\n500,b", "line 3: 500 has a caption")]:
        path.write_text(f"ddc,label\n{rows}\n")
        with pytest.raises(InputError, match=message):
            read_captions(path)
