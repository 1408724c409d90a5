"""Unpacking from URLs, onto full disks, and from damaged or invalid packs."""

import hashlib
import io
import json
import shutil
import zipfile

import pytest

from tests.support.kbs import ONE_CORE, build_entity_kb, search_top_id
from tests.support.mirror import Mirror
from topiclink import Linker
from topiclink.downloads import downloader
from topiclink.errors import DownloadError, InputError, LimitError, StoreError
from topiclink.indexer import operations
from topiclink.storage import pack_file
from topiclink.storage.pack_file import HEADER_BYTES, PackHeader, _compress_block


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pack")
    build_entity_kb(directory, [("c1", "Oslo", "capital of Norway"), ("c2", "Bergen", "a port")])
    operations.pack(directory / "kb.pack", directory / "kb")
    return directory / "kb.pack"


def unpack_and_open(source, directory, **options):
    operations.unpack(source, directory / "kb", resources=ONE_CORE, **options)
    return Linker.open(directory / "kb")


def write_modified_pack(pack, directory, change):
    """Write a copy of `pack` with a valid checksum, after `change` has modified its manifest and members."""
    with zipfile.ZipFile(pack) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members.pop("manifest.json"))
    body = io.BytesIO()
    change(manifest, members)
    with zipfile.ZipFile(body, "w") as archive:
        for name, content in {"manifest.json": json.dumps(manifest), **members}.items():
            archive.writestr(name, content)
    header = PackHeader(HEADER_BYTES + len(body.getvalue()), hashlib.sha256(body.getvalue()).hexdigest())
    (directory / "modified.pack").write_bytes(header.to_bytes() + body.getvalue())
    return directory / "modified.pack"


def add_file(name, content=b"x", size=None):
    def change(manifest, members):
        manifest["parts"]["tables"]["files"][name] = size or len(content)
        members[f"tables/{name}"] = _compress_block(content)

    return change


def test_the_pack_and_unpack_commands_round_trip(cli, pack, tmp_path):
    cli("pack", tmp_path / "my.pack", "--kb", pack.with_name("kb"))
    cli("unpack", tmp_path / "my.pack", "--kb", tmp_path / "kb", "--workers", 1)
    assert json.loads(cli("info", "--check", "--kb", tmp_path / "kb").stdout)["unpacked"]


def test_a_download_resumes_in_the_next_run(pack, tmp_path, monkeypatch):
    monkeypatch.setattr(downloader, "INITIAL_RETRY_DELAY_SECONDS", 0)
    with Mirror() as mirror:
        mirror.files["/kb.pack"] = pack.read_bytes()
        mirror.fail("kb.pack", None, "drop", 404)
        with pytest.raises(DownloadError):
            unpack_and_open(f"{mirror.url}/kb.pack", tmp_path)
        assert search_top_id(unpack_and_open(f"{mirror.url}/kb.pack", tmp_path), "Oslo") == "c1"
        assert mirror.get_requests("kb.pack")[-1].headers["Range"] == f"bytes={pack.stat().st_size // 2}-"
    assert not (tmp_path / "kb" / "downloads").exists()


@pytest.mark.parametrize(
    ("corrupt", "expected_message"),
    [
        (lambda content: content[:-100], "checksum"),
        (lambda content: content[:500] + bytes([content[500] ^ 1]) + content[501:], "checksum"),
        (lambda content: content.replace(b"pack 1", b"pack 2", 1), "Upgrade topiclink"),
        (lambda content: b"<html>", "no pack"),
    ],
)
def test_a_damaged_pack_leaves_nothing_behind(pack, tmp_path, corrupt, expected_message):
    (tmp_path / "bad").write_bytes(corrupt(pack.read_bytes()))
    with pytest.raises(StoreError, match=expected_message):
        unpack_and_open(tmp_path / "bad", tmp_path)
    assert not (tmp_path / "kb").exists()


def test_an_invalid_pack_writes_nothing_outside_the_kb(pack, tmp_path):
    columns = json.dumps({"length": 1, "schema": {"../../../../outside": "u1"}}).encode()
    changes = [
        add_file("../../../outside"),
        add_file(str(tmp_path / "outside")),
        add_file("more/table.json", columns),
        add_file("large", bytes(1000), size=10),
        add_file("negative", b"", size=-(10**9)),
        lambda manifest, members: manifest["parts"].update({"../../outside": manifest["parts"]["tables"]}),
        lambda manifest, members: manifest.update(parts=[]),
        lambda manifest, members: members.update({"tables/ids/key": b"\x01\x08\x00\x00\x00\x01\x00\x00\x00x"}),
    ]
    for change in changes:
        with pytest.raises(StoreError, match="no valid pack"):
            unpack_and_open(write_modified_pack(pack, tmp_path, change), tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"kb", "modified.pack"}
    with pytest.raises(StoreError, match=r"at least 1\.0 EB more.* free"):
        unpack_and_open(write_modified_pack(pack, tmp_path, add_file("huge", size=10**18)), tmp_path, size_limit=False)


def test_a_pack_that_expands_beyond_the_limit_is_refused_before_any_write(pack, tmp_path, cli):
    def add_zeros(manifest, members):
        manifest["parts"]["tables"]["files"]["zeros"] = 257_000_000
        members["tables/zeros"] = _compress_block(bytes(1_000_000)) * 257

    arguments = ["unpack", write_modified_pack(pack, tmp_path, add_zeros), "--kb", tmp_path / "kb", "--workers", 1]
    message = cli(*arguments, status=1).stderr
    assert "kB would unpack to 257.0 MB. The limit is 50.0 MB plus 200 times" in message
    assert not (tmp_path / "kb").exists()
    cli(*arguments, "--no-size-limit")
    assert search_top_id(Linker.open(tmp_path / "kb"), "Oslo") == "c1"
    shutil.rmtree(tmp_path / "kb")


def test_the_pack_of_a_very_repetitive_kb_is_within_the_limit(tmp_path, monkeypatch):
    build_entity_kb(tmp_path, [(f"c{number}", f"Oslo {number}", "a city " * 15_000) for number in range(60)])
    operations.pack(tmp_path / "unpadded.pack", tmp_path / "kb")
    monkeypatch.setattr(pack_file, "BASE_SIZE_LIMIT", 0)
    with pytest.raises(LimitError):
        unpack_and_open(tmp_path / "unpadded.pack", tmp_path / "copy")
    operations.pack(tmp_path / "kb.pack", tmp_path / "kb")
    assert search_top_id(unpack_and_open(tmp_path / "kb.pack", tmp_path / "copy"), "Oslo 7") == "c7"


def test_only_the_downloaded_pack_is_deleted(pack, tmp_path):
    unpack_and_open(pack, tmp_path)
    digest = PackHeader.parse(pack.read_bytes(), pack).digest
    downloads = tmp_path / "kb" / "downloads"
    downloads.mkdir()
    user_files = dict.fromkeys(["mine.pack", "mine.pack.part", ".DS_Store", f"{digest[:16]}.pack"], "mine")
    for name, content in user_files.items():
        (downloads / name).write_text(content)
    with Mirror() as server:
        server.files["/kb.pack"] = pack.read_bytes()
        unpack_and_open(f"{server.url}/kb.pack", tmp_path)
    assert {path.name: path.read_text() for path in downloads.iterdir()} == user_files


@pytest.mark.parametrize(
    ("name", "password", "expected"),
    [
        ("kb.pack", "secret", "Unpacked {url}/kb.pack into"),
        ("forbidden.pack", "secret", "{url}/forbidden.pack: HTTP 403 Forbidden. The server denies access."),
        ("page.html", "secret", "{url}/page.html is no pack"),
        ("kb.pack", "secret/secret", "the address is not valid"),
    ],
)
def test_a_url_keeps_its_credentials_and_gets_no_contact(pack, tmp_path, cli, monkeypatch, name, password, expected):
    monkeypatch.setenv("TOPICLINK_CONTACT", "kb@example.org")
    with Mirror() as server:
        server.files |= {"/kb.pack": pack.read_bytes(), "/page.html": b"<html>"}
        server.fail("forbidden", 403)
        url = f"{server.url}/{name}?signature=secret".replace("//", f"//anna:{password}@")
        result = cli("unpack", url, "--kb", tmp_path / "kb", "--workers", 1, status=int("Unpacked" not in expected))
    assert expected.format(url=server.url) in result.stderr
    assert not any(word in result.stdout + result.stderr for word in ("secret", "Wikimedia", "mirror"))
    assert not any(b"secret" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert not any("example.org" in request.headers["User-Agent"] for request in server.requests)


def test_a_full_disk_is_reported(pack, small_disk):
    def leave_free(byte_count):
        (small_disk / "filler").unlink(missing_ok=True)
        (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - byte_count))

    for free_bytes in (0, 20_480):  # The scratch files do not fit, and then the pack does not.
        leave_free(free_bytes)
        with pytest.raises(OSError, match=r"kb\.pack: the disk is full"):
            operations.pack(small_disk / "kb.pack", pack.with_name("kb"))
        assert [path.name for path in small_disk.iterdir()] == ["filler"]
    leave_free(4096)
    with Mirror() as server, pytest.raises(DownloadError, match=r"needs [\d.]+ kB more.* has 4\.1 kB free"):
        server.files["/kb.pack"] = pack.read_bytes()
        unpack_and_open(f"{server.url}/kb.pack", small_disk)
    with pytest.raises(StoreError, match=r"needs at least [\d.]+ kB more.* has 4\.1 kB free"):
        unpack_and_open(pack, small_disk)
    leave_free(40_960)  # Enough for the bytes, but not for a block for each file.
    with pytest.raises(StoreError, match="is full"):
        unpack_and_open(pack, small_disk)


def test_a_server_in_a_pack_is_ignored(pack, tmp_path):
    with Mirror() as server:
        modified_pack = write_modified_pack(
            pack, tmp_path, lambda manifest, _: manifest["settings"].update(engine={"url": server.url})
        )
        assert unpack_and_open(modified_pack, tmp_path).kb.engine_settings == {"url": "embedded"}
        assert not server.requests


def test_another_kb_is_replaced_only_on_request_and_its_readers_continue(pack, tmp_path):
    reader = build_entity_kb(tmp_path, [("x", "Paris", "a city")])
    with pytest.raises(InputError, match=r"delete a KB of 1 entity\. .*`replace`"):
        unpack_and_open(pack, tmp_path)
    linker = unpack_and_open(pack, tmp_path, replace=True)
    assert (search_top_id(linker, "Oslo"), linker.entity("x"), search_top_id(reader, "Paris")) == ("c1", None, "x")
