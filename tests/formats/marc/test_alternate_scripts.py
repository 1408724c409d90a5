"""Values in their original script, in field 880."""

from pymarc import Field, Indicators, Record, Subfield

from tests.support.extraction import READER_SAMPLES
from tests.support.samples import write_file
from topiclink.formats.documents.reading import read_documents


def test_title_in_880_replaces_a_placeholder():
    (document,) = read_documents(READER_SAMPLES / "title-in-880.mrc")
    assert (document.text, document.fields["title"]) == ("История вулканов", "История вулканов")


def test_original_script_is_read_with_the_romanisation(tmp_path):
    record = Record(force_utf8=True)
    for tag, linkage, value in [
        ("245", "880-01", "Vulkany /"),
        ("651", "880-02", "Kamchatka"),
        ("880", "245-01/(N", "Вулканы /"),
        ("880", "651-02/(N", "Камчатка"),
        ("880", "520-00/(N", "Обзор."),
        ("880", "260-03/(N", "Москва"),
    ]:
        record.add_field(Field(tag, Indicators(" ", " "), [Subfield("6", linkage), Subfield("a", value)]))
    (document,) = read_documents(write_file(tmp_path / "a.mrc", record.as_marc()))
    assert document.text == "Обзор.\nKamchatka; Камчатка\n\nVulkany = Вулканы"
