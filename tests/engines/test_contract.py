"""The contract that every text engine must satisfy."""

import json
import math
import random
from contextlib import ExitStack
from itertools import count

import pytest

from tests.support.cluster import reserve_index_prefix
from tests.support.secured import KEY, SecuredProxy
from topiclink import servers
from topiclink.engines.backends import create_backend
from topiclink.engines.protocol import EntityDocument, Hits, Query
from topiclink.filters import EntityFilter
from topiclink.storage.generations import ARTIFACT_MANIFEST, MARKER_FILE, Artifact

NAMED_ENTITIES = [
    ("Mercury (planet)", ["Mercury", "Mercury (planet)"], 90, ["523"]),
    ("Mercury (element)", ["Mercury", "Quicksilver", "Mercury (element)"], 70, ["546663", "61"]),
    ("Freddie Mercury", ["Freddie Mercury"], 5000, ["78"]),
    ("Mercury Records", ["Mercury Records"], 10, []),
    ("California", ["California", "Golden State"], 900, ["9"]),
    ("Caliph", ["Caliph"], 20, ["297"]),
    ("Flann O'Brien", ["Flann O'Brien"], 5, ["823"]),
    ("Köln", ["Köln", "Cologne"], 40, []),
    ("C++", ["C++"], 30, ["005"]),
    ("C (language)", ["C"], 30, ["005"]),
    ("東京", ["東京"], 8, []),
    ("भारत", ["भारत"], 8, []),
    ("Virginia Woolf", ["Virginia Woolf"], 50, ["823"]),
    ("Long", ["x" * 40_000, " ".join(f"w{number}" for number in range(2000))], 1, []),
    ("!!!", ["!!!"], 1, []),
]
TIED_ROWS = range(len(NAMED_ENTITIES), len(NAMED_ENTITIES) + 120)
_rng = random.Random(4)
_WORDS = [f"{onset}{coda}" for onset in ("ba", "de", "ki", "lo", "mu", "ra") for coda in ("n", "r", "st", "lm", "x")]


def _generate_phrase():
    return " ".join(_rng.choices(_WORDS, [1 / rank for rank in range(1, 31)], k=_rng.randint(1, 4)))


_GENERATED_ENTITIES = [(f"Twin {chr(0x4E10 + row)}", [f"Twin {chr(0x4E10 + row)}"], 3, []) for row in TIED_ROWS]
_GENERATED_ENTITIES += [
    (
        _generate_phrase(),
        [_generate_phrase() for _ in range(_rng.randint(1, 20))],
        _rng.randint(0, 99),
        [_rng.choice("1267")],
    )
    for _ in range(400)
]
DOCUMENTS = [
    EntityDocument.from_entity_fields(
        row, f"Q{row}", title, aliases, "", popularity, topics, ["Person", "Ort", None][row % 3]
    )
    for row, (title, aliases, popularity, topics) in enumerate(NAMED_ENTITIES + _GENERATED_ENTITIES)
]
RANDOM_QUERIES = [
    Query(_generate_phrase(), match, 15, weight_by_popularity)
    for match in ("all", "any", "prefix")
    for weight_by_popularity in (False, True)
    for _ in range(15)
]


class IndexBuilder:
    """Builds index artifacts under `root`, as a KB's writer would."""

    def __init__(self, root, settings):
        (root / MARKER_FILE).touch()
        self.backend = create_backend(settings)
        self._directories = (root / "parts" / str(number) for number in count())
        self.base = self.build_artifact(lambda directory: self.backend.create_index(directory, iter(DOCUMENTS)))
        self.engine = self.backend.open_index(self.base)

    def build_artifact(self, build):
        directory = next(self._directories)
        directory.mkdir(parents=True)
        (directory / ARTIFACT_MANIFEST).write_text(json.dumps({"facts": build(directory)}))
        return Artifact(directory, "")


@pytest.fixture(scope="module", params=["embedded", "one shard", "three shards", "secured Elasticsearch"])
def indices(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("contract")
    settings = {"url": "embedded"}
    with ExitStack() as stack:
        if request.param != "embedded":
            server = request.getfixturevalue("server")
            prefix = stack.enter_context(reserve_index_prefix(server))
            settings = {"url": server.url, "prefix": prefix, "shards": 3 if "three" in request.param else 1}
        if "secured" in request.param:
            settings["url"] = stack.enter_context(SecuredProxy(server.url, prefix, root / "ca.pem")).url
            patch = stack.enter_context(pytest.MonkeyPatch.context())
            patch.setenv(servers.CA_FILE_VARIABLE, str(root / "ca.pem"))
            patch.setenv(servers.API_KEY_VARIABLE, KEY)
        yield IndexBuilder(root, settings)


@pytest.fixture(scope="module")
def embedded_engine(tmp_path_factory):
    return IndexBuilder(tmp_path_factory.mktemp("reference"), {"url": "embedded"}).engine


def search_rows(engine, *query, topic=None, **options):
    return list(engine.search([Query(*query, **options)], EntityFilter.parse(topic))[0].rows)


@pytest.mark.parametrize(
    ("text", "match", "expected"),
    [
        ("Mercury", "all", [0, 1, 2, 3]),
        ("mercury FREDDIE", "all", [2]),
        ("Freddie Quicksilver", "all", []),
        ("Freddie Quicksilver", "any", [2, 1]),
        ("flann o’brien", "all", [6]),
        ("Ko\u0308ln", "all", [7]),
        ("koln", "all", [7]),
        ("C++", "all", [8]),
        ("C", "all", [9]),
        ("東京", "all", [10]),
        ("भारत", "all", [11]),
        ("Calif.", "prefix", [4]),
        ("Cali", "prefix", [4, 5]),
        ("Golden", "prefix", []),
        ("x" * 40_000, "all", [13]),
        ("x" * 40_000, "prefix", []),
        (NAMED_ENTITIES[13][1][1], "any", [13]),
        ('"Caliph"} OR *:* \\ <name>', "any", [5]),
    ],
    ids=lambda value: str(value)[:24],
)
def test_names_match_their_entities(indices, text, match, expected):
    assert search_rows(indices.engine, text, match) == expected


def test_batch_results_are_in_order_with_empty_and_repeated_queries(indices):
    queries = [Query(""), Query("Cologne"), Query("?!"), Query("Cologne", limit=0), Query("Caliph"), Query("Cologne")]
    assert [list(hits.rows) for hits in indices.engine.search(queries)] == [[], [7], [], [], [5], [7]]
    assert indices.engine.search([]) == []
    assert indices.engine.search([Query("nobody")]) == [Hits([], [])]


def test_a_batch_larger_than_one_request(indices):
    queries = [Query(DOCUMENTS[row].title, limit=1000) for row in TIED_ROWS]
    assert [list(hits.rows) for hits in indices.engine.search(queries)] == [[row] for row in TIED_ROWS]


def test_popularity_multiplies_the_score(indices):
    unweighted, weighted = indices.engine.search([Query("Freddie"), Query("Freddie", weight_by_popularity=True)])
    assert weighted.scores[0] == pytest.approx(unweighted.scores[0] * math.log2(5002), rel=1e-5)
    assert search_rows(indices.engine, "Mercury ", "prefix", weight_by_popularity=True) == [0, 1, 3]


@pytest.mark.parametrize("weight_by_popularity", [False, True])
@pytest.mark.parametrize(("text", "match"), [("Twin", "all"), ("Twin", "any"), ("Twi", "prefix")])
def test_ties_are_broken_by_the_lower_row(indices, text, match, weight_by_popularity):
    assert search_rows(indices.engine, text, match, 7, weight_by_popularity) == list(TIED_ROWS[:7])
    assert search_rows(indices.engine, text, match, 1000, weight_by_popularity) == list(TIED_ROWS)


@pytest.mark.parametrize(
    ("topic", "expected"),
    [
        ("520", [0]),
        ("540", [1]),
        ("500", [0, 1]),
        ("546.6", [1]),
        ("546.7", []),
        (["78", "610"], [1, 2]),
        ("782", []),
        ("500-509", []),
    ],
)
def test_topic_filter(indices, topic, expected):
    assert search_rows(indices.engine, "Mercury", topic=topic) == expected


def test_type_filter(indices):
    def search_filtered_rows(*filter_values):
        return sorted(indices.engine.search([Query("Mercury")], EntityFilter.parse(*filter_values))[0].rows)

    assert search_filtered_rows(None, "PERSON") == [0, 3]
    assert search_filtered_rows(None, ["ort", "person"]) == [0, 1, 3]
    assert search_filtered_rows("500", "person") == [0]


def test_the_filter_applies_before_the_limit_and_keeps_the_score(indices):
    unfiltered, *_ = indices.engine.search([Query("Mercury")])
    filtered, *_ = indices.engine.search([Query("Mercury", limit=1)], EntityFilter.parse("780"))
    assert (filtered.rows, filtered.scores) == ([2], pytest.approx([unfiltered.scores[2]]))
    assert search_rows(indices.engine, "Cali", "prefix", 1, topic="200") == [5]
    assert search_rows(indices.engine, "California", topic="900-909") == []


@pytest.mark.parametrize(
    ("topic", "type"), [(None, None), (["100", "700"], None), (None, "person"), (["100", "700"], ["ort", "person"])]
)
def test_rows_and_scores_equal_those_of_the_embedded_engine(indices, embedded_engine, topic, type):
    actual_hits, expected_hits = (
        engine.search(RANDOM_QUERIES, EntityFilter.parse(topic, type)) for engine in (indices.engine, embedded_engine)
    )
    assert sum(len(hits.rows) for hits in expected_hits) > 500
    for actual, expected in zip(actual_hits, expected_hits, strict=True):
        assert actual.scores == pytest.approx(expected.scores, rel=1e-5)
    assert sum(
        actual.rows == expected.rows for actual, expected in zip(actual_hits, expected_hits, strict=True)
    ) >= 0.95 * len(actual_hits)


def test_a_derived_index_has_the_edits_and_its_base_does_not(indices):
    new_entity = EntityDocument.from_entity_fields(
        len(DOCUMENTS), "own", "Mercury Cafe", ["Mercury Cafe"], "", 3, ["647"], None
    )
    renamed = EntityDocument.from_entity_fields(2, "Q2", "Farrokh Bulsara", ["Farrokh Bulsara"], *DOCUMENTS[2][4:8])
    tied_entity = DOCUMENTS[TIED_ROWS[0]]._replace(description="Written again")
    backend = indices.backend
    artifact = indices.build_artifact(
        lambda directory: backend.derive_index(indices.base, directory, [renamed, tied_entity, new_entity], [0, 2])
    )
    derived = backend.open_index(artifact)
    assert search_rows(derived, "Mercury") == [1, 3, new_entity.row]
    assert search_rows(derived, "Mercury", topic="640") == [new_entity.row]
    assert search_rows(derived, "Bulsara") == [2]
    assert search_rows(derived, "Twin", limit=3) == list(TIED_ROWS[:3])
    assert backend.has_index(artifact)
    backend.drop_index(artifact)
    assert search_rows(backend.open_index(indices.base), "Mercury") == [0, 1, 2, 3]
    assert search_rows(indices.engine, "Bulsara") == []
