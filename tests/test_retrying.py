import pytest

from topiclink.retrying import retry_with_backoff


def make_operation(*outcomes):
    """Return a function that raises or returns the next of `outcomes` in each call."""
    remaining_outcomes = iter(outcomes)

    def operation():
        outcome = next(remaining_outcomes)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    return operation


def get_linear_delay(_error, failure_count):
    return 10 * failure_count if failure_count < 3 else None


def test_returns_the_first_result_after_the_delays():
    delays = []
    operation = make_operation(OSError(), OSError(), "result")
    assert retry_with_backoff(operation, OSError, get_linear_delay, sleep=delays.append) == "result"
    assert delays == [10, 20]


def test_raises_the_last_error_without_a_final_delay():
    delays = []
    operation = make_operation(OSError("first"), OSError("second"), OSError("third"))
    with pytest.raises(OSError, match="third"):
        retry_with_backoff(operation, OSError, get_linear_delay, sleep=delays.append)
    assert delays == [10, 20]


def test_other_exceptions_are_not_retried():
    with pytest.raises(ValueError):
        retry_with_backoff(make_operation(ValueError(), "result"), OSError, get_linear_delay, sleep=pytest.fail)


def test_only_a_new_maximum_of_progress_resets_the_failure_count():
    delays = []
    operation = make_operation(*[OSError()] * 5)
    get_progress = make_operation(0, 0, 0, 5, 2, 5)
    with pytest.raises(OSError):
        retry_with_backoff(operation, OSError, get_linear_delay, get_progress=get_progress, sleep=delays.append)
    assert delays == [10, 20, 10, 20]
