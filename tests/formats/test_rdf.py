import pytest

from tests.support.samples import write_file
from topiclink.errors import InputError, LimitError
from topiclink.formats.dewey_claims import read_claims
from topiclink.formats.documents.reading import read_documents
from topiclink.formats.entities.reading import read_entities
from topiclink.formats.gold import read_gold
from topiclink.formats.nif import NifGraph
from topiclink.formats.rdf import read_triples

DEPTH = 20_000
RDF_XML_TEMPLATE = (
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:a="a:" rdf:version="1.2">{}</rdf:RDF>'
)
READERS = (read_entities, read_documents, read_gold, lambda path: read_claims(path, "gnd"))


def build_nested_turtle(opening, closing, depth=DEPTH):
    return f"<a:s> <a:p> {opening * depth} <a:o> {closing * depth} .\n"


@pytest.mark.parametrize("opening", ["<<( <a:s> <a:p> ", "<<( <a:s> <a:p> # )>>\n"])
@pytest.mark.parametrize("name", ["a.ttl", "a.nt", "a"])
def test_deep_triple_terms_are_refused_by_every_reader(tmp_path, name, opening):
    path = write_file(tmp_path / name, build_nested_turtle(opening, " )>>"))
    for read in (*READERS, lambda path: NifGraph.parse(path.read_bytes())):
        with pytest.raises(LimitError, match="over 1,000 nested triple terms"):
            list(read(path))


@pytest.mark.parametrize(
    ("turtle", "expected_count"),
    [
        (build_nested_turtle("<< <a:s> <a:p> ", " >>"), DEPTH + 1),
        (build_nested_turtle("[ <a:p> ", " ]"), DEPTH + 1),
        (build_nested_turtle("( ", " )"), 2 * DEPTH + 1),
        ("<a:s> <a:p> <a:o> " + "{| <a:p> <a:o> " * DEPTH + " |}" * DEPTH + " .", 2 * DEPTH + 1),
        (build_nested_turtle("<<( <a:s> <a:p> ", " )>>", 2) * DEPTH, DEPTH),
        (build_nested_turtle("<<( <a:s> <a:p> ", " )>>", 1000), 1),
    ],
    ids=["reified", "blank", "list", "annotation", "many shallow", "at the limit"],
)
def test_other_nesting_is_read(tmp_path, turtle, expected_count):
    assert sum(1 for _ in read_triples(write_file(tmp_path / "a.ttl", turtle))) == expected_count


@pytest.mark.parametrize("attribute", ["", ' rdf:parseType="Triple"'])
def test_deep_xml_is_refused(tmp_path, attribute):
    descriptions = f"<rdf:Description><a:p{attribute}>" * DEPTH + "</a:p></rdf:Description>" * DEPTH
    with pytest.raises(InputError, match=r"line 1: The XML is broken.*depth"):
        list(read_triples(write_file(tmp_path / "a.rdf", RDF_XML_TEMPLATE.format(descriptions))))


def test_xml_entity_expansion_is_limited_and_external_entities_are_refused(tmp_path):
    def read_values(name):
        nested_entities = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(11))
        external_entity = f'<!ENTITY external SYSTEM "{write_file(tmp_path / "other.txt", "private").as_uri()}">'
        body = RDF_XML_TEMPLATE.format(f"<rdf:Description><a:p>&{name};</a:p></rdf:Description>")
        path = write_file(
            tmp_path / "a.rdf", f'<!DOCTYPE r [<!ENTITY e0 "ha">{nested_entities}{external_entity}]>{body}'
        )
        return [triple.object.value for triple in read_triples(path)]

    assert read_values("e1") == ["ha" * 10]
    for name in ("e11", "external"):
        with pytest.raises(InputError, match="The XML is broken"):
            read_values(name)


@pytest.mark.parametrize("encoding", ["utf-8", "iso-8859-1", "utf-16"])
def test_a_long_xml_file_gives_every_triple_once(tmp_path, encoding):
    descriptions = "".join(
        f'<rdf:Description rdf:nodeID="n"><a:p>Köln {n}</a:p></rdf:Description>\n' for n in range(9000)
    )
    content = f'<?xml version="1.0" encoding="{encoding}"?>{RDF_XML_TEMPLATE.format(descriptions)}'.encode(encoding)
    triples = list(read_triples(write_file(tmp_path / "a.xml", content)))
    assert [triple.object.value for triple in triples] == [f"Köln {n}" for n in range(9000)]
    assert len({triple.subject for triple in triples}) == 1


def test_expansion_of_a_long_prefix_is_limited():
    turtle = f"@prefix a: <a:{'x' * 200_000}> . <a:s> <a:p> {'a:o,' * 50_000} a:o ."
    with pytest.raises(LimitError, match="expand it over 100 times"):
        NifGraph.parse(turtle.encode())


@pytest.mark.parametrize(
    ("turtle", "message"),
    [
        ("@base <x/> ." * 100_000, "declarations stand in a row"),
        ("bAsE # and\n<x/>" * 100_000, "declarations stand in a row"),
        (f"@base <{'x' * 500_000}/> ." + "PREFIX a: <y>" * 10_000, "declarations stand in a row"),
        ("@base <x/> . <a:s> <a:p> <a:o> ." * 100_000, "base has over 2,000 characters"),
    ],
    ids=["chained", "with comments", "prefixes on a long base", "between triples"],
)
def test_growing_base_iri_is_refused_by_every_reader(tmp_path, turtle, message):
    path = write_file(tmp_path / "a.ttl", turtle)
    for read in READERS:
        with pytest.raises(LimitError, match=f"a.ttl, line .*{message}"):
            list(read(path))


def test_ordinary_declarations_and_texts_about_them_are_read(tmp_path):
    header = "".join(f"@prefix p{n}: <http://example.org/vocabulary/{n}#> .\n" for n in range(1500))
    records = "".join(f"@base <http://example.org/{n}/> . @base <a/> . <s> p7:p <o> .\n" for n in range(20_000))
    text = "The base of a <b>database</b> has a prefix in it. " * 20_000
    *_, last_record, long_text = read_triples(write_file(tmp_path / "a.ttl", f'{header}{records}<s> <p> "{text}" .'))
    assert (last_record.subject.value, long_text.object.value) == ("http://example.org/19999/a/s", text)
