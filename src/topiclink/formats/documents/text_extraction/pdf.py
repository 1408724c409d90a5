"""The text of a PDF's pages, form fields and comments."""

import io
import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from pypdf import PageObject, PdfReader, mult
from pypdf.errors import FileNotDecryptedError
from pypdf.generic import ArrayObject, DictionaryObject, StreamObject, create_string_object, is_null_or_none

from topiclink.errors import InputError
from topiclink.formats.inputs import InputFile
from topiclink.progress import warn_once
from topiclink.records import MAX_CHARACTERS

_HIDDEN_ANNOTATION_FLAGS = 0b100010  # Hidden and NoView.
_PASSWORD_FIELD_FLAG = 1 << 13
_MAX_LISTED_PAGES = 10

_COMBINING_ACCENTS = dict(
    zip("`´ˆ˜¯˘˙¨˚˝ˇ¸˛", "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328", strict=True)
)
_ACCENT_AND_LETTER = re.compile(rf"([{''.join(_COMBINING_ACCENTS)}])([A-Za-zı])")
_MIN_OVERPRINT_SHIFT = 250  # Backwards, in thousandths of the font size. Kerning stays well below this.

_NOTE_MARKER = re.compile(r"\s*(?:\d+(?:[,–-]\d+)*|[a-d](?:,[a-z])*)\s*")
_MAX_MARKER_SCALE = 0.9  # The font size of a note marker, relative to the text beside it.


@dataclass(frozen=True, slots=True)
class _TextRun:
    """Text in one font. `font_size` and `baseline` are in page coordinates."""

    text: str
    font_size: float
    baseline: float


def extract_text(file: InputFile) -> str:
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # It logs every defect that it has repaired.
    reader = PdfReader(io.BytesIO(file.read_bytes()))
    page_texts = []
    character_count = 0
    try:
        for page in reader.pages:
            page_texts.append("\n\n".join(filter(None, [_extract_page_text(page), *_iter_annotation_texts(page)])))
            character_count += len(page_texts[-1])
            if character_count > MAX_CHARACTERS:  # The caller refuses a text of this length.
                break
    except FileNotDecryptedError:
        raise InputError("The PDF needs a password. Save it again without a password.", file.name) from None
    if not character_count:
        raise InputError("The PDF holds no text, as when it is a scan. Run OCR on it first.", file.name)
    _warn_about_unread_content(reader, page_texts, file.name)
    return "\n".join(filter(None, page_texts))  # A sentence may continue on the next page.


def _warn_about_unread_content(reader: PdfReader, page_texts: Sequence[str], source: str) -> None:
    page_numbers = [str(number) for number, text in enumerate(page_texts, 1) if not text]
    if page_numbers:
        listed_pages = ", ".join(page_numbers[:_MAX_LISTED_PAGES])
        if len(page_numbers) > _MAX_LISTED_PAGES:
            listed_pages += ", ..."
        verb = "has" if len(page_numbers) == 1 else "have"
        warn_once(
            f"{source}: {len(page_numbers)} of {len(page_texts)} pages {verb} no text ({listed_pages}). "
            "If they are scans, run OCR on the file first."
        )
    if "/XFA" in _get_value(reader.root_object, "/AcroForm", {}) and _get_value(reader.root_object, "/NeedsRendering"):
        warn_once(f"{source}: its XFA form is not read. Print it to a new PDF first.")
    if "/EmbeddedFiles" in _get_value(reader.root_object, "/Names", {}):
        warn_once(f"{source}: its attachments are not read. Save attachments as files to link them.")


def _extract_page_text(page: PageObject) -> str:
    runs: list[_TextRun] = []
    has_overprinting = False

    def record_run(text: str, page_matrix: Any, text_matrix: Any, _font: Any, font_size: float) -> None:
        if text:
            matrix = mult(text_matrix, page_matrix)
            runs.append(_TextRun(text, abs(font_size * matrix[3]), matrix[5]))

    def record_overprinting(operator: bytes, operands: Any, *_matrices: Any) -> None:
        nonlocal has_overprinting
        if operator == b"TJ" and operands and not has_overprinting:
            shifts = (item for item in operands[0] if isinstance(item, int | float))
            has_overprinting = max(shifts, default=0) >= _MIN_OVERPRINT_SHIFT

    text = page.extract_text(visitor_text=record_run, visitor_operand_before=record_overprinting)
    return _compose_accents(_separate_note_markers(text, runs), has_overprinting).strip()


def _separate_note_markers(text: str, runs: Sequence[_TextRun]) -> str:
    """Insert a space between a word and a raised, smaller number or letter beside it."""
    fragments = []
    offset = 0
    for run, next_run in pairwise(runs):
        if not text.startswith(run.text, offset):  # pypdf reports the text of a form XObject twice.
            continue
        fragments.append(run.text)
        offset += len(run.text)
        is_adjacent = run.text[-1].isalnum() and next_run.text[0].isalnum()
        if is_adjacent and (_is_note_marker(run, next_run) or _is_note_marker(next_run, run)):
            fragments.append(" ")
    return "".join(fragments) + text[offset:]


def _is_note_marker(run: _TextRun, neighbour: _TextRun) -> bool:
    is_raised = run.baseline > neighbour.baseline + 0.1 * neighbour.font_size
    is_smaller = run.font_size < _MAX_MARKER_SCALE * neighbour.font_size
    return is_raised and is_smaller and _NOTE_MARKER.fullmatch(run.text) is not None


def _compose_accents(text: str, has_overprinting: bool) -> str:
    """TeX prints an accent, moves back and prints the letter over it.

    People also type ´ and ` as apostrophes, so those two count as accents only on a page that `has_overprinting`.
    """

    def compose_letter(match: re.Match[str]) -> str:
        accent, letter = match.groups()
        composed = unicodedata.normalize("NFC", letter.replace("ı", "i") + _COMBINING_ACCENTS[accent])
        return composed if len(composed) == 1 and (has_overprinting or accent not in "´`") else match[0]

    return _ACCENT_AND_LETTER.sub(compose_letter, text)


def _iter_annotation_texts(page: PageObject) -> Iterator[str]:
    for reference in _get_value(page, "/Annots", []):
        annotation = reference.get_object()
        if not isinstance(annotation, DictionaryObject) or _get_value(annotation, "/F", 0) & _HIDDEN_ANNOTATION_FLAGS:
            continue
        subtype = _get_value(annotation, "/Subtype")
        if subtype == "/Widget":
            yield from _iter_field_values(annotation)
        elif subtype not in ("/Link", "/Popup"):  # A pop-up repeats the contents of its parent.
            yield _decode_string(_get_value(annotation, "/Contents"))


def _iter_field_values(widget: DictionaryObject) -> Iterator[str]:
    """Yield what a text field or a choice field displays."""
    field_type, flags, value, options = (widget.get_inherited(key) for key in ("/FT", "/Ff", "/V", "/Opt"))
    if field_type not in ("/Tx", "/Ch") or (flags or 0) & _PASSWORD_FIELD_FLAG:
        return
    # An option may be a pair of the stored value and the displayed label.
    pairs = (option.get_object() for option in options or ())
    labels = {_decode_string(pair[0]): _decode_string(pair[-1]) for pair in pairs if isinstance(pair, ArrayObject)}
    for item in value if isinstance(value, ArrayObject) else [value]:
        text = _decode_string(item)
        yield labels.get(text, text)


def _get_value(dictionary: DictionaryObject, key: str, default: Any = None) -> Any:
    """Unlike `dictionary.get`, this resolves an indirect reference and treats PDF's null as missing."""
    value = dictionary[key] if key in dictionary else None  # noqa: SIM401
    return default if is_null_or_none(value) else value


def _decode_string(value: Any) -> str:
    value = value and value.get_object()
    if isinstance(value, StreamObject):
        value = create_string_object(value.get_data())
    return "\n".join(value.splitlines()).strip() if isinstance(value, str) else ""
