"""Mnemonic MARC (.mrk), the text format of MARCMaker and MarcEdit.

A record's `source` is its list of lines: the leader, then one line per field. A backslash stands for a space in the
leader, control fields and indicators. A mnemonic such as `{dollar}` stands for a special character.
"""

import re
from collections.abc import Iterator
from html.entities import html5

from pymarc import Field, Indicators, Subfield

from topiclink.formats.inputs import InputFile
from topiclink.formats.marc.records import EditPlan, MarcRecord, MarcSyntax

_LEADER_PREFIXES = ("=LDR", "=000")
_FIELD_LINE = re.compile(r"=(\w{3})  (.*)", re.DOTALL)  # Tag and content.
_MNEMONIC = re.compile(r"\{(\w+)\}")
_DIACRITICS = {
    "grave": "\u0300", "acute": "\u0301", "circ": "\u0302", "tilde": "\u0303", "macr": "\u0304", "breve": "\u0306",
    "dot": "\u0307", "uml": "\u0308", "ring": "\u030a", "dblac": "\u030b", "caron": "\u030c", "dotb": "\u0323",
    "cedil": "\u0327", "ogon": "\u0328",
}  # fmt: skip
_DIACRITICS_AND_LETTER = re.compile(rf"((?:\{{(?:{'|'.join(_DIACRITICS)})\}}){{1,3}})(\w)")
# Most mnemonics are the names of HTML entities.
_CHARACTERS_BY_MNEMONIC = {
    **{name.rstrip(";"): character for name, character in html5.items()},
    "ostrok": "ø",
    "Ostrok": "Ø",
    **_DIACRITICS,
}
_ESCAPES = str.maketrans({"$": "{dollar}", "{": "{lcub}", "}": "{rcub}"})


def _read_records(file: InputFile) -> Iterator[MarcRecord]:
    record_lines: list[str] = []
    first_line_number = 1
    for line_number, line in enumerate(file.iter_lines(), 1):
        if record_lines and line.startswith(_LEADER_PREFIXES):
            yield _parse_record(record_lines, f"{file.name}, line {first_line_number}")
            record_lines = []
            first_line_number = line_number
        if not line.strip():
            continue
        if line.startswith("=") or not record_lines:
            record_lines.append(line.rstrip("\r\n"))
        else:  # The continuation of a wrapped field.
            record_lines[-1] += " " + line.strip()
    if record_lines:
        yield _parse_record(record_lines, f"{file.name}, line {first_line_number}")


def _parse_record(lines: list[str], source_location: str) -> MarcRecord:
    matches = list(filter(None, map(_FIELD_LINE.fullmatch, lines)))
    if len(matches) < len(lines) or not lines[0].startswith(_LEADER_PREFIXES):
        cause = "it needs =LDR, and then lines such as =245  10$aTitle"
        return MarcRecord.create_damaged(SYNTAX, lines, source_location, cause)
    leader = matches[0][2].replace("\\", " ")
    fields = [_parse_field(*match.groups()) for match in matches[1:]]
    return MarcRecord(SYNTAX, lines, source_location, leader, fields)


def _parse_field(tag: str, content: str) -> Field:
    """pymarc uses `data` for a control field, and the indicators and subfields for any other."""
    indicators = Indicators(*content[:2].replace("\\", " ").ljust(2))
    subfields = [Subfield(part[0], _decode_mnemonics(part[1:])) for part in content[2:].split("$")[1:] if part]
    return Field(tag, indicators, subfields, data=_decode_mnemonics(content.replace("\\", " ")))


def _decode_mnemonics(value: str) -> str:
    # As in MARC-8, diacritics precede their base letter. In Unicode they follow it.
    reordered_value = _DIACRITICS_AND_LETTER.sub(r"\2\1", value)
    return _MNEMONIC.sub(lambda match: _CHARACTERS_BY_MNEMONIC.get(match[1], match[0]), reordered_value)


def _edit_source(lines: list[str], plan: EditPlan) -> list[str]:
    leader_line, *field_lines = lines
    return [leader_line, *(field_lines[item] if isinstance(item, int) else _format_field(item) for item in plan)]


def _format_field(field: Field) -> str:
    escaped_subfields = [Subfield(code, value.translate(_ESCAPES)) for code, value in field.subfields]
    return str(Field(field.tag, field.indicators, escaped_subfields))


def _serialize_source(lines: list[str]) -> bytes:
    return "\r\n".join([*lines, "", ""]).encode()


SYNTAX = MarcSyntax(".mrk", _read_records, _edit_source, _serialize_source)
