"""The text that a browser shows of an HTML page. Of CSS, only `style` attributes are evaluated."""

import re
from functools import partial

from lxml import etree

from topiclink.errors import InputError, LimitError
from topiclink.formats.documents.text_extraction.charsets import decode_text
from topiclink.formats.documents.text_extraction.layout import Element, LayoutRole, render_text
from topiclink.formats.explicit_encoding import get_explicit_encoding
from topiclink.formats.inputs import InputFile
from topiclink.records import MAX_CHARACTERS

_MAX_BYTES = 5 * MAX_CHARACTERS
_MAX_DEPTH = 2048  # libxml2's limit under `huge_tree`.

NON_RENDERED_TAGS = frozenset(
    "script style template iframe noembed noframes datalist video audio canvas annotation annotation-xml".split()  # noqa: SIM905
)
_BLOCK_TAGS = frozenset(
    """address article aside blockquote body caption center dd details dialog dir div dl dt fieldset figcaption figure
    footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol p search section summary table td th title
    tr ul""".split()  # noqa: SIM905
)
_ROLES = {
    **dict.fromkeys(_BLOCK_TAGS | {"button", "option", "text"}, LayoutRole.BLOCK),
    **dict.fromkeys(("pre", "listing", "xmp", "plaintext", "textarea"), LayoutRole.PREFORMATTED),
    **dict.fromkeys(("img", "input", "label", "math", "object", "q", "select", "svg", "marquee"), LayoutRole.WORD),
    **dict.fromkeys(NON_RENDERED_TAGS | {"rp"}, LayoutRole.HIDDEN),
    "a": LayoutRole.NAME,
    "br": LayoutRole.LINE_BREAK,
    "rt": LayoutRole.ASIDE,
    "sup": LayoutRole.SUPERSCRIPT,
}
_SVG_METADATA_TAGS = frozenset({"title", "desc", "metadata"})
_VALUELESS_INPUT_TYPES = frozenset({"hidden", "password", "checkbox", "radio", "file", "image", "range", "color"})
_STYLE_DECLARATION = re.compile(r"(?:^|;)\s*+(display|visibility|vertical-align)\s*+:\s*+([\w-]+)")

# libxml2 builds its tree by the rules of HTML 4. The next three constants cover where that would lose visible text.
# It drops what follows these end tags.
_DOCUMENT_END_TAG = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)
# It nests the following content inside these void elements, but not inside <area>.
_HTML5_VOID_TAG = re.compile(r"<(?:embed|source|track|wbr|keygen|bgsound)(?=[\s/>])", re.IGNORECASE)
# It may miss an omitted end tag. By element: the start tags that imply its end tag, and the containers that stop them.
_IMPLIED_END_TAGS = {
    "p": (_BLOCK_TAGS - {"title"} | {"pre"}, {"button", "object", "template"}),
    "li": ({"li"}, {"ul", "ol", "menu", "template"}),
    **dict.fromkeys(("dd", "dt"), ({"dd", "dt"}, {"dl", "template"})),
    **dict.fromkeys(("td", "th"), ({"td", "th", "tr"}, {"table", "template"})),
    **dict.fromkeys(("tr", "caption"), ({"tr"}, {"table", "template"})),
    **dict.fromkeys(("thead", "tbody", "tfoot"), ({"thead", "tbody", "tfoot"}, {"table", "template"})),
    "rp": ({"rt", "rb"}, {"ruby"}),
    "a": ({"a"}, {"table", "object", "template"}),
}

_CHARSET_PARAMETER = re.compile(r"""charset\s*=\s*["']?([^\s"';]+)""", re.IGNORECASE)
_XML_DECLARATION = re.compile(rb"""\s*+<\?xml[^>]*?encoding\s*=\s*["']([\w.:-]+)""")
_PRESCAN_BYTES = 1 << 16


def extract_text(file: InputFile) -> str:
    content = file.stream.read(_MAX_BYTES + 1)
    if len(content) > _MAX_BYTES:
        raise LimitError(f"The HTML has more than {_MAX_BYTES:,} bytes. Split it into parts.", file.name)
    # As in a browser, the user's choice of an encoding overrides the page's.
    label = None if get_explicit_encoding() else find_declared_charset(content)
    return render_html(decode_text(content, label, file.name), file.name)


def find_declared_charset(content: bytes) -> str | None:
    """Return the charset label of the first <meta> element that has one, else of the XML declaration."""
    root = etree.fromstring(content[:_PRESCAN_BYTES] or b" ", etree.HTMLParser(encoding="iso-8859-1"))
    labels = []
    for meta in root.iter("meta") if root is not None else ():
        labels.append(meta.get("charset", "").strip())
        if meta.get("http-equiv", "").lower() == "content-type":
            labels += _CHARSET_PARAMETER.findall(meta.get("content", ""))
    declaration = _XML_DECLARATION.match(content)
    if declaration:
        labels.append(declaration[1].decode())
    label = next(filter(None, labels), None)
    # A declaration that was readable as ASCII is not in UTF-16, so the HTML standard substitutes UTF-8.
    return "utf-8" if label and label.lower().startswith(("utf-16", "unicode")) else label


def render_html(markup: str, source: str) -> str:
    """Return the title and the visible text of `markup`. Errors name `source`."""
    root = _parse_html(markup, source)
    if root is None:
        return ""
    text = render_text(root, partial(_get_role, source=source, reveal_hidden=False))
    has_body_text = text.split() != root.findtext("head/title", "").split()
    if has_body_text or next(root.iter("script", "noscript"), None) is None:
        return text
    # A page whose whole content is hidden relies on a script to reveal it, or offers it in <noscript>.
    return render_text(_parse_html(markup, source), partial(_get_role, source=source, reveal_hidden=True))


def _parse_html(markup: str, source: str) -> Element | None:
    markup = _HTML5_VOID_TAG.sub("<area", _DOCUMENT_END_TAG.sub("", markup))
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True)
    root = etree.fromstring(markup.encode() or b" ", parser)
    for error in parser.error_log.filter_from_fatals():  # The parser has dropped the rest of the page.
        if "depth" in error.message:
            message = f"The HTML is nested more than {_MAX_DEPTH:,} elements deep. Close its tags, or save it as text."
            raise LimitError(message, source, error.line)
        raise InputError(f"The HTML cannot be parsed ({error.message.strip()}). Save it again.", source, error.line)
    return root


def _get_role(element: Element, source: str, reveal_hidden: bool) -> LayoutRole:
    tag = element.tag
    style = dict(_STYLE_DECLARATION.findall(element.get("style", "").lower()))
    if tag == "rp" or (not reveal_hidden and _is_hidden(element, style)):
        return LayoutRole.INLINE if _clear_hidden_prefix(element) else LayoutRole.HIDDEN
    if tag in _SVG_METADATA_TAGS and next(element.iterancestors("svg"), None) is not None:
        return LayoutRole.HIDDEN
    if tag == "template" and element.get("shadowrootmode"):
        return LayoutRole.BLOCK
    if tag == "iframe" and element.get("srcdoc"):
        element.text = render_html(element.get("srcdoc"), source)
        return LayoutRole.PREFORMATTED
    if tag == "input" and element.get("type", "").lower() not in _VALUELESS_INPUT_TYPES:
        element.text = element.get("value") or element.get("placeholder")
    elif tag == "select":
        _hide_unselected_options(element)
    elif tag == "tspan" and element.get("x"):  # A new line of SVG text.
        return LayoutRole.WORD
    role = _ROLES.get(tag, LayoutRole.INLINE)
    return _get_styled_role(role, style) if role in (LayoutRole.INLINE, LayoutRole.NAME) else role


def _get_styled_role(role: LayoutRole, style: dict[str, str]) -> LayoutRole:
    display = style.get("display", "inline")
    if display in ("block", "flex", "grid", "list-item") or display.startswith("table"):
        return LayoutRole.BLOCK
    if display.startswith("inline-"):
        return LayoutRole.NAME
    return LayoutRole.SUPERSCRIPT if style.get("vertical-align") == "super" else role


def _is_hidden(element: Element, style: dict[str, str]) -> bool:
    if element.tag in ("html", "body"):  # Hidden only until the page has loaded.
        return False
    if element.tag == "noscript" or (element.tag == "dialog" and element.get("open") is None):
        return True
    if style.get("visibility") in ("hidden", "collapse") and not element.xpath(".//*[contains(@style, 'visible')][1]"):
        return True
    if "display" in style:
        return style["display"] == "none"
    return element.get("hidden", "until-found").lower() != "until-found"


def _clear_hidden_prefix(element: Element) -> bool:
    """If a descendant implies the end tag of the hidden `element`, clear the text before it and return True."""
    if element.tag not in _IMPLIED_END_TAGS:
        return False
    closing_tags, container_tags = _IMPLIED_END_TAGS[element.tag]
    walker = etree.iterwalk(element, events=("start", "end"))
    next(walker)
    element.text = None
    for event, descendant in walker:
        if event == "end":
            if descendant is not element:
                descendant.tail = None
        elif descendant.tag in closing_tags:
            return True
        elif descendant.tag in container_tags:
            descendant.clear(keep_tail=True)
            walker.skip_subtree()
        else:
            descendant.text = None
    return False


def _hide_unselected_options(select: Element) -> None:
    """A closed drop-down list shows only its selected option, which by default is the first."""
    if select.get("multiple") is not None or select.get("size", "1") != "1":
        return
    options = list(select.iter("option"))
    selected_options = [option for option in options if option.get("selected") is not None] or options[:1]
    for option in options:
        if option is not selected_options[-1]:
            option.set("hidden", "")
