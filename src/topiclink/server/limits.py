"""Limits on the size of a request. A request that exceeds one is rejected with 413 before it is processed."""

import re
from collections.abc import Sequence
from typing import Annotated

from fastapi import Depends, Request

from topiclink.errors import LimitError
from topiclink.formats.detection import Format
from topiclink.formats.rdf import parse_triples
from topiclink.linker.linker import MAX_QUERY_CHARACTERS
from topiclink.records import Document, Failure

# /health publishes these, so the keys are public.
LIMITS = {
    "bytes": 16_000_000,
    "documents": 1_000,
    "characters": 2_000_000,
    "mentions": 50_000,
    # Candidates make a response many times larger.
    "characters_with_top": 100_000,
    "mentions_with_top": 2_500,
    "search_characters": MAX_QUERY_CHARACTERS,
    "queries": 100,
    # The cost of parsing a request depends on the number of its elements, however few bytes each has.
    "options": 1_000,
    "values": 1_000_000,
    "query_values": 20_000,
    "types": 2_000,
    "triples": 500_000,
    "triple_characters": 160_000_000,
}
# The maximum number of candidates for a mention, or of topics or subjects for a document.
MAX_TOP = 20
# Matches up to and including the next opening bracket or comma outside a string, each of which starts a JSON value.
_NEXT_VALUE_START = r'(?:[^"\[{,]++|"(?:[^"\\]++|\\.)*+")*+[\[{,]'


def check_limit(count: int, limit_name: str, unit: str) -> None:
    """Raise `LimitError` if `count` exceeds `LIMITS[limit_name]`. `unit` says in the message what was counted."""
    if count > LIMITS[limit_name]:
        raise LimitError(
            f"A request takes up to {LIMITS[limit_name]:,} {unit}. Send less at a time, or use the command line."
        )


def check_json_value_count(text: str, limit_name: str, unit: str) -> None:
    """Check the number of values in the JSON `text` without parsing it."""
    excessive_count = LIMITS[limit_name] + 1
    if re.match(rf"(?:{_NEXT_VALUE_START}){{{excessive_count}}}+", text):
        check_limit(excessive_count, limit_name, unit)


def check_turtle_size(turtle: bytes) -> None:
    """Check the number and total length of the triples while streaming them. Prefixes can expand them greatly."""
    character_count = 0
    for triple_count, triple in enumerate(parse_triples([turtle], Format.TURTLE, "request"), 1):
        check_limit(triple_count, "triples", "triples")
        character_count += len(str(triple))
        check_limit(character_count, "triple_characters", "characters in its triples")


async def check_option_count(request: Request) -> None:
    check_limit(request.scope["query_string"].count(b"&") + 1, "options", "options")


def check_document_limits(batch: Sequence[Document | Failure], top: int = 0) -> None:
    """Check the documents of one request, which asks for `top` candidates for each mention."""
    check_limit(len(batch), "documents", "documents")
    documents = [document for document in batch if isinstance(document, Document)]
    spans = [span for document in documents for span in document.mentions or ()]
    check_limit(sum(len(document.text) for document in documents), "characters", "characters of text")
    check_limit(len(spans), "mentions", "given mentions")
    # Spans may overlap, and the response quotes each one.
    check_limit(sum(end - start for start, end in spans), "characters", "characters in its given mentions")
    if top:
        character_count = sum(len(document.text) for document in documents if document.mentions is None)
        check_limit(character_count, "characters_with_top", "characters of text without given mentions if it sets top")
        check_limit(len(spans), "mentions_with_top", "given mentions if it sets top")


async def _read_body(request: Request) -> bytes:
    # Starlette's size limit is not used, since it responds in plain text and does not state the limit.
    check_limit(int(request.headers.get("content-length", 0)), "bytes", "bytes")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        check_limit(len(body), "bytes", "bytes")
    return bytes(body)


RequestBody = Annotated[bytes, Depends(_read_body)]
