"""Parses XML safely: no external resource is opened, and lxml limits the depth and the expansion of entities."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from html.entities import html5
from typing import Any

from lxml import etree

from topiclink.errors import InputError
from topiclink.formats.inputs import InputFile

SAFE_PARSER_OPTIONS: dict[str, Any] = {"resolve_entities": "internal", "no_network": True}
DOCUMENT_PARSER_OPTIONS: dict[str, Any] = {**SAFE_PARSER_OPTIONS, "remove_comments": True, "remove_pis": True}


class _CharacterEntityResolver(etree.Resolver):
    """Substitutes the standard character entities, such as `&ouml;`, for any external DTD, which is never opened."""

    def resolve(self, url: str, public_id: str, context: Any) -> Any:
        return self.resolve_string(_build_entity_declarations(), context)


@cache
def _build_entity_declarations() -> str:
    declarations = []
    for name, characters in html5.items():
        if name.endswith(";"):
            references = "".join(f"&#38;#{ord(character)};" for character in characters)
            declarations.append(f'<!ENTITY {name[:-1]} "{references}">')
    return "".join(declarations)


@contextmanager
def translate_xml_errors(source: str) -> Iterator[None]:
    """Convert an XML syntax error in the block to an `InputError` that names `source` and the line."""
    try:
        yield
    except etree.XMLSyntaxError as error:
        raise InputError(f"The XML is broken ({error.msg}). Export it again.", source, error.lineno) from None


def iter_elements(file: InputFile, *tags: str) -> Iterator[Any]:
    """Stream the elements with one of `tags`. Each is cleared when the next is requested, to bound memory."""
    return _iter_and_clear(etree.iterparse(file.stream, tag=tags, **SAFE_PARSER_OPTIONS), file.name)


def iter_document_elements(file: InputFile, *tags: str) -> Iterator[Any]:
    """Like `iter_elements`, for running text: named characters are resolved, and comments are removed."""
    events = etree.iterparse(file.stream, tag=tags, load_dtd=True, **DOCUMENT_PARSER_OPTIONS)
    events.resolvers.add(_CharacterEntityResolver())
    return _iter_and_clear(events, file.name)


def parse_document_tree(file: InputFile) -> Any:
    """Return the root element of the whole file, parsed as in `iter_document_elements`."""
    parser = etree.XMLParser(load_dtd=True, collect_ids=False, **DOCUMENT_PARSER_OPTIONS)
    parser.resolvers.add(_CharacterEntityResolver())
    with translate_xml_errors(file.name):
        return etree.fromstring(file.read_bytes(), parser)


def _iter_and_clear(events: etree.iterparse, source: str) -> Iterator[Any]:
    with translate_xml_errors(source):
        for _, element in events:
            yield element
            element.clear()
            while element.getprevious() is not None and element.getparent() is not None:
                del element.getparent()[0]
