import csv
import io
import json

import pytest
from pyoxigraph import RdfFormat, parse

from topiclink.formats import results
from topiclink.formats.documents.validation import append_title
from topiclink.formats.gold import read_gold
from topiclink.records import Document, Entity, Failure, LinkedDocument, Mention

ADA = Entity("Q7259", "Ada Lovelace", "https://en.wikipedia.org/wiki/Ada_Lovelace")
TEXT = '📚𐤀 Ada Lovelace met "Bob" \\\r\n\u2028'
LINKED = LinkedDocument(
    Document(TEXT, "d 1", fields={"year": 1843, "start": "May", "note": "a\u2028b"}),
    (),
    (Mention(3, 15, "Ada Lovelace", 0.75, ADA), Mention(21, 24, "Bob", 0.1, None)),
)
EMPTY = LinkedDocument(Document("", 2, fields={"shelf": "B"}), (), ())
FAILED = Failure("x", 'line 3:\n"bad"')


def write_to_string(write, *linked_documents):
    stream = io.StringIO(newline="")
    write(stream, linked_documents)
    return stream.getvalue()


def test_json_lines_has_one_line_per_document():
    lines = write_to_string(results.write_links_jsonl, LINKED, FAILED).splitlines()
    assert list(map(json.loads, lines)) == [LINKED.to_dict(), {"id": "x", "error": FAILED.error}]


def test_csv_has_one_row_per_mention_and_keeps_every_document_and_field():
    text = write_to_string(results.write_links_csv, FAILED, LINKED, EMPTY).removeprefix("\ufeff")
    rows = [{name: cell for name, cell in row.items() if cell} for row in csv.DictReader(io.StringIO(text, newline=""))]
    input_cells = {"id": "d 1", "year": "1843", "input_start": "May", "note": "a\u2028b"}
    entity_cells = {"entity_id": "Q7259", "entity_title": "Ada Lovelace", "entity_url": ADA.url}
    assert rows == [
        {"id": "x", "error": FAILED.error},
        {**input_cells, "start": "3", "end": "15", "text": "Ada Lovelace", "confidence": "0.75", **entity_cells},
        {**input_cells, "start": "21", "end": "24", "text": "Bob", "confidence": "0.1"},
        {"id": "2", "other_fields": '{"shelf": "B"}'},
    ]


@pytest.mark.parametrize(
    "entity",
    [Entity("our <id> 7", "A"), Entity("118640445", "A", "https://d-nb.info/gnd/118640445"), Entity("Q1", "Custom")],
)
def test_nif_is_valid_and_reads_back_as_gold(tmp_path, entity):
    linked = LinkedDocument(LINKED.document, (), (Mention(3, 15, "Ada Lovelace", 0.75, entity), LINKED.mentions[1]))
    turtle = write_to_string(results.write_links_nif, linked, FAILED, linked)
    confidences = [
        triple for triple in parse(turtle, RdfFormat.TURTLE) if triple.predicate.value.endswith("taConfidence")
    ]
    assert [triple.object.value for triple in confidences] == ["0.75"] * 2
    (tmp_path / "a.ttl").write_bytes(turtle.encode())
    (gold,) = read_gold(tmp_path / "a.ttl")
    assert gold.documents == [Document(TEXT, "d 1", ((3, 15), (21, 24)), (entity.id, None))] * 2


@pytest.mark.parametrize(
    ("entity", "iri"),
    [
        (ADA, ADA.url),
        (
            Entity("Q1", "A", "https://de.wikipedia.org/wiki/K%C3%B6ln_%26_Co%3F"),
            "https://de.wikipedia.org/wiki/Köln_&_Co%3F",
        ),
        (Entity("4074335-4", "A", "https://d-nb.info/gnd/4074335-4"), "http://d-nb.info/gnd/4074335-4"),
        (Entity("Q42", "A", "https://www.wikidata.org/wiki/Q42"), "http://www.wikidata.org/entity/Q42"),
    ],
)
def test_nif_uses_the_entity_iris_that_gerbil_recognises(entity, iri):
    turtle = write_to_string(
        results.write_links_nif, LinkedDocument(Document("Ada"), (), (Mention(0, 3, "Ada", 1, entity),))
    )
    triples = parse(turtle, RdfFormat.TURTLE)
    assert [triple.object.value for triple in triples if triple.predicate.value.endswith("taIdentRef")] == [iri]


def test_csv_has_a_joined_text_only_in_the_first_row():
    document = append_title(Document("Ada", 1, fields={"title": "Bob"}))
    linked = LinkedDocument(document, (), (Mention(0, 3, "Ada", 1, None), Mention(5, 8, "Bob", 1, None)))
    rows = list(csv.DictReader(io.StringIO(write_to_string(results.write_links_csv, linked))))
    assert [(row["text_field"], row["document_text"]) for row in rows] == [("text", "Ada\n\nBob"), ("title", "")]
    assert "input_text" not in rows[0]
