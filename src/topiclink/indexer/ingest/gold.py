"""The user's gold documents, which a KB stores so that every rebuild trains on them."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from topiclink.data_loss import DataLoss, check_data_loss, format_count
from topiclink.kb.artifact_types import GOLD, CountMetadata
from topiclink.kb.shards import SCHEMAS, read_parquet, write_parquet
from topiclink.progress import log
from topiclink.storage.writer import GenerationWriter

GOLD_FILE = "gold.parquet"


def update_gold(
    writer: GenerationWriter, new_pages: Sequence[dict[str, Any]], *, drop_gold: bool, replace: bool
) -> None:
    """Add `new_pages`, rows of the `pages` schema, to the stored gold. Each replaces the pages with the same text.

    Unless `replace` is true, a new page must have a mention that overlaps each mention of the pages that it replaces.
    """
    if drop_gold:
        writer.pending_generation.drop(GOLD)
    if not new_pages:
        return
    stored_files = [artifact.path / GOLD_FILE for artifact in writer.pending_generation.get_all(GOLD)]
    stored_pages = [page for file in stored_files for page in read_parquet(file, *SCHEMAS["pages"].names)]
    check_data_loss(
        _find_lost_mentions(stored_pages, new_pages),
        confirmed=replace,
        parameter="replace",
        alternative="To keep them, mark them in the new documents too.",
    )
    new_texts = {page["text"] for page in new_pages}
    pages = [*(page for page in stored_pages if page["text"] not in new_texts), *new_pages]
    writer.ensure_artifact(GOLD, pages, partial(_write_gold, pages))
    log.info(
        "The gold has %s, %d of them from earlier files.",
        format_count(len(pages), "document"),
        len(pages) - len(new_pages),
    )


def _find_lost_mentions(stored_pages: Sequence[dict[str, Any]], new_pages: Sequence[dict[str, Any]]) -> list[DataLoss]:
    """Return the stored mentions in the texts of `new_pages` that no new mention overlaps."""
    coverage_by_text: dict[str, bytearray] = {}
    for page in new_pages:
        is_covered = coverage_by_text.setdefault(page["text"], bytearray(len(page["text"])))
        for start, end in zip(page["starts"], page["ends"], strict=True):
            is_covered[start:end] = b"\1" * (end - start)
    lost_names = [
        page["text"][start:end]
        for page in stored_pages
        if page["text"] in coverage_by_text
        for start, end in zip(page["starts"], page["ends"], strict=True)
        if not any(coverage_by_text[page["text"]][start:end])
    ]
    action = f"drop {format_count(len(lost_names), 'mention')} from stored gold documents with the same text"
    return [DataLoss(action, lost_names)] if lost_names else []


def _write_gold(pages: list[dict[str, Any]], output_directory: Path) -> CountMetadata:
    write_parquet(output_directory / GOLD_FILE, SCHEMAS["pages"], pages)
    return CountMetadata(len(pages))
