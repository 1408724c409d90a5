import pytest

from tests.support import headings
from tests.support.kbs import build_kb
from topiclink.subjects.training import train


@pytest.fixture(scope="package")
def kb(tmp_path_factory):
    directory = tmp_path_factory.mktemp("headings")
    build_kb(
        directory, headings.write_jsonl(directory / "gnd.jsonl", headings.VOCABULARY), language="de", vectors=False
    )
    return directory / "kb"


@pytest.fixture(scope="package")
def model(kb):
    train(headings.make_indexed_records(300, noise=0.3), kb, kb.parent / "model")
    return kb.parent / "model"
