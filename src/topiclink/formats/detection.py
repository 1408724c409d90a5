"""Detects the format of a file from its extension and its first bytes."""

import re
from enum import Enum
from typing import NamedTuple

from topiclink.errors import InputError
from topiclink.formats.decoding import detect_content_type
from topiclink.formats.explicit_encoding import get_explicit_encoding


class Format(Enum):
    """The formats that topiclink reads. Each value completes the message "This is ..."."""

    TEXT = "plain text"
    HTML = "HTML"
    MARKDOWN = "Markdown"
    EMAIL = "an e-mail"
    PDF = "PDF"
    DOCX = "a Word document"
    JATS = "JATS"
    PUBMED = "PubMed XML"
    TEI = "TEI"
    ALTO = "ALTO"
    TABLE = "a table"
    WORKBOOK = "an Excel workbook"
    JSON = "JSON"
    ISO_2709 = "MARC in ISO 2709"
    MARCXML = "MARCXML"
    MARC_TEXT = "MARC as text"
    MARC_JSON = "MARC-in-JSON"
    TURTLE = "RDF in Turtle"
    N_TRIPLES = "RDF in N-Triples"
    RDF_XML = "RDF/XML"
    ANNIF_VOCABULARY = "an Annif vocabulary"
    MESH_XML = "MeSH in XML"
    MEDIAWIKI = "a MediaWiki export"
    SQL = "an SQL dump"
    WIKIDATA = "a Wikidata dump"
    XML = "XML of an unknown kind"


# Excel also saves tables as .txt, so a row reader accepts plain text in which it finds a header.
ROW_FORMATS = frozenset({Format.TABLE, Format.WORKBOOK, Format.JSON, Format.TEXT})
MARC_FORMATS = frozenset({Format.ISO_2709, Format.MARCXML, Format.MARC_TEXT, Format.MARC_JSON})
RDF_FORMATS = frozenset({Format.TURTLE, Format.N_TRIPLES, Format.RDF_XML})


class _Unsupported(NamedTuple):
    """A format that is recognised only to be refused. `advice` tells the user how to convert it."""

    name: str
    advice: str


_Detected = Format | _Unsupported

_TABLE_ADVICE = "Save it as xlsx or CSV."
_DOCUMENT_ADVICE = "Save it as DOCX, PDF or plain text."
_RECORDS_ADVICE = "Export the records as MARC 21 or CSV."
_ARCHIVE_ADVICE = "Unpack it, or compress it as .gz, .bz2 or .xz."
_BINARY_ADVICE = "Unpack it or convert it to a format that topiclink reads. If it is text, set `encoding`."

_PICA = _Unsupported("PICA", _RECORDS_ADVICE)
_RIS = _Unsupported("RIS", _RECORDS_ADVICE)
_BIBTEX = _Unsupported("BibTeX", _RECORDS_ADVICE)
_RTF = _Unsupported("RTF", _DOCUMENT_ADVICE)
_MAILBOX = _Unsupported("a mailbox (mbox)", "Save each message as an .eml file.")

_EXTENSION_GROUPS: dict[str, _Detected] = {
    ".html .htm .xhtml": Format.HTML,
    ".md .markdown": Format.MARKDOWN,
    ".eml": Format.EMAIL,
    ".pdf": Format.PDF,
    ".docx": Format.DOCX,
    ".csv .tsv .tab": Format.TABLE,
    ".xlsx .xlsm": Format.WORKBOOK,
    ".jsonl .ndjson .json": Format.JSON,
    ".mrc .marc .mrc8 .marc21 .iso .iso2709": Format.ISO_2709,
    ".marcxml": Format.MARCXML,
    ".mrk .mrk8": Format.MARC_TEXT,
    ".ttl .turtle .n3 .nif": Format.TURTLE,
    ".nt": Format.N_TRIPLES,
    ".rdf .owl .skos": Format.RDF_XML,
    ".sql": Format.SQL,
    ".xml .nxml": Format.XML,
    ".xls": _Unsupported("an old Excel workbook (xls)", _TABLE_ADVICE),
    ".ods .numbers": _Unsupported("an OpenDocument or Numbers spreadsheet", _TABLE_ADVICE),
    ".doc": _Unsupported("an old Word document (doc)", _DOCUMENT_ADVICE),
    ".odt .pages": _Unsupported("an OpenDocument or Pages document", _DOCUMENT_ADVICE),
    ".rtf": _RTF,
    ".msg": _Unsupported("an Outlook message (msg)", "Save it as .eml."),
    ".mbox": _MAILBOX,
    ".7z": _Unsupported("a 7z archive", _ARCHIVE_ADVICE),
    ".zip": _Unsupported("a ZIP archive", _ARCHIVE_ADVICE),
    ".tar .tgz": _Unsupported("a tar archive", _ARCHIVE_ADVICE),
    ".pica .pp": _PICA,
    ".ris": _RIS,
    ".bib": _BIBTEX,
    ".jsonld .nq .trig": _Unsupported("RDF in JSON-LD, N-Quads or TriG", "Convert it to Turtle, N-Triples or RDF/XML."),
}
_FORMATS_BY_EXTENSION = {
    extension: detected for group, detected in _EXTENSION_GROUPS.items() for extension in group.split()
}
# The extension alone identifies these. An SQL dump is among them because it may hold binary sort keys.
_BINARY_FORMATS = (Format.PDF, Format.DOCX, Format.WORKBOOK, Format.SQL)
_FORMATS_BY_MEDIA_TYPE = {
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": Format.DOCX,
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": Format.WORKBOOK,
}

ISO_2709_START = re.compile(rb"\s*+\d{5}[a-z ]{2}[ -~]{5}\d{5}[ -~]{10}\d{9}")
_BINARY_OR_NON_ASCII_BYTE = re.compile(rb"[\0-\x08\x0e-\x19\x1c\x80-\xff]")

_PROLOG = r"(?:(?:<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*+(?:\[.*?\]\s*+)?>)\s*+)*+"
_HTML_TAGS = "html|head|body|meta|title|style|script|div|p|h[1-6]|article"
_MAIL_HEADER = r"[\w-]++:.*+\n(?:[ \t].*+\n)*+"
_WIKIDATA_ENTITY = r'\[?\s*+\{(?=.*?"id":\s*"[QPL]\d+")(?=.*?"(?:labels|descriptions|claims|sitelinks)":\s*[{\[])'

# A signature is a regular expression that matches the start of the text. The first match in a table wins.
# These are specific enough to override the extension of a text or a table.
_RECORD_SIGNATURES: dict[str, _Detected] = {
    r'\[?\s*+\{\s*+["}]': Format.JSON,
    r"=(?:LDR|000)  ": Format.MARC_TEXT,
    r"<[a-z]+:[^\s<>]++>\t[^<\s]": Format.ANNIF_VOCABULARY,
    r"[0-2]\d\d[A-Z@](?:/\d\d\d?)? [$\x1fƒ]\w": _PICA,
    r"(?:.*+\n){0,8}TY  - [A-Z]": _RIS,
    r"(?:%.*+\s++)*+(?i:@(?:article|book|in[a-z]+|misc|[a-z]*thesis|techreport|online|comment|string)\s*+\{)": _BIBTEX,
    r"PMID- \d": _Unsupported("MEDLINE", _RECORDS_ADVICE),
    r"\*NEWRECORD": _Unsupported("MeSH in ASCII", "Give its XML or RDF edition."),
    r"\{\\rtf": _RTF,
    r"%!PS": _Unsupported("PostScript", _DOCUMENT_ADVICE),
}
_RDF_SIGNATURES: dict[str, _Detected] = {
    r"(?:#.*+\s++)*+(?:@prefix\s|@base\s|(?i:prefix\s+[\w.-]*:|base)\s*<\w+:)": Format.TURTLE,
    r"(?:#.*+\s++)*+<\w+:[^\s<>]*+>\s++(?:<\w+:|a\s)": Format.TURTLE,
}
# This table and the next do not apply to a .txt file, whose markup is linked as plain text.
_MARKUP_SIGNATURES: dict[str, _Detected] = {
    rf"(?is)<!doctype html|{_PROLOG}<(?:{_HTML_TAGS})[\s>]": Format.HTML,
    rf"(?i)(?=(?:{_MAIL_HEADER})*?from:.*@)(?:{_MAIL_HEADER}){{2,}}+\r?\n": Format.EMAIL,
    rf"From \S+ .*\d{{4}}\r?\n{_MAIL_HEADER}": _MAILBOX,
    r"<\?xml\s": Format.XML,
}
_XML_DOCUMENT_SIGNATURES: dict[str, _Detected] = {
    rf"(?s){_PROLOG}<Pubmed(?:Book)?Article(?:Set)?[\s>]": Format.PUBMED,
    rf"(?s){_PROLOG}<(?:\w+:)?(?:TEI|TEI\.2|teiCorpus|teiCorpus\.2)[\s>]": Format.TEI,
    rf"(?s){_PROLOG}<(?:\w+:)?alto[\s>]": Format.ALTO,
    # HTML and DocBook have an <article> too, but no <front> in it.
    rf"(?s){_PROLOG}(?:<(?:pmc-articleset|articles|OAI-PMH)[\s>].*?)?"
    rf"<article(?:\s[^<>]*+)?>\s*+{_PROLOG}<(?:front|processing-meta)[\s/>]": Format.JATS,
}
_XML_DATA_SIGNATURES: dict[str, _Detected] = {
    rf"(?s){_PROLOG}<mediawiki[\s>]": Format.MEDIAWIKI,
    rf"(?s){_PROLOG}<(?:\w+:)?RDF[\s>]": Format.RDF_XML,
    rf"(?s){_PROLOG}<(?:Descriptor|Supplemental)RecordSet[\s>]": Format.MESH_XML,
    # The records may be nested in an SRU or OAI-PMH response.
    r"(?s)<.*?(?:<(?:\w+:)?(?:controlfield|datafield)\s|[\"']http://www\.loc\.gov/MARC21/slim[\"'])": Format.MARCXML,
    rf"(?s){_PROLOG}<[^<>]*?/22-rdf-syntax-ns#": Format.RDF_XML,
}
_JSON_SIGNATURES: dict[str, _Detected] = {
    _WIKIDATA_ENTITY: Format.WIKIDATA,
    r'\[?\s*+\{\s*+(?:"leader":\s*+"[^"]*+",\s*+"fields"|"fields":\s*+\[\s*+\{\s*+"\d{3}")': Format.MARC_JSON,
}


def get_format_by_extension(extension: str) -> Format | None:
    """Return the supported format of an `extension` such as `.csv`, or None."""
    detected = _FORMATS_BY_EXTENSION.get(extension)
    return detected if isinstance(detected, Format) else None


def detect_format(extension: str, head: bytes, source: str) -> Format:
    """Return the format of a file.

    Args:
        extension: The lower-case extension with its dot, or an empty string.
        head: The first decompressed bytes.
        source: The file's name, for messages.

    Raises:
        InputError: The format is unsupported. The message names it.
    """
    detected = _detect_from_bytes(extension, head)
    if isinstance(detected, Format):
        return detected
    raise InputError(f"This is {detected.name}, which topiclink cannot read. {detected.advice}", source)


def _detect_from_bytes(extension: str, head: bytes) -> _Detected:
    if head.startswith(b"%PDF-"):
        return Format.PDF
    if ISO_2709_START.match(head):
        return Format.ISO_2709
    extension_format = _FORMATS_BY_EXTENSION.get(extension)
    if extension_format and (isinstance(extension_format, _Unsupported) or extension_format in _BINARY_FORMATS):
        return extension_format
    encoding, media_type = detect_content_type(head) if _BINARY_OR_NON_ASCII_BYTE.search(head) else ("ascii", None)
    text = head.decode(encoding or "latin-1", "replace").lstrip("\ufeff \t\r\n")
    if encoding or (get_explicit_encoding() and media_type == "application/octet-stream"):
        return _detect_from_text(extension, text)
    if media_type in _FORMATS_BY_MEDIA_TYPE:
        return _FORMATS_BY_MEDIA_TYPE[media_type]
    if extension_format is Format.ISO_2709:  # Its first record may be damaged.
        return extension_format
    if extension_format is Format.EMAIL and re.match(_MAIL_HEADER, text):  # An attachment may be binary.
        return extension_format
    return _match_signature(_RECORD_SIGNATURES, text) or _Unsupported(f"a binary file ({media_type})", _BINARY_ADVICE)


def _detect_from_text(extension: str, text: str) -> _Detected:
    """Start from the format of `extension`, and refine it with each table of signatures that may override it."""
    detected = _FORMATS_BY_EXTENSION.get(extension)
    is_txt_file = extension == ".txt"
    if detected in (None, Format.TABLE, Format.ISO_2709):
        detected = _match_signature(_RECORD_SIGNATURES, text) or detected
    if detected in (None, Format.XML) and not is_txt_file:
        detected = _match_signature(_XML_DOCUMENT_SIGNATURES, text) or detected
    if detected in (None, Format.XML, Format.ISO_2709):
        detected = _match_signature(_XML_DATA_SIGNATURES, text) or detected
    if detected is None:
        detected = _match_signature(_RDF_SIGNATURES, text)
    if detected is None and not is_txt_file:
        detected = _match_signature(_MARKUP_SIGNATURES, text)
    if detected is Format.XML and _match_signature(_MARKUP_SIGNATURES, text) is Format.HTML:
        return Format.HTML
    if detected is Format.JSON:
        return _match_signature(_JSON_SIGNATURES, text) or detected
    return detected or Format.TEXT


def _match_signature(signatures: dict[str, _Detected], text: str) -> _Detected | None:
    return next((detected for pattern, detected in signatures.items() if re.match(pattern, text)), None)
