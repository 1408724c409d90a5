"""One ordered, lazy map over local processes or a Dask cluster."""

import math
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain, islice
from typing import Any, TypeVar

import loky

from topiclink.errors import InputError, TopiclinkError
from topiclink.memory import raise_gc_threshold
from topiclink.servers import bind_trusted_servers

T = TypeVar("T")
R = TypeVar("R")

_TASKS_PER_WORKER = 3
SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_reusable_pools: ContextVar[dict[int, Executor]] = ContextVar("reusable_pools")


class WorkerError(TopiclinkError):
    """A worker that died, or a cluster that cannot be reached."""


def count_usable_cores() -> int:
    """Count the cores that this process may use, within its affinity and its container's quota."""
    return loky.cpu_count()


def parallel_map(
    function: Callable[[T], R], items: Iterable[T], *, workers: int | None = None, scheduler: str | None = None
) -> Iterator[R]:
    """Yield `function(item)` in order, reading only a few items a worker ahead.

    `function` is pickled with every item, so give it paths rather than data. `workers=None` uses all cores; one worker
    or a single item runs in this process. With `scheduler`, the address of a Dask scheduler, its workers do the job.
    """
    if workers is not None and workers < 1:
        raise InputError(f"The number of workers is {workers}. Give 1 or more.")
    if scheduler:
        yield from _map_on_cluster(bind_trusted_servers(function), items, scheduler)
        return
    workers = workers or count_usable_cores()
    items = iter(items)
    first_items = list(islice(items, workers if workers > 1 else 0))
    if len(first_items) < 2:
        yield from map(function, chain(first_items, items))
        return
    with _open_local_pool(len(first_items), reusable=len(first_items) == workers) as pool:
        yield from _map_in_order(pool, function, chain(first_items, items), lambda: workers)


def _map_in_order(
    pool: Executor, function: Callable[[T], R], items: Iterable[T], count_workers: Callable[[], int]
) -> Iterator[R]:
    pending: deque[Future[R]] = deque()
    for item in items:
        pending.append(pool.submit(function, item))
        while pending and (pending[0].done() or len(pending) >= _TASKS_PER_WORKER * count_workers()):
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


@contextmanager
def reuse_workers() -> Iterator[None]:
    """Within this context, calls of `parallel_map` share their processes, which take a second to start."""
    pools: dict[int, Executor] = {}
    token = _reusable_pools.set(pools)
    try:
        yield
    finally:
        _reusable_pools.reset(token)
        for pool in pools.values():
            pool.shutdown()


@contextmanager
def _open_local_pool(workers: int, *, reusable: bool) -> Iterator[Executor]:
    reusable_pools = _reusable_pools.get(None) if reusable else None
    # loky starts fresh interpreters, so the parent may have threads, and it does not import the parent's script again.
    pool: Any = (reusable_pools or {}).pop(workers, None) or loky.ProcessPoolExecutor(
        workers, initializer=_initialize_worker, initargs=(os.getpid(),), env=SINGLE_THREAD_ENVIRONMENT
    )
    try:
        yield pool
    except BaseException as error:
        pool.shutdown(kill_workers=True)
        if isinstance(error, BrokenExecutor):
            raise WorkerError(
                "A worker died, most often for lack of memory. Try again with fewer `workers`."
            ) from error
        raise
    if reusable_pools is None:
        pool.shutdown()
    else:
        reusable_pools[workers] = pool


def _initialize_worker(parent_pid: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is reported by the parent.
    # loky would take the pages of a mapped KB for a leak, and restart the worker.
    loky.process_executor._MEMORY_LEAK_CHECK_DELAY = math.inf
    raise_gc_threshold()
    exit_with_parent(parent_pid)


def exit_with_parent(parent_pid: int) -> None:
    """Exit this process when its parent, `parent_pid`, has ended, even if it was killed."""

    def wait_for_parent_exit() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=wait_for_parent_exit, daemon=True).start()


def _map_on_cluster(function: Callable[[T], R], items: Iterable[T], scheduler: str) -> Iterator[R]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise WorkerError("`scheduler` needs Dask. Add it with: pip install 'topiclink[dask]'") from None
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WorkerError(f"No Dask scheduler at {scheduler} ({error}). Start one with: dask scheduler") from error
    with client:
        try:
            # Workers come and go, so the cluster's size is asked for as the job runs.
            pool = client.get_executor(pure=False)
            yield from _map_in_order(pool, function, items, lambda: max(1, sum(client.nthreads().values())))
        except KilledWorker as error:
            raise WorkerError("One task killed several Dask workers. Give them more memory.") from error
