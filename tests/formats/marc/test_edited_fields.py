"""A field that topiclink wrote belongs to the cataloguer once they have added a subfield to it."""

import pytest

from tests.support.dewey import make_marc_record, write_iso2709
from topiclink.formats.marc import dewey_fields, heading_fields
from topiclink.formats.marc.files import read_marc
from topiclink.formats.marc.provenance import CataloguingStyle
from topiclink.notation import Topic
from topiclink.records import Entity, Subject
from topiclink.review.marc_losses import find_marc_losses

STYLE = CataloguingStyle()


def write_predictions(record, prefix, heading_id):
    dewey_fields.write_prediction(record, Topic(prefix, 0.9, "predicted"), STYLE)
    heading_fields.write_predictions(record, [Subject(Entity(heading_id, heading_id.title()), 0.9)], STYLE)


@pytest.mark.parametrize(("tag", "code"), [("082", "b"), ("650", "x"), ("650", "z")])
def test_an_added_subfield_is_neither_replaced_nor_overwritten(tmp_path, tag, code):
    source = write_iso2709(tmp_path / "new.mrc", make_marc_record("1", "Planets"))
    (record,) = read_marc(source)
    write_predictions(record, "523", "planets")
    edited = make_marc_record("1", "Planets", *(field for field in record.fields if field.tag not in ("001", "245")))
    target = write_iso2709(tmp_path / "output.mrc", edited)
    assert find_marc_losses(source, {}, target) == []

    edited[tag].add_subfield(code, "Added")
    write_iso2709(target, edited)
    assert [loss.examples for loss in find_marc_losses(source, {}, target)] == [["1"]]
    (record,) = read_marc(target)
    write_predictions(record, "641", "cooking")
    assert [field.tag for field in record.fields if field.get(code) == "Added"] == [tag]
