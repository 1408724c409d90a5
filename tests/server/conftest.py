import json
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.browsers import require_program
from tests.support.server import serve_kb
from topiclink.indexer import operations

CUSTOM_ENTITIES = [
    {"id": "ada", "name": "Ada Lovelace", "description": "English mathematician", "ddc": "510"},
    {"id": "curie", "name": "Marie Curie", "description": "Physicist and chemist", "ddc": "540"},
    {"id": "oslo", "name": "Oslo", "description": "Capital of Norway", "ddc": "914.8", "url": "https://oslo.example/ø"},
    {"id": "nypl", "name": "New York Public Library", "ddc": "027"},
    {"id": "flann", "name": "Flann O'Brien", "description": "Irish writer of novels", "ddc": "823"},
    {
        "id": 'a/b?<i>&"#',
        "name": 'Zorblatt Quux (<img src=x onerror="document.title=1"> 🦉 & Sons)',
        "description": "<script>document.title=2</script> <b>owls</b> {id}",
        "url": "javascript:document.title=3",
    },
]


@pytest.fixture(scope="session")
def entity_with_markup():
    return CUSTOM_ENTITIES[-1]


@pytest.fixture(scope="session")
def kb(demo_kb, tmp_path_factory):
    directory = tmp_path_factory.mktemp("served")
    (directory / "added.jsonl").write_text("".join(json.dumps(entity) + "\n" for entity in CUSTOM_ENTITIES))
    operations.add([directory / "added.jsonl"], shutil.copytree(demo_kb, directory / "kb"))
    return directory / "kb"


@pytest.fixture(scope="session")
def server(kb):
    with serve_kb(kb) as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    chromium = require_program("chromium", "google-chrome")
    with sync_playwright() as playwright:
        # The browser treats site.example as a third-party site, although it resolves to loopback.
        arguments = ["--host-resolver-rules=MAP site.example 127.0.0.1", "--no-proxy-server"]
        yield playwright.chromium.launch(executable_path=chromium, args=arguments)
