"""The processes and memory that one run may use. They never change its result."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

from topiclink.errors import InputError
from topiclink.progress import track_progress
from topiclink.workers import count_usable_cores, parallel_map

T = TypeVar("T")
R = TypeVar("R")
_MIN_DEFAULT_MEMORY = 2e9


def parse_byte_size(amount: str) -> int:
    """Return the number of bytes in `amount`, such as 4GB or 512MiB."""
    match = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([KMGT])(I?)B?", amount.upper())
    if not match:
        raise InputError(f"{amount!r} is no amount of memory. Give one such as 4GB.")
    number, unit, is_binary = match.groups()
    return int(float(number) * (1024 if is_binary else 1000) ** ("KMGT".index(unit) + 1))


@dataclass(frozen=True)
class Resources:
    """`workers` counts processes, `scheduler` is a Dask address, and `memory` limits DuckDB. None is the default."""

    workers: int | None = None
    scheduler: str | None = None
    memory: str | None = None

    def __post_init__(self) -> None:
        if self.memory:
            parse_byte_size(self.memory)

    @property
    def thread_count(self) -> int:
        return self.workers or count_usable_cores()

    def map(self, function: Callable[[T], R], items: Sequence[T], description: str) -> Iterator[R]:
        results = parallel_map(function, items, workers=self.workers, scheduler=self.scheduler)
        return track_progress(results, description, len(items))

    def with_default_memory(self, source_bytes: int) -> Self:
        """Set `memory`, if it is None, to half of `source_bytes`, between 2 GB and half the physical memory."""
        physical_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        default_bytes = min(max(source_bytes / 2, _MIN_DEFAULT_MEMORY), physical_bytes / 2)
        return replace(self, memory=self.memory or f"{default_bytes / 1e6:.0f}MB")
