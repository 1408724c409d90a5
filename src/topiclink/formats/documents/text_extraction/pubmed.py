"""Citations in PubMed's XML, from its baseline files or from EFetch."""

from collections.abc import Iterator

from topiclink.formats.documents.text_extraction.layout import Element, LayoutRole, join_paragraphs, render_text
from topiclink.formats.inputs import InputFile
from topiclink.formats.tables.row import Row
from topiclink.formats.xml import iter_document_elements

_ROLES = {"sup": LayoutRole.SUPERSCRIPT, "DispFormula": LayoutRole.WORD}
_FIELD_TAGS = {
    "vernacular_title": "VernacularTitle",
    "affiliations": "Affiliation",
    "journal": "Title",
    "keywords": "Keyword",
    "mesh_headings": "DescriptorName",
    "substances": "NameOfSubstance",
}


def iter_citation_rows(file: InputFile) -> Iterator[Row]:
    """Stream one row for each article or book, with the PMID as `id`, the abstracts as `text`, and the `title`."""
    for citation in iter_document_elements(file, "PubmedArticle", "PubmedBookArticle"):
        titles = (
            title for tag in ("ArticleTitle", "VernacularTitle", "BookTitle") for title in _get_texts(citation, tag)
        )
        fields = {
            "title": next(titles, ""),
            "text": join_paragraphs(map(_format_abstract_section, citation.iter("AbstractText"))),
            "authors": "; ".join(map(_format_author, citation.iter("Author"))),
            **{name: "; ".join(_get_texts(citation, tag)) for name, tag in _FIELD_TAGS.items()},
        }
        pmid = citation.findtext("*/PMID", "").strip()
        if pmid:
            fields["id"] = pmid
        yield Row(file.name, citation.sourceline, fields)


def _get_texts(parent: Element, tag: str) -> list[str]:
    """Return the distinct, non-empty texts of the descendants with this `tag`."""
    return list(dict.fromkeys(filter(None, map(_render_element, parent.iter(tag)))))


def _render_element(element: Element) -> str:
    return render_text(element, lambda descendant: _ROLES.get(descendant.tag, LayoutRole.INLINE))


def _format_abstract_section(section: Element) -> str:
    label = section.get("Label", "UNLABELLED")
    text = _render_element(section)
    return text if label in ("", "UNLABELLED") else f"{label}: {text}"


def _format_author(author: Element) -> str:
    tags = ("ForeName", "LastName", "Suffix", "CollectiveName")
    return " ".join(text for tag in tags for text in _get_texts(author, tag))
