"""Downloads from a local mirror that injects faults."""

import hashlib
import logging
import os
import random
import time
from dataclasses import replace
from email.utils import formatdate

import httpx
import pytest

from tests.support.mirror import Mirror
from topiclink.downloads import downloader
from topiclink.downloads.directory import delete_downloads, get_partial_path, list_downloads
from topiclink.downloads.downloader import RemoteFile, download_files
from topiclink.downloads.redaction import redact_url
from topiclink.errors import DownloadError

CONTENT = random.Random(0).randbytes(200_000)


@pytest.fixture
def mirror(monkeypatch):
    monkeypatch.setattr(downloader, "INITIAL_RETRY_DELAY_SECONDS", 0.001)
    with Mirror() as mirror:
        yield mirror


@pytest.fixture
def file(mirror):
    return publish_file(mirror, "a.bz2")


def publish_file(mirror, name):
    mirror.files[f"/{name}"] = CONTENT
    return RemoteFile(f"{mirror.url}/{name}", len(CONTENT), f"sha1:{hashlib.sha1(CONTENT).hexdigest()}")


def get_range_headers(mirror):
    return [request.headers.get("Range") for request in mirror.requests]


def read_saved_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.suffix != ".topiclink-receipt"}


def test_files_use_two_connections_and_are_returned_in_order(mirror, tmp_path):
    mirror.delay = 0.2
    files = [publish_file(mirror, name) for name in "edcbae"]
    assert download_files(files, tmp_path / "new") == [tmp_path / "new" / name for name in "edcbae"]
    assert read_saved_files(tmp_path / "new") == dict.fromkeys("abcde", CONTENT)
    assert (len(mirror.requests), mirror.most_busy) == (5, 2)


def test_a_verified_file_is_not_downloaded_again(mirror, file, tmp_path):
    [path] = download_files([file], tmp_path)
    os.utime(path, (1000, 1000))
    assert download_files([file], tmp_path) == [path]
    assert (path.stat().st_mtime, len(mirror.requests)) == (1000, 1)


def test_a_file_damaged_on_disk_is_downloaded_again(file, tmp_path):
    [path] = download_files([file], tmp_path)
    status = path.stat()
    path.write_bytes(CONTENT[::-1])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    download_files([file], tmp_path)
    assert read_saved_files(tmp_path) == {"a.bz2": CONTENT}


@pytest.mark.parametrize("replaces_download", [False, True])
@pytest.mark.parametrize("content", [CONTENT, CONTENT[::-1]], ids=["same content", "other content"])
def test_a_user_file_of_the_same_name_is_never_overwritten_or_deleted(file, tmp_path, content, replaces_download):
    if replaces_download:
        download_files([file], tmp_path)
    user_files = {"a.bz2": content, "a.bz2.part": b"a browser's download"}
    for name, user_content in user_files.items():
        (tmp_path / name).write_bytes(user_content)
        os.utime(tmp_path / name, (1000, 1000))
    [path] = download_files([file], tmp_path)
    assert (path.name, path.read_bytes(), path.parent == tmp_path) == ("a.bz2", CONTENT, content == CONTENT)
    assert download_files([file], tmp_path) == [path]
    delete_downloads(list_downloads(tmp_path), tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == user_files


@pytest.mark.parametrize(
    "faults, expected",
    [
        (["drop", "drop"], [None, "bytes=100000-", "bytes=150000-"]),
        (["drop quietly"], [None, "bytes=100000-"]),
        (["drop", "ignore range"], [None, "bytes=100000-"]),
        (["drop", 503], [None, "bytes=100000-", "bytes=100000-"]),
        (["corrupt"], [None, None]),
        (["too long"], [None, None]),
    ],
)
def test_a_temporary_fault_is_retried(mirror, file, tmp_path, faults, expected):
    mirror.fail("a.bz2", *faults)
    download_files([file], tmp_path)
    assert read_saved_files(tmp_path) == {"a.bz2": CONTENT}
    assert get_range_headers(mirror) == expected


def test_progress_resets_the_failure_count(mirror, file, tmp_path):
    mirror.fail("a.bz2", *["drop"] * 12)
    download_files([file], tmp_path)
    assert read_saved_files(tmp_path) == {"a.bz2": CONTENT}


def test_the_next_call_resumes_a_failed_download(mirror, file, tmp_path):
    mirror.fail("a.bz2", "drop", *[503] * 7)
    with pytest.raises(DownloadError, match=r"a\.bz2: HTTP 503.*again to resume"):
        download_files([file], tmp_path)
    assert read_saved_files(tmp_path) == {".a.bz2.topiclink-part": CONTENT[:100_000]}
    download_files([file], tmp_path)
    assert read_saved_files(tmp_path) == {"a.bz2": CONTENT}
    assert get_range_headers(mirror)[-1] == "bytes=100000-"


@pytest.mark.parametrize(
    "partial_content, expected", [(CONTENT, []), (b"other", ["bytes=5-", None]), (CONTENT * 2, [None])], ids=range(3)
)
def test_any_partial_file_results_in_the_correct_file(mirror, file, tmp_path, partial_content, expected):
    get_partial_path(tmp_path / "a.bz2").write_bytes(partial_content)
    download_files([file], tmp_path)
    assert read_saved_files(tmp_path) == {"a.bz2": CONTENT}
    assert get_range_headers(mirror) == expected


@pytest.mark.parametrize("served_content", [CONTENT[::-1], CONTENT[:100]], ids=["changed", "short"])
def test_a_file_that_never_matches_its_checksum_is_not_kept(mirror, file, tmp_path, served_content):
    mirror.files["/a.bz2"] = served_content
    get_partial_path(tmp_path / "a.bz2").write_bytes(CONTENT[:1000])
    with pytest.raises(DownloadError, match=r"a\.bz2 did not match its checksum"):
        download_files([file], tmp_path)
    assert read_saved_files(tmp_path) == {}


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_respected(mirror, file, tmp_path, caplog, as_date):
    start = time.monotonic()
    mirror.fail("a.bz2", (429, formatdate(time.time() + 2, usegmt=True) if as_date else 1))
    download_files([file], tmp_path)
    assert mirror.requests[1].time - start >= 0.99
    assert "HTTP 429" in caplog.text


def test_delays_double_without_a_valid_retry_after(mirror, file, tmp_path, caplog):
    mirror.fail("a.bz2", 429, (429, "soon"), 429)
    download_files([file], tmp_path)
    assert [record.args[-1] for record in caplog.records if record.name == "topiclink"] == [0.001, 0.002, 0.004]


@pytest.mark.parametrize(
    "fault, message", [(404, "HTTP 404.*try another"), (403, "server denies access"), ((429, 7200), "120 minutes")]
)
def test_a_permanent_error_is_not_retried(mirror, file, tmp_path, fault, message):
    mirror.fail("a.bz2", fault)
    with pytest.raises(DownloadError, match=message):
        download_files([file], tmp_path, mirror.url)
    assert len(mirror.requests) == 1


def test_one_failure_cancels_the_other_downloads(mirror, file, tmp_path):
    mirror.fail("a.bz2", (429, 30))
    mirror.fail("b.bz2", 404)
    with pytest.raises(DownloadError, match=r"b\.bz2"):
        download_files([file, publish_file(mirror, "b.bz2")], tmp_path)
    assert not (tmp_path / "a.bz2").exists()


def test_the_contact_is_sent_to_the_mirror_but_not_to_its_redirect_target(mirror, file, tmp_path, monkeypatch):
    monkeypatch.setenv("TOPICLINK_CONTACT", "jörg@example.org")
    with Mirror() as other_server:
        mirror.fail("a.bz2", publish_file(other_server, "a.bz2").url)
        download_files([file], tmp_path, mirror.url)
    first, second = (server.requests[0].headers["User-Agent"] for server in (mirror, other_server))
    assert first.startswith("topiclink/") and "jörg@example.org" in first.encode("latin-1").decode()
    assert second.startswith("topiclink/") and "example.org" not in second


@pytest.mark.parametrize(
    ("host", "is_wikimedia"),
    [
        ("dumps.wikimedia.org", True),
        ("query.wikidata.org", True),
        ("example.org", False),
        ("notwikimedia.org", False),
        ("wikimedia.org.example.org", False),
    ],
)
def test_only_wikimedia_gets_the_contact_and_the_contact_advice_for_a_403(monkeypatch, host, is_wikimedia):
    user_agents = []

    def refuse_request(_transport, request):
        user_agents.append(request.headers["User-Agent"])
        return httpx.Response(403)

    monkeypatch.setenv("TOPICLINK_CONTACT", "kb@example.org")
    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", refuse_request)
    with downloader.DownloadClient() as client, pytest.raises(DownloadError) as error:
        client.get_text(f"https://{host}/")
    assert ["kb@example.org" in user_agent for user_agent in user_agents] == [is_wikimedia]
    assert ("Wikimedia" in str(error.value)) == ("TOPICLINK_CONTACT" in str(error.value)) == is_wikimedia


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://example.org:8443/a/b.pack", "https://example.org:8443/a/b.pack"),
        ("https://anna:secret@example.org/b.pack?signature=secret#secret", "https://example.org/b.pack"),
        ("https://anna:se@cret@example.org/b.pack", "https://example.org/b.pack"),
        ("https://anna:se/cret@example.org/b.pack", "https://…example.org/b.pack"),
        ("https://anna:se?cret@example.org/b.pack", "https://…"),
        ("https://example.org/b.pack?user=anna@secret", "https://example.org/b.pack"),
    ],
)
def test_a_url_is_shown_without_credentials(url, expected):
    assert redact_url(url) == expected


@pytest.mark.parametrize("faults", [[403], [503] * 8, ["corrupt"] * 2, [503]], ids=str)
def test_no_error_log_record_or_file_name_has_credentials(mirror, file, tmp_path, caplog, faults):
    caplog.set_level(logging.INFO)
    mirror.fail("a.bz2", *faults)
    try:
        result = download_files(
            [replace(file, url=file.url.replace("//", "//anna:secret@") + "?key=a/secret")], tmp_path
        )
    except DownloadError as error:
        result = error
    assert mirror.requests[0].path.endswith("?key=a/secret") and "Authorization" in mirror.requests[0].headers
    assert "a.bz2" in str(result) and file.url in caplog.text
    assert "secret" not in f"{result} {caplog.text} {list(tmp_path.iterdir())}"


def test_insufficient_disk_space_is_reported_before_any_download(mirror, file, tmp_path):
    with pytest.raises(DownloadError, match=r"needs 1\.0 EB more.* free"):
        download_files([replace(file, size=10**18)], tmp_path)
    assert not mirror.requests


def test_an_unwritable_directory_is_reported(file, tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(DownloadError, match=r"Cannot save to .*taken .*Check the path"):
        download_files([file], tmp_path / "taken")
