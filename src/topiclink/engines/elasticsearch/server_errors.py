"""Error responses of a search server, and the policy for retrying the temporary ones."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from topiclink.errors import EngineError
from topiclink.retrying import retry_with_backoff

Item = TypeVar("Item")
Result = TypeVar("Result")

# In total, long enough for a cluster to elect a new master and promote its replicas.
RETRY_DELAYS_SECONDS = (0.25, 0.5, 1, 2, 4, 8, 15, 30)


class ServerError(EngineError):
    """An error response to a request, or to one item of a batch request.

    Attributes:
        status: The HTTP status code.
        error_type: The server's name for the root cause, such as "index_not_found_exception".
        reason: The server's description of the root cause.
    """

    status: int
    error_type: str
    reason: str

    @property
    def is_blocked(self) -> bool:
        """Whether a full disk (status 429) or an administrator (403) has blocked the index or the cluster."""
        return self.error_type.endswith("_block_exception") and self.status < 500

    @property
    def is_retryable(self) -> bool:
        return self.status >= 500 or (self.status == 429 and not self.is_blocked)


def retry_request(send_request: Callable[[], Result]) -> Result:
    """Call `send_request`, and repeat it after each of `RETRY_DELAYS_SECONDS` while it raises a retryable error."""
    return retry_with_backoff(send_request, ServerError, _get_retry_delay)


def _get_retry_delay(error: ServerError, failure_count: int) -> float | None:
    if error.is_retryable and failure_count <= len(RETRY_DELAYS_SECONDS):
        return RETRY_DELAYS_SECONDS[failure_count - 1]
    return None


def retry_batch_items(
    items: Sequence[Item], send_batch: Callable[[list[Item]], Iterable[Result | ServerError]]
) -> list[Result | ServerError]:
    """Return the result or permanent error of each of `items`. Only items with a retryable error are sent again.

    Raises:
        ServerError: An item still has a retryable error after the last attempt.
    """
    results: dict[int, Result | ServerError] = {}
    pending_indices = list(range(len(items)))

    def send_pending_items() -> list[Result | ServerError]:
        nonlocal pending_indices
        results.update(zip(pending_indices, send_batch([items[index] for index in pending_indices]), strict=True))
        retryable_errors = {
            index: result
            for index, result in results.items()
            if isinstance(result, ServerError) and result.is_retryable
        }
        pending_indices = list(retryable_errors)
        if pending_indices:
            raise retryable_errors[pending_indices[0]]
        return list(results.values())

    return retry_request(send_pending_items)
