"""A wiki's pages and category graph, from its XML exports and SQL tables."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from topiclink.ddc.corpus.category_graph import CategoryGraph
from topiclink.errors import InputError
from topiclink.formats.detection import Format
from topiclink.formats.inputs import detect_file_format
from topiclink.formats.wiki.category_links import read_category_links
from topiclink.formats.wiki.exports import ExportChunk, Page, Site, parse_pages, read_common_site, read_export_chunks
from topiclink.progress import progress_bar
from topiclink.workers import parallel_map


def read_pages(exports: Sequence[Path], kind: str, workers: int | None) -> Iterator[Page]:
    """Yield the pages of one `kind`, such as "article", without their links."""
    parse_chunk = partial(_parse_chunk, site=read_common_site(exports), kind=kind)
    with progress_bar("Reading pages", sum(path.stat().st_size for path in exports)) as advance:
        chunks = (chunk for path in exports for chunk in read_export_chunks(path, progress=advance))
        for pages in parallel_map(parse_chunk, chunks, workers=workers):
            yield from pages


def read_category_graph(paths: Sequence[Path], *, root: str | None = None, workers: int | None = None) -> CategoryGraph:
    """Read the graph from SQL tables, from the category pages of exports, or from both."""
    tables = [path for path in paths if detect_file_format(path) is Format.SQL]
    exports = [path for path in paths if path not in tables]

    def iter_links() -> Iterator[tuple[str, str]]:
        for child, parent in read_category_links(tables) if tables else ():
            if isinstance(child, str):  # An article is given by its page id.
                yield child, parent
        for page in read_pages(exports, "category", workers) if exports else ():
            yield from ((page.title, parent) for parent in page.categories)

    graph = CategoryGraph.build(iter_links(), root=root)
    if paths and not graph.index_by_name:
        raise InputError("No category here has a parent. Give the categorylinks and page tables.", paths[0])
    return graph


def _parse_chunk(chunk: ExportChunk, site: Site, kind: str) -> list[Page]:
    return [replace(page, links=[], other_links=[]) for page in parse_pages(chunk, site) if page.kind == kind]
