"""The retry loop for all operations that can fail temporarily. Each caller supplies its backoff policy."""

import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")
Error = TypeVar("Error", bound=Exception)


def retry_with_backoff(
    operation: Callable[[], Result],
    retry_on: type[Error],
    get_delay: Callable[[Error, int], float | None],
    *,
    get_progress: Callable[[], int] = lambda: 0,
    sleep: Callable[[float], None] = time.sleep,
) -> Result:
    """Call `operation` until it returns, or until `get_delay` gives up.

    Args:
        operation: An idempotent or resumable operation.
        retry_on: The exception class that is passed to `get_delay`. Any other exception propagates at once.
        get_delay: Takes the exception and the number of consecutive failures, which starts at 1. It returns the
            seconds to wait before the next attempt, or None to re-raise the exception. It may raise another exception.
        get_progress: Measures a resumable operation, for example in bytes received. A failed attempt that reaches a new
            maximum resets the number of consecutive failures to 1.
        sleep: Waits for a number of seconds. It may raise an exception to cancel the operation.

    Returns:
        The result of the first successful call.
    """
    failure_count = 0
    max_progress = get_progress()
    while True:
        try:
            return operation()
        except retry_on as error:
            progress = get_progress()
            failure_count = 1 if progress > max_progress else failure_count + 1
            max_progress = max(max_progress, progress)
            delay = get_delay(error, failure_count)
            if delay is None:
                raise
        sleep(delay)
