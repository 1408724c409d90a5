import pytest

from tests.engines.fixtures import embedded_kb, linker, proxy, server_kb, template_kb  # noqa: F401
from tests.support.cluster import prefix, server  # noqa: F401


@pytest.fixture
def index(prefix):  # noqa: F811
    """The name of a document index that does not exist yet."""
    return f"{prefix}-articles"


@pytest.fixture(autouse=True)
def _isolate_checkpoints(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
