"""ISO 2709, the binary exchange format. A record's `source` is its bytes.

A record consists of a 24-byte leader, a directory with the tag, length and offset of each field, and the field data.
The "legacy encoding" of a file is the encoding of its records that are not UTF-8: MARC-8 or a code page.
"""

import re
from collections.abc import Iterator
from functools import cache, partial

from pymarc import Field, Record
from pymarc.exceptions import PymarcException

from topiclink.errors import InputError
from topiclink.formats.decoding import is_utf_8, select_encoding
from topiclink.formats.detection import ISO_2709_START
from topiclink.formats.explicit_encoding import MARC_8, get_explicit_encoding
from topiclink.formats.inputs import InputFile
from topiclink.formats.marc.records import EditPlan, MarcRecord, MarcSyntax
from topiclink.formats.marc.syntaxes.marc8 import ESCAPE_BYTE, encode_marc8, is_plausible_marc8

_FIELD_TERMINATOR = b"\x1e"
_RECORD_TERMINATOR = b"\x1d"
_MAX_RECORD_BYTES = 99_999  # The leader stores the length in five digits.
_MAX_FIELD_BYTES = 9_999  # The directory stores the length in four digits.
_MAX_UNTERMINATED_BYTES = 10 * _MAX_RECORD_BYTES  # A longer run without a terminator is not ISO 2709.

# The layout of the leader.
_LEADER_BYTES = 24
_RECORD_LENGTH = slice(0, 5)
_CHARACTER_CODING = slice(9, 10)
_BASE_ADDRESS = slice(12, 17)  # The offset of the field data.
_UNICODE_CODING = b"a"

_DIRECTORY_ENTRY = re.compile(rb"(...)(....)(.....)", re.DOTALL)  # Tag, length and offset.
# Subfield codes, terminators and the digits of leaders and directories, which would mislead encoding detection.
_STRUCTURAL_BYTES = re.compile(rb"\x1f.|[\x1d\x1e]|\d{5,}")
_NOT_ISO_2709_MESSAGE = "This is no MARC in ISO 2709. Export the records again, or as MARCXML."


def _read_records(file: InputFile) -> Iterator[MarcRecord]:
    record_number = 0
    legacy_encoding = None
    for batch in _read_record_batches(file):
        if legacy_encoding is None:
            legacy_records = [data for data in batch if not _is_unicode_record(data)]
            if legacy_records:
                legacy_encoding = _detect_legacy_encoding(legacy_records, file.name)
        for data in batch:
            record_number += 1
            yield _parse_record(data, legacy_encoding or MARC_8, f"{file.name}, record {record_number}")


def _read_record_batches(file: InputFile) -> Iterator[list[bytes]]:
    """Yield the records that end in each block of `file`.

    Records are split at their terminators, not by their declared lengths, so a damaged one does not affect the next.
    """
    if _RECORD_TERMINATOR not in file.head and not ISO_2709_START.match(file.head):
        raise InputError(_NOT_ISO_2709_MESSAGE, file.name)
    remainder = b""
    for block in file.blocks:
        *complete_records, remainder = (remainder + block).split(_RECORD_TERMINATOR)
        if len(remainder) > _MAX_UNTERMINATED_BYTES:
            raise InputError(_NOT_ISO_2709_MESSAGE, file.name)
        yield [data.lstrip(b"\r\n") + _RECORD_TERMINATOR for data in complete_records]
    if remainder.strip(b"\x1a\0\r\n "):
        yield [remainder.lstrip(b"\r\n")]


def _is_unicode_record(data: bytes) -> bool:
    return data[_CHARACTER_CODING] == _UNICODE_CODING or is_utf_8(data)


def _detect_legacy_encoding(records: list[bytes], source_name: str) -> str:
    """A leader can declare only UTF-8 or MARC-8, so systems that write a code page declare MARC-8."""
    sample = _STRUCTURAL_BYTES.sub(b"\n", b"".join(records))
    explicit_encoding = get_explicit_encoding()
    if explicit_encoding == MARC_8 or (not explicit_encoding and is_plausible_marc8(sample)):
        return MARC_8
    return select_encoding(sample.replace(b"\0", b""), source_name)


def _parse_record(data: bytes, legacy_encoding: str, source_location: str) -> MarcRecord:
    # Many systems write UTF-8 under a leader that declares MARC-8. Real MARC-8 diacritics are not valid UTF-8.
    force_utf8 = not data.isascii() and is_utf_8(data)
    # pymarc decodes MARC-8 if and only if `file_encoding` is this spelling of Latin-1.
    file_encoding = "iso8859-1" if legacy_encoding == MARC_8 else legacy_encoding.replace("-", "_")
    try:
        declared_length = int(data[_RECORD_LENGTH])
        if declared_length != len(data):
            raise ValueError(f"its leader says {declared_length} bytes, and it has {len(data)}")
        record = Record(data, hide_utf8_warnings=True, force_utf8=force_utf8, file_encoding=file_encoding)
    except (PymarcException, ValueError, IndexError) as error:
        return MarcRecord.create_damaged(SYNTAX, data, source_location, error)
    return MarcRecord(_get_syntax(legacy_encoding), data, source_location, str(record.leader), record.fields)


def _edit_source(legacy_encoding: str, data: bytes, plan: EditPlan) -> bytes:
    """Copy retained fields as bytes, and encode new fields in the record's encoding.

    An ASCII record that receives non-ASCII text becomes UTF-8, unless it has MARC-8 escape sequences.
    """
    leader = bytearray(data[:_LEADER_BYTES])
    encoding = "utf-8" if _is_unicode_record(data) else legacy_encoding
    if data.isascii() and not all(isinstance(item, int) or str(item).isascii() for item in plan):
        if ESCAPE_BYTE in data:
            encoding = MARC_8
        else:
            leader[_CHARACTER_CODING] = _UNICODE_CODING

    base_address = int(data[_BASE_ADDRESS])
    directory_entries = _DIRECTORY_ENTRY.findall(data[_LEADER_BYTES : base_address - 1])
    encoded_fields = []
    for item in plan:
        if isinstance(item, int):
            tag, length, offset = directory_entries[item]
            start = base_address + int(offset)
            encoded_fields.append((tag, data[start : start + int(length)]))
        else:
            encoded_fields.append((item.tag.encode(), _encode_field(item, encoding)))
    return _assemble_record(leader, encoded_fields)


def _encode_field(field: Field, encoding: str) -> bytes:
    """A character that `encoding` lacks becomes a numeric character reference."""
    text = field.as_marc("utf-8").decode()
    content = encode_marc8(text) if encoding == MARC_8 else text.encode(encoding, "xmlcharrefreplace")
    if len(content) > _MAX_FIELD_BYTES:
        raise InputError("A field would exceed the 9,999 bytes of ISO 2709. Export the record as MARCXML.")
    return content


def _assemble_record(leader: bytearray, encoded_fields: list[tuple[bytes, bytes]]) -> bytes:
    """Serialize (tag, content) pairs as a record, and update the length and base address in `leader`."""
    directory = b""
    field_data = b""
    for tag, content in encoded_fields:
        directory += b"%s%04d%05d" % (tag, len(content), len(field_data))
        field_data += content
    base_address = _LEADER_BYTES + len(directory) + len(_FIELD_TERMINATOR)
    record_length = base_address + len(field_data) + len(_RECORD_TERMINATOR)
    if record_length > _MAX_RECORD_BYTES:
        raise InputError("The record would exceed the 99,999 bytes of ISO 2709. Export it as MARCXML.")
    leader[_RECORD_LENGTH] = b"%05d" % record_length
    leader[_BASE_ADDRESS] = b"%05d" % base_address
    return b"".join([leader, directory, _FIELD_TERMINATOR, field_data, _RECORD_TERMINATOR])


@cache
def _get_syntax(legacy_encoding: str) -> MarcSyntax:
    return MarcSyntax(".mrc", _read_records, partial(_edit_source, legacy_encoding), serialize_source=bytes)


SYNTAX = _get_syntax(MARC_8)
