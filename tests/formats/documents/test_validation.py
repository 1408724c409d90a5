import pytest

from topiclink.errors import InputError
from topiclink.formats.documents.validation import append_title, join_fields, parse_document
from topiclink.records import Document, LinkedDocument, Mention, Span


def test_document_in_the_public_schema_is_parsed():
    mentions = [{"start": 3, "end": 15, "gold": "Q7259"}, {"start": 0, "end": 1, "gold": None}]
    document = parse_document({"id": 7, "text": "📚𐤀 Ada Lovelace", "mentions": mentions, "year": [1843]})
    assert document == Document("📚𐤀 Ada Lovelace", 7, (Span(3, 15), Span(0, 1)), ("Q7259", None), {"year": [1843]})


def test_integral_floats_are_converted_to_integers():
    document = parse_document({"id": 7.0, "text": "Oslo", "mentions": [{"start": 0.0, "end": 4.0, "gold": 12.0}]})
    assert repr(document) == repr(Document("Oslo", 7, (Span(0, 4),), ("12",)))


def test_no_mentions_is_not_the_same_as_an_empty_list():
    assert parse_document({"text": "Oslo"}).mentions is None
    assert parse_document({"text": "Oslo", "mentions": []}).mentions == ()


def test_field_that_conflicts_with_a_result_field_is_renamed():
    document = parse_document({"key": 1, "id": 2, "text": "", "topics": ["sport"], "error": 0}, id_field="key")
    assert (document.id, document.fields) == (1, {"input_id": 2, "input_topics": ["sport"], "input_error": 0})


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("Oslo", "is an object"),
        ({"text": 5}, "not text"),
        ({"text": "\ud83d"}, "surrogate"),
        ({"text": "", "id": [1]}, "neither text nor a whole number"),
        ({"text": "", "size": float("inf")}, "cannot be written as JSON"),
        ({"text": "Oslo", "mentions": "Oslo"}, "not a list"),
        ({"text": "Oslo", "mentions": [{"start": "0", "end": 4}]}, "whole-number offsets"),
        ({"text": "Oslo", "mentions": [{"start": 0, "end": 5}]}, "outside the text"),
        ({"text": "Oslo", "mentions": [{"start": -1, "end": 4}]}, "outside the text"),
        ({"text": "Oslo", "mentions": [{"start": 2, "end": 2}]}, "empty"),
        ({"text": "📚 Oslo.", "mentions": [{"start": 3, "end": 7, "text": "Oslo"}]}, "not bytes or UTF-16"),
        ({"text": "Oslo", "mentions": [{"start": 0, "end": 4, "gold": {}}]}, "not an id or a title"),
    ],
)
def test_invalid_document_is_refused_with_the_cause(value, message):
    with pytest.raises(InputError, match=message):
        parse_document(value)


def test_joined_fields_keep_their_spans_and_the_result_shows_the_text():
    record = Document("", 1, fields={"text": "original"})
    document = join_fields(record, {"title": "Oslo", "lead": "", "body": "In Bonn."})
    assert (document.text, document.parts) == ("Oslo\n\nIn Bonn.", {"title": (0, 4), "body": (6, 14)})
    mentions = Mention(0, 4, "Oslo", None, None), Mention(9, 13, "Bonn", None, None)
    result = LinkedDocument(document, (), mentions).to_dict()
    assert (result["text"], result["input_text"]) == (document.text, "original")
    assert [mention["field"] for mention in result["mentions"]] == ["title", "body"]


def test_a_title_follows_the_text_unless_mentions_are_given():
    record = {"title": "Oslo", "text": "In Bonn."}
    titled = append_title(parse_document(record))
    assert (titled.text, titled.fields) == ("In Bonn.\n\nOslo", record)
    annotated = parse_document({**record, "mentions": [{"start": 3, "end": 7}]})
    assert append_title(annotated) == annotated
