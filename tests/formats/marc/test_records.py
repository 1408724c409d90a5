"""Reading, editing and writing MARC records: content, Dewey numbers, headings, encodings and syntaxes."""

import unicodedata
from dataclasses import replace

import pymarc
import pytest

from tests.support.dewey import make_field, make_marc_record, write_iso2709
from tests.support.samples import SAMPLES, write_file
from topiclink.errors import InputError
from topiclink.formats.explicit_encoding import use_encoding
from topiclink.formats.labelled import read_labelled
from topiclink.formats.marc import dewey_fields, heading_fields
from topiclink.formats.marc.content_fields import to_heading_labelled_record, to_labelled_record
from topiclink.formats.marc.files import read_marc, write_marc
from topiclink.formats.marc.provenance import CataloguingStyle
from topiclink.formats.marc.subject_groups import find_group_for_prefix
from topiclink.notation import Topic
from topiclink.records import Entity, Subject

ASTRONOMY_TOPIC = Topic("52", 0.91, "predicted")


def write_prediction(record, topic, **style):
    dewey_fields.write_prediction(record, topic, CataloguingStyle(**style))


def write_decision(record, *dewey_numbers, **style):
    dewey_fields.write_decision(record, dewey_numbers, CataloguingStyle(**style))


def format_source_fields(record, *tags):
    """Return the fields with `tags` in the record's source, as mnemonic text up to any $d."""
    return [str(field).partition("$d")[0] for field in pymarc.Record(record.source).get_fields(*tags)]


def write_and_read_record(tmp_path, *fields):
    return next(read_marc(write_iso2709(tmp_path / "in.mrc", make_marc_record("1", "Planets", *fields))))


def get_number_fields(record):
    """Return the tag, first indicator, $8 and $a of each 082, 083 and 883 in the record's source."""
    fields = pymarc.Record(record.source).get_fields("082", "083", "883")
    return [(field.tag, field.indicator1, field.get("8"), field.get("a")) for field in fields]


def test_title_summary_and_subjects_are_read(tmp_path):
    subject_fields = [
        make_field("650", " 7", "0(DE-588)4046212-2", "aPlanet", "xOrbits", "2gnd"),
        make_field("653", "  ", "a(Produktform (spezifisch))PDF", "a(thesoz)Raumfahrt", "aPlanet"),
    ]
    record = to_labelled_record(write_and_read_record(tmp_path, make_field("520", "  ", "aA tour."), *subject_fields))
    assert (record.id, record.title, record.text) == ("1", "Planets", "A tour.\nPlanet; Orbits; Raumfahrt")
    assert record.categories == ("4046212-2",)


def test_title_inside_an_sru_response_is_normalized(tmp_path):
    title = unicodedata.normalize("NFD", "\x98Die\x9c Gemüseküche /")
    record_xml = pymarc.record_to_xml(make_marc_record("1", title), namespace=True).decode()
    path = tmp_path / "sru.xml"
    sru_records = f"<record><recordData>{record_xml}</recordData></record>" * 2
    path.write_text(f'<response xmlns="http://www.loc.gov/zing/srw/"><records>{sru_records}</records></response>')
    assert [(record.title, record.text) for record in read_labelled(path)] == [("Die Gemüseküche", "")] * 2


def test_only_manually_assigned_numbers_are_labels(tmp_path):
    record = write_and_read_record(
        tmp_path,
        make_field("082", "04", "a523.4"),
        make_field("082", "04", "81\\p", "a611"),
        make_field("082", "04", "82\\p", "a612"),
        make_field("082", "04", "811\\u", "813\\p", "a613"),
        make_field("083", "0 ", "812\\p", "a512.7"),
        make_field("083", "0 ", "z2", "a431"),
        make_field("083", "7 ", "a943", "a230", "aB", "223sdnb"),
        make_field("883", "0 ", "81\\p"),
        make_field("883", "1 ", "82\\p"),
        make_field("883", "2 ", "812\\p"),
        make_field("883", "2 ", "813\\p"),
    )
    assert to_labelled_record(record).ddc == ("523.4", "613", "512.7", "940-949", "200-299", "B")


def test_prediction_is_added_to_a_manual_number_with_an_unused_link_number(tmp_path):
    record = write_and_read_record(
        tmp_path, make_field("082", "04", "a611"), make_field("650", " 0", "84\\p", "aStars")
    )
    write_prediction(record, ASTRONOMY_TOPIC)
    added_fields = [("083", "0", "5\\p", "520"), ("883", "0", "5\\p", "topiclink 520-529")]
    assert get_number_fields(record) == [("082", "0", None, "611"), *added_fields]
    assert record.fields[-1].get("c") == "0.910"
    assert to_labelled_record(record).ddc == ("611",)


def test_prediction_is_replaced_and_removed(tmp_path):
    record = write_and_read_record(tmp_path)
    original_source = record.source
    write_prediction(record, ASTRONOMY_TOPIC)
    write_prediction(record, Topic("004", 0.9, "predicted"))
    assert get_number_fields(record) == [("082", "0", "1\\p", "004"), ("883", "0", "1\\p", "topiclink 004-004")]
    write_prediction(record, None)
    assert record.source == original_source


def test_manually_edited_prediction_is_retained(tmp_path):
    record = write_and_read_record(
        tmp_path, make_field("082", "04", "81\\p", "a523.4"), make_field("883", "0 ", "81\\p", "atopiclink 520-529")
    )
    write_prediction(record, ASTRONOMY_TOPIC)
    assert get_number_fields(record)[:2] == [("082", "0", "1\\p", "523.4"), ("083", "0", "2\\p", "520")]


def test_decision_replaces_a_prediction_persists_and_is_a_label(tmp_path):
    record = write_and_read_record(tmp_path)
    write_prediction(record, ASTRONOMY_TOPIC)
    write_decision(record, "523.2")
    write_decision(record, "523.4")
    write_prediction(record, None)
    assert get_number_fields(record) == [("082", "0", "1\\p", "523.4"), ("883", "2", "1\\p", "topiclink review 523.4")]
    assert to_labelled_record(record).ddc == ("523.4",)


@pytest.mark.parametrize(
    ("prefix", "style", "expected"),
    [
        ("523", {"agency": "DE-101", "edition": "23/ger"}, r"=082  04$81\p$a523$qDE-101$223/ger"),
        ("523", {"edition": "15"}, r"=082  14$81\p$a523$215"),
        ("523", {"edition": "5/nor"}, r"=082  74$81\p$a523$25/nor"),
        ("005", {"use_subject_groups": True}, r"=082  74$81\p$a004$223sdnb"),
        ("6", {}, r"=083  0\$81\p$a600$c699$223"),
    ],
)
def test_prediction_is_written_in_the_cataloguing_style_and_removed(tmp_path, prefix, style, expected):
    record = write_and_read_record(tmp_path)
    original_source = record.source
    write_prediction(record, Topic(prefix, 0.9, "predicted"), **style)
    assert format_source_fields(record, "082", "083") == [expected]
    assert record.fields[-1].get("q") == style.get("agency")
    write_prediction(record, None)
    assert record.source == original_source


def test_code_with_a_subfield_delimiter_is_rejected():
    with pytest.raises(InputError, match="no code"):
        CataloguingStyle(agency="DE\x1fa1")


def test_subject_group_is_found_only_if_it_contains_the_whole_prefix():
    expected_groups = {
        "52": "520",
        "17": "100",
        "658": "650",
        "355": "355",
        "626": "624",
        "62": None,
        "621": None,
        "6": None,
    }
    assert {prefix: find_group_for_prefix(prefix) for prefix in expected_groups} == expected_groups


def test_decision_with_several_numbers_writes_one_main_number(tmp_path):
    record = write_and_read_record(tmp_path)
    write_decision(record, "621.38", "523.4", use_subject_groups=True)
    assert [(tag, number) for tag, _, _, number in get_number_fields(record)[:2]] == [("082", "621.3"), ("083", "520")]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ([], True),
        ([make_field("082", "04", "a523.4")], False),
        ([make_field("082", "04", "a611")], False),
        ([make_field("082", "04", "a[Fic]")], True),
        ([make_field("082", "74", "a520", "223sdnb")], True),
        ([make_field("082", "74", "a610", "223sdnb")], False),
        ([make_field("082", "04", "81\\p", "a611"), make_field("883", "0 ", "81\\p")], True),
        ([make_field("082", "04", "81\\p", "a523.2"), make_field("883", "0 ", "81\\p")], False),
    ],
)
def test_is_informative_prediction(tmp_path, fields, expected):
    assert (
        dewey_fields.is_informative_prediction(write_and_read_record(tmp_path, *fields), Topic("523", 0.9, "predicted"))
        == expected
    )


@pytest.mark.parametrize(
    ("entity", "expected"),
    [
        (
            Entity("4004436-1", "Bank <Möbel>"),
            r"=650  \7$81\p$0(DE-588)4004436-1$0https://d-nb.info/gnd/4004436-1$aBank$gMöbel$2gnd",
        ),
        (
            Entity("http://id.loc.gov/authorities/subjects/sh1", "Stars--Maps"),
            r"=650  \0$81\p$0(DLC)sh1$0http://id.loc.gov/authorities/subjects/sh1$aStars$xMaps",
        ),
        (Entity("p 7", "Oslo\x1e", type="place"), r"=651  \7$81\p$0p 7$aOslo $2local"),
    ],
)
def test_heading_is_written_in_the_form_of_its_vocabulary_and_removed(tmp_path, entity, expected):
    record = write_and_read_record(tmp_path)
    original_source = record.source
    heading_fields.write_predictions(record, [Subject(entity, 0.75)], CataloguingStyle())
    assert format_source_fields(record, "650", "651") == [expected]
    assert (record.fields[-1].tag, record.fields[-1].indicator1, record.fields[-1]["c"]) == ("883", "0", "0.750")
    heading_fields.write_predictions(record, [], CataloguingStyle())
    assert record.source == original_source


def test_headings_numbers_and_manual_fields_are_independent(tmp_path):
    planet = Entity("4046212-2", "Planet")
    orbit = Entity("o", "Orbit")
    record = write_and_read_record(
        tmp_path, make_field("650", " 7", "0(DE-101)040462129", "0(DE-588)4046212-2", "aPlanet", "2gnd")
    )
    write_prediction(record, ASTRONOMY_TOPIC)
    heading_fields.write_predictions(record, [Subject(planet, 0.9), Subject(orbit, 0.8)], CataloguingStyle())
    write_prediction(record, ASTRONOMY_TOPIC)
    assert [field["a"] for field in record.fields if field.tag in ("082", "650")] == ["520", "Planet", "Orbit"]
    labelled = to_heading_labelled_record(record)
    assert (labelled.text, labelled.categories) == ("", ("(DE-588)4046212-2",))
    heading_fields.write_decision(record, [orbit], CataloguingStyle())
    assert to_heading_labelled_record(record).categories == ("(DE-588)4046212-2", "o")


@pytest.mark.parametrize("encoded_title", [b"Gem\xe8use", "Gemüse".encode()])
def test_bytes_under_a_marc_8_leader_are_decoded_and_preserved(tmp_path, encoded_title):
    data = make_marc_record("1", "GemXXse").as_marc().replace(b"GemXXse", encoded_title)
    (tmp_path / "records").write_bytes(data[:9] + b" " + data[10:] + b"\r\n")
    assert [labelled.title for labelled in read_labelled(tmp_path / "records")] == ["Gemüse"]
    record = next(read_marc(tmp_path / "records"))
    write_prediction(record, ASTRONOMY_TOPIC)
    assert encoded_title in record.source and record.source[9:10] == b" "


def write_record_with_title(tmp_path, encoded_title):
    """Write a record whose leader declares MARC-8, and return its path."""
    data = make_marc_record("1", "X" * len(encoded_title)).as_marc().replace(b"X" * len(encoded_title), encoded_title)
    return write_file(tmp_path / "a.mrc", data[:9] + b" " + data[10:])


@pytest.mark.parametrize(
    ("encoded_title", "title"),
    [
        (b"Soci\xe2et\xe2e fran\xf0caise", "Société française"),
        (b"\xa1\xe2od\xe2z", "Łódź"),
        (b"K\xf4r\xf2s\xf2na", "Kr̥ṣṇa"),
        (b"Rossi\xebi\xeca", "Rossii\ufe20a\ufe21"),
        *((title.encode("cp1252"), title) for title in ("Société française", "Köln am Rhein", "Der Bär im Wald")),
    ],
)
def test_marc_8_is_distinguished_from_a_code_page(tmp_path, encoded_title, title):
    assert [labelled.title for labelled in read_labelled(write_record_with_title(tmp_path, encoded_title))] == [title]


@pytest.mark.parametrize(
    ("encoding", "encoded_title", "title"), [("latin-1", b"M\xe4nner", "Männer"), ("MARC-8", b"\xf6la", "l̲a")]
)
def test_explicit_encoding_overrides_detection(tmp_path, encoding, encoded_title, title):
    with use_encoding(encoding):
        assert [labelled.title for labelled in read_labelled(write_record_with_title(tmp_path, encoded_title))] == [
            title
        ]


@pytest.mark.parametrize(
    ("encoded_title", "heading"),
    [(b"Plain", "Łódź, Köln"), (b"Gem\xe8use", "Łódź, Köln"), ("Köln am Rhein".encode("cp1252"), "Bär")],
)
def test_heading_is_written_in_an_encoding_compatible_with_its_record(tmp_path, encoded_title, heading):
    record = next(read_marc(write_record_with_title(tmp_path, encoded_title)))
    title = to_labelled_record(record).title
    heading_fields.write_predictions(record, [Subject(Entity("1", heading), 0.9)], CataloguingStyle())
    (reread_record,) = read_labelled(write_file(tmp_path / "b.mrc", record.source))
    assert (reread_record.title, reread_record.text) == (title, heading)


def test_mnemonics_are_decoded_and_wrapped_lines_are_joined(tmp_path):
    text = (
        "=LDR  00000nam\n=082  04$a641.5\n=245  1\\$aGem{uml}use {amp} caf{eacute}\n for {dollar}5\n\n=LDR  0\n=24 x\n"
    )
    valid_record, damaged_record = read_marc(write_file(tmp_path / "a.txt", text))
    assert (to_labelled_record(valid_record).title, to_labelled_record(valid_record).ddc) == (
        "Gemüse & café for $5",
        ("641.5",),
    )
    assert "line 6: The record is damaged" in str(damaged_record.error)


@pytest.mark.parametrize("name", ["two.mrk", "marc-in-json.jsonl"])
def test_records_are_written_back_in_their_syntax(tmp_path, name):
    with write_marc(tmp_path / name, source_path=SAMPLES / name, find_losses=lambda _: ()) as write_record:
        for record in read_marc(SAMPLES / name):
            write_decision(record, "523.4")
            heading_fields.write_decision(record, [Entity("1", "Bär $a {amp}")], CataloguingStyle())
            write_record(record)
    for original, rewritten in zip(read_labelled(SAMPLES / name), read_labelled(tmp_path / name), strict=True):
        assert replace(rewritten, text="") == replace(original, text="", ddc=("523.4",))
        assert rewritten.text.startswith(original.text) and rewritten.text.endswith("Bär $a {amp}")


def test_damaged_record_does_not_affect_other_records(tmp_path):
    valid_data = make_marc_record("1", "Planets").as_marc()
    (tmp_path / "in.mrc").write_bytes(valid_data + valid_data[:30] + valid_data[40:] + valid_data + valid_data[:50])
    records = list(read_marc(tmp_path / "in.mrc"))
    assert [bool(record.error) for record in records] == [False, True, False, True]
    assert "in.mrc, record 2" in str(records[1].error)


def test_edit_that_exceeds_the_iso_2709_limit_leaves_the_record_unchanged(tmp_path):
    record = write_and_read_record(tmp_path, *[make_field("500", "  ", "a" + "x" * 9970)] * 10)
    original_source = record.source
    with pytest.raises(InputError, match="99,999"):
        write_prediction(record, ASTRONOMY_TOPIC)
    assert record.source == original_source


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xml", "<collection>\n<record><controlfield tag='001'>", "line 2: The XML is broken"),
        ("a.xml", "<html></html>", "This is HTML. Give MARC"),
        ("a.marcxml", "<collection/>", "No MARC records"),
        ("a.mrc", "Planets", "no MARC in ISO 2709"),
    ],
)
def test_non_marc_files_are_rejected(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        list(read_marc(tmp_path / name))


@pytest.mark.parametrize(("name", "message"), [("in.mrc", "also an input"), ("out.xml", r"End the name in \.mrc")])
def test_output_that_is_the_input_or_has_the_wrong_extension_is_rejected(tmp_path, name, message):
    source_path = write_iso2709(tmp_path / "in.mrc", make_marc_record("1", "Planets"))
    with (
        pytest.raises(InputError, match=message),
        write_marc(tmp_path / name, source_path=source_path, find_losses=lambda _: ()),
    ):
        pass
