"""Reads the sheets of an xlsx workbook as rows of text cells."""

import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from typing import Any
from zipfile import BadZipFile

import openpyxl
from openpyxl.utils.escape import unescape

from topiclink.errors import InputError
from topiclink.formats.archives import read_checked_archive
from topiclink.formats.inputs import InputFile

_ZERO_PADDED_FORMAT = re.compile(r"(0+)(?:\.[0#]+)?")  # An Excel number format such as 000.0#.
# Excel stores a typed 004.6 as the number 4.6, and a Dewey number has three digits before the point.
_DDC_INTEGER_DIGITS = 3


def iter_sheets(file: InputFile) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """Yield the title and the rows of each visible sheet."""
    with _translate_workbook_errors(file.name), warnings.catch_warnings(action="ignore"):
        workbook = openpyxl.load_workbook(read_checked_archive(file), read_only=True, data_only=True)
    with closing(workbook):
        for sheet in workbook.worksheets:
            if sheet.sheet_state == "visible":
                yield sheet.title, _iter_sheet_rows(sheet, file.name)


@contextmanager
def _translate_workbook_errors(source: str) -> Iterator[None]:
    try:
        yield
    except (BadZipFile, EOFError, KeyError, OSError, RuntimeError, SyntaxError, ValueError, zlib.error) as error:
        message = f"This is not a readable xlsx file ({error}). Save it again, without a password."
        raise InputError(message, source) from error


def _iter_sheet_rows(sheet: Any, source: str) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs declare wrong dimensions, which would truncate the sheet.
    ddc_column = None
    with _translate_workbook_errors(source):
        for cells in sheet.iter_rows():
            texts = [
                _format_cell(cell, min_integer_digits=_DDC_INTEGER_DIGITS if column == ddc_column else 1)
                for column, cell in enumerate(cells)
            ]
            if ddc_column is None:
                ddc_column = next((column for column, text in enumerate(texts) if text.strip().lower() == "ddc"), None)
            yield texts


def _format_cell(cell: Any, *, min_integer_digits: int) -> str:
    """Return the text that the user typed, as far as the value and the number format of `cell` preserve it."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return unescape(str(value))
    padded_format = _ZERO_PADDED_FORMAT.fullmatch(cell.number_format or "")
    if padded_format:
        min_integer_digits = max(min_integer_digits, len(padded_format[1]))
    number_text = str(value) if isinstance(value, int) else f"{value:.15g}"  # Excel has 15 significant digits.
    integer_part, point, fractional_part = number_text.partition(".")
    return integer_part.zfill(min_integer_digits) + point + fractional_part
