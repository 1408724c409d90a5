"""Journal articles in JATS or its predecessor, the NLM DTD, as PubMed Central and publishers distribute them."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from topiclink.formats.documents.text_extraction.layout import Element, LayoutRole, get_local_name, render_text
from topiclink.formats.inputs import InputFile
from topiclink.formats.xml import iter_document_elements

_INLINE_TAGS = """bold italic monospace overline roman sans-serif sc strike sub underline styled-content fixed-case ruby
    rb mi mn mo mrow msub msup msubsup"""
_BLOCK_TAGS = """abstract ack addr-line address aff alt-title article-categories article-meta attrib author-notes
    award-group back body caption conf-name contrib copyright-holder copyright-statement corresp date def def-item
    disp-quote front funding-statement journal-title kwd license-p list list-item p pub-date publisher ref sec sig
    speaker sub-article subject subtitle td term th title title-group trans-title verse-line"""
_HIDDEN_TAGS = """annotation annotation-xml article-id contrib-id counts custom-meta-group custom-meta-wrap
    institution-id journal-id object-id processing-meta rp"""
_ROLES = {
    **dict.fromkeys(_INLINE_TAGS.split(), LayoutRole.INLINE),
    **dict.fromkeys(_BLOCK_TAGS.split(), LayoutRole.BLOCK),
    **dict.fromkeys(_HIDDEN_TAGS.split(), LayoutRole.HIDDEN),
    **dict.fromkeys(("boxed-text", "fig", "fn", "rt", "table-wrap"), LayoutRole.ASIDE),
    **dict.fromkeys(("code", "preformat"), LayoutRole.PREFORMATTED),
    **dict.fromkeys(("abbrev", "named-content"), LayoutRole.NAME),
    "break": LayoutRole.LINE_BREAK,
    "sup": LayoutRole.SUPERSCRIPT,
}
# The children of these elements may have no punctuation between them, which a stylesheet then supplies.
_FIELD_LIST_TAGS = frozenset(
    {"aff", "citation", "element-citation", "institution-wrap", "nlm-citation", "person-group", "publisher"}
)
_NON_FIELD_TAGS = frozenset({*_INLINE_TAGS.split(), *_HIDDEN_TAGS.split(), "label", "sup", "xref"})


class Article(NamedTuple):
    """`id` is the PubMed id, the DOI or another id. `is_root` is true if the file holds nothing but this article."""

    id: str | None
    text: str
    is_root: bool
    line: int


def iter_articles(file: InputFile) -> Iterator[Article]:
    """Stream the articles of `file`: a single one, a set, or an OAI-PMH response."""
    for article in iter_document_elements(file, "{*}article"):
        id_elements = article.iterfind("{*}front/{*}article-meta/{*}article-id")
        ids = {element.get("pub-id-type"): (element.text or "").strip() for element in id_elements}
        article_id = ids.get("pmid") or ids.get("doi") or next(filter(None, ids.values()), None)
        yield Article(article_id, render_text(article, _get_role), article.getparent() is None, article.sourceline)


def _get_role(element: Element) -> LayoutRole:
    tag = get_local_name(element)
    if tag == "name" and element.get("name-style") != "eastern":
        _move_surname_after_given_names(element)
    elif tag in _FIELD_LIST_TAGS:
        _punctuate_fields(element)
    elif tag == "tex-math" and element.text:  # Its preamble is not displayed.
        element.text = element.text.rpartition(r"\begin{document}")[2].partition(r"\end{document}")[0]
    elif tag == "addr-line" and get_local_name(element.getparent()) == "aff":
        return LayoutRole.WORD
    return _ROLES.get(tag, LayoutRole.WORD)


def _move_surname_after_given_names(name: Element) -> None:
    surname = name.find("{*}surname")
    given_names = name.find("{*}given-names")
    if surname is not None and given_names is not None:
        given_names.addnext(surname)


def _punctuate_fields(element: Element) -> None:
    """Put a comma between adjacent fields, so that two names are not read as one."""
    for field, next_field in pairwise(element):
        is_field_pair = _NON_FIELD_TAGS.isdisjoint(map(get_local_name, (field, next_field)))
        if is_field_pair and not (field.tail or "").strip():
            field.tail = " " if "".join(field.itertext()).rstrip()[-1:] in ",;:" else ", "
