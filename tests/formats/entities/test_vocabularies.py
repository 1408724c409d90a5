"""Entities from Annif vocabularies, MeSH and MARC authority records, and SKOS mappings, relations and languages."""

import pytest
from pymarc import Field, Record

from tests.support.dewey import make_field, write_iso2709
from tests.support.samples import SAMPLES, write_file
from topiclink.errors import InputError
from topiclink.formats.entities.reading import detect_declared_language, read_entities
from topiclink.records import EntityRecord

SKOS_PREFIXES = "@prefix skos: <http://www.w3.org/2004/02/skos/core#> . @prefix : <http://ours.example/> .\n"
MESH_RDF = """
@prefix meshv: <http://id.nlm.nih.gov/mesh/vocab#> . @prefix : <http://id.nlm.nih.gov/mesh/> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:D1 a meshv:TopicalDescriptor ; rdfs:label "Neoplasms"@en ; meshv:preferredConcept :M1 ; meshv:concept :M2 .
:M1 a meshv:Concept ; rdfs:label "Neoplasms"@en ; meshv:scopeNote "New growth."@en ; meshv:preferredTerm :T1 .
:M2 a meshv:Concept ; rdfs:label "Cancer"@en ; meshv:scopeNote "Malignant."@en ; meshv:preferredTerm :T2 .
:T1 a meshv:Term ; meshv:prefLabel "Neoplasms"@en ; meshv:altLabel "Neoplasm"@en .
:T2 a meshv:Term ; meshv:prefLabel "Cancer"@en .
:D2 a meshv:TopicalDescriptor ; rdfs:label "[OBSOLETE] Vapours"@en ; meshv:active false .
:D1Q1 a meshv:AllowedDescriptorQualifierPair ; rdfs:label "Neoplasms/surgery"@en .
"""
MESH_XML = """<?xml version="1.0"?>
<!DOCTYPE DescriptorRecordSet SYSTEM "nlmdescriptorrecordset.dtd">
<DescriptorRecordSet LanguageCode="eng"><DescriptorRecord><DescriptorUI>D1</DescriptorUI>
<DescriptorName><String>Neoplasms</String></DescriptorName><ConceptList>
<Concept PreferredConceptYN="Y"><ScopeNote>New growth.
</ScopeNote><TermList><Term><String>Neoplasms</String></Term><Term><String>Neoplasm</String></Term></TermList></Concept>
<Concept PreferredConceptYN="N"><TermList><Term><String>Cancer</String></Term></TermList></Concept>
</ConceptList></DescriptorRecord></DescriptorRecordSet>"""


def read_ids_and_names(path, language=None):
    return [(record.id, record.name) for record in read_entities(path, language)]


def make_authority_record(identifier, *fields, status="n"):
    record = Record(force_utf8=True, leader=f"00000{status}z  a2200000n  4500")
    record.add_field(Field("001", data=identifier), *fields)
    return record


@pytest.mark.parametrize("name", ["annif-vocab.tsv", "annif-vocab.csv"])
def test_annif_vocabulary_is_read(name):
    subjects = [("http://vocab.example/1", "lighthouses"), ("http://vocab.example/2", "ferries")]
    assert list(read_entities(SAMPLES / name)) == [
        EntityRecord(uri, label, url=uri, type="subject") for uri, label in subjects
    ]


def test_language_selects_the_annif_label(tmp_path):
    path = write_file(
        tmp_path / "a.csv", "uri,notation,label_fi,label_en\nurn:1,,majakat,lighthouses\nurn:2,,,\nurn:3,,,oars"
    )
    assert read_ids_and_names(path, "fi") == [("urn:1", "majakat"), ("urn:3", "oars")]
    assert read_ids_and_names(path, "de")[0] == ("urn:1", "lighthouses")


@pytest.mark.parametrize(("name", "content"), [("mesh.ttl", MESH_RDF), ("desc.xml", MESH_XML)], ids=["RDF", "XML"])
def test_mesh_rdf_and_xml_yield_the_same_entity(tmp_path, name, content):
    iri = "http://id.nlm.nih.gov/mesh/D1"
    path = write_file(tmp_path / name, content)
    expected = EntityRecord(iri, "Neoplasms", ("Neoplasm", "Cancer"), "New growth.", iri, "subject")
    assert (list(read_entities(path, "en")), detect_declared_language(path)) == ([expected], "en")


def test_marc_authority_record_is_read():
    (goethe,) = read_entities(SAMPLES / "marc-authority.xml")
    names = "Goethe, Johann Wolfgang von", ("Johann Wolfgang von Goethe",)
    assert goethe == EntityRecord("118540238", *names, "1749-1832", type="person")
    assert goethe.source_location.endswith("marc-authority.xml, line 1")


def test_marc_heading_determines_name_and_type(tmp_path):
    number_fields = (
        make_field("035", "  ", "a(DE-588)4004436-1", "z(DE-588)1-9", "z(DE-588c)2-7"),
        make_field("083", "04", "a684.13"),
    )
    heading_fields = (
        make_field("150", "  ", "aBank", "gMöbel"),
        make_field("450", "  ", "aSitzbank"),
        make_field("677", "  ", "aZum Sitzen"),
    )
    path = write_iso2709(
        tmp_path / "a.mrc",
        make_authority_record("1", make_field("040", "  ", "bger"), *number_fields, *heading_fields),
        make_authority_record("2", make_field("100", "1 ", "aWoolf, Virginia,", "d1882-1941.", "tOrlando")),
        make_authority_record("3", make_field("151", "  ", "aOslo (Norway)", "xHistory")),
        make_authority_record("4", make_field("110", "2 ", "aGone"), status="d"),
    )
    bank, *other_records = read_entities(path)
    url = "https://d-nb.info/gnd/4004436-1"
    names = ("Bank <Möbel>", ("Sitzbank", "Bank"))
    assert bank == EntityRecord("4004436-1", *names, "Zum Sitzen", url, "subject", ("684.13",), former_ids=("1-9",))
    assert [(record.name, record.type) for record in other_records] == [
        ("Orlando", "work"),
        ("Oslo (Norway)--History", "subject"),
    ]
    assert detect_declared_language(path) == "de"


@pytest.mark.parametrize(
    ("name", "message"), [("one-record.mrc", "record 1: This is a bibliographic"), ("text.pdf", "PDF. Give entities")]
)
def test_document_file_is_rejected(name, message):
    with pytest.raises(InputError, match=message):
        read_ids_and_names(SAMPLES / name)


def test_external_mapping_targets_are_skipped(caplog, tmp_path):
    path = write_file(tmp_path / "a.ttl", (SAMPLES / "lcsh-like.ttl").read_bytes())
    assert read_ids_and_names(path, "en") == [("http://ours.example/s1", "Navigation")]
    assert "left out 2 concepts of other vocabularies" in caplog.text


def test_mapping_targets_defined_in_the_file_are_read(tmp_path):
    turtle = """:a skos:prefLabel "a" ; skos:relatedMatch :b, <http://theirs.example/c> . :b skos:prefLabel "b" .
        <http://theirs.example/c> skos:prefLabel "c" ; skos:inScheme <http://theirs.example/> ."""
    assert [name for _, name in read_ids_and_names(write_file(tmp_path / "a.ttl", SKOS_PREFIXES + turtle))] == [
        "a",
        "b",
        "c",
    ]


def test_description_is_read_from_a_node_or_a_general_note(tmp_path):
    turtle = """:a skos:prefLabel "a" ; skos:definition :d . :b skos:prefLabel "b" ; skos:note "Noted" .
        :d <http://www.w3.org/1999/02/22-rdf-syntax-ns#value> "Defined" ."""
    records = read_entities(write_file(tmp_path / "a.ttl", SKOS_PREFIXES + turtle))
    assert [record.description for record in records] == ["Defined", "Noted"]


@pytest.mark.parametrize(
    ("turtle", "language"),
    [
        (':a skos:prefLabel "chêne"@fr-CA, "oak"@en . :b skos:prefLabel "orme"@fr .', "fr"),
        (':a skos:prefLabel "Eiche"@de, "oak"@en .', "en"),
        (':a skos:prefLabel "oak" .', None),
        (
            '<https://d-nb.info/gnd/1-1> <https://d-nb.info/standards/elementset/gnd#preferredNameForTheWork> "A" .',
            "de",
        ),
    ],
)
def test_declared_language_of_rdf(tmp_path, turtle, language):
    assert detect_declared_language(write_file(tmp_path / "a.ttl", SKOS_PREFIXES + turtle)) == language


def test_declared_language_of_sample_files():
    file_names = "lcsh-like.ttl", "annif-vocab.csv", "annif-vocab.tsv", "marc-authority.xml", "titles.csv"
    assert [detect_declared_language(SAMPLES / name) for name in file_names] == ["en", "en", None, None, None]


def test_skos_narrower_is_inverted_and_related_is_read(tmp_path):
    turtle = ':a skos:prefLabel "Ships" ; skos:narrower :b . :b skos:prefLabel "Ferries" ; skos:related :a .'
    ships, ferries = read_entities(write_file(tmp_path / "a.ttl", SKOS_PREFIXES + turtle))
    assert (ships.broader, ferries.broader, ferries.related) == ((), (ships.id,), (ships.id,))


def test_annif_labels_in_other_languages_and_notation_are_read(tmp_path):
    (record,) = read_entities(
        write_file(tmp_path / "a.csv", "uri,notation,label_fi,label_en\nurn:1,62,airot,oars"), "en"
    )
    assert (record.labels, record.columns) == ((("fi", "airot"),), (("notation", "62"),))


def test_marc_see_also_and_equivalent_headings_are_read(tmp_path):
    reference_fields = (
        make_field("550", "  ", "0(DE-101)04", "0(DE-588)4039860-2", "aMöbel", "4obge", "wr"),
        make_field("550", "  ", "wg", "aSeating"),
        make_field("550", "  ", "wh", "aPews"),
        make_field("550", "  ", "aChairs"),
        make_field("750", " 7", "aBancs", "9L:fre"),
    )
    (bench,) = read_entities(
        write_iso2709(
            tmp_path / "a.mrc", make_authority_record("1", make_field("150", "  ", "aBank"), *reference_fields)
        )
    )
    assert (bench.broader, bench.related, bench.labels) == (("4039860-2", "Seating"), ("Chairs",), (("fr", "Bancs"),))


def test_mesh_broader_terms_are_derived_from_tree_numbers(tmp_path):
    records = "".join(
        f"<DescriptorRecord><DescriptorUI>{name}</DescriptorUI><DescriptorName><String>{name}</String></DescriptorName>"
        f"<TreeNumberList><TreeNumber>{number}</TreeNumber></TreeNumberList></DescriptorRecord>"
        for name, number in (("D2", "C04.557"), ("D1", "C04"))
    )
    child, parent = read_entities(
        write_file(tmp_path / "a.xml", f"<DescriptorRecordSet>{records}</DescriptorRecordSet>")
    )
    assert (child.broader, parent.broader) == ((parent.id,), ())
