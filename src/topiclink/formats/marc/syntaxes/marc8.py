"""The MARC-8 character encoding: detection and encoding. pymarc does the decoding.

MARC-8 writes a combining diacritic before its base letter, whereas Unicode writes it after.
"""

import re
import unicodedata

from pymarc import marc8_to_unicode
from pymarc.marc8_mapping import CODESETS

ESCAPE_BYTE = b"\x1b"
"""Starts an escape sequence that switches the character set. No code page uses it."""

_EXTENDED_LATIN_BYTES = {chr(code_point): bytes([byte]) for byte, (code_point, _) in CODESETS[ord("E")].items()}
# Up to three diacritics and their base letter, or another non-ASCII byte.
_NON_ASCII_SEQUENCE = re.compile(rb"[\xe0-\xfe]{1,3}.|[\x80-\xff]", re.DOTALL)
# Diacritics of romanized names that have no precomposed form: a tie over two letters, a candrabindu or a ring below.
_ROMANIZATION_DIACRITIC = re.compile(rb"[\xeb\xfa]([\xe0-\xf9]?[A-Za-z])[\xec\xfb]|\xef(?=[mn])|\xf4(?=[rlRL])")
_LETTER_WITH_DIACRITICS = re.compile(r"([^\u0300-\u036f])([\u0300-\u036f]+)")
# Text is taken for MARC-8 if this fraction of its non-ASCII sequences decode to precomposed characters.
_MIN_VALID_FRACTION = 0.8


def is_plausible_marc8(data: bytes) -> bool:
    """Return whether `data` has an escape sequence, or diacritics that mostly compose with their base letters."""
    if ESCAPE_BYTE in data:
        return True
    sequences = _NON_ASCII_SEQUENCE.findall(_ROMANIZATION_DIACRITIC.sub(rb"\1", data))
    valid_count = sum(map(_is_valid_sequence, sequences))
    return valid_count >= _MIN_VALID_FRACTION * len(sequences)


def encode_marc8(text: str) -> bytes:
    """Encode `text` in ASCII and Extended Latin. Any other character becomes a numeric character reference."""
    decomposed_text = "".join(
        character if character in _EXTENDED_LATIN_BYTES else unicodedata.normalize("NFD", character)
        for character in text
    )
    reordered_text = _LETTER_WITH_DIACRITICS.sub(r"\2\1", decomposed_text)
    return b"".join(map(_encode_character, reordered_text))


def _is_valid_sequence(sequence: bytes) -> bool:
    # pymarc decodes an undefined byte as a space.
    decoded = unicodedata.normalize("NFC", marc8_to_unicode(sequence, hide_utf8_warnings=True))
    return len(decoded) <= 1 and decoded != " "


def _encode_character(character: str) -> bytes:
    if character.isascii():
        return character.encode()
    return _EXTENDED_LATIN_BYTES.get(character, b"&#x%04X;" % ord(character))
