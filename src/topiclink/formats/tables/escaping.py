"""Protects CSV output against formula injection, and reverses that escaping when such a file is read again."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from topiclink.formats.detection import Format
from topiclink.formats.inputs import open_input
from topiclink.formats.tables.reading import iter_rows
from topiclink.formats.tables.row import InvalidRow, RequiredFields, Row

_FORMULA_START = "[-=+@＝＋－＠]"
# A spreadsheet that splits on semicolons or tabs ignores our quotes, so for it a cell also starts after those.
_ESCAPE_POSITION = re.compile(rf'^(?=[\t\r]|\s*{_FORMULA_START})|(?<=[;\t\r\n])(?="*{_FORMULA_START})')
# A formula after a leading line break is escaped twice: at the start of the cell and after the line break.
_ESCAPE_APOSTROPHE = re.compile(
    rf"""^'(?=[\t\r]|\s*(?:[\t\r\n]')?{_FORMULA_START})|(?<=[;\t\r\n])'(?="*{_FORMULA_START})"""
)


def escape_cell(value: Any) -> Any:
    """Insert an apostrophe before text that a spreadsheet would run as a formula. Lists and dicts become JSON."""
    if isinstance(value, list | tuple | dict):
        value = json.dumps(value, ensure_ascii=False)
    return _ESCAPE_POSITION.sub("'", value) if isinstance(value, str) else value


def unescape_cell(cell: str) -> str:
    """Invert `escape_cell`. An apostrophe that does not precede a formula character (`'s-Hertogenbosch`) is kept."""
    return _ESCAPE_APOSTROPHE.sub("", cell)


def write_csv(stream: IO[str], columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Write a header and the escaped `columns` of each row. The byte-order mark makes Excel read the file as UTF-8."""
    stream.write("\ufeff")
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(escape_cell, columns))
    writer.writerows([escape_cell(row.get(column)) for column in columns] for row in rows)


def read_unescaped_rows(path: Path | str, *, required: RequiredFields) -> Iterator[Row | InvalidRow]:
    """`read_rows` for a file that `write_csv` may have written. JSON is never escaped, so it is read unchanged."""
    with open_input(path) as file:
        for row in iter_rows(file, required=required):
            if isinstance(row, InvalidRow) or file.format is Format.JSON:
                yield row
            else:
                fields = {unescape_cell(column): unescape_cell(cell) for column, cell in row.fields.items()}
                yield replace(row, fields=fields)
