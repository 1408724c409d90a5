"""MediaWiki XML exports.

`read_export_chunks` splits a file at page boundaries without parsing it, so that one process can supply any number of
workers that run `parse_pages`.
"""

import codecs
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from lxml import etree

from topiclink.errors import InputError, LimitError
from topiclink.formats.streams import open_binary
from topiclink.formats.wiki.constants import CATEGORY_NAMESPACE, MAIN_NAMESPACE
from topiclink.formats.wiki.site import Site
from topiclink.formats.wiki.wikitext import Link, parse_wikitext

# MediaWiki allows 2 MB per revision, so only a page with its revision history can approach this.
MAX_PAGE_BYTES = 256_000_000
_HEAD_BYTES = 1 << 17  # Enough for <siteinfo>.

_PAGE_START_TAG = b"<page>"
_PAGE_END_TAG = b"</page>"
_ROOT_END_TAG = b"</mediawiki>"
_ROOT_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:<\?xml[^>]*+>\s*+)?(?:<!--.*?-->\s*+)?<mediawiki[\s>]", re.DOTALL)
_REDIRECT = re.compile(r"\s*+#(?:REDIRECT|WEITERLEITUNG|перенаправление)\s*+:?\s*+\[\[([^\[\]|]++)", re.IGNORECASE)
_LINK_TARGET = re.compile(r"\[\[([^\[\]|]++)")

PageKind = Literal["article", "redirect", "disambiguation", "category"]


@dataclass(frozen=True, slots=True)
class ExportChunk:
    """Complete `<page>` elements in UTF-8, which start at `line_number` of the file `path`."""

    data: bytes
    path: Path
    line_number: int


@dataclass(slots=True)
class Page:
    """A page of the main namespace, a custom content namespace or the category namespace.

    Attributes:
        id: The page id.
        title: The title, without the namespace prefix if the page is a category.
        kind: A category that redirects to another has the kind "category", not "redirect".
        redirect: The title of the redirect target, or None.

    The other attributes are those of `ParsedWikitext`.
    """

    id: int
    title: str
    kind: PageKind
    text: str = ""
    links: list[Link] = field(default_factory=list)
    other_links: list[tuple[str, str]] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    redirect: str | None = None
    description: str = ""
    names: list[str] = field(default_factory=list)
    gnd: str | None = None


def read_site(path: Path) -> Site:
    """Read the description of the wiki from the header of an export."""
    header = _read_validated_head(path).partition(_PAGE_START_TAG)[0].partition(_ROOT_END_TAG)[0]
    root = _parse_xml(header + _ROOT_END_TAG, path, first_line_number=1)
    dbname = (root.findtext("{*}siteinfo/{*}dbname") or "").strip()
    try:
        namespaces = {element.text or "": int(element.get("key", "")) for element in root.iterfind(".//{*}namespace")}
    except ValueError:
        raise InputError("a <namespace> has no number as its key. Download or export the file again.", path) from None
    return Site(
        dbname=dbname,
        language=root.get("{http://www.w3.org/XML/1998/namespace}lang") or dbname.partition("wik")[0] or "en",
        namespaces=namespaces,
        case=root.findtext("{*}siteinfo/{*}case") or "first-letter",
        base=root.findtext("{*}siteinfo/{*}base"),
    )


def read_common_site(exports: Sequence[Path]) -> Site:
    """Return the wiki of `exports`, or raise an `InputError` if they are from different wikis."""
    site = read_site(exports[0])
    for path in exports[1:]:
        other_identity = read_site(path).identity
        if other_identity != site.identity:
            raise InputError(f"This is from {other_identity}, not {site.identity}. Give one wiki at a time.", path)
    return site


def read_export_chunks(
    path: Path, chunk_bytes: int = 4_000_000, *, progress: Callable[[int], None] | None = None
) -> Iterator[ExportChunk]:
    """Split an export into chunks of consecutive pages, of about `chunk_bytes` each.

    `progress` is called with the number of file bytes consumed since its last call.

    Raises:
        InputError: The file is not a MediaWiki export, or is truncated.
        LimitError: A page exceeds `MAX_PAGE_BYTES`.
    """
    _read_validated_head(path)
    buffer = bytearray()
    line_number = 1  # Of the start of `buffer`.
    for block in _read_utf8_blocks(path, chunk_bytes, progress):
        search_start = max(len(buffer) - len(_PAGE_END_TAG), 0)
        buffer += block
        last_end_tag = buffer.rfind(_PAGE_END_TAG, search_start)
        if last_end_tag >= 0:
            end = last_end_tag + len(_PAGE_END_TAG)
            # Only the header is skipped, so that the XML parser detects any corruption between pages.
            start = max(buffer.find(_PAGE_START_TAG, 0, end), 0) if _ROOT_START.match(buffer) else 0
            yield ExportChunk(bytes(memoryview(buffer)[start:end]), path, line_number + buffer.count(b"\n", 0, start))
            line_number += buffer.count(b"\n", 0, end)
            del buffer[:end]
        elif len(buffer) > MAX_PAGE_BYTES:
            advice = "Use a pages-articles dump, which holds no history."
            raise LimitError(f"a page is over {MAX_PAGE_BYTES // 1_000_000} MB. {advice}", path, line_number)
    if _PAGE_START_TAG in buffer or not buffer.rstrip().endswith(_ROOT_END_TAG):
        message = "the export ends before its last page or </mediawiki> does. Download or export it again."
        raise InputError(message, path, line_number + buffer.count(b"\n"))


def parse_pages(chunk: ExportChunk, site: Site) -> Iterator[Page]:
    """Parse the latest revision of each article and category. Redirects to another namespace are skipped."""
    for element in _parse_xml(b"<pages>%b</pages>" % chunk.data, chunk.path, chunk.line_number):
        children = {child.tag: child for child in element}
        try:
            title = children["title"].text.strip()
            page_id = int(children["id"].text)
            # Exports before version 0.6 have no <ns>.
            namespace = int(children["ns"].text) if "ns" in children else site.split_namespace(title)[0]
        except (KeyError, AttributeError, TypeError, ValueError):
            message = "a <page> needs a <title>, and numbers in <id> and <ns>. Download or export the file again."
            raise InputError(message, chunk.path, chunk.line_number + element.sourceline - 1) from None
        if namespace in site.content_namespaces:
            namespace = MAIN_NAMESPACE
        if namespace not in (MAIN_NAMESPACE, CATEGORY_NAMESPACE):
            continue
        revision = _find_latest_revision(element)
        if revision.findtext("model", "wikitext") != "wikitext":
            continue
        is_category = namespace == CATEGORY_NAMESPACE
        if is_category:
            title = title.split(":", 1)[-1]
        wikitext = revision.findtext("text") or ""
        raw_target = _find_redirect_target(children.get("redirect"), wikitext)
        if raw_target is None:
            yield _parse_content_page(page_id, title, wikitext, site, is_category)
            continue
        target_namespace, target = site.split_namespace(raw_target)
        if target and target_namespace == namespace:
            yield Page(page_id, title, "category" if is_category else "redirect", redirect=target)


def _find_latest_revision(page_element: Any) -> Any:
    """Compare timestamps, since Special:Export can list the newest revision first. Of equal ones the last wins."""
    revisions = reversed(page_element.findall("revision"))
    return max(revisions, key=lambda revision: revision.findtext("timestamp") or "", default=page_element)


def _find_redirect_target(redirect_element: Any, wikitext: str) -> str | None:
    """Return the raw target of a redirect, an empty string if it has none, or None for any other page."""
    if redirect_element is None:
        match = _REDIRECT.match(wikitext)
        return match[1] if match else None
    if target := redirect_element.get("title"):
        return target
    # Old exports have no title attribute, and the redirect keyword may be in any language.
    match = _REDIRECT.match(wikitext) or _LINK_TARGET.search(wikitext)
    return match[1] if match else ""


def _parse_content_page(page_id: int, title: str, wikitext: str, site: Site, is_category: bool) -> Page:
    content = parse_wikitext(wikitext, site, title)
    kind: PageKind = "article"
    if is_category:
        kind = "category"
    elif content.is_disambiguation:
        kind = "disambiguation"
    names = content.names
    unprefixed_title = site.strip_content_namespace(title)
    if unprefixed_title != title:
        names = list(dict.fromkeys([unprefixed_title, *names]))
    return Page(
        id=page_id,
        title=title,
        kind=kind,
        text=content.text,
        links=content.links,
        other_links=content.other_links,
        categories=content.categories,
        description=content.description,
        names=names,
        gnd=content.gnd,
    )


def _parse_xml(data: bytes, path: Path, first_line_number: int) -> Any:
    parser = etree.XMLParser(
        encoding="utf-8", huge_tree=True, resolve_entities=False, remove_comments=True, remove_pis=True
    )
    try:
        return etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        # The line numbers in the parser's message are relative to `data`, not to the file.
        cause = re.sub(r",? line \d+(?:, column \d+)?", "", error.msg).strip()
        message = f"the XML is damaged ({cause}). Download or export the file again."
        raise InputError(message, path, first_line_number + (error.lineno or 1) - 1) from None


def _read_validated_head(path: Path) -> bytes:
    """Return the start of the file in UTF-8, or raise an `InputError` if its root element is not <mediawiki>."""
    with closing(_read_utf8_blocks(path, _HEAD_BYTES)) as blocks:
        head = next(blocks, b"")
    if not _ROOT_START.match(head):
        raise InputError("this is no MediaWiki export. Give a file that starts with <mediawiki>.", path)
    return head


def _read_utf8_blocks(
    path: Path, block_bytes: int, progress: Callable[[int], None] | None = None
) -> Generator[bytes, None, None]:
    """Yield the decompressed file in UTF-8. A file with a UTF-16 byte order mark is transcoded."""
    with open_binary(path, progress=progress) as stream:
        first_bytes = stream.read(2)
        blocks = chain([first_bytes + stream.read(block_bytes)], iter(partial(stream.read, block_bytes), b""))
        if first_bytes in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            try:
                yield from (text.encode() for text in codecs.iterdecode(blocks, "utf-16"))
            except UnicodeError as error:
                raise InputError(f"the file is damaged ({error}). Download or export it again.", path) from None
        else:
            yield from blocks
