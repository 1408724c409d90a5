"""The reading text of a TEI document or corpus, with the title, authors, abstract and keywords of its header."""

from topiclink.formats.documents.text_extraction.layout import Element, LayoutRole, get_local_name, render_text
from topiclink.formats.inputs import InputFile
from topiclink.formats.xml import parse_document_tree
from topiclink.progress import warn_once

_BLOCK_TAGS = """ab abstract address addrLine argument back body byline castItem cell closer dateline def div docAuthor
    docDate docEdition docImprint docTitle entry epigraph figDesc front head item keywords l lg line list listBibl
    opener p postscript row salute sense signed sp speaker table text titlePart trailer u zone biblStruct"""
_NAME_TAGS = """actor addName affiliation author bibl biblScope country date editor email forename form genName geogName
    idno name nameLink orgName orth persName placeName pos postCode publisher pubPlace quote region role roleDesc
    roleName rs s settlement surname term title w"""
_ROLES = {
    **dict.fromkeys(_BLOCK_TAGS.split(), LayoutRole.BLOCK),
    **dict.fromkeys(_NAME_TAGS.split(), LayoutRole.NAME),
    **dict.fromkeys(("formula", "gap", "label", "ref", "space", "stage"), LayoutRole.WORD),
    **dict.fromkeys(("figure", "fw", "note", "rdg"), LayoutRole.ASIDE),
    **dict.fromkeys(("binaryObject", "del", "facsimile", "fs", "index", "standOff"), LayoutRole.HIDDEN),
    **dict.fromkeys(("encodingDesc", "publicationStmt", "revisionDesc", "xenoData"), LayoutRole.HIDDEN),
    "eg": LayoutRole.PREFORMATTED,
}
_BREAK_TAGS = ("lb", "pb", "cb")
_EDITED_TAGS = ("corr", "reg", "expan")
_HEADER_FIELD_PATHS = (
    "{*}fileDesc/{*}titleStmt/{*}title",
    "{*}fileDesc/{*}titleStmt/{*}author",
    "{*}fileDesc/{*}titleStmt/{*}editor",
    "{*}fileDesc/{*}sourceDesc/{*}biblStruct/{*}analytic/{*}author",
    "{*}profileDesc/{*}abstract",
    "{*}profileDesc/{*}textClass/{*}keywords",
)


def extract_text(file: InputFile) -> str:
    root = parse_document_tree(file)
    if root.find(".//{http://www.w3.org/2001/XInclude}include") is not None:
        warn_once(f"{file.name}: the files that it includes are not read. Merge them first: xmllint --xinclude.")
    return render_text(root, _get_role)


def _get_role(element: Element) -> LayoutRole:
    tag = get_local_name(element)
    if tag in _BREAK_TAGS:
        if element.get("break") == "no":
            return LayoutRole.WORD_JOINER
        return LayoutRole.LINE_BREAK if tag == "lb" else LayoutRole.WORD
    if tag == "teiHeader":
        _reduce_header(element)
        return LayoutRole.BLOCK
    if tag in ("choice", "subst", "app"):
        _select_reading(element)
    elif tag == "hi" and "sup" in f"{element.get('rend')} {element.get('rendition')}":
        return LayoutRole.SUPERSCRIPT
    parent = element.getparent()
    if parent is not None and get_local_name(parent) in ("teiHeader", "keywords", "analytic", "monogr"):
        return LayoutRole.BLOCK
    return _ROLES.get(tag, LayoutRole.INLINE)


def _reduce_header(header: Element) -> None:
    """The rest of a header describes the file and its encoding, and is no part of the document."""
    header[:] = [field for path in _HEADER_FIELD_PATHS for field in header.iterfind(path)]


def _select_reading(element: Element) -> None:
    """Keep one of the alternatives inline, and remove the indentation between them, since they may be inside a word."""
    alternatives = list(element)
    if not alternatives:
        return
    element.text = (element.text or "").strip()
    for alternative in alternatives:
        alternative.tail = (alternative.tail or "").strip()
    if get_local_name(element) == "choice":
        element[:] = [next((child for child in alternatives if get_local_name(child) in _EDITED_TAGS), alternatives[0])]
    elif element.find(".//{*}lem") is None and get_local_name(alternatives[0]) == "rdg":
        alternatives[0].tag = "lem"
