"""Reading and writing files of MARC records in any supported syntax."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from topiclink.errors import InputError
from topiclink.formats.detection import MARC_FORMATS, Format, get_format_by_extension
from topiclink.formats.inputs import InputFile, detect_file_format, open_input
from topiclink.formats.marc.records import MarcRecord
from topiclink.formats.marc.syntaxes import iso2709, marcjson, marcxml, mnemonic
from topiclink.formats.streams import COMPRESSION_EXTENSIONS
from topiclink.formats.writing import LossFinder, write_output

_SYNTAXES = {
    Format.ISO_2709: iso2709.SYNTAX,
    Format.MARCXML: marcxml.SYNTAX,
    Format.MARC_TEXT: mnemonic.SYNTAX,
    Format.MARC_JSON: marcjson.SYNTAX,
}
# UNIMARC has no 008, and stores the title or heading in 2XX fields other than 245.
_MARC_21_TAGS = ("008", "245")
_UNIMARC_TAGS = ("200", "210", "215", "230", "250")


def is_marc(path: Path) -> bool:
    """Return whether `path` is a regular file in a MARC format. A pipe is not inspected: it can be read only once."""
    return path.is_file() and detect_file_format(path) in MARC_FORMATS


def read_marc(path: Path) -> Iterator[MarcRecord]:
    """Open `path` and stream its records. See `read_marc_records`."""
    with open_input(path) as file:
        yield from read_marc_records(file)


def read_marc_records(file: InputFile) -> Iterator[MarcRecord]:
    """Stream the records of an open file. A record that cannot be parsed is yielded with its `error` set.

    Raises:
        InputError: The file is not MARC, has no records, or starts with a UNIMARC record.
    """
    file.require_format(MARC_FORMATS, "MARC records")
    record_count = 0
    for record_count, record in enumerate(_SYNTAXES[file.format].read_records(file), 1):
        if _is_unimarc(record):
            message = "This is UNIMARC, which topiclink cannot read. Export MARC 21."
            record.fields = []
            record.error = InputError(message, record.source_location)
            if record_count == 1:
                raise record.error
        yield record
    if not record_count:
        message = "No MARC records found. Export them again, in a response as XML and not as strings."
        raise InputError(message, file.name)


def read_valid_marc_records(file: InputFile) -> Iterator[MarcRecord]:
    """Like `read_marc_records`, but raise the `error` of the first record that cannot be parsed."""
    for record in read_marc_records(file):
        if record.error:
            raise record.error
        yield record


@contextmanager
def write_marc(
    path: Path, *, source_path: Path, find_losses: LossFinder, overwrite: bool = False, inputs: Sequence[Path] = ()
) -> Iterator[Callable[[MarcRecord], object]]:
    """Open `path` and yield a function that writes one record, in the syntax of the file `source_path`.

    `find_losses`, `overwrite` and `inputs` are passed to `write_output`.

    Raises:
        InputError: The extension of `path` denotes a compression or another format.
    """
    source_format = detect_file_format(source_path)
    syntax = _SYNTAXES[source_format]
    extension = path.suffix.lower()
    compatible_formats = (None, source_format, get_format_by_extension(syntax.suffix))
    if extension in COMPRESSION_EXTENSIONS or get_format_by_extension(extension) not in compatible_formats:
        raise InputError(
            f"The records are written as they were read, as {source_format.value}. End the name in {syntax.suffix}.",
            path,
        )
    input_paths = [source_path, *inputs]
    with write_output(path, find_losses=find_losses, overwrite=overwrite, binary=True, inputs=input_paths) as stream:
        stream.write(syntax.header)
        yield lambda record: stream.write(syntax.serialize_source(record.source))
        stream.write(syntax.footer)


def _is_unimarc(record: MarcRecord) -> bool:
    tags = {field.tag for field in record.fields}
    return tags.isdisjoint(_MARC_21_TAGS) and not tags.isdisjoint(_UNIMARC_TAGS)
