"""A temporary DuckDB database, for counting and sorting more data than fits in memory."""

import errno
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pyarrow as pa

from topiclink.errors import LimitError
from topiclink.resources import Resources, parse_byte_size

Database = duckdb.DuckDBPyConnection
# Each thread has buffers that cannot spill to disk, so on a machine with many cores they would exhaust the limit.
_MIN_BYTES_PER_THREAD = 500_000_000


@contextmanager
def open_database(scratch_directory: Path, resources: Resources) -> Iterator[Database]:
    """Yield an in-memory database that spills into `scratch_directory`.

    Raises:
        LimitError: A query needs more memory than `resources` allows.
        OSError: The disk is full.
    """
    memory_limit = str(resources.with_default_memory(0).memory)
    memory_bytes = parse_byte_size(memory_limit)
    with TemporaryDirectory(dir=scratch_directory) as spill_directory:
        config: Any = {
            "memory_limit": f"{memory_bytes}B",
            "temp_directory": spill_directory,
            "threads": min(resources.thread_count, max(2, memory_bytes // _MIN_BYTES_PER_THREAD)),
            "preserve_insertion_order": False,
        }
        with duckdb.connect(config=config) as connection:
            connection.execute("SET enable_progress_bar = false")
            # A join holds its right side in memory. DuckDB underestimates unnested lists, and would put them there.
            connection.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
            try:
                yield connection
            except duckdb.OutOfMemoryException as error:
                if "max_temp_directory_size" in str(error):
                    raise OSError(errno.ENOSPC, "No space left on device") from error
                raise LimitError(f"Counting needs more than {memory_limit}. Raise `memory`.") from error


def create_parquet_view(db: Database, name: str, files: Sequence[Path], schema: pa.Schema) -> None:
    """Create the view `name` of all `files`. Its extra column `ordinal` increases by file, and by row within a file."""
    if files:
        relation = db.read_parquet([str(file) for file in files], hive_partitioning=False)
        relation.project("*, (file_index::BIGINT << 40) + file_row_number AS ordinal").create_view(name, replace=True)
    else:
        db.from_arrow(schema.empty_table()).project("*, 0::BIGINT AS ordinal").create_view(name, replace=True)


def query_batches(db: Database, query: str, batch_size: int = 100_000) -> Iterator[pa.RecordBatch]:
    yield from db.sql(query).to_arrow_reader(batch_size)


def query_scalar(db: Database, query: str) -> Any:
    return db.execute(query).fetchall()[0][0]
