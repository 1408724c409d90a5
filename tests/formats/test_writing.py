import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from topiclink.data_loss import DataLoss
from topiclink.errors import DataLossError, InputError
from topiclink.formats.write_errors import WriteError
from topiclink.formats.writing import write_atomically, write_output


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as stream:
        stream.write("new")
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_a_replaced_file_keeps_its_permissions_and_links(tmp_path):
    path = tmp_path / "out"
    link = tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    with write_atomically(link) as stream:
        stream.write("Köln")
    assert (path.read_text("utf-8"), path.stat().st_mode & 0o777, link.is_symlink()) == ("Köln", 0o600, True)


@pytest.mark.parametrize(
    ("name", "message"), [("in", "also an input"), (".", "a directory"), ("no/out", "no directory")]
)
def test_invalid_output_path_is_refused_on_entry(tmp_path, name, message):
    (tmp_path / "in").touch()
    with pytest.raises(InputError, match=message), write_atomically(tmp_path / name, inputs=[tmp_path / "in"]):
        pass


def test_the_next_write_deletes_the_temporary_file_of_a_killed_writer_but_not_of_a_live_one(tmp_path):
    path = tmp_path / "out[1]"
    user_file = tmp_path / ".out[1].notes.part"
    user_file.touch()
    script = (
        "import sys, pathlib; from topiclink.formats.writing import write_atomically\n"
        "with write_atomically(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        (temporary_path,) = set(tmp_path.iterdir()) - {user_file}
        with write_atomically(path):
            pass
        assert temporary_path.exists()
        child.kill()
    with write_atomically(path):
        pass
    assert set(tmp_path.iterdir()) == {path, user_file}


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("size", [10, 1_000_000])
def test_a_full_disk_is_reported_with_the_output_path(tmp_path, size):
    path = tmp_path / "out"
    path.write_text("old")
    with pytest.raises(WriteError) as caught, Path("/dev/full").open("wb") as full, write_atomically(path) as stream:
        os.dup2(full.fileno(), stream.fileno())
        stream.write("x" * size)
    assert str(caught.value).startswith(f"Cannot write {path}: the disk is full.")
    assert (caught.value.errno, path.read_text(), list(tmp_path.iterdir())) == (errno.ENOSPC, "old", [path])


def test_an_error_on_another_file_is_not_attributed_to_the_output(tmp_path):
    with pytest.raises(FileNotFoundError, match="missing"), write_atomically(tmp_path / "out"):
        (tmp_path / "missing").read_text()


def find_notes(path):
    return [DataLoss("overwrite 1 note")] if "note" in path.read_text() else []


def test_a_loss_is_refused_before_the_block_runs_unless_it_is_confirmed(tmp_path):
    path = tmp_path / "out"
    path.write_text("note")
    with (
        pytest.raises(DataLossError, match=r"overwrite 1 note.*`overwrite`"),
        write_output(path, find_losses=find_notes, overwrite=False),
    ):
        pytest.fail("The block must not run.")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("note", [path])
    with write_output(path, find_losses=find_notes, overwrite=True) as stream:
        stream.write("new")
    assert path.read_text() == "new"


def test_data_that_the_user_saves_during_the_write_is_not_overwritten(tmp_path):
    path = tmp_path / "out"
    with pytest.raises(DataLossError), write_output(path, find_losses=find_notes, overwrite=False):
        path.write_text("note")
    assert path.read_text() == "note"
