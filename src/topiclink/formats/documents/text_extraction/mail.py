"""The text that a mail client shows of a message: its inline parts, forwarded messages, subject and correspondents."""

import base64
import re
from email import message_from_bytes
from email.header import decode_header
from email.message import Message
from typing import Any

from topiclink.errors import InputError
from topiclink.formats.documents.text_extraction.charsets import BYTE_ORDER_MARKS, decode_text
from topiclink.formats.documents.text_extraction.html import find_declared_charset, render_html
from topiclink.formats.documents.text_extraction.layout import join_paragraphs
from topiclink.formats.inputs import InputFile
from topiclink.progress import warn_once

_DISPLAYED_HEADERS = ("subject", "from", "to", "cc")
_ENCODED_WORD = r"=\?[^?\s]++\?[bBqQ]\?[^?]*+\?="
# The repetition is bounded because `decode_header` takes quadratic time in the number of words.
_ENCODED_WORDS = re.compile(rf"{_ENCODED_WORD}(?:\s++{_ENCODED_WORD}){{0,999}}+")
_MESSAGE_TYPES = ("message/rfc822", "message/global")
_DATA_TYPES = ("text/calendar", "text/vcard", "text/x-vcard", "text/css", "text/rtf", "text/x-amp-html")
_MAX_LISTED_ATTACHMENTS = 5


def extract_text(file: InputFile) -> str:
    content = file.read_bytes()
    # A text editor that adds a byte-order mark has re-encoded the whole message, whatever its parts declare.
    is_reencoded = content.startswith(BYTE_ORDER_MARKS)
    if is_reencoded:
        content = decode_text(content, None, file.name).encode()
    reader = _MessageReader(file.name, is_reencoded)
    text = reader.read_message(message_from_bytes(content))
    if not text:
        raise InputError("The e-mail has no text. Save its attachments, and give those.", file.name)
    names = reader.attachment_names
    if names:
        listed_names = ", ".join(map(repr, names[:_MAX_LISTED_ATTACHMENTS]))
        subject = "1 attachment is" if len(names) == 1 else f"{len(names)} attachments are"
        warn_once(f"{file.name}: {subject} not read ({listed_names}). Save attachments as files to link them.")
    return text


class _MessageReader:
    """Reads a MIME tree, and collects the names of the attachments that it skips."""

    def __init__(self, source: str, is_reencoded: bool) -> None:
        self._source = source
        self._is_reencoded = is_reencoded
        self.attachment_names: list[str] = []

    def read_message(self, message: Message) -> str:
        """The headers follow the body, as a record's title follows its text."""
        charset = next(filter(None, message.get_charsets()), None)
        headers = [
            self._decode_header(value, charset)
            for displayed_name in _DISPLAYED_HEADERS
            for name, value in message.raw_items()
            if name.lower() == displayed_name
        ]
        return join_paragraphs([self._read_part(message), *headers])

    def _read_part(self, part: Any) -> str:
        content_type = part.get_content_type()
        if content_type in _MESSAGE_TYPES:
            return self.read_message(_get_forwarded_message(part))
        if part.get_content_maintype() == "multipart" and part.is_multipart():
            texts = [self._read_part(child) for child in part.get_payload()]
            return _select_alternative(texts) if content_type == "multipart/alternative" else join_paragraphs(texts)
        is_attachment = part.get_content_disposition() == "attachment"
        # A multipart whose boundary is missing has a text payload.
        if content_type.startswith(("text/", "multipart/")) and content_type not in _DATA_TYPES and not is_attachment:
            return self._read_text_part(part)
        if not content_type.endswith("-signature") and (is_attachment or not content_type.startswith("image/")):
            self.attachment_names.append(part.get_filename() or content_type)
        return ""

    def _read_text_part(self, part: Any) -> str:
        content = part.get_payload(decode=True)
        is_html = part.get_content_subtype() == "html"
        charset = part.get_content_charset() or (find_declared_charset(content) if is_html else None)
        if self._is_reencoded and _get_transfer_encoding(part) not in ("base64", "quoted-printable"):
            charset = "utf-8"
        source = f"{self._source}, {part.get_content_type()} part"
        text = decode_text(content, charset, source)
        if is_html:
            return render_html(text, source)
        text = text.replace("\r\n", "\n")
        # RFC 3676: with DelSp=yes, a space before a line break marks a wrapped line, even inside a word.
        return text.replace(" \n", "") if str(part.get_param("delsp")).lower() == "yes" else text

    def _decode_header(self, value: str, body_charset: str | None) -> str:
        source = f"{self._source}, header"
        content = value.encode("ascii", "surrogateescape")
        try:
            text = content.decode()  # RFC 6532 allows UTF-8. Older programs used the charset of the body.
        except UnicodeDecodeError:
            text = decode_text(content, body_charset, source)

        def decode_words(match: re.Match[str]) -> str:
            if not match[0].isascii():
                return match[0]
            return "".join(decode_text(word, charset, source) for word, charset in decode_header(match[0]))

        return _ENCODED_WORDS.sub(decode_words, " ".join(text.split()))


def _get_transfer_encoding(part: Message) -> str:
    return str(part.get("content-transfer-encoding", "")).strip().lower()


def _get_forwarded_message(part: Any) -> Message:
    """The standard library does not undo the base64 encoding that some programs apply to a forwarded message."""
    message = part.get_payload(0)
    if _get_transfer_encoding(part) == "base64" and not message.keys():
        return message_from_bytes(base64.b64decode(message.get_payload()))
    return message


def _select_alternative(texts: list[str]) -> str:
    """A client shows the last alternative. An earlier, plainer one is preferred if it has all the words of that one."""
    texts = [text for text in texts if text.strip()]
    if not texts:
        return ""
    displayed_words = set(re.findall(r"\w+", texts[-1]))
    return next(text for text in texts if displayed_words.issubset(re.findall(r"\w+", text)))
