"""The arguments of a stage's `build` and `update` functions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self, TypeVar

import numpy as np

from topiclink.kb.kb import KB
from topiclink.kb.shards import list_shards
from topiclink.records import EntityRecord
from topiclink.resources import Resources
from topiclink.storage.generations import Generation

T = TypeVar("T")
R = TypeVar("R")

_BATCH_SIZE = 5000


def split_into_batches(values: np.ndarray, batch_size: int = _BATCH_SIZE) -> list[np.ndarray]:
    """Return consecutive views of `values`, with up to `batch_size` items each."""
    return [values[start : start + batch_size] for start in range(0, len(values), batch_size)]


@dataclass(frozen=True)
class Job:
    """The inputs and the output directory of one run of a stage.

    Attributes:
        generation: Only the artifacts that the stage declares as inputs.
        output_directory: The directory that becomes the stage's artifact.
        resources: The workers and the memory limit.
        rows: The entity rows to process, ascending, of shape (row_count,). None means all entities of the build.
    """

    generation: Generation
    output_directory: Path
    resources: Resources
    rows: np.ndarray | None = None

    @cached_property
    def kb(self) -> KB:
        return KB(self.generation)

    @property
    def scratch_directory(self) -> Path:
        """The parent for temporary files, which is on the KB's file system."""
        return self.output_directory.parent

    @property
    def row_batches(self) -> list[np.ndarray]:
        return split_into_batches(np.arange(self.kb.metadata.entities) if self.rows is None else self.rows)

    def with_rows(self, rows: np.ndarray) -> Self:
        """Return a job that processes only `rows`."""
        return replace(self, rows=rows)

    def map(self, function: Callable[[T], R], items: Sequence[T], description: str) -> Iterator[R]:
        """Yield `function(item)` in order, computed by the workers. `description` labels the progress bar."""
        return self.resources.map(function, items, description)

    def map_with_kb(self, function: Callable[[KB, T], R], items: Sequence[T], description: str) -> Iterator[R]:
        """Yield `function(kb, item)` in order, computed by the workers."""
        return self.map(partial(_call_with_kb, function, self.generation), items, description)

    def map_row_batches(self, function: Callable[[KB, np.ndarray], R], description: str) -> Iterator[R]:
        """Yield `function(kb, rows)` for each of `row_batches`."""
        return self.map_with_kb(function, self.row_batches, description)

    def map_page_shards(self, function: Callable[[KB, int, Path], R], description: str) -> Iterator[R]:
        """Yield `function(kb, shard_index, shard_path)` for each shard of the sources' pages."""
        indexed_shards = list(enumerate(list_shards(self.generation, "pages")))
        return self.map_with_kb(partial(_call_with_shard, function), indexed_shards, description)


@dataclass(frozen=True, kw_only=True)
class UpdateJob(Job):
    """The job of writing one batch of edits as an overlay. All stages share it, and so its `output_directory`.

    `kb` includes the unfinished overlay, so a stage can read the tables that the stages before it have written.

    Attributes:
        rows: The rows of the added and updated entities, ascending. They are the keys of `records`.
        base_kb: The KB without this batch: the build and the earlier overlays.
        records: The complete new record of each of `rows`.
        hidden_rows: The rows of `base_kb` that the batch updates, supersedes or removes, ascending.
        hidden_records: The custom records that `base_kb` has in `hidden_rows`.
        successors: For each hidden row that is not simply removed, the row that inherits its links and names. An
            updated entity is its own successor.
        guess_topics: The setting of that name.
    """

    rows: np.ndarray
    base_kb: KB
    records: dict[int, EntityRecord]
    hidden_rows: np.ndarray
    hidden_records: list[EntityRecord]
    successors: dict[int, int]
    guess_topics: bool


def _call_with_kb(function: Callable[[KB, T], R], generation: Generation, item: T) -> R:
    # A KB opens its tables lazily. Opening one for each task lets a worker release the mapped pages in between.
    return function(KB(generation), item)


def _call_with_shard(function: Callable[[KB, int, Path], R], kb: KB, indexed_shard: tuple[int, Path]) -> R:
    return function(kb, *indexed_shard)
