"""Decodes HTML and mail by their declared charset, whose label means what the WHATWG Encoding Standard says."""

import codecs

import webencodings

from topiclink.errors import InputError
from topiclink.formats.decoding import check_decoded_text, decode_blocks
from topiclink.formats.explicit_encoding import get_explicit_encoding

BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# Mail programs write these labels when they do not know the charset (RFC 1428).
_PLACEHOLDER_LABELS = frozenset({"", "us-ascii", "ascii", "unknown-8bit", "x-unknown"})


def decode_text(content: bytes, label: str | None, source: str) -> str:
    """Decode `content` by its byte-order mark, else by the charset `label`, else like any text file.

    The explicit encoding replaces a `label` that is unknown or in which `content` is invalid.

    Raises:
        InputError: If `content` cannot be decoded. The message names `source`.
    """
    if label is None or label.lower() in _PLACEHOLDER_LABELS or content.startswith(BYTE_ORDER_MARKS):
        return _decode_undeclared(content, source)
    try:
        return content.decode(_get_codec_name(label))
    except UnicodeDecodeError as error:
        line_number = content.count(b"\n", 0, error.start) + 1
        problem = f"The byte 0x{content[error.start]:02X} is invalid in the declared charset {label!r}."
    except LookupError:
        if content.isascii():
            return content.decode()
        line_number = None
        problem = f"The declared charset {label!r} is unknown."
    if get_explicit_encoding():
        return _decode_undeclared(content, source)
    raise InputError(f"{problem} Name the right one with `encoding`.", source, line_number)


def _get_codec_name(label: str) -> str:
    """Mail also uses charsets that browsers do not support, such as UTF-7. Python knows those by their labels."""
    encoding = webencodings.lookup(label)
    if encoding is None or encoding.name == "replacement":
        return label
    # The standard decodes GBK with the decoder of its superset GB18030.
    return "gb18030" if encoding.name == "gbk" else encoding.codec_info.name


def _decode_undeclared(content: bytes, source: str) -> str:
    text = "".join(decode_blocks([content], source)).removeprefix("\ufeff")
    check_decoded_text(text, source)
    return text
