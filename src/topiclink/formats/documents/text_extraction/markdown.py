"""The text of rendered Markdown, and the values of its front matter."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

import yaml
from markdown_it import MarkdownIt
from markdown_it.token import Token

from topiclink.errors import LimitError
from topiclink.formats.documents.text_extraction.html import NON_RENDERED_TAGS, render_html
from topiclink.formats.documents.text_extraction.layout import join_paragraphs
from topiclink.formats.inputs import InputFile
from topiclink.records import MAX_CHARACTERS

_MAX_NESTING = 100
_FRONT_MATTER = re.compile(r"\A(---|\+\+\+)\r?\n(?=[\w-]+ ?[:=])(.*?\n)\1\r?\n", re.DOTALL)
# Front matter that configures a site generator and is not displayed.
_SETTING_KEYS = frozenset(
    "layout template theme permalink slug url aliases id type draft published weight lang image output toc".split()  # noqa: SIM905
)
# GitHub Flavored Markdown's tag filter shows these tags as text.
_FILTERED_TAGS = frozenset(
    {"title", "textarea", "style", "xmp", "iframe", "noembed", "noframes", "script", "plaintext"}
)
_CONTENT_HIDING_TAGS = NON_RENDERED_TAGS | _FILTERED_TAGS | {"noscript", "dialog", "rp", "!--"}
_TAG = re.compile(r"<(/?)(!--|[\w-]++)|-->")


def extract_text(file: InputFile) -> str:
    markup = file.read_text(MAX_CHARACTERS + 1)
    if len(markup) > MAX_CHARACTERS:
        raise LimitError(f"The file has more than {MAX_CHARACTERS:,} characters. Split it into parts.", file.name)
    front_matter_values, body = _split_front_matter(markup)
    parser = MarkdownIt("commonmark", {"maxNesting": _MAX_NESTING}).enable(["table", "strikethrough"])
    environment: dict[str, Any] = {"references": {}}
    tokens = parser.parse(body, environment)
    if any(token.level >= _MAX_NESTING - 1 for token in tokens):  # The parser has dropped the deeper blocks.
        raise LimitError(f"The Markdown is nested about {_MAX_NESTING} levels deep or more. Flatten it.", file.name)
    _escape_mentioned_tags(tokens)
    text = render_html(parser.renderer.render(tokens, parser.options, {}), file.name)
    # CommonMark parses a footnote of one word, `[^1]: Word`, as the definition of a link.
    references = environment["references"].items()
    footnotes = [unquote(reference["href"]) for label, reference in references if label.startswith("^")]
    return join_paragraphs([text, *footnotes, *front_matter_values])


def _split_front_matter(markup: str) -> tuple[list[str], str]:
    """Return the front matter's text values, and the rest. A block that is no mapping is text between two rules."""
    match = _FRONT_MATTER.match(markup)
    if match is None:
        return [], markup
    try:
        metadata = yaml.safe_load(match[2]) if match[1] == "---" else tomllib.loads(match[2])
    except (yaml.YAMLError, ValueError):
        return [], markup
    if not isinstance(metadata, dict):
        return [], markup
    displayed_values = [value for key, value in metadata.items() if key not in _SETTING_KEYS]
    return list(_iter_strings(displayed_values, set())), markup[match.end() :]


def _iter_strings(value: object, visited_ids: set[int]) -> Iterator[str]:
    """Each object is visited once, because YAML aliases can repeat one exponentially often."""
    if id(value) in visited_ids:
        return
    visited_ids.add(id(value))
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _iter_strings(child, visited_ids)


def _escape_mentioned_tags(tokens: Sequence[Token]) -> None:
    """Turn into text each tag that the author only mentions, and that as HTML would hide the text after it."""
    closed_tags: set[str] = set()  # Those with an end tag later in the document.
    for block in reversed(tokens):
        for token in reversed(block.children or [block]):
            if token.type not in ("html_block", "html_inline"):
                continue
            for match in reversed(list(_TAG.finditer(token.content))):
                tag = (match[2] or "!--").lower()
                if token.type == "html_inline" and tag in _FILTERED_TAGS and match.start() == 0:
                    token.type = "text"
                elif match[1] or not match[2]:
                    closed_tags.add(tag)
                elif tag in _CONTENT_HIDING_TAGS and tag not in closed_tags:
                    token.type = "text" if token.type == "html_inline" else "code_block"
