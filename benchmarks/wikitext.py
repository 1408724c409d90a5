"""The wikitext parser against mwparserfromhell: speed on one core, and agreement on the links in running text."""

import html
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

import mwparserfromhell
from lxml import etree
from mwparserfromhell.nodes import Heading, Tag, Wikilink
from mwparserfromhell.wikicode import Wikicode

from benchmarks.inputs import list_wikipedia_parts
from benchmarks.measure import build_row, call_with_cpu_time, get_process_peak_mb
from topiclink.formats.wiki import exports, wikitext
from topiclink.formats.wiki.constants import MAIN_NAMESPACE
from topiclink.formats.wiki.site import Site

PEER = "mwparserfromhell"
# This much XML is read from the start of each part of the sample.
BYTES_PER_PART = 1_500_000
SKIPPED_TAGS = {"ref", "references", "table", "gallery", "imagemap", "timeline", "includeonly"}


def run(data_directory: Path, work_directory: Path) -> list[dict]:
    """In the row for agreement, `theirs` is the 100% that identical parsers would reach."""
    parts = list_wikipedia_parts(data_directory)
    site = exports.read_site(parts[0])
    pages = [page for part in parts for page in read_first_pages(part)]
    size_mb = sum(len(page.encode()) for page in pages) / 1e6

    def parse_with_peer(page: str) -> Counter[str]:
        # Without `skip_style_tags`, one unclosed '' makes the peer read a whole table or reference as text.
        return count_link_targets(mwparserfromhell.parse(page, skip_style_tags=True), site)

    parsed_pages, seconds = call_with_cpu_time(lambda: [wikitext.parse_wikitext(page, site) for page in pages])
    peak_mb = get_process_peak_mb()
    peer_targets_by_page, peer_seconds = call_with_cpu_time(lambda: list(map(parse_with_peer, pages)))

    intersection_size = 0
    union_size = 0
    for parsed_page, peer_targets in zip(parsed_pages, peer_targets_by_page, strict=True):
        # Of a disambiguation page, topiclink deliberately keeps only the entries.
        if not parsed_page.is_disambiguation:
            targets = Counter(link.target for link in parsed_page.links)
            intersection_size += (targets & peer_targets).total()
            union_size += (targets | peer_targets).total()
    agreement = 100 * intersection_size / union_size
    return [
        build_row("Wikitext to prose and links", PEER, size_mb / seconds, size_mb / peer_seconds, "MB/s", peak_mb),
        build_row("Prose links that both find, of those that either finds", PEER, agreement, 100, "%"),
    ]


def read_first_pages(path: Path) -> Iterator[str]:
    """Yield the wikitext of each page in the first chunk of an export."""
    for chunk in islice(exports.read_export_chunks(path, BYTES_PER_PART), 1):
        for element in etree.fromstring(b"<pages>%b</pages>" % chunk.data).iter("text"):
            yield element.text or ""


def count_link_targets(wikicode: Wikicode, site: Site) -> Counter[str]:
    """Count the links to articles outside templates, tables, references and captions.

    Titles are normalised here, and not by topiclink, so that the comparison is independent of its code.
    """
    counts: Counter[str] = Counter()
    for node in wikicode.nodes:
        if isinstance(node, Wikilink):
            raw_title = html.unescape(unquote(node.title.strip_code())).partition("#")[0]
            title = " ".join(raw_title.replace("_", " ").split()).lstrip(": ")
            if title and site.split_namespace(title)[0] == MAIN_NAMESPACE:
                counts[title[0].upper() + title[1:]] += 1
        elif isinstance(node, Heading):
            counts += count_link_targets(node.title, site)
        elif isinstance(node, Tag) and node.contents and str(node.tag).lower() not in SKIPPED_TAGS:
            counts += count_link_targets(node.contents, site)
    return counts
