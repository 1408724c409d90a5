"""The text of a Word document, Transitional or Strict, with tracked changes accepted.

Elements and attributes are matched by local name, because the two variants differ only in their namespaces.
"""

import posixpath
from collections.abc import Iterator
from functools import partial
from urllib.parse import unquote
from zipfile import ZipFile

from lxml import etree

from topiclink.errors import InputError
from topiclink.formats.archives import read_checked_archive
from topiclink.formats.documents.text_extraction.layout import (
    Element,
    LayoutRole,
    get_local_name,
    join_paragraphs,
    render_text,
)
from topiclink.formats.inputs import InputFile
from topiclink.formats.xml import DOCUMENT_PARSER_OPTIONS
from topiclink.progress import warn_once

_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_ROLES = {
    **dict.fromkeys(("p", "strCache", "pt"), LayoutRole.BLOCK),
    **dict.fromkeys(("br", "cr"), LayoutRole.LINE_BREAK),
    **dict.fromkeys(("drawing", "pict", "object", "rt"), LayoutRole.ASIDE),
    **dict.fromkeys(("footnoteReference", "endnoteReference", "oMath", "sym"), LayoutRole.WORD),
    # Properties, tracked deletions, the numbers of a chart, and the copy of a drawing for older programs.
    **dict.fromkeys(("pPr", "rPr", "del", "moveFrom", "numCache", "Fallback"), LayoutRole.HIDDEN),
}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "noBreakHyphen": "-", "softHyphen": "\xad"}
_NOTE_TYPES = ("footnote", "endnote", "comment")
_OFF_VALUES = ("0", "false", "off")

_RunProperties = dict[str, str]  # The values of `vanish` and `vertAlign`, where they are set.


def extract_text(file: InputFile) -> str:
    if file.head.startswith(_OLE_SIGNATURE):
        message = "This Word document has a password or the old format (doc). Save it as DOCX without a password."
        raise InputError(message, file.name)
    with ZipFile(read_checked_archive(file)) as archive:
        package = _Package(archive)
        get_role = partial(_get_role, styles=_resolve_styles(package.parse_related_part("styles")))
        if package.document.find(".//{*}altChunk") is not None:
            warn_once(f"{file.name}: its embedded documents are not read. Open it in Word and save it again.")
        return join_paragraphs(render_text(root, get_role) for root in _iter_displayed_parts(package))


class _Package:
    """The main part of an OOXML package, and the parts that it refers to."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._member_names = {name.lower(): name for name in archive.namelist()}  # Part names ignore case.
        main_part_name = dict(self._read_relationships("").values())["officeDocument"]
        self.document = self.parse_part(main_part_name)
        if get_local_name(self.document) != "document":
            raise ValueError(f"its main part is a {get_local_name(self.document)}")
        self.relationships = self._read_relationships(main_part_name)

    def parse_part(self, name: str) -> Element:
        return etree.fromstring(
            self._archive.read(self._member_names[name]), etree.XMLParser(**DOCUMENT_PARSER_OPTIONS)
        )

    def parse_related_part(self, relationship_type: str) -> Element:
        """Return the root of the part of `relationship_type`, or an empty element if there is none."""
        name = dict(self.relationships.values()).get(relationship_type)
        return self.parse_part(name) if name else etree.Element(relationship_type)

    def _read_relationships(self, part_name: str) -> dict[str, tuple[str, str]]:
        """Map the id of each relationship of `part_name` to its type and its target, if that is in the archive."""
        directory, base_name = posixpath.split(part_name)
        name = posixpath.join(directory, "_rels", f"{base_name}.rels")
        relationships = {}
        for element in self.parse_part(name) if name in self._member_names else ():
            target = posixpath.normpath(posixpath.join(directory, unquote(element.get("Target")))).lstrip("/").lower()
            if target in self._member_names:
                relationships[element.get("Id")] = (element.get("Type").rpartition("/")[2], target)
        return relationships


def _iter_displayed_parts(package: _Package) -> Iterator[Element]:
    """Yield the body, the notes and comments, the charts and diagrams, and the page headers and footers."""
    document = package.document
    etree.strip_elements(document, "{*}del", "{*}moveFrom", "{*}sectPrChange")  # With their references to notes.
    yield document
    for note_type in _NOTE_TYPES:
        note_ids = {_get_attribute(reference, "id") for reference in document.iter(f"{{*}}{note_type}Reference")}
        notes = package.parse_related_part(f"{note_type}s")
        yield from (note for note in notes if _get_attribute(note, "id") in note_ids)
    part_names = [name for part_type, name in package.relationships.values() if part_type in ("chart", "diagramData")]
    part_names += [package.relationships[key][1] for key in _iter_header_ids(package) if key in package.relationships]
    yield from map(package.parse_part, dict.fromkeys(part_names))


def _iter_header_ids(package: _Package) -> Iterator[str]:
    """Word keeps the headers and footers of first and even pages when they are switched off."""
    sections = list(package.document.iter("{*}sectPr"))
    is_displayed = {
        "first": any(_is_on(section.find("{*}titlePg")) for section in sections),
        "even": _is_on(package.parse_related_part("settings").find("{*}evenAndOddHeaders")),
    }
    for reference in package.document.iter("{*}headerReference", "{*}footerReference"):
        if is_displayed.get(_get_attribute(reference, "type"), True):
            yield _get_attribute(reference, "id")


def _resolve_styles(root: Element) -> dict[str, _RunProperties]:
    """Map each style id to its run properties, including those that it inherits."""
    elements = {_get_attribute(style, "styleId"): style for style in root.iter("{*}style")}
    styles: dict[str, _RunProperties] = {}
    for style_id in elements:
        unresolved_ids = []
        while style_id in elements and style_id not in styles:
            styles[style_id] = {}  # Ends a cycle.
            unresolved_ids.append(style_id)
            style_id = _get_attribute(elements[style_id].find("{*}basedOn"), "val")
        properties = styles.get(style_id, {})
        for style_id in reversed(unresolved_ids):
            properties = properties | _read_run_properties(elements[style_id].find("{*}rPr"))
            styles[style_id] = properties
    return styles


def _read_run_properties(properties: Element | None) -> _RunProperties:
    children = () if properties is None else properties.iterchildren("{*}vanish", "{*}vertAlign")
    return {get_local_name(child): _get_attribute(child, "val") for child in children}


def _get_role(element: Element, styles: dict[str, _RunProperties]) -> LayoutRole:
    name = get_local_name(element)
    element.tail = None
    if name in ("t", "v"):  # Text, and a label in a chart.
        return LayoutRole.VERBATIM
    # Other elements hold only indentation, field codes or coordinates.
    element.text = _CHARACTERS.get(name)
    if element.text:
        return LayoutRole.VERBATIM
    if name == "r":
        return _get_run_role(element, styles)
    if name == "br" and _get_attribute(element, "type") in ("page", "column"):
        return LayoutRole.BLOCK
    if name == "textpath":  # WordArt or a watermark.
        element.text = element.get("string")
        return LayoutRole.BLOCK
    return _ROLES.get(name, LayoutRole.INLINE)


def _get_run_role(run: Element, styles: dict[str, _RunProperties]) -> LayoutRole:
    """Direct formatting overrides the character style, which overrides the paragraph style."""
    paragraph = next(run.iterancestors("{*}p"), run)
    properties: _RunProperties = {}
    for owner, style_tag in ((paragraph, "{*}pStyle"), (run, "{*}rStyle")):
        formatting = next(owner.iterchildren(), None)  # An element's properties are its first child.
        if formatting is not None:
            properties |= styles.get(_get_attribute(next(formatting.iterchildren(style_tag), None), "val"), {})
    properties |= _read_run_properties(next(run.iterchildren("{*}rPr"), None))
    if properties.get("vanish", "off") not in _OFF_VALUES:
        return LayoutRole.HIDDEN
    return LayoutRole.SUPERSCRIPT if properties.get("vertAlign") == "superscript" else LayoutRole.INLINE


def _is_on(switch: Element | None) -> bool:
    return switch is not None and _get_attribute(switch, "val") not in _OFF_VALUES


def _get_attribute(element: Element | None, local_name: str) -> str:
    """Return the value of the attribute in any namespace, or an empty string."""
    attributes = () if element is None else element.items()
    return next((value for name, value in attributes if name.rpartition("}")[2] == local_name), "")
