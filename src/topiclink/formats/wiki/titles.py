"""The titles and redirects of a whole wiki, by page id. They resolve the link targets that a partial dump lacks."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from topiclink.errors import InputError
from topiclink.formats.inputs import InputFile, open_input
from topiclink.formats.wiki.constants import MAIN_NAMESPACE
from topiclink.formats.wiki.site import Site
from topiclink.formats.wiki.sql import read_column_names, read_sql_rows

# A line of a multistream index: byte offset, page id and title.
_INDEX_LINE = re.compile(r"\d{1,18}:(\d{1,18}):(.+)")
# An offset has at least three digits, which distinguishes it from a time of day in a log file.
_INDEX_LINE_START = re.compile(r"\d{3,}:\d+:")


def is_multistream_index(lines: list[str]) -> bool:
    """Return whether `lines`, the first of a file, are those of a multistream index. Only their ASCII is examined."""
    complete_lines = lines[:-1] or lines  # The last line may be truncated.
    return bool(lines) and all(map(_INDEX_LINE_START.match, complete_lines))


def read_titles(path: Path, site: Site, *, progress: Callable[[int], None] | None = None) -> Iterator[tuple[int, str]]:
    """Stream the page id and title of each article and redirect, from the table `page` or the multistream index."""
    with open_input(path) as file:
        if is_multistream_index(file.first_lines):
            yield from _read_index_titles(file, path, site)
            return
    rows = read_sql_rows(path, "page_id", "page_namespace", "page_title", progress=progress)
    yield from _select_articles(rows, site)


def read_redirects(
    path: Path, site: Site, *, progress: Callable[[int], None] | None = None
) -> Iterator[tuple[int, str]]:
    """Stream the page id and target title of each redirect to an article of `site`, from the table `redirect`."""
    columns = ["rd_from", "rd_namespace", "rd_title"]
    if "rd_interwiki" in read_column_names(path):
        columns.append("rd_interwiki")
    rows = read_sql_rows(path, *columns, progress=progress)
    local_rows = (row[:3] for row in rows if not any(row[3:]))
    return _select_articles(local_rows, site)


def _read_index_titles(file: InputFile, path: Path, site: Site) -> Iterator[tuple[int, str]]:
    for line_number, line in enumerate(file.iter_lines(), 1):
        match = _INDEX_LINE.match(line)
        if not match:
            raise InputError("expected offset:id:title. Download the file again.", path, line_number)
        title = match[2].rstrip()
        # Only a title with a namespace prefix or an XML escape needs normalizing, and few have either.
        if ":" in title or "&" in title:
            namespace, title = site.split_namespace(title)
            if namespace != MAIN_NAMESPACE:
                continue
        yield int(match[1]), title


def _select_articles(rows: Iterator[tuple], site: Site) -> Iterator[tuple[int, str]]:
    """Convert (page id, namespace, title) rows to (page id, full title), skipping namespaces without articles."""
    prefixes = {MAIN_NAMESPACE: "", **{number: f"{name}:" for number, name in site.content_namespaces.items()}}
    for page_id, namespace, title in rows:
        if namespace in prefixes:
            yield page_id, prefixes[namespace] + str(title).replace("_", " ")
