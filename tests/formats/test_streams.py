import io
import random

import pytest

from tests.support.wiki import COMPRESSORS, write_compressed
from topiclink.errors import InputError
from topiclink.formats.streams import get_format_extension, open_binary

CONTENT = random.Random(0).randbytes(300_000)


def read_bytes(path, **options):
    with open_binary(path, **options) as stream:
        return stream.read()


@pytest.mark.parametrize("name, expected", [("Names.CSV.gz", ".csv"), ("a.b.jsonl", ".jsonl"), ("a.xz", "")])
def test_format_extension_ignores_case_and_compression(name, expected):
    assert get_format_extension(name) == expected


@pytest.mark.parametrize("extension", ["", *COMPRESSORS])
def test_progress_adds_up_to_the_size_of_the_file(tmp_path, extension):
    path = write_compressed(tmp_path / f"a{extension}", CONTENT)
    increments = []
    assert read_bytes(path, progress=increments.append) == CONTENT
    assert min(increments) >= 0 and sum(increments) == pytest.approx(path.stat().st_size, abs=16)


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_concatenated_streams_and_an_upper_case_extension(tmp_path, extension):
    path = tmp_path / f"A{extension.upper()}"
    path.write_bytes(COMPRESSORS[extension](b"one ") + COMPRESSORS[extension](b"two"))
    assert read_bytes(path) == b"one two"


@pytest.mark.parametrize("extension", COMPRESSORS)
@pytest.mark.parametrize(
    "corrupt",
    [
        lambda compressed: compressed[:5],
        lambda compressed: compressed[: len(compressed) // 2],
        lambda compressed: compressed[:-1],
        lambda compressed: compressed[:5000] + bytes(10) + compressed[5010:],
        lambda compressed: b"<html>Not found</html>",
    ],
)
def test_truncated_or_damaged_file_is_named_in_the_error(tmp_path, extension, corrupt):
    path = tmp_path / f"a{extension}"
    path.write_bytes(corrupt(COMPRESSORS[extension](CONTENT)))
    with pytest.raises(InputError, match=f"a{extension}: the file is truncated or damaged"):
        read_bytes(path)


def test_missing_file_and_directory_are_refused(tmp_path):
    with pytest.raises(InputError, match="absent: no such file"):
        read_bytes(tmp_path / "absent")
    with pytest.raises(InputError, match="cannot be read"):
        read_bytes(tmp_path)


def test_error_of_the_caller_is_not_attributed_to_the_file(tmp_path):
    with pytest.raises(OSError, match="disk full"), open_binary(write_compressed(tmp_path / "a.gz", CONTENT)):
        raise OSError("disk full")


def test_a_dash_is_stdin(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"piped")))
    assert read_bytes("-") == b"piped"
