"""Entities from SKOS and GND files in RDF."""

import gzip

import pytest
from pyoxigraph import RdfFormat, parse, serialize

from topiclink.errors import InputError
from topiclink.formats.entities.rdf_authority import GndNotation, read_gnd_notations
from topiclink.formats.entities.reading import read_entities
from topiclink.records import EntityRecord

PREFIXES = """
@prefix : <https://example.org/> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix xl: <http://www.w3.org/2008/05/skos-xl#> .
@prefix dct: <http://purl.org/dc/terms/> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
"""
SKOS_TURTLE = f"""{PREFIXES}
:scheme a skos:ConceptScheme ; skos:prefLabel "Our thesaurus" .
:poison a skos:Concept ; skos:prefLabel "Gift"@de, "poison"@en-GB ; skos:altLabel "toxin"@en .
:venom skos:prefLabel "venom"@en ; dct:isReplacedBy :poison .
:bane skos:prefLabel "bane"@en ; owl:deprecated true .
:poison skos:definition "Harms the body"@en, "Schadet dem Körper"@de ;
    skos:closeMatch <http://dewey.info/class/615.9/e23/> ; skos:relatedMatch <http://dewey.info/class/364/> .
"""
POISON_RECORD = EntityRecord(
    "https://example.org/poison",
    "poison",
    ("toxin",),
    "Harms the body",
    "https://example.org/poison",
    "subject",
    ("615.9",),
    former_ids=("https://example.org/venom",),
    labels=(("de", "Gift"),),
)


@pytest.fixture
def read_content(tmp_path):
    def write_and_read(content, name="our thesaurus.ttl", language="en"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_entities(tmp_path / name, language))

    return write_and_read


@pytest.mark.parametrize(
    ("name", "syntax"),
    [
        ("a.ttl", RdfFormat.TURTLE),
        ("a.nt", RdfFormat.N_TRIPLES),
        ("a.rdf", RdfFormat.RDF_XML),
        ("a.xml", RdfFormat.RDF_XML),
    ],
)
def test_skos_is_read_in_every_rdf_syntax(read_content, name, syntax):
    content = serialize(parse(SKOS_TURTLE, RdfFormat.TURTLE), format=syntax)
    assert read_content(content, name) == read_content(gzip.compress(content), f"{name}.gz") == [POISON_RECORD]


def test_byte_order_mark_is_ignored(read_content):
    assert read_content(SKOS_TURTLE.encode("utf-8-sig")) == [POISON_RECORD]


def test_language_selects_name_aliases_and_description(read_content):
    (record,) = read_content(SKOS_TURTLE, language="de")
    assert (record.name, record.aliases, record.description) == ("Gift", (), "Schadet dem Körper")
    assert read_content(SKOS_TURTLE, language="fr") == [POISON_RECORD]
    assert read_content(SKOS_TURTLE, language=None)[0].aliases == ("Gift", "toxin")


def test_skos_xl_labels_are_resolved(read_content):
    (record,) = read_content(
        PREFIXES + ':l xl:literalForm "oak" . :oak xl:prefLabel :l ; xl:altLabel [ xl:literalForm "Quercus" ] .'
    )
    assert (record.name, record.aliases) == ("oak", ("Quercus",))


def test_invalid_or_unlabelled_rdf_is_rejected(read_content):
    with pytest.raises(InputError, match=r"thesaurus\.ttl, line 7: Not valid Turtle"):
        read_content(PREFIXES + ':oak skos:prefLabel oak" .')
    with pytest.raises(InputError, match="needs resources with a skos:prefLabel"):
        read_content(PREFIXES + ':oak dct:title "oak" .')


def test_every_gnd_sample_yields_its_record(data):
    paths = sorted((data / "formats" / "gnd").glob("*.ttl"))
    records = {record.id: record for path in paths for record in read_entities(path, "de")}
    assert list(records) == [path.stem for path in paths]
    london = records["4074335-4"]
    assert (london.name, london.type, london.former_ids) == ("London", "place", ("1005809-6",))
    assert london.aliases.count("Londinium") == 1
    assert (records["4128319-3"].type, records["4128319-3"].ddc) == ("subject", ("373.11",))


def test_gnd_persons_get_aliases_in_direct_order(data):
    records = list(read_entities(data / "formats" / "gnd" / "no-ddc.nt", "de"))
    assert [record.type for record in records] == ["person"] * 5
    assert (records[0].name, records[0].aliases[1]) == ("Bach, Michaela", "Michaela Bach")


def test_gnd_notations_include_their_determinacy(data):
    notations = read_gnd_notations(data / "formats" / "gnd" / "4074335-4.ttl")
    assert list(notations) == [GndNotation("4074335-4", "2--421", 4)]
