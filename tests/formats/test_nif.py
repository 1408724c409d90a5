import pytest

from tests.support.extraction import READER_SAMPLES
from topiclink.errors import InputError
from topiclink.formats.documents.reading import read_documents
from topiclink.formats.gold import read_gold
from topiclink.formats.nif import NifGraph, parse_entity_iri
from topiclink.records import Entity, LinkedDocument, Mention, Span

ADA = Entity("Q7259", "Ada Lovelace", "https://en.wikipedia.org/wiki/Ada_Lovelace")
TURTLE = (READER_SAMPLES / "emoji.ttl").read_text("utf-8")
CONTEXT_ONLY = "\n".join(TURTLE.splitlines()[:2])
CODE_POINT_TURTLE = TURTLE.replace("beginIndex 9; nif:endIndex 17", "beginIndex 8; nif:endIndex 16")


def test_utf16_offsets_are_converted():
    (document,) = read_documents(READER_SAMPLES / "emoji.ttl")
    assert document.mentions == (Span(8, 16),)


def test_utf16_offsets_in_gold_need_no_repair(tmp_path):
    identity = '<http://www.w3.org/2005/11/its/rdf#taIdentRef> <urn:topiclink:entity:g1>; nif:anchorOf "'
    (tmp_path / "a.ttl").write_text(TURTLE.replace('nif:anchorOf "', identity), "utf-8")
    (gold,) = read_gold(tmp_path / "a.ttl")
    assert (gold.documents[0].mentions, gold.notes) == ((Span(8, 16),), {})


def test_anchor_that_matches_in_neither_unit_is_refused():
    (failure,) = NifGraph.parse(TURTLE.replace('anchorOf "Norvania"', 'anchorOf "Estmark"').encode()).documents
    assert "says 'Estmark'" in failure.error


@pytest.mark.parametrize(
    ("turtle", "expected_start"),
    [(TURTLE, 9), (CODE_POINT_TURTLE, 8), (CONTEXT_ONLY, 9), (CONTEXT_ONLY.replace("endIndex 18", "endIndex 17"), 8)],
    ids=["utf16-anchor", "code-point-anchor", "utf16-length", "code-point-length"],
)
def test_response_uses_the_offset_unit_of_the_request(turtle, expected_start):
    request = NifGraph.parse(turtle.encode())
    (document,) = request.documents
    response = request.serialize_results([LinkedDocument(document, (), (Mention(8, 16, "Norvania", None, None),))])
    assert f'nif:beginIndex "{expected_start}"' in response.decode()
    assert NifGraph.parse(response).documents[0].mentions == (Span(8, 16),)


def test_response_keeps_the_iris_of_the_request():
    request = NifGraph.parse(b"""
        @prefix nif: <http://persistence.uni-leipzig.org/nlp2rdf/ontologies/nif-core#> .
        <urn:doc> a nif:Context ; nif:isString "Ada" .
        <urn:word> nif:referenceContext <urn:doc> ; nif:beginIndex 0 ; nif:endIndex 3 .
    """)
    (document,) = request.documents
    (context,) = NifGraph.parse(
        request.serialize_results([LinkedDocument(document, (), (Mention(0, 3, "Ada", 1.0, ADA),))])
    ).contexts
    assert (document.mentions, context.iri) == (((0, 3),), "urn:doc")
    assert [(phrase.iri, phrase.entities) for phrase in context.phrases] == [("urn:word", ("Ada Lovelace",))]


@pytest.mark.parametrize(("turtle", "message"), [(b"Oslo", "Not valid Turtle"), (b"", "There is no text")])
def test_request_that_is_not_nif_is_refused(turtle, message):
    with pytest.raises(InputError, match=message):
        NifGraph.parse(turtle)


@pytest.mark.parametrize(
    ("iri", "name"),
    [
        ("http://de.dbpedia.org/resource/K%C3%B6ln_Hbf", "Köln Hbf"),
        ("https://en.wikipedia.org/wiki/AC/DC#History", "AC/DC"),
        ("http://www.wikidata.org/entity/Q42", "Q42"),
        ("http://d-nb.info/gnd/4074335-4", "4074335-4"),
        ("https://example.org/oak", "https://example.org/oak"),
        ("http://aksw.org/notInWiki/Bob", None),
        ("http://aksw.org/notInWiki", None),
    ],
)
def test_entity_iri_is_parsed_to_an_id_or_title(iri, name):
    assert parse_entity_iri(iri) == name
