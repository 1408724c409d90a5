"""Start `topiclink serve` on loopback, and send requests to it."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

_ADDRESS_PATTERN = re.compile(rb"127.0.0.1:(\d+)")


@contextmanager
def start_server(executable: Path, kb: Path, *options: str) -> Iterator[int]:
    """Run a server for the duration of the block, and yield its port."""
    with subprocess.Popen([executable, "serve", "--kb", kb, "--port", "0", *options], stderr=subprocess.PIPE) as server:
        try:
            matches = map(_ADDRESS_PATTERN.search, server.stderr or ())
            yield next(int(match[1]) for match in matches if match)
        finally:
            server.terminate()


def open_connection(port: int) -> closing[HTTPConnection]:
    return closing(HTTPConnection("127.0.0.1", port))


def send_request(
    connection: HTTPConnection, path: str, body: str | None = None, content_type: str = "application/json"
) -> None:
    """POST `body`, or GET if it is None, and read the response. Exit if its status is not 200."""
    method = "GET" if body is None else "POST"
    connection.request(method, path, body and body.encode(), {"content-type": content_type})
    with connection.getresponse() as response:
        response_body = response.read()
        if response.status != 200:
            raise SystemExit(f"Failed: {path}: {response_body!r}")
