import pytest

from tests.support.kbs import build_kb
from topiclink.cli.demo import find_demo_dump


@pytest.fixture(scope="session")
def held_out_kb(tmp_path_factory):
    """The directory of a KB of the demo's wiki with 12 held-out pages, the minimum for every kind of simulation."""
    directory = tmp_path_factory.mktemp("held-out")
    build_kb(directory, find_demo_dump(), complete=False, held_out=12, vectors=False).close()
    return directory / "kb"
