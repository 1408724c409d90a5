"""Resumable, verified HTTP downloads that follow Wikimedia's robot policy."""

import errno
import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import partial
from importlib.metadata import version
from itertools import repeat
from pathlib import Path
from threading import Event
from typing import NamedTuple, Self, TypeVar

import httpx
from rich.filesize import decimal as format_size

from topiclink.downloads.directory import finish_download, get_partial_path, is_user_file
from topiclink.downloads.redaction import redact_request_log, redact_url
from topiclink.errors import DownloadError
from topiclink.progress import log, progress_bar
from topiclink.retrying import retry_with_backoff

Result = TypeVar("Result")

CONTACT_VARIABLE = "TOPICLINK_CONTACT"
MAX_CONNECTIONS = 2
# The delay doubles with each consecutive failure.
INITIAL_RETRY_DELAY_SECONDS = 1.0
# A longer `Retry-After` fails the download instead of blocking it.
MAX_RETRY_AFTER_SECONDS = 900
# Listings and headers are requested at the start of a job, where a wrong URL should fail fast.
_MAX_METADATA_ATTEMPTS = 4
# A long download should survive a short outage.
_MAX_FILE_ATTEMPTS = 8
_TIMEOUT_SECONDS = 60
_RETRYABLE_STATUSES = (408, 429, 500, 502, 503, 504)
_WIKIMEDIA_DOMAINS = (".wikimedia.org", ".wikidata.org", ".wikipedia.org")
# Sizes and byte ranges must refer to the file itself.
_NO_CONTENT_ENCODING = {"Accept-Encoding": "identity"}


@dataclass(frozen=True, slots=True)
class RemoteFile:
    """A file to download.

    Attributes:
        url: Its address, which may contain credentials.
        size: Its size in bytes.
        checksum: A hashlib algorithm and a hexadecimal digest, such as `sha1:2fd4e1…`.
        checksum_offset: The number of leading bytes that `checksum` excludes, for a file whose header contains it.
    """

    url: str
    size: int
    checksum: str
    checksum_offset: int = 0

    @property
    def name(self) -> str:
        return redact_url(self.url).rpartition("/")[2]

    @property
    def short_digest(self) -> str:
        """A hash of `checksum` that is safe to use as a directory name."""
        return hashlib.sha256(self.checksum.encode()).hexdigest()[:16]


def warn_if_contact_missing() -> None:
    """Call this before the first request to Wikimedia, which may reject a client without a contact hours into a job."""
    if not _get_contact():
        log.warning(
            "Wikimedia asks programs for a contact, and may refuse those without one. Set "
            f"{CONTACT_VARIABLE} to your e-mail address or web page; it is sent only to Wikimedia and to your `mirror`."
        )


def _get_contact() -> str:
    return " ".join(os.environ.get(CONTACT_VARIABLE, "").split())


def _is_wikimedia(url: httpx.URL) -> bool:
    return f".{url.host}".endswith(_WIKIMEDIA_DOMAINS)


class _RetryableError(Exception):
    """A failed request that may succeed later. `retry_after_seconds` is the delay that the server asks for."""

    def __init__(self, cause: str, retry_after_seconds: float = 0) -> None:
        super().__init__(cause)
        self.retry_after_seconds = retry_after_seconds


class DownloadClient:
    """An HTTP client that retries with backoff, fails with a `DownloadError` and never shows a URL's credentials.

    Args:
        dump_server: The URL of the server of wiki dumps, if the client is for those. Only that server and Wikimedia's
            hosts receive the user's contact address.
    """

    def __init__(self, dump_server: str | None = None) -> None:
        self.http = httpx.Client(
            event_hooks={"request": [self._set_user_agent]}, follow_redirects=True, timeout=_TIMEOUT_SECONDS
        )
        self.cancel_event = Event()
        self.mirror_advice = ", or try another mirror" if dump_server else ""
        self._dump_server = dump_server

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()

    def get_text(self, url: str) -> str:
        """Return the text at `url`, or an empty string if the status is 404."""

        def request_text() -> str:
            response = self.http.get(url)
            return "" if response.status_code == 404 else response.raise_for_status().text

        return self.retry_request(url, request_text, _MAX_METADATA_ATTEMPTS)

    def get_first_bytes(self, url: str, length: int) -> bytes:
        """Return up to `length` bytes from the start of the file at `url`."""

        def request_first_bytes() -> bytes:
            with self.http.stream("GET", url, headers=_NO_CONTENT_ENCODING) as response:
                return next(response.raise_for_status().iter_raw(length), b"")

        return self.retry_request(url, request_first_bytes, _MAX_METADATA_ATTEMPTS)

    def get_size(self, url: str) -> int:
        """Return the size in bytes of the file at `url`."""

        def request_headers() -> httpx.Headers:
            return self.http.head(url, headers=_NO_CONTENT_ENCODING).raise_for_status().headers

        headers = self.retry_request(url, request_headers, _MAX_METADATA_ATTEMPTS)
        if "Content-Length" not in headers:
            raise DownloadError(f"The server does not report the size of {redact_url(url)}. Try another mirror.")
        return int(headers["Content-Length"])

    def retry_request(
        self,
        url: str,
        send_request: Callable[[], Result],
        max_attempts: int,
        get_progress: Callable[[], int] = lambda: 0,
    ) -> Result:
        """Call `send_request` with exponential backoff. `url` is used only in messages.

        Raises:
            DownloadError: The error is permanent, or `max_attempts` attempts failed without `get_progress` increasing.
            CancelledError: `cancel_event` was set.
        """
        redacted_url = redact_url(url)

        def get_delay(error: _RetryableError, failure_count: int) -> float:
            is_pause_too_long = error.retry_after_seconds > MAX_RETRY_AFTER_SECONDS
            if is_pause_too_long or failure_count == max_attempts:
                pause_advice = f"The server asks for a pause of {error.retry_after_seconds / 60:.0f} minutes"
                advice = pause_advice if is_pause_too_long else "Check the connection"
                raise DownloadError(
                    f"Cannot get {redacted_url}: {error}. {advice}. "
                    f"Run the command again to resume{self.mirror_advice}."
                ) from None
            delay = max(error.retry_after_seconds, INITIAL_RETRY_DELAY_SECONDS * 2 ** (failure_count - 1))
            log.warning("%s: %s. Trying again in %.0f s.", redacted_url, str(error), delay)
            return delay

        send_once = partial(self._send_and_classify_errors, send_request, redacted_url)
        return retry_with_backoff(
            send_once, _RetryableError, get_delay, get_progress=get_progress, sleep=self._sleep_unless_cancelled
        )

    def _send_and_classify_errors(self, send_request: Callable[[], Result], redacted_url: str) -> Result:
        """Convert an httpx exception, which may quote credentials, to a `_RetryableError` or a `DownloadError`."""
        try:
            with redact_request_log():
                return send_request()
        except httpx.HTTPStatusError as error:
            response = error.response
            cause = f"HTTP {response.status_code} {response.reason_phrase}"
            if response.status_code in _RETRYABLE_STATUSES:
                raise _RetryableError(cause, _parse_retry_after(response)) from None
            raise DownloadError(f"Cannot get {redacted_url}: {cause}. {self._get_advice(response)}") from None
        except httpx.InvalidURL:  # Its message quotes the invalid part, which may be a password.
            advice = "Check it, and percent-encode any / ? # or @ in a password."
            raise DownloadError(f"Cannot get {redacted_url}: the address is not valid. {advice}") from None
        except (httpx.UnsupportedProtocol, httpx.TooManyRedirects) as error:
            raise DownloadError(f"Cannot get {redacted_url}: {str(error).rstrip('.')}. Check the address.") from None
        except httpx.RequestError as error:
            raise _RetryableError(str(error).rstrip(".") or type(error).__name__) from None

    def _sleep_unless_cancelled(self, seconds: float) -> None:
        if self.cancel_event.wait(seconds):
            raise CancelledError

    def _set_user_agent(self, request: httpx.Request) -> None:
        """Wikimedia blocks a library's default. This hook runs for each redirect too, which may lead to any host."""
        is_dump_server = self._dump_server and request.url.netloc == httpx.URL(self._dump_server).netloc
        contact = _get_contact() if is_dump_server or _is_wikimedia(request.url) else ""
        comment = "; ".join(filter(None, ["entity linker", contact]))
        request.headers.encoding = "utf-8"
        request.headers["User-Agent"] = f"topiclink/{version('topiclink')} ({comment}) httpx/{httpx.__version__}"

    def _get_advice(self, response: httpx.Response) -> str:
        if response.status_code == httpx.codes.FORBIDDEN and _is_wikimedia(response.url):
            return f"Wikimedia may want to know whom to contact: set {CONTACT_VARIABLE} to your e-mail address."
        if response.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            return "The server denies access. Check the address and its password or signature, which may have expired."
        if self._dump_server:
            return "A mirror may lag behind: try again later, or try another."
        return "Check the address."


def _parse_retry_after(response: httpx.Response) -> float:
    """Return the `Retry-After` header, a number or a date, as seconds from now. It is 0 if absent or invalid."""
    value = response.headers.get("Retry-After", "0")
    with suppress(ValueError):
        return int(value) if value.isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
    return 0


def download_files(files: Iterable[RemoteFile], directory: Path, dump_server: str | None = None) -> list[Path]:
    """Download the `files` that `directory` lacks, and return the paths of all, in order.

    A file gets its name once it is verified. A user's file of that name is used if it has the right checksum;
    otherwise it stays, and the download goes to a subdirectory. `dump_server` is passed to `DownloadClient`.

    Raises:
        DownloadError: A file cannot be fetched, verified or saved. A later call resumes the partial files.
    """
    files = list(files)
    distinct_files = list(dict.fromkeys(files))
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with DownloadClient(dump_server) as client, ThreadPoolExecutor(MAX_CONNECTIONS) as pool:
            try:
                targets = dict(
                    zip(distinct_files, pool.map(_find_target, distinct_files, repeat(directory)), strict=True)
                )
                missing_paths = {file: target.path for file, target in targets.items() if not target.is_complete}
                _check_free_space(missing_paths, directory)
                with progress_bar("Downloading", sum(file.size for file in missing_paths)) as advance_progress:
                    futures = [
                        pool.submit(_FileDownload(file, path, client, advance_progress).run)
                        for file, path in missing_paths.items()
                    ]
                    for future in as_completed(futures):
                        future.result()
            finally:
                # After a failure or Ctrl-C, the other downloads must not delay the exit.
                client.cancel_event.set()
                pool.shutdown(cancel_futures=True)
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        advice = "Free some space; the download will resume." if is_full else "Check the path and its permissions."
        raise DownloadError(f"Cannot save to {directory} ({error.strerror}). {advice}") from None
    return [targets[file].path for file in files]


class _Target(NamedTuple):
    path: Path
    is_complete: bool


def _find_target(file: RemoteFile, directory: Path) -> _Target:
    """Return the path that already contains `file`, or else the first one that is not a user's file."""
    paths = [directory / file.name, directory / file.short_digest / file.name]
    if complete_path := next((path for path in paths if _matches_checksum(path, file)), None):
        return _Target(complete_path, True)
    if free_path := next((path for path in paths if not is_user_file(path)), None):
        return _Target(free_path, False)
    raise DownloadError(f"{paths[-1]} is not the file that topiclink downloaded. Move it away, and run this again.")


def _matches_checksum(path: Path, file: RemoteFile) -> bool:
    if not path.is_file() or _get_file_size(path) != file.size:
        return False
    algorithm, _, expected_digest = file.checksum.partition(":")
    with path.open("rb") as stream:
        stream.seek(file.checksum_offset)
        return hashlib.file_digest(stream, algorithm).hexdigest() == expected_digest.lower()


class _FileDownload:
    """Downloads `file` to a partial file, verifies it and renames it to `path`."""

    def __init__(
        self, file: RemoteFile, path: Path, client: DownloadClient, advance_progress: Callable[[float], None]
    ) -> None:
        self._file = file
        self._path = path
        self._partial_path = get_partial_path(path)
        self._client = client
        self._advance_progress = advance_progress
        self._reported_bytes = 0

    def run(self) -> None:
        self._path.parent.mkdir(exist_ok=True)
        get_received_bytes = partial(_get_file_size, self._partial_path)
        # The second pass starts from an empty file, in case the resumed bytes were corrupt.
        for _ in range(2):
            self._client.retry_request(self._file.url, self._receive_remainder, _MAX_FILE_ATTEMPTS, get_received_bytes)
            if _matches_checksum(self._partial_path, self._file):
                finish_download(self._path)
                return
            self._partial_path.unlink()
        advice = f"Try again later{self._client.mirror_advice}."
        raise DownloadError(f"{redact_url(self._file.url)} did not match its checksum, twice. {advice}")

    def _receive_remainder(self) -> None:
        with self._partial_path.open("ab") as stream:
            offset = stream.tell()
            self._report_progress(offset)
            if offset >= self._file.size:
                return
            range_header = {"Range": f"bytes={offset}-"} if offset else {}
            with self._client.http.stream(
                "GET", self._file.url, headers=_NO_CONTENT_ENCODING | range_header
            ) as response:
                if response.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
                    return
                response.raise_for_status()
                if response.status_code != httpx.codes.PARTIAL_CONTENT:  # The server sends the whole file.
                    stream.seek(0)
                    stream.truncate()
                # Read raw bytes, since some servers declare the compression of a .gz file as a content encoding.
                for block in response.iter_raw():
                    if self._client.cancel_event.is_set():
                        raise CancelledError
                    stream.write(block)
                    self._report_progress(stream.tell())
                    if stream.tell() > self._file.size:
                        return
                if stream.tell() < self._file.size and "Content-Length" not in response.headers:
                    raise httpx.ReadError("the connection closed early")

    def _report_progress(self, received_bytes: int) -> None:
        self._advance_progress(received_bytes - self._reported_bytes)
        self._reported_bytes = received_bytes


def _get_file_size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _check_free_space(paths: Mapping[RemoteFile, Path], directory: Path) -> None:
    required_bytes = sum(max(file.size - _get_file_size(get_partial_path(path)), 0) for file, path in paths.items())
    free_bytes = shutil.disk_usage(directory).free
    if required_bytes > free_bytes:
        raise DownloadError(
            f"The download needs {format_size(required_bytes)} more, and the disk that holds {directory} has "
            f"{format_size(free_bytes)} free. Free some space, or set `kb` to a directory on another disk."
        )
