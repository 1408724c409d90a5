"""Progress bars and messages, on stderr. The library is silent unless logging is set up, as the command line does."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

T = TypeVar("T")

log = logging.getLogger("topiclink")
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


@lru_cache(maxsize=256)
def warn_once(message: str) -> None:
    """Log a warning unless it is a repeat, as it is when a command reads a file several times."""
    log.warning(message)


@contextmanager
def progress_bar(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show a bar on a terminal, and yield the function that advances it."""
    is_visible = console.is_terminal and log.isEnabledFor(logging.INFO)
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not is_visible) as progress:
        task = progress.add_task(description, total=total)
        yield lambda amount: progress.advance(task, amount)


def track_progress(items: Iterable[T], description: str, total: float | None = None) -> Iterator[T]:
    with progress_bar(description, total) as advance:
        for item in items:
            yield item
            advance(1)
