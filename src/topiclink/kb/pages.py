"""The parsed pages, as the stages after `tables` read them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from topiclink.kb.artifact_types import TABLES
from topiclink.kb.kb import KB
from topiclink.kb.schema import IdKind
from topiclink.kb.shards import list_shards
from topiclink.records import Span

_HAS_TEXT_FILTER = [("kind", "in", ["article", "document"])]


@dataclass(frozen=True, slots=True)
class Page:
    """An article or a user's linked document. The first of its `targets` are those of the links in its text."""

    key: int
    kind: str
    title: str
    description: str
    text: str
    starts: list[int]
    ends: list[int]
    targets: list[str]

    @property
    def links(self) -> dict[Span, str]:
        return dict(zip(map(Span, self.starts, self.ends), self.targets, strict=False))


def read_pages(shard: Path, keys: Sequence[int] | np.ndarray | None = None) -> list[Page]:
    """Return the articles and documents in `shard`, or only those with `keys`."""
    filters = [] if keys is None else [("key", "in", np.asarray(keys, np.uint64))]
    table = _read_columns(shard, [field.name for field in fields(Page)], filters)
    return list(map(Page, *table.to_pydict().values()))


def read_counted_keys(kb: KB, shard: Path) -> np.ndarray:
    """Return the keys of the pages that are neither excluded nor held out."""
    keys = _read_columns(shard, ["key"], [])["key"].to_numpy()
    return keys[~kb.get_table(TABLES, "skipped").contains(keys)]


def read_counted_texts(kb: KB, shard: Path) -> list[str]:
    return _read_columns(shard, ["text"], [("key", "in", read_counted_keys(kb, shard))])["text"].to_pylist()


def _read_columns(shard: Path, columns: list[str], filters: list) -> Any:
    return pq.read_table(shard, columns=columns, filters=_HAS_TEXT_FILTER + filters, partitioning=None)


def resolve_link_targets(kb: KB, pages: Sequence[Page]) -> dict[str, int | None]:
    """Map the titles and link targets of `pages`, which are from one shard, to their rows."""
    names = list({name for page in pages for name in (page.title, *page.targets[: len(page.starts)])})
    kinds = tuple(IdKind) if pages and pages[0].kind == "document" else (IdKind.TITLE,)
    return dict(zip(names, kb.resolve(names, kinds), strict=True))


def read_held_out_pages(kb: KB) -> list[Page]:
    skipped = kb.get_table(TABLES, "skipped")
    keys = skipped["key"][skipped["held_out"]]
    return [page for shard in list_shards(kb.generation, "pages") if len(keys) for page in read_pages(shard, keys)]
