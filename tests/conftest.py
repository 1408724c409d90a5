import fcntl
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")
# A shell starts a background job with Ctrl+C ignored, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def _isolate_configuration(tmp_path_factory):
    """Nothing is written into the real home directory, and the tests' search server counts as trusted."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("configuration")))
        patch.setenv("TOPICLINK_ENGINE_SERVERS", os.environ.get("TOPICLINK_TEST_ENGINE", ""))
        yield


@pytest.fixture(scope="session")
def data():
    """The directory of real data beside the checkout."""
    directory = Path(__file__).parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return directory


@pytest.fixture(scope="session")
def cli():
    """Run the installed command as a user would. It must end with `status`, and never with a traceback."""

    def run(*arguments, status=0, through=(), **options):
        command = [*through, Path(sys.executable).with_name("topiclink"), *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
        assert "Traceback" not in result.stderr, result.stderr
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def demo_kb(cli, tmp_path_factory):
    """The demo's KB, with topics and a model. It is built once for all test processes: copy it to change it."""
    base = tmp_path_factory.getbasetemp()
    kb = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "demo-kb"
    with kb.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (kb / "CURRENT").exists():
            cli("demo", "--kb", kb, "--format", "jsonl")
    return kb


@pytest.fixture
def small_disk(tmp_path):
    """A mounted file system of 20 MB, for tests to fill."""
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=20m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)
