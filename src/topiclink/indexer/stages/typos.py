"""The `typos` stage: the deletion variants of the wiki's titles, by which a name with one wrong letter is found."""

import numpy as np
import pyarrow as pa

from topiclink.indexer.database import open_database, query_batches
from topiclink.indexer.job import Job
from topiclink.indexer.stage import Stage
from topiclink.kb import schema
from topiclink.kb.artifact_types import TABLES, TYPOS, EmptyMetadata
from topiclink.kb.kb import KB
from topiclink.kb.schema import AliasFlag, EntityFlag
from topiclink.storage.tables import write_table
from topiclink.text.hashing import hash_deletion_variants


def build_typos(job: Job) -> EmptyMetadata:
    write_typos(job)
    return EmptyMetadata()


def write_typos(job: Job) -> None:
    """Write the table `typos` for the job's rows."""
    with open_database(job.scratch_directory, job.resources) as db:
        db.execute("CREATE TABLE typo (key UINTEGER, row UINTEGER)")
        for columns in job.map_row_batches(_compute_typo_columns, "Indexing spellings"):
            db.from_arrow(pa.table(columns)).insert_into("typo")
        write_table(job.output_directory / "typos", schema.TYPOS, query_batches(db, "FROM typo ORDER BY key, row"))


STAGE = Stage(
    artifact_type=TYPOS,
    version=1,
    inputs=(TABLES,),
    message="Indexing spellings",
    build=build_typos,
    update=write_typos,
)


def _compute_typo_columns(kb: KB, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Return the key and the entity's row of each deletion variant, as arrays of shape (variant_count,)."""
    link_counts, entity_flags = kb.columns.take(rows, "links", "flags")
    # A title that has no page and only one link is likely to be a typo itself.
    rows = rows[(link_counts > 1) | (entity_flags & EntityFlag.PAGE > 0)]
    row_indices, names, alias_flags = kb.names.find(rows, "text", "flags")
    is_wiki_title = (alias_flags & AliasFlag.BASE > 0) & (alias_flags & AliasFlag.WIKI > 0)
    title_rows = rows[row_indices[is_wiki_title]]
    title_indices, keys = hash_deletion_variants(names[is_wiki_title].tolist())
    return {"key": keys, "row": title_rows[title_indices].astype(np.uint32)}
