"""Dynamic batching of concurrent requests. Linking a batch of short texts takes little longer than linking one."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from starlette.concurrency import run_in_threadpool

# Maps a list of items to the list of their results. It must be hashable.
BatchHandler = Callable[[list], list]

# The maximum latency that waiting for further items adds to a batch.
_MAX_WAIT_SECONDS = 0.005


class RequestBatcher:
    """Runs one batch at a time in a worker thread.

    A batch waits briefly for as many items as were in flight at the end of the previous one. So concurrent clients stay
    in one batch, and a single client never waits.
    """

    def __init__(self) -> None:
        self._queues: dict[BatchHandler, list[tuple[Any, asyncio.Future]]] = {}
        self._worker_task: asyncio.Task | None = None
        self._expected_count = 0
        self._batch_ready = asyncio.Event()

    async def submit_item(self, handler: BatchHandler, item: Any) -> Any:
        """Return the result of `handler` for `item`. Queued items with equal handlers are passed in one call."""
        future = asyncio.get_running_loop().create_future()
        self._queues.setdefault(handler, []).append((item, future))
        if self._count_queued_items() >= self._expected_count:
            self._batch_ready.set()
        if not self._worker_task or self._worker_task.done():
            self._worker_task = asyncio.create_task(self._process_queues())
        # Shielded, since setting the result of a cancelled future would fail the worker task.
        return await asyncio.shield(future)

    async def _process_queues(self) -> None:
        while self._queues:
            if self._count_queued_items() < self._expected_count:
                self._batch_ready = asyncio.Event()  # A new one, since an event is bound to the first loop to await it.
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._batch_ready.wait(), _MAX_WAIT_SECONDS)
            handler = next(iter(self._queues))
            items, futures = zip(*self._queues.pop(handler), strict=True)
            try:
                results = await run_in_threadpool(handler, list(items))
            except Exception as error:
                for future in futures:
                    future.set_exception(error)
            else:
                for future, result in zip(futures, results, strict=True):
                    future.set_result(result)
            self._expected_count = len(items) + self._count_queued_items()

    def _count_queued_items(self) -> int:
        return sum(map(len, self._queues.values()))
