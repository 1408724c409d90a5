"""Fixtures for the tests of `engines` and `search`. The conftest.py of each imports them."""

import shutil

import pytest

from tests.support.kbs import build_entity_kb
from tests.support.secured import KEY, SecuredProxy
from topiclink import Linker, servers
from topiclink.engines.elasticsearch import server_errors
from topiclink.indexer import operations

ENTITIES = [
    ("planet", "Mercury (planet)", "The planet nearest to the Sun", "523.41", "Mercury"),
    ("element", "Mercury (element)", "A liquid metal", "546.663", "Mercury|Quicksilver"),
    ("freddie", "Freddie Mercury", "A rock singer", "782.42", ""),
    ("curie", "Marie Curie", "A physicist and chemist", "530.092", ""),
    ("ada", "Ada Lovelace", "A mathematician", "510.92", ""),
    ("flann", "Flann O'Brien", "A novelist", "823.912", ""),
    ("oslo", "Oslo", "The capital of Norway", "914.81", ""),
]


@pytest.fixture(scope="session")
def template_kb(tmp_path_factory):
    """The directory of a KB with `ENTITIES`. Tests must not change it."""
    return build_entity_kb(
        tmp_path_factory.mktemp("cluster"), ENTITIES, vectors=False, language="en"
    ).kb.generation.root


@pytest.fixture
def embedded_kb(template_kb, tmp_path):
    """A copy of `template_kb`."""
    return shutil.copytree(template_kb, tmp_path / "kb")


@pytest.fixture
def linker(embedded_kb):
    return Linker.open(embedded_kb, threshold=0)


@pytest.fixture
def server_kb(embedded_kb, server, prefix):
    """`embedded_kb`, with its text index moved to the server."""
    operations.move(embedded_kb, {"url": server.url, "prefix": prefix})
    return embedded_kb


@pytest.fixture
def proxy(request, server, prefix, tmp_path, monkeypatch):
    """A proxy with TLS and authentication. Its CA and API key are in the environment, and retries have no delay."""
    ca_file = tmp_path / "ca.pem"
    with SecuredProxy(server.url, prefix, ca_file, elasticsearch=getattr(request, "param", True)) as secured_proxy:
        monkeypatch.setenv(servers.CA_FILE_VARIABLE, str(ca_file))
        monkeypatch.setenv(servers.API_KEY_VARIABLE, KEY)
        monkeypatch.delenv(servers.PASSWORD_VARIABLE, raising=False)
        monkeypatch.delenv(servers.USER_VARIABLE, raising=False)
        monkeypatch.setattr(server_errors, "RETRY_DELAYS_SECONDS", (0, 0, 0))
        yield secured_proxy
