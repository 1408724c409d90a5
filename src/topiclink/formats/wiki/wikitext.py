"""Parsing of a page's wikitext into plain text, link spans and metadata.

`parse_wikitext` runs the passes of `markup`: it extracts the prose, encloses each link's anchor text in `SEPARATOR`s,
and removes the remaining markup. The final positions of the separators are then the link spans. This is the hot path
of indexing a wiki, so the code works on whole strings and lists where it can.
"""

import re
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, compress
from typing import NamedTuple

from topiclink.formats.wiki.constants import (
    DISAMBIGUATION_MARKERS,
    DISAMBIGUATION_TEMPLATES_BY_LANGUAGE,
    SEE_ALSO_HEADINGS,
)
from topiclink.formats.wiki.markup import (
    BOLD_DELIMITER,
    ProseExtractor,
    delimit_links,
    extract_anchors_and_targets,
    normalize_text,
    remove_inline_markup,
    split_blocks,
)
from topiclink.formats.wiki.site import SEPARATOR, Site
from topiclink.formats.wiki.templates import TEMPLATE_PATTERN, parse_template_arguments
from topiclink.text.sentences import split_sentences
from topiclink.text.titles import split_qualifier

MAX_DESCRIPTION_LENGTH = 300
_MAX_NAME_LENGTH = 150
_MAX_HEADING_LEVEL = 6
_SHORT_DESCRIPTION_TEMPLATES = ("short description", "kurzbeschreibung", "shortdesc")
_BOLD_TEXT = re.compile(f"{BOLD_DELIMITER}([^{BOLD_DELIMITER}]*+){BOLD_DELIMITER}")
_GND_ID = re.compile(r"[0-9]+-?[0-9Xx]")
_TRAILING_ORDINAL = re.compile(r"\b\d\d?\.$")


class Link(NamedTuple):
    """A span of a page's text, in code points, and the title of the article that it links to."""

    start: int
    end: int
    target: str


@dataclass(slots=True)
class ParsedWikitext:
    """The content of one page.

    Attributes:
        text: The prose without markup, with a blank line between blocks.
        links: The links in `text`. For a disambiguation page, only the entries that it lists.
        other_links: The (anchor text, article title) pairs in templates, tables, captions and references.
        categories: The names of the page's categories, without the namespace prefix.
        description: The short description, or else the first sentence.
        names: The bold phrases of the lead paragraph.
        gnd: The GND id in the German Wikipedia's authority control template, or None.
    """

    text: str = ""
    links: list[Link] = field(default_factory=list)
    other_links: list[tuple[str, str]] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    description: str = ""
    names: list[str] = field(default_factory=list)
    gnd: str | None = None
    is_disambiguation: bool = False


# Bypasses the named tuple's Python-level constructor, which would be a fifth of the cost of a link.
_create_link = partial(tuple.__new__, Link)


def parse_wikitext(wikitext: str, site: Site, title: str = "") -> ParsedWikitext:
    """Parse one page of `site`. `title` is used only to detect a disambiguation page."""
    extractor = ProseExtractor(site)
    prose = extractor.extract_prose(wikitext)
    delimited_prose, targets = delimit_links(prose, site)
    markers, blocks = split_blocks(remove_inline_markup(delimited_prose))
    is_disambiguation = _is_disambiguation(title, prose, extractor.templates, site)
    if is_disambiguation:
        entry_indices = _find_disambiguation_entries(markers, blocks)
        targets = [target if index in entry_indices else "" for index, target in enumerate(targets)]
    text, links = _extract_link_spans(normalize_text("\n\n".join(blocks)), targets)
    lead = _find_lead_paragraph(markers, blocks)
    return ParsedWikitext(
        text=text,
        links=links,
        other_links=extract_anchors_and_targets("\n".join(extractor.non_prose_fragments), site),
        categories=list(dict.fromkeys(filter(None, extractor.categories))),
        description=_build_description(extractor.templates, lead, site),
        names=_extract_bold_names(lead),
        gnd=_find_gnd_id(extractor.templates),
        is_disambiguation=is_disambiguation,
    )


def _extract_link_spans(delimited_text: str, targets: list[str]) -> tuple[str, list[Link]]:
    """Remove the `SEPARATOR`s, and return the text with a link for each non-blank anchor that has a target."""
    segments = delimited_text.split(SEPARATOR)  # Anchors are at the odd indices.
    segment_ends = list(accumulate(map(len, segments)))
    starts = segment_ends[:-1:2]
    ends = segment_ends[1::2]
    anchors = segments[1::2]
    # The slow path, for pages that have an empty anchor or one with surrounding whitespace.
    if "" in anchors or anchors != list(map(str.strip, anchors)):
        for index, anchor in enumerate(anchors):
            starts[index] += len(anchor) - len(anchor.lstrip())
            ends[index] -= len(anchor) - len(anchor.rstrip())
        targets = [target if start < end else "" for start, end, target in zip(starts, ends, targets, strict=True)]
    link_tuples = compress(zip(starts, ends, targets, strict=True), targets)
    return "".join(segments), list(map(_create_link, link_tuples))


def _to_plain_text(delimited_text: str) -> str:
    return normalize_text(delimited_text.replace(SEPARATOR, ""))


def _find_lead_paragraph(markers: list[str], blocks: list[str]) -> str:
    """Return the first paragraph that is not a remnant of a malformed infobox or caption, or an empty string."""
    for marker, block in zip(markers, blocks, strict=True):
        if marker or "{{" in block or "}}" in block:
            continue
        if BOLD_DELIMITER in block or block.count(" ") > 1 or len(block) > 15:
            return block
    return ""


def _extract_bold_names(lead: str) -> list[str]:
    names = (_to_plain_text(bold_text).strip(' ,:"“”„«»') for bold_text in _BOLD_TEXT.findall(lead))
    return list(dict.fromkeys(name for name in names if 1 < len(name) <= _MAX_NAME_LENGTH))


def _find_gnd_id(templates: dict[str, str]) -> str | None:
    _, named_arguments = parse_template_arguments(templates.get("normdaten", ""))
    gnd_id = named_arguments.get("gnd", "")
    return gnd_id.upper() if _GND_ID.fullmatch(gnd_id) else None


def _build_description(templates: dict[str, str], lead: str, site: Site) -> str:
    for name in _SHORT_DESCRIPTION_TEMPLATES:
        if name not in templates:
            continue
        arguments, _ = parse_template_arguments(templates[name])
        if arguments and arguments[0].lower() not in ("", "none"):
            delimited_text, _ = delimit_links(TEMPLATE_PATTERN.sub("", arguments[0]), site)
            description = _to_plain_text(remove_inline_markup(delimited_text))
            return _truncate_description(" ".join(description.split()))
    lead_start = _to_plain_text(lead[: 4 * MAX_DESCRIPTION_LENGTH])
    return _truncate_description(_get_first_sentence(lead_start))


def _get_first_sentence(text: str) -> str:
    """A period inside parentheses or after an ordinal, as in "(geb. 7. November 1867)", does not end the sentence."""
    for _, end in split_sentences(text):
        sentence = text[:end].rstrip()
        if sentence.count("(") <= sentence.count(")") and not _TRAILING_ORDINAL.search(sentence[-4:]):
            return sentence
    return text


def _truncate_description(text: str) -> str:
    if len(text) <= MAX_DESCRIPTION_LENGTH:
        return text
    return text[: MAX_DESCRIPTION_LENGTH - 1].rsplit(" ", 1)[0] + "…"


def _is_disambiguation(title: str, prose: str, templates: dict[str, str], site: Site) -> bool:
    _, qualifier = split_qualifier(title)
    return (
        # A short qualifier is an ordinary abbreviation, as in "Radio (DAB)".
        (qualifier.lower() in DISAMBIGUATION_MARKERS and len(qualifier) > 3)
        or "__DISAMBIG__" in prose
        or not DISAMBIGUATION_MARKERS.isdisjoint(templates)
        or DISAMBIGUATION_TEMPLATES_BY_LANGUAGE.get(site.language) in templates
        # Specialized templates such as {{Airport disambiguation}}.
        or any(name.endswith(" disambiguation") and name != "italic disambiguation" for name in templates)
    )


def _find_disambiguation_entries(markers: list[str], blocks: list[str]) -> set[int]:
    """Return the index, among all links of the page, of the first link in each list item outside "See also"."""
    entry_indices = set()
    separator_count = 0
    skipped_level = 0  # The heading level of the enclosing "See also" section, or 0 outside one.
    for marker, block in zip(markers, blocks, strict=True):
        is_see_also = block.replace(BOLD_DELIMITER, "").strip(" :").lower() in SEE_ALSO_HEADINGS
        if marker.startswith("=") and (not skipped_level or len(marker) <= skipped_level):
            skipped_level = len(marker) if is_see_also else 0
        elif is_see_also:
            # A "See also" line without heading markup starts a section that any heading ends.
            skipped_level = skipped_level or _MAX_HEADING_LEVEL
        elif marker.endswith(("*", "#")) and SEPARATOR in block and not skipped_level:
            entry_indices.add((separator_count + 1) // 2)
        separator_count += block.count(SEPARATOR)
    return entry_indices
