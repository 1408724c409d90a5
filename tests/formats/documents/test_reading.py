import json

import pytest

from tests.support.samples import SAMPLES, write_file
from topiclink.errors import InputError, LimitError
from topiclink.formats.documents.reading import read_documents
from topiclink.formats.documents.validation import parse_document
from topiclink.formats.explicit_encoding import use_encoding
from topiclink.records import MAX_CHARACTERS, MAX_MENTIONS, Document, Failure, Span


@pytest.fixture
def read_content(tmp_path):
    def read_content(name, content, **options):
        return list(read_documents(write_file(tmp_path / name, content), **options))

    return read_content


def test_text_length_and_mention_count_are_limited(read_content):
    assert len(read_content("book.txt", "a" * MAX_CHARACTERS)[0].text) == MAX_CHARACTERS
    assert "more than 20,000,000 characters" in read_content("book.txt", "a" * (MAX_CHARACTERS + 1))[0].error
    with pytest.raises(LimitError, match="more than 1,000,000 mentions"):
        parse_document({"text": "a", "mentions": [{"start": 0, "end": 1}] * (MAX_MENTIONS + 1)})


def test_cell_may_hold_millions_of_characters(read_content):
    assert len(read_content("a.csv", "text\n" + "a" * 5_000_000)[0].text) == 5_000_000


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_text_file_keeps_its_line_ends(read_content, encoding):
    assert read_content("a.txt", "Köln,\r\nBonn".encode(encoding)) == [Document("Köln,\r\nBonn", "a.txt")]


def test_missing_ids_are_generated_and_failures_keep_their_position(read_content):
    first, syntax_failure, type_failure, last = read_content(
        "a.jsonl", '{"text": "a"}\n{\n{"id": "x", "text": 1}\n{"text": ""}\n'
    )
    assert (first, last) == (Document("a", 1), Document("", 4))
    assert (syntax_failure.id, type_failure.id) == (None, "x")
    assert "a.jsonl, line 2" in syntax_failure.error
    assert "a.jsonl, line 3" in type_failure.error
    assert read_content("a.jsonl", '{"text": "a"}', generate_ids=False) == [Document("a")]


def test_table_with_custom_column_names_and_spans(read_content):
    table = 'Nr;Body;Mentions;Shelf\n007;In Oslo;"[{""start"": 3, ""end"": 7}]";A\n008;Bonn;;\n'
    assert read_content("a.csv", table, text_fields=["body"], id_field="nr") == [
        Document("In Oslo", "007", (Span(3, 7),), fields={"Shelf": "A"}),
        Document("Bonn", "008", fields={"Shelf": ""}),
    ]
    with pytest.raises(InputError, match="No header row with 'body', 'key'"):
        read_content("a.csv", table, text_fields=["body"], id_field="key")


def test_text_is_optional_in_a_record_with_a_title(read_content, caplog):
    expected = Document("", 1, fields={"title": "Optik"})
    assert read_content("a.csv", "title\nOptik\n", include_title=False) == [expected]
    titled, failure = read_content("a.jsonl", '{"title": "Optik", "text": null}\n{"year": 1}', include_title=False)
    assert titled == expected
    assert "line 2: No field 'text'" in failure.error
    assert read_content("b.csv", "id,title,body\n1,Optik,Licht\n")[0].text == "Optik"
    assert "b.csv, line 2 has no field 'text'" in caplog.text


ASTRONOMY_TITLE = "Stars and planets of the solar system : an introduction to astronomy"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "excel-1252.csv",
            {"1": "Johann Wolfgang von Goethe reiste über München nach Köln. Später lebte er in Weimar."},
        ),
        (
            "quotes.tsv",
            {"1": '"We will go to Alabama.', "2": "Apollo is next.", "3": 'Then Aristotle."', "4": "He left Alaska."},
        ),
        ("titles.csv", {"1": "Nichts.\n\nReise nach Berlin", "2": "Weimar im Bild"}),
        ("one-record.mrc", {"b1": ASTRONOMY_TITLE}),
        ("marc-in-json.jsonl", {"b1": ASTRONOMY_TITLE}),
        ("two.mrk", {"b1": ASTRONOMY_TITLE, "b2": "Organic chemistry : acids, alkanes and their reactions"}),
        ("odd-first-tag.dat", {"b0": ASTRONOMY_TITLE, "b1": ASTRONOMY_TITLE, "b2": ASTRONOMY_TITLE}),
        ("latin1.mrc", {"c2": "Einführung in die Größenlehre"}),
        ("cp1251.mrc", {"c1": "Звёзды и планеты"}),
    ],
)
def test_sample_gives_one_document_per_record(name, expected):
    assert [(document.id, document.text) for document in read_documents(SAMPLES / name)] == list(expected.items())


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("two.pica", "PICA"),
        ("two.ris", "RIS"),
        ("unimarc.mrc", "UNIMARC"),
        ("fandom.xml", "a MediaWiki export. Give documents"),
        ("marc-authority.xml", "a MARC authority record"),
    ],
)
def test_a_sample_that_holds_no_documents_is_refused_by_name(name, message):
    with pytest.raises(InputError, match=f"This is {message}"):
        list(read_documents(SAMPLES / name))


def test_the_anchor_of_a_nif_phrase_is_checked():
    (failure,) = read_documents(SAMPLES / "shifted.ttl")
    assert "says 'Angola', but 3-9 is 'ngola '" in failure.error


def test_several_text_fields_are_joined_and_one_is_read_alone(read_content):
    record = '{"Title": "Oslo", "body": "In Bonn."}\n'
    joined, failure = read_content(
        "a.jsonl", record + record.replace("}", ', "mentions": []}'), text_fields=["title", "body"]
    )
    assert (joined.text, joined.fields) == ("Oslo\n\nIn Bonn.", json.loads(record))
    assert 'line 2: "mentions" count in one field' in failure.error
    assert read_content("a.csv", "title,text\nOslo,Bonn", text_fields=["text"]) == [
        Document("Bonn", 1, fields={"title": "Oslo"})
    ]


@pytest.mark.parametrize("value", [["@ida"], "@ida", "12", 12, [{"user": "ida"}], {"users": []}])
def test_a_field_mentions_without_spans_passes_through(read_content, value):
    record = json.dumps({"text": "Oslo", "mentions": value})
    assert read_content("a.jsonl", record) == [Document("Oslo", 1, fields={"input_mentions": value})]


@pytest.mark.parametrize("spans", [[[0, 4]], [{"start": 0}], {"start": 0, "end": 4}, "[{'start': 0, 'end': 4}]"])
def test_malformed_spans_are_reported(read_content, spans):
    assert '"start": 9' in read_content("a.jsonl", json.dumps({"text": "Oslo", "mentions": spans}))[0].error


def test_records_are_recognised_without_an_extension(read_content):
    long_text = "a" * 5000
    assert read_content("a", json.dumps({"text": long_text}) + '\n{"text": "b"}') == [
        Document(long_text, 1),
        Document("b", 2),
    ]
    assert read_content("a.txt", "ID\tText\r\nd\tOslo\r\n".encode("utf-16")) == [Document("Oslo", "d")]
    assert read_content("a", "{Oslo}, text") == [Document("{Oslo}, text", "a")]


def test_directory_is_read_in_order_with_a_failure_for_each_unreadable_file(tmp_path):
    (tmp_path / "b").mkdir()
    files = {
        "c.jsonl": b'{"id": "c", "text": "C"}',
        "b/x.txt": b"B",
        "a.csv": b"1,2",
        "d.txt": b"\x89PNG\r\n\x1a\n",
        ".git": b"",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    results = list(read_documents(tmp_path))
    assert [(result.id, isinstance(result, Failure)) for result in results] == [
        ("a.csv", True),
        ("b/x.txt", False),
        ("c", False),
        ("d.txt", True),
    ]
    assert "image/png" in results[-1].error


def test_empty_directory_and_missing_file_are_errors(tmp_path):
    with pytest.raises(InputError, match="has no files"):
        list(read_documents(tmp_path))
    with pytest.raises(InputError, match="no such file"):
        list(read_documents(tmp_path / "a.txt"))


def test_record_needs_only_one_of_several_text_fields(read_content, caplog):
    records = '{"title": "Oslo"}\n{"body": "Bonn"}\n{"title": "Rom", "body": null}\n{"year": 1}'
    *documents, failure = read_content("a.jsonl", records, text_fields=["title", "body"])
    table = read_content("a.csv", "title,body\nOslo,\n,Bonn\nRom,", text_fields=["title", "body"])
    assert [(document.text, document.parts) for document in documents] == [
        (document.text, document.parts) for document in table
    ]
    assert [document.text for document in documents] == ["Oslo", "Bonn", "Rom"]
    assert "line 4: No field 'title'" in failure.error
    assert not caplog.text


def test_a_misspelt_text_field_is_named(read_content, caplog):
    read_content("a.jsonl", '{"title": "Oslo", "body": "Bonn"}', text_fields=["title", "bdoy"])
    assert "a.jsonl: no record has the field 'bdoy'" in caplog.text
    with pytest.raises(InputError, match="No header row with 'title', 'bdoy'"):
        read_content("a.csv", "title,body\nOslo,Bonn", text_fields=["title", "bdoy"])


def test_undecodable_byte_fails_only_its_record_and_is_reported_with_its_line(read_content):
    content = "id,text\n1,Köln\n2,it's\n3,Łódź\n".encode().replace(b"'", b"\x92")
    with use_encoding("utf-8"):
        first, row_failure, last = read_content("a.csv", content)
    assert (first.text, last.text) == ("Köln", "Łódź")
    (file_failure,) = read_content("a.txt", content.removeprefix(b"id,text"))
    assert all("line 3: " in failure.error and "`encoding`" in failure.error for failure in (row_failure, file_failure))
    for name in ("a.html", "a.md"):
        with pytest.raises(InputError, match=r"line 3: .*`encoding`"):
            read_content(name, content)
