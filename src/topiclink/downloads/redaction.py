"""Removes credentials from URLs, for messages and logs."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import httpx

_is_redacting = ContextVar("is_redacting", default=False)


def redact_url(url: str) -> str:
    """Return `url` without its user name, password, query and fragment, even if a password is not percent-encoded."""
    scheme, address, query = re.findall(r"(?s)\A\s*([\w+.-]+:/+)?([^?#]*)(.*)", url)[0]
    if "@" in query and ":" in address:  # The `?` or `#` may be part of a password.
        return f"{scheme}…"
    credentials, _, location = address.rpartition("@")
    return f"{scheme}{'…' if '/' in credentials else ''}{location}"


@contextmanager
def redact_request_log() -> Iterator[None]:
    """Redact the URLs that httpx logs for this thread's requests, which a program sees if it logs at level INFO."""
    logging.getLogger("httpx").addFilter(_redact_log_record)
    token = _is_redacting.set(True)
    try:
        yield
    finally:
        _is_redacting.reset(token)


def _redact_log_record(record: logging.LogRecord) -> bool:
    if _is_redacting.get() and isinstance(record.args, tuple):
        record.args = tuple(redact_url(str(arg)) if isinstance(arg, httpx.URL) else arg for arg in record.args)
    return True
