import gzip
import io
import random

import pytest

from tests.support.samples import SAMPLES, write_file
from topiclink.errors import InputError, LimitError
from topiclink.formats import inputs
from topiclink.formats.detection import Format
from topiclink.formats.inputs import detect_file_format, open_input

GERMAN = "Johann Wolfgang von Goethe reiste über München nach Köln.\r\n"


@pytest.mark.parametrize(
    ("name", "expected_format"),
    [
        ("annif-vocab.tsv", Format.ANNIF_VOCABULARY),
        ("fandom.xml", Format.MEDIAWIKI),
        ("hyphens.txt", Format.TEXT),
        ("lcsh-like.ttl", Format.TURTLE),
        ("mail.eml", Format.EMAIL),
        ("marc-authority.xml", Format.MARCXML),
        ("marc-in-json.jsonl", Format.MARC_JSON),
        ("odd-first-tag.dat", Format.ISO_2709),
        ("page.html", Format.HTML),
        ("text.docx", Format.DOCX),
        ("text.pdf", Format.PDF),
        ("two.mrk", Format.MARC_TEXT),
    ],
)
def test_format_is_detected_with_an_extension_without_one_and_on_stdin(tmp_path, monkeypatch, name, expected_format):
    content = (SAMPLES / name).read_bytes()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    paths = SAMPLES / name, write_file(tmp_path / "export.gz", gzip.compress(content)), "-"
    assert list(map(detect_file_format, paths)) == [expected_format] * 3


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "<p>Oslo</p>"),
        ("a.txt", "From: ida@example.org\nTo: Bo\n\nOslo"),
        ("a", "Note: Oslo\nPlace: Norway\n\nIt is cold."),
        ("a", "<3 Oslo"),
        ("a", "[1] Oslo"),
        ("a", "@book lovers meet in Oslo"),
        ("a", "\x1b[31mOslo\x1b[0m"),
        ("a", ""),
    ],
)
def test_text_that_resembles_another_format_is_detected_as_text(tmp_path, name, content):
    assert detect_file_format(write_file(tmp_path / name, content)) is Format.TEXT


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", (SAMPLES / "two.pica").read_bytes(), "PICA"),
        ("a.dat", "003@ \x1f0111\x1e021A \x1faEinführung\x1e\n", "PICA"),
        ("a.txt", (SAMPLES / "two.ris").read_bytes().decode().encode("utf-16"), "RIS"),
        ("a", "% Exported\n@Book{key,\n title={Oslo}}", "BibTeX"),
        ("a.txt", r"{\rtf1\ansi Oslo}", "RTF"),
        ("a", "From ida@example.org Mon Mar  3 10:15:00 2025\nFrom: ida@example.org\n\nHi", "a mailbox"),
        ("a.7z", b"7z\xbc\xaf\x27\x1c\0\4", "a 7z archive"),
        ("a.csv", b"7z\xbc\xaf\x27\x1c\0\4", "a binary file .application/x-7z"),
        ("a.jsonl", b"\x89PNG\r\n\x1a\n\0\0", "a binary file .image/png"),
        ("a.txt", random.Random(0).randbytes(2000), "a binary file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unsupported_format_is_named_in_the_error(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}: This is {message}"):
        detect_file_format(write_file(tmp_path / name, content))


def test_an_sql_dump_may_hold_binary_keys(tmp_path):
    assert (
        detect_file_format(write_file(tmp_path / "a.sql", b"INSERT INTO a VALUES ('\x03\x06\x01\xdc\x08');"))
        is Format.SQL
    )


def test_stdin_is_streamed(monkeypatch):
    pipe = io.BytesIO(GERMAN.encode("cp1252") * 100_000)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(pipe))
    with open_input("-") as file:
        assert file.text.readline() == GERMAN
        assert pipe.tell() <= 1 << 18


def test_read_bytes_has_a_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "MAX_IN_MEMORY_BYTES", 1_000_000)
    path = write_file(tmp_path / "a.pdf.gz", gzip.compress(bytes(2_000_000)))
    with open_input(path) as file, pytest.raises(LimitError, match="over 1 MB"):
        file.read_bytes()
