"""How the commands read document files and entity files."""

import csv
import io
import json
import subprocess
import sys
import unicodedata
from functools import partial
from pathlib import Path

import pytest
import typer

from tests.support.kbs import build_entity_kb, build_kb, search_top_id
from tests.support.samples import SAMPLES, write_file
from topiclink import Linker
from topiclink.cli.main import app
from topiclink.errors import InputError
from topiclink.formats.nif import NifGraph
from topiclink.text.words import split_words

ENTITY_CSV = 'id,name,aliases,ddc\n007,Gödel machine,Gödel engine|GM,004\n008,"Woolf, Virginia",,823.912\n'
DOCUMENT_CSV = 'id,text,shelf\n01,"We left Köln, for Oslo.",A\n02,Nothing here.,B\n'


def encode_like_excel(table, delimiter, encoding):
    """Encode the CSV text `table` as an Excel export with a title row, a blank row and capitalised column names."""
    header, *rows = csv.reader(io.StringIO(table))
    title_row = ["Export of May", *[""] * len(header[1:])]
    capitalised_header = [*map(str.title, header[:2]), *header[2:]]
    stream = io.StringIO(newline="")
    csv.writer(stream, delimiter=delimiter).writerows([title_row, [], capitalised_header, *rows])
    return stream.getvalue().encode(encoding)


for_every_excel_format = pytest.mark.parametrize(
    ("name", "delimiter", "encoding"),
    [("a.CSV", ";", "utf-8-sig"), ("a.txt", "\t", "utf-16")],
    ids=["CSV", "Unicode"],
)


@pytest.fixture(scope="module")
def run_link(cli, tmp_path_factory):
    """A function that runs `topiclink link` on a KB of three entities."""
    directory = tmp_path_factory.mktemp("cities")
    build_entity_kb(directory, [("oslo", "Oslo"), ("cologne", "Köln"), ("=1+1", "Formula One")])
    return partial(cli, "link", "--kb", directory / "kb", "--strategy", "prior")


def parse_records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def get_links(record):
    """Return the start offset and entity id of each linked mention."""
    return [(mention["start"], mention["entity"]["id"]) for mention in record["mentions"] if mention["entity"]]


def test_plain_text_on_stdin_is_one_document(run_link):
    (record,) = parse_records(run_link(input="📚 We left Köln\nfor Oslo."))
    assert get_links(record) == [(10, "cologne"), (19, "oslo")]


def test_workers_keep_order_ids_and_fields_around_an_invalid_record(run_link):
    lines = [
        json.dumps({"key": f"d{index}", "body": " " * (index % 7) + "Oslo", "tags": [index]}) for index in range(450)
    ]
    lines[300] = '{"key": "broken", "body": 5}'
    result = run_link("--text-field", "body", "--id-field", "key", "--workers", 2, input="\n".join(lines), status=1)
    results = parse_records(result)
    failure = results.pop(300)
    assert (failure["id"], failure["error"][:15]) == ("broken", "stdin, line 301")
    assert failure["error"] in result.stderr
    expected = [(f"d{index}", [index], [(index % 7, "oslo")]) for index in range(450) if index != 300]
    assert [(record["id"], record["tags"], get_links(record)) for record in results] == expected


def test_directory_is_linked_to_nif(run_link, tmp_path):
    (tmp_path / "b.txt").write_text("📚 Oslo", "utf-8")
    (tmp_path / "a.csv").write_text(DOCUMENT_CSV, "utf-8")
    contexts = NifGraph.parse(run_link("--input", tmp_path, "--format", "nif").stdout.encode()).contexts
    assert [context.id for context in contexts] == ["01", "02", "b.txt"]
    assert [(phrase.span, phrase.entities) for phrase in contexts[2].phrases] == [((2, 6), ("oslo",))]


def test_csv_output_escapes_formulas(run_link):
    output = run_link("--format", "csv", input=json.dumps({"id": "@a", "text": "Formula One", "note": "-1+1"})).stdout
    (row,) = csv.DictReader(io.StringIO(output.removeprefix("\ufeff")))
    assert (row["id"], row["note"], row["entity_id"]) == ("'@a", "'-1+1", "'=1+1")


@for_every_excel_format
def test_documents_exported_by_excel_are_read(run_link, tmp_path, name, delimiter, encoding):
    (tmp_path / name).write_bytes(encode_like_excel(DOCUMENT_CSV, delimiter, encoding))
    output_records = parse_records(run_link("--input", tmp_path / name))
    results = [(record["id"], record["shelf"], get_links(record)) for record in output_records]
    assert results == [("01", "A", [(8, "cologne"), (18, "oslo")]), ("02", "B", [])]


@for_every_excel_format
def test_entities_exported_by_excel_are_read(cli, tmp_path, name, delimiter, encoding):
    (tmp_path / name).write_bytes(encode_like_excel(ENTITY_CSV, delimiter, encoding))
    cli("index", tmp_path / name, "--kb", tmp_path / "kb", "--workers", 1)
    linker = Linker.open(tmp_path / "kb")
    entities = [linker.search(query)[0].entity for query in ("Gödel engine", "Virginia Woolf")]
    assert [(entity.id, entity.title, [topic.ddc for topic in entity.topics]) for entity in entities] == [
        ("007", "Gödel machine", ["004"]),
        ("008", "Woolf, Virginia", ["823"]),
    ]


def test_encoding_is_detected_or_set_explicitly(cli, run_link, tmp_path):
    result = run_link("--input", SAMPLES / "excel-1252.csv")
    assert get_links(parse_records(result)[0]) == [(52, "cologne")]
    assert "read as cp1252" in result.stderr
    build_entity_kb(tmp_path, [("oslo", "Oslo")])
    greek_file = write_file(tmp_path / "a.csv", "id,name\n1,Ηa".encode("cp1253"))
    cli("add", greek_file, "--kb", tmp_path / "kb", "--encoding", "cp1253")
    assert Linker.open(tmp_path / "kb").search("Ηa")[0].entity.title == "Ηa"


def test_result_includes_the_text_that_its_offsets_refer_to(run_link, tmp_path):
    write_file(tmp_path / "a.html", "<style>p {font: Oslo}</style><p>To <b>K&ouml;ln</b>.")
    write_file(tmp_path / "b.jsonl", '{"title": "Köln", "text": "To Oslo."}\n{"text": "To Oslo."}')
    page, titled, plain = parse_records(run_link("--input", tmp_path))
    assert (page["text"], get_links(page)) == ("To Köln.", [(3, "cologne")])
    assert (titled["text"], get_links(titled)) == ("To Oslo.\n\nKöln", [(3, "oslo"), (10, "cologne")])
    assert "text" not in plain


def test_two_text_fields_are_both_linked(run_link):
    result = run_link("--text-field", "title", "--text-field", "body", input='{"title": "Köln", "body": "Oslo"}')
    (record,) = parse_records(result)
    linked_fields = [(mention["field"], mention["entity"]["id"]) for mention in record["mentions"]]
    assert linked_fields == [("title", "cologne"), ("body", "oslo")]


def test_deeply_nested_record_fails_alone_on_two_workers(run_link):
    lines = ['{"text": "Oslo", "tags": ' + "[" * depth + "]" * depth + "}" for depth in [100] * 300 + [600, 1]]
    results = parse_records(run_link("--workers", 2, input="\n".join(lines), status=1))
    assert "line 301: A field is nested more than 100 deep" in results.pop(300)["error"]
    assert list(map(get_links, results)) == [[(0, "oslo")]] * 301


@pytest.mark.parametrize("uses_stdin", [False, True])
def test_appending_to_the_input_is_refused(tmp_path, uses_stdin):
    build_entity_kb(tmp_path, [("oslo", "Oslo")])
    path = write_file(tmp_path / "a.jsonl", '{"text": "Oslo"}\n')
    executable = Path(sys.executable).with_name("topiclink")
    command = [executable, "link", "--kb", tmp_path / "kb", "--input", "-" if uses_stdin else path]
    with path.open("rb") as source, path.open("ab") as output:
        result = subprocess.run(command, stdin=source, stdout=output, stderr=subprocess.PIPE, text=True, timeout=60)
    assert (result.returncode, path.read_text()) == (1, '{"text": "Oslo"}\n')
    assert "would be read back" in result.stderr


@pytest.mark.parametrize(
    ("text", "clean_text"),
    [
        ((SAMPLES / "hyphens.txt").read_text("utf-8"), "They moved to Massachusetts and then to California."),
        (unicodedata.normalize("NFD", "Émile Zola left São Paulo for Köln."), "Émile Zola left São Paulo for Köln."),
    ],
)
def test_hyphenated_and_decomposed_text_links_like_clean_text(tmp_path, text, clean_text):
    names = [name for name in ("Massachusetts", "California", "Émile Zola", "São Paulo", "Köln") if name in clean_text]
    linker = build_entity_kb(tmp_path, [(name, name) for name in names])
    mentions = linker.link(text).mentions
    expected_mentions = linker.link(clean_text).mentions
    assert [mention.entity.id for mention in mentions] == names
    assert [mention.confidence for mention in mentions] == [mention.confidence for mention in expected_mentions]
    assert [split_words(text[mention.start : mention.end]) for mention in mentions] == list(map(split_words, names))


def test_index_accepts_authority_files_and_names_an_unsupported_format(tmp_path):
    linker = build_kb(tmp_path, SAMPLES / "marc-authority.xml", SAMPLES / "annif-vocab.tsv", vectors=False)
    assert [search_top_id(linker, name) for name in ("Johann Wolfgang von Goethe", "ferries")] == [
        "118540238",
        "http://vocab.example/2",
    ]
    with pytest.raises(InputError, match=r"This is a Word document\. Give a MediaWiki export"):
        build_kb(tmp_path / "other", SAMPLES / "text.docx")


@pytest.mark.parametrize(
    "name",
    ["link", "index", "add", "eval", "train vectors", "train ranker"]
    + [f"ddc {subcommand}" for subcommand in ("train", "classify", "review", "eval", "corpus", "expand", "apply")],
)
def test_every_command_that_reads_text_files_accepts_an_encoding(name):
    command = typer.main.get_command(app)
    for word in name.split():
        command = command.commands[word]
    assert ["--encoding"] in [parameter.opts for parameter in command.params]
