"""The passes that remove markup from wikitext. Each uses regular expressions that run in linear time.

The passes insert three sentinel characters, none of which XML allows:

- `SEPARATOR` encloses the anchor text of each link. No pass removes one, so the n-th pair always belongs to the n-th
  link.
- `_TRAIL_STOP` replaces removed markup, so that the letters after it do not join the preceding link.
- `BOLD_DELIMITER` encloses bold text.
"""

import re
from itertools import pairwise

from topiclink.formats.wiki.constants import CATEGORY_NAMESPACE, FILE_NAMESPACE
from topiclink.formats.wiki.site import INTERLANGUAGE_NAMESPACE, SEPARATOR, Site, unescape_html_entities
from topiclink.formats.wiki.templates import TEMPLATE_PATTERN, render_template

_TRAIL_STOP = "\x02"
BOLD_DELIMITER = "\x03"

_MAX_TEMPLATE_PASSES = 5
_BLOCK_MARKERS = "*#:;="  # At the start of a line: list items, indentation, definition terms and headings.


def _build_element_pattern(tag_names: str) -> str:
    """Return a pattern for an element after its `<`, with groups for the tag name and the content.

    If the element is not closed, matching fails at the next tag of the same name, not at the end of the page.
    """
    return rf"(?i:({tag_names})(?=[\s/>])[^<>]*+(?:(?<=/)>|>([^<]*+(?:<(?!/?\1[\s/>])[^<]*+)*+)</\1\s*+>))"


# A comment, or an element whose content is not wikitext. The lookahead rejects most other tags by their first letter.
_COMMENT_OR_RAW_ELEMENT = re.compile(
    r"<(?:!--[^-]*+(?:-(?!->)[^-]*+)*+(?:-->)?|(?=[cghimnpstCGHIMNPST])"
    + _build_element_pattern(
        "nowiki|math|pre|source|syntaxhighlight|timeline|chem|ce|score|hiero|graph|mapframe|includeonly|inputbox"
    )
    + ")"
)
_NON_PROSE_ELEMENT = re.compile("<" + _build_element_pattern("ref|references|gallery|imagemap|table"))
# Hides the content of <nowiki> from later passes, until `normalize_text` decodes the entities.
_NOWIKI_ESCAPES = {ord(character): f"&#{ord(character)};" for character in "[]{}<>|'*#:;=_!"}
_TABLE_DELIMITER = re.compile(r"\n[ \t:]*+(?:(\{\|)|\|\})")  # Group 1 is set for an opening delimiter.
_TABLE_LINE = re.compile(r"\n[ \t]*+((?:[|!]|\{\|)[^\n]*+)")
# A link with a prefix, such as a file or a category. Group 2 follows the colon, and may contain nested links.
_PREFIXED_LINK = re.compile(
    r"\[\[([^\[\]|:\n]++):([^\[\]]*+(?:(?:\[\[[^\[\]]*+(?:\[[^\[\]]*+\][^\[\]]*+)*+\]\]|\[[^\[\]]*+\]|\[(?!\[)|\](?!\]))"
    r"[^\[\]]*+)*+)\]\]"
)
# A link trail is the letters that join the preceding link, as in [[bus]]es. Scripts without word spacing have none.
_TRAIL_LETTERS = "a-zß-öø-ɏά-ώа-ӿա-ևא-תء-ْٮ-ۓ\u0900-\u0963\u0970-\u0d7fა-ჿḀ-ỿ"
# The groups are the target, the optional label and the trail.
_INTERNAL_LINK = re.compile(
    rf"\[\[([^\[\]{{}}<>|\n{_TRAIL_STOP}]++)(?:\|([^\[\]]*+(?:\[[^\[\]]*+\][^\[\]]*+)*+))?\]\]([{_TRAIL_LETTERS}]*+)"
)
# The group is the label.
_EXTERNAL_LINK = re.compile(rf"\[(?:(?:https?|ftp|irc|news):)?//[^\s\[\]{SEPARATOR}]*+ *+([^\[\]\n]*+)\]")
_BLOCK_LEVEL_TAG = re.compile(rf"</?(?i:br|hr|p|div|li|dd|dt|td|th|tr|blockquote|center|poem)\b[^<>{SEPARATOR}]*+>")
_HTML_TAG = re.compile(rf"</?[A-Za-z][A-Za-z0-9]*+(?:\s[^<>={SEPARATOR}]*+=[^<>{SEPARATOR}]*+|\s*+/?)>")
_BEHAVIOR_SWITCH = re.compile(r"__[A-ZА-ЯÄÖÜ][A-ZА-ЯÄÖÜ_]{2,40}__")  # Such as __NOTOC__.
# The start of an italic paragraph such as "For the ship, see ...".
_HATNOTE_START = re.compile(r"\n(?<![^\n]\n)''(?=(?:For|This|See|Main|Not to)\b)")
# What removed templates leave behind: empty parentheses, or punctuation directly after an opening one.
_PARENTHESIS_RESIDUE = re.compile(r"\((?<= \()(?:[ ,;]*+\)|[ ,;]++)")
_BLANK_LINES = re.compile(r"\n\s++")


class ProseExtractor:
    """Removes everything but the prose from one page, and collects what it removes.

    Attributes:
        non_prose_fragments: The wikitext of references, galleries, tables, captions and unrendered templates.
        categories: The normalized names of the page's categories, possibly empty or repeated.
        templates: The argument text of the first call of each unrendered template, by lower-case name.
    """

    def __init__(self, site: Site) -> None:
        self._site = site
        self.non_prose_fragments: list[str] = []
        self.categories: list[str] = []
        self.templates: dict[str, str] = {}

    def extract_prose(self, wikitext: str) -> str:
        """Return the prose of `wikitext`, which still has its links and its inline and block markup."""
        text = "\n" + wikitext.replace(SEPARATOR, "").replace(_TRAIL_STOP, "").replace(BOLD_DELIMITER, "")
        text = _COMMENT_OR_RAW_ELEMENT.sub(_replace_comment_or_raw_element, text)
        text = _NON_PROSE_ELEMENT.sub(self._replace_non_prose_element, text)
        for _ in range(_MAX_TEMPLATE_PASSES):
            text, template_count = TEMPLATE_PATTERN.subn(self._replace_template, text)
            if not template_count or "{{" not in text:
                break
        text = _PREFIXED_LINK.sub(self._replace_prefixed_link, text)
        if "{|" in text:
            text = self._remove_tables(text)
        # Table lines remain where a template opened or closed their table.
        segments = _TABLE_LINE.split(text)
        self.non_prose_fragments += segments[1::2]
        return "\n".join(segments[::2])

    def _replace_non_prose_element(self, match: re.Match[str]) -> str:
        self.non_prose_fragments.append(match[2] or "")
        return _TRAIL_STOP

    def _replace_template(self, match: re.Match[str]) -> str:
        name, argument_text = match.groups()
        name = name.strip().lower().replace("_", " ")
        # In {{Template:Name|...}}, the first group is a namespace and the name follows the colon.
        if argument_text[:1] == ":" and self._site.find_namespace(name) is not None:
            name, pipe, argument_text = argument_text[1:].partition("|")
            name = name.strip().lower().replace("_", " ")
            argument_text = pipe + argument_text
        rendered_text = render_template(name, argument_text)
        if rendered_text is not None:
            return rendered_text
        self.templates.setdefault(name, argument_text)
        self.non_prose_fragments.append(argument_text)
        return ""

    def _replace_prefixed_link(self, match: re.Match[str]) -> str:
        """Remove a category, file or interlanguage link. Any other link is unchanged."""
        namespace = self._site.find_namespace(match[1])
        if namespace == CATEGORY_NAMESPACE:
            raw_name = match[2].partition("|")[0].replace(_TRAIL_STOP, "")  # A sort key may follow the |.
            self.categories.append(self._site.normalize_title(raw_name))
        elif namespace == FILE_NAMESPACE:
            self.non_prose_fragments.append(match[2])
        elif namespace != INTERLANGUAGE_NAMESPACE:
            return match[0]
        return _TRAIL_STOP

    def _remove_tables(self, text: str) -> str:
        """Remove the outermost closed tables. Unmatched delimiters are ignored."""
        open_table_starts: list[int] = []
        table_spans: list[tuple[int, int]] = []
        for delimiter in _TABLE_DELIMITER.finditer(text):
            if delimiter[1]:
                open_table_starts.append(delimiter.start())
            elif open_table_starts:
                table_start = open_table_starts.pop()
                while table_spans and table_spans[-1][0] > table_start:
                    table_spans.pop()  # A nested table.
                table_spans.append((table_start, delimiter.end()))
        boundaries = [0, *(offset for span in table_spans for offset in span), len(text)]
        segments = [text[start:end] for start, end in pairwise(boundaries)]
        self.non_prose_fragments += segments[1::2]
        return "\n\n".join(segments[::2])


def delimit_links(text: str, site: Site) -> tuple[str, list[str]]:
    """Replace each internal link with its anchor text between two `SEPARATOR`s.

    Returns:
        The new text, and each link's article title, which is empty if the target is not an article.
    """
    parts = _INTERNAL_LINK.split(text)
    segments = [""] * (len(parts) // 2 + 1)
    segments[::2] = parts[::4]
    segments[1::2] = _get_anchors(parts)
    return SEPARATOR.join(segments), site.resolve_article_titles(parts[1::4])


def extract_anchors_and_targets(text: str, site: Site) -> list[tuple[str, str]]:
    """Return the plain anchor text and article title of each link to an article in `text`."""
    parts = _INTERNAL_LINK.split(text)
    if len(parts) == 1:
        return []
    joined_anchors = SEPARATOR.join(_get_anchors(parts)).replace("\n", " ")
    anchors = map(str.strip, normalize_text(remove_inline_markup(joined_anchors)).split(SEPARATOR))
    links = zip(anchors, site.resolve_article_titles(parts[1::4]), strict=True)
    # An anchor with a brace contains an unrendered template.
    return [(anchor, target) for anchor, target in links if target and anchor and "{" not in anchor]


def remove_inline_markup(text: str) -> str:
    """Remove HTML tags, external URLs, behavior switches and italics, and replace bold markup by `BOLD_DELIMITER`."""
    if "<" in text:
        text = _BLOCK_LEVEL_TAG.sub(" ", text)
        text = _HTML_TAG.sub("", text)
    if "//" in text:
        text = "".join(_EXTERNAL_LINK.split(text))
    text = _BEHAVIOR_SWITCH.sub("", text)
    # An indented hatnote is not mistaken for the lead paragraph.
    text = _HATNOTE_START.sub("\n:", text)
    text = text.replace("'''''", BOLD_DELIMITER).replace("''''", "'" + BOLD_DELIMITER).replace("'''", BOLD_DELIMITER)
    return text.replace("''", "").replace(_TRAIL_STOP, "")


def split_blocks(text: str) -> tuple[list[str], list[str]]:
    """Split `text` into paragraphs, list items and headings.

    Returns:
        Two parallel lists: the markup that starts each block, such as `**` or `==` (empty for a paragraph), and the
        block's text without it.
    """
    markers: list[str] = []
    blocks: list[str] = []
    paragraph_lines: list[str] = []
    for raw_line in f"{text}\n".split("\n"):
        line = raw_line.strip()
        first_character = line[:1]
        # The empty string is a substring of `_BLOCK_MARKERS`, so a blank line also ends a paragraph.
        if first_character not in _BLOCK_MARKERS and not line.startswith("----"):
            paragraph_lines.append(line)
            continue
        if paragraph_lines:
            markers.append("")
            blocks.append(" ".join(paragraph_lines))
            paragraph_lines = []
        if not line:
            continue
        marker_length = len(line) - len(line.lstrip(_BLOCK_MARKERS))
        markers.append(line[:marker_length] or first_character)
        if first_character == "=":
            blocks.append(line.strip("= "))
        elif first_character == "-":  # A horizontal rule.
            blocks.append(line.lstrip("-"))
        else:
            blocks.append(line.lstrip("*#:; "))
    return markers, blocks


def normalize_text(text: str) -> str:
    """Remove `BOLD_DELIMITER`, decode HTML entities, and clean up the spaces and punctuation around removed markup."""
    text = unescape_html_entities(text.replace(BOLD_DELIMITER, "")).replace("\xa0", " ").replace("\t", " ")
    text = _PARENTHESIS_RESIDUE.sub(lambda match: "" if match[0][-1] == ")" else "(", text)
    while "  " in text:
        text = text.replace("  ", " ")
    text = text.replace(" ,", ",").replace(" \n", "\n")
    return _BLANK_LINES.sub("\n\n", text).strip()


def _replace_comment_or_raw_element(match: re.Match[str]) -> str:
    tag_name, content = match.groups()
    if not tag_name:  # A comment.
        return ""
    if content and tag_name.lower() == "nowiki":
        return _TRAIL_STOP + content.translate(_NOWIKI_ESCAPES)
    return _TRAIL_STOP


def _get_anchors(parts: list[str]) -> list[str]:
    """Return the anchor texts in the result of `_INTERNAL_LINK.split`: [text, target, label, trail, text, ...]."""
    links = zip(parts[1::4], parts[2::4], parts[3::4], strict=True)
    return [(label or target.removeprefix(":")) + trail for target, label, trail in links]
