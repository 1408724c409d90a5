"""MARCXML, standalone or inside an SRU or OAI-PMH response. A record's `source` is its lxml element."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from lxml import etree
from pymarc import Field, Indicators, Subfield

from topiclink.formats.inputs import InputFile
from topiclink.formats.marc.records import EditPlan, MarcRecord, MarcSyntax
from topiclink.formats.xml import iter_elements

_HEADER = b'<?xml version="1.0" encoding="UTF-8"?>\n<collection xmlns="http://www.loc.gov/MARC21/slim">\n'
_FOOTER = b"</collection>\n"


def _read_records(file: InputFile) -> Iterator[MarcRecord]:
    for element in iter_elements(file, "{*}record"):
        field_elements = _get_field_elements(element)
        # The wrapper elements of SRU and OAI-PMH are also named `record`, but have no fields.
        if field_elements:
            location = f"{file.name}, line {element.sourceline}"
            leader = element.findtext("{*}leader", "")
            yield MarcRecord(SYNTAX, deepcopy(element), location, leader, list(map(_parse_field, field_elements)))


def _get_field_elements(record_element: Any) -> list[Any]:
    return list(record_element.iterchildren("{*}controlfield", "{*}datafield"))


def _parse_field(element: Any) -> Field:
    subfields = [Subfield(child.get("code", ""), child.text or "") for child in element.iterchildren("{*}subfield")]
    indicators = Indicators(element.get("ind1", " "), element.get("ind2", " "))
    return Field(element.get("tag", ""), indicators, subfields, data=element.text or "")


def _edit_source(record_element: Any, plan: EditPlan) -> Any:
    old_elements = _get_field_elements(record_element)
    for element in old_elements:
        record_element.remove(element)
    for item in plan:
        if isinstance(item, int):
            record_element.append(old_elements[item])
        else:
            _append_data_field(record_element, item, indentation=old_elements[0].tail)
    return record_element


def _append_data_field(record_element: Any, field: Field, indentation: str | None) -> None:
    namespace = etree.QName(record_element).namespace
    attributes = {"tag": field.tag, "ind1": field.indicator1, "ind2": field.indicator2}
    field_element = etree.SubElement(record_element, etree.QName(namespace, "datafield"), **attributes)
    field_element.tail = indentation
    for code, value in field.subfields:
        etree.SubElement(field_element, etree.QName(namespace, "subfield"), code=code).text = value


def _serialize_source(record_element: Any) -> bytes:
    return etree.tostring(record_element, encoding="utf-8", with_tail=False) + b"\n"


SYNTAX = MarcSyntax(".xml", _read_records, _edit_source, _serialize_source, _HEADER, _FOOTER)
