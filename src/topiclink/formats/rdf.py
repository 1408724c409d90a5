"""Streams the triples of Turtle, N-Triples or RDF/XML.

Input is checked before pyoxigraph sees it, for three reasons: pyoxigraph frees nested triple terms recursively, which
can crash the process; it expands XML entities without a limit; and it copies Turtle's base IRI for each relative IRI.
"""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from lxml import etree
from pyoxigraph import Quad, RdfFormat, parse

from topiclink.errors import InputError, LimitError
from topiclink.formats.detection import RDF_FORMATS, Format
from topiclink.formats.inputs import InputFile, open_input
from topiclink.formats.streams import create_block_stream
from topiclink.formats.xml import SAFE_PARSER_OPTIONS, translate_xml_errors

MAX_TRIPLE_TERMS = 1000
MAX_BASE_CHARACTERS = 2000
_TRIPLE_TERM_START = b"<<("
_CHUNK_BYTES = 4096  # Small chunks keep the guard's counts close to the parser's position.
_OVERLAP_BYTES = len("prefix")  # The longest keyword, which may span two chunks.
# Matches every possible declaration in lower-case input. A comment or the end of the chunk may hide the rest of one.
_DECLARATION = re.compile(rb"base(?<!\wbase)\s*+(?:[<#]|\Z)|prefix\s*+[^\s:#]*+(?:[:#]|\Z)")
# The number of bytes of the base IRI that the parser may copy: an initial budget, and an increase per input byte.
_INITIAL_COPY_BUDGET = 100_000_000
_COPY_BUDGET_PER_BYTE = 100
_RDF_ROOT_TAG = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}RDF"


def read_triples(path: Path) -> Iterator[Quad]:
    """Stream the triples of the RDF file at `path`. Every term that is not a nested triple has a `value`."""
    with open_input(path) as file:
        yield from iter_triples(file)


def iter_triples(file: InputFile) -> Iterator[Quad]:
    """`read_triples` for a file that is already open."""
    file.require_format(RDF_FORMATS, "RDF as Turtle, N-Triples or RDF/XML")
    return parse_triples(file.blocks, file.format, file.name)


def parse_triples(blocks: Iterable[bytes], format: Format, source: str) -> Iterator[Quad]:
    """Stream the triples of `blocks`. Relative IRIs are resolved against the file name of `source`.

    Raises:
        InputError: The input is not valid in `format`.
        LimitError: The input would crash the parser or take quadratic time.
    """
    base_iri = Path("/", Path(source).name).as_uri()
    try:
        if format is Format.RDF_XML:
            for document in _split_rdf_xml(blocks, source):
                yield from parse(document, RdfFormat.RDF_XML, base_iri=base_iri, lenient=True)
        else:
            yield from _parse_turtle(iter(blocks), base_iri, source)
    except SyntaxError as error:
        syntax = format.value.removeprefix("RDF in ")
        line_number = None if format is Format.RDF_XML else error.lineno  # The parser saw rewritten XML.
        message = f"Not valid {syntax} ({error.msg}). Correct it, or export it again in UTF-8."
        raise InputError(message, source, line_number) from None


def _parse_turtle(blocks: Iterator[bytes], base_iri: str, source: str) -> Iterator[Quad]:
    guard = _TurtleGuard(source)
    stream = create_block_stream(guard.iter_checked_chunks(blocks))
    parser = parse(stream, RdfFormat.TURTLE, base_iri=base_iri, lenient=True)
    for triple in parser:
        if guard.pending_bytes:
            guard.record_triple(parser.base_iri or "")
        yield triple


class _TurtleGuard:
    """Limits the parser's work by the input that it has read since its last triple, where its state was last visible.

    The parser yields no triple while a triple term is open, so the terms opened since the last triple bound the
    nesting depth. Likewise, the base IRI cannot have grown by more than `pending_bytes`.
    """

    def __init__(self, source: str) -> None:
        self.pending_bytes = 0  # Passed to the parser since its last triple.
        self._triple_term_count = 0  # Opened in those bytes.
        self._copy_budget = _INITIAL_COPY_BUDGET
        self._source = source
        self._line_number = 1

    def iter_checked_chunks(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        overlap = b""
        first_block = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
        for block in chain([first_block], blocks):
            for start in range(0, len(block), _CHUNK_BYTES):
                chunk = block[start : start + _CHUNK_BYTES]
                self._check_chunk(overlap, chunk)
                overlap = (overlap + chunk)[-_OVERLAP_BYTES:]
                self._line_number += chunk.count(b"\n")
                self.pending_bytes += len(chunk)
                yield chunk

    def record_triple(self, base_iri: str) -> None:
        """Reset the counts, and check the parser's current `base_iri`."""
        self.pending_bytes = 0
        self._triple_term_count = 0
        if len(base_iri) > MAX_BASE_CHARACTERS:
            raise self._create_error(f"The base has over {MAX_BASE_CHARACTERS:,} characters. Declare a shorter @base.")

    def _check_chunk(self, overlap: bytes, chunk: bytes) -> None:
        # Two bytes of overlap complete a split `<<(`, and cannot count one twice.
        self._triple_term_count += (overlap[-2:] + chunk).count(_TRIPLE_TERM_START)
        if self._triple_term_count > MAX_TRIPLE_TERMS:
            raise self._create_error(f"A statement has over {MAX_TRIPLE_TERMS:,} nested triple terms. Remove it.")
        self._copy_budget += _COPY_BUDGET_PER_BYTE * len(chunk)
        if self.pending_bytes:
            declaration_count = len(_DECLARATION.findall((overlap + chunk).lower()))
            self._copy_budget -= self.pending_bytes * declaration_count
        if self._copy_budget < 0:
            raise self._create_error("Too many @base and @prefix declarations stand in a row. Remove the unused ones.")

    def _create_error(self, message: str) -> LimitError:
        return LimitError(message, self._source, self._line_number)


def _split_rdf_xml(blocks: Iterable[bytes], source: str) -> Iterator[bytes]:
    """After each block, yield the descriptions that lxml has completed, as a UTF-8 document without a DTD."""
    parser = etree.XMLPullParser(["start"], tag=_RDF_ROOT_TAG, **SAFE_PARSER_OPTIONS)
    root = None
    with translate_xml_errors(source):
        for block in blocks:
            parser.feed(block)
            for _, element in parser.read_events():
                if element.getparent() is None:
                    root = element
            if root is not None and len(root) > 1:
                document = root.makeelement(root.tag, root.attrib, root.nsmap)
                document.extend(root[:-1])  # Moves them out of `root`. The last child may be incomplete.
                yield etree.tostring(document, encoding="utf-8")
        yield etree.tostring(parser.close(), encoding="utf-8")
