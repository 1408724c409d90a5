import json

import pytest

from tests.support import smallwiki
from tests.support.sparql import serve_endpoint
from topiclink.ddc.corpus.known_labels import is_label_source, read_known_labels
from topiclink.downloads import downloader, sparql
from topiclink.errors import DownloadError, InputError
from topiclink.formats.wiki.site import Site

EXPECTED_TOPICS = {
    "Q1": ("52343", "919923"),
    "Q2": ("52342",),
    "Q4": ("7821",),
    "Q13": ("512",),
    "4000002-3": ("52342",),
    "4000003-1": ("546621", "6691"),
}


@pytest.fixture(autouse=True)
def _shorten_retry_delay(monkeypatch):
    monkeypatch.setattr(downloader, "INITIAL_RETRY_DELAY_SECONDS", 0.001)


def test_label_sources_are_detected(tmp_path):
    writers = ("wikidata_json", "wikidata_triples", "gnd", "crisscross")
    assert all(is_label_source(getattr(smallwiki, f"write_{name}")(tmp_path)) for name in writers)
    (tmp_path / "custom.csv").write_text("id,name,ddc\nQ1,Mars,523\n")
    (tmp_path / "custom.ttl").write_text('<http://example.org/a> <http://www.w3.org/2004/02/skos/core#prefLabel> "A" .')
    assert not any(
        map(is_label_source, [tmp_path / "custom.csv", tmp_path / "custom.ttl", smallwiki.write_export(tmp_path)])
    )


def test_a_number_of_degree_1_is_used_only_if_there_is_no_other(tmp_path):
    table = smallwiki.write_crisscross(tmp_path)
    assert read_known_labels([smallwiki.write_wikidata_json(tmp_path), table]).get_topics_by_id() == EXPECTED_TOPICS
    table.write_text("fromNotation;toNotation;type\n4000002-3;292.2;related\n")
    assert read_known_labels([table]).get_topics(None, "4000002-3") == ("2922",)


def test_two_endpoints_join_in_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(sparql, "_MAX_VALUES_PER_QUERY", 1)
    with (
        serve_endpoint(smallwiki.write_wikidata_triples(tmp_path)) as items,
        serve_endpoint(smallwiki.write_gnd(tmp_path)) as gnd,
    ):
        known = read_known_labels([items, gnd], Site("dewiki", "de"), extra_qids=["Q9"])
    assert known.get_topics_by_id() == EXPECTED_TOPICS
    assert known.qid_by_title == {"Mars (Planet)": "Q1", "Venus": "Q2", "Aïda": "Q4", "Algebra": "Q13", "Zinn": "Q9"}


def test_a_failed_endpoint_leaves_the_numbers_of_other_sources(tmp_path, caplog):
    with (
        serve_endpoint(tamper=lambda body: (403, b"")) as broken_url,
        serve_endpoint(smallwiki.write_gnd(tmp_path)) as gnd,
    ):
        for sources in ([broken_url, gnd], [gnd, broken_url]):
            known = read_known_labels(sources)
            assert known.get_topics_by_id() == {key: topics for key, topics in EXPECTED_TOPICS.items() if key[0] != "Q"}
            assert not known.is_complete
    assert f"{broken_url}: HTTP 403" in caplog.text


@pytest.mark.parametrize("retired_index", [0, 1])
def test_each_wikidata_endpoint_is_a_fallback_for_the_other(tmp_path, monkeypatch, caplog, retired_index):
    refusals = []
    with (
        serve_endpoint(tamper=lambda body: refusals.append(body) or (410, b"")) as retired_url,
        serve_endpoint(smallwiki.write_wikidata_triples(tmp_path)) as working_url,
    ):
        monkeypatch.setattr(
            sparql, "WIKIDATA_ENDPOINTS", (working_url, retired_url) if retired_index else (retired_url, working_url)
        )
        monkeypatch.delenv(downloader.CONTACT_VARIABLE, raising=False)
        known = read_known_labels([retired_url, smallwiki.write_gnd(tmp_path)])
    assert (known.get_topics_by_id(), known.is_complete, len(refusals)) == (EXPECTED_TOPICS, True, 1)
    assert caplog.text.index(downloader.CONTACT_VARIABLE) < caplog.text.index(f"Turning to {working_url}")


def test_a_truthy_dump_and_its_store_agree(tmp_path):
    path = smallwiki.write_wikidata_triples(tmp_path)
    path.write_text("".join(line for line in path.read_text().splitlines(True) if "/direct/" in line))
    with serve_endpoint(path) as url:
        for source in (url, path):
            assert read_known_labels([source]).get_topics_by_id() == {
                "Q1": ("52343",),
                "Q4": ("7821",),
                "Q13": ("512",),
            }


def test_a_busy_endpoint_is_retried(tmp_path):
    statuses = iter([429, 503])
    with serve_endpoint(smallwiki.write_gnd(tmp_path), tamper=lambda body: (next(statuses, 200), body)) as url:
        assert read_known_labels([url]).get_topics("4000003-1") == ("546621", "6691")


@pytest.mark.parametrize(
    ("tamper", "message"),
    [
        (lambda body: (200, body[:-5] + b"java.util.concurrent.TimeoutException"), "no whole SPARQL result"),
        (lambda body: (200, b"<html>Welcome</html>"), "no whole SPARQL result"),
        (lambda body: (403, b""), "403"),
    ],
)
def test_a_malformed_response_is_an_error(tmp_path, tamper, message):
    with (
        serve_endpoint(smallwiki.write_gnd(tmp_path), tamper=tamper) as url,
        pytest.raises(DownloadError, match=message),
    ):
        read_known_labels([url])


def test_a_silently_truncated_response_is_an_error(tmp_path):
    def truncate_rows(body):
        response = json.loads(body)
        del response["results"]["bindings"][100:]
        return 200, json.dumps(response).encode()

    path, root = tmp_path / "many.nt", "http://www.wikidata.org/"
    path.write_text("".join(f'<{root}entity/Q{n}> <{root}prop/direct/P1036> "512" .\n' for n in range(1, 150)))
    with serve_endpoint(path, tamper=truncate_rows) as url, pytest.raises(DownloadError, match="at 100 rows"):
        read_known_labels([url])


def test_a_stopped_endpoint_is_named_without_its_password():
    with serve_endpoint() as url:
        pass
    with pytest.raises(DownloadError, match=url) as error_info:
        read_known_labels([url.replace("//", "//ada:secret@") + "?key=secret"])
    assert "secret" not in str(error_info.value)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("523.4;4000002-3;exact", "no GND id"),
        ("523;4000002-3;exact", "no GND id"),
        ("4000002-3;523.4;near", "Give one of"),
        ("4000002-3;4.6;exact", "zeros"),
    ],
)
def test_an_invalid_crisscross_row_is_reported_with_its_line(tmp_path, row, message):
    path = tmp_path / "table.csv"
    path.write_text(f"fromNotation;toNotation;type\n{row}\n")
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        read_known_labels([path])


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirected_query_is_posted_again(tmp_path, status):
    with (
        serve_endpoint(smallwiki.write_gnd(tmp_path)) as new_url,
        serve_endpoint(redirects={"/sparql": (status, "/moved"), "/moved": (status, new_url)}) as old_url,
    ):
        assert read_known_labels([old_url]).get_topics("4000003-1") == ("546621", "6691")


def test_a_redirect_loop_is_an_error():
    with (
        serve_endpoint(redirects={"/sparql": (301, "/sparql")}) as url,
        pytest.raises(DownloadError, match="redirects more"),
    ):
        read_known_labels([url])


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b"Unknown prefix\x1b wdt", "Unknown prefix wdt"),
        (
            b"queryStr=" + b"x " * 900 + b"\nMalformedQueryException: no VALUES\n\tat a.b",
            "MalformedQueryException: no VALUES",
        ),
        (b"", "no reason was given"),
    ],
    ids=["plain", "echoed query", "empty"],
)
def test_a_rejected_query_is_reported_with_the_reason_of_the_server(body, expected):
    with serve_endpoint(tamper=lambda _: (400, body)) as url, pytest.raises(DownloadError) as error_info:
        read_known_labels([url])
    assert f"{url} rejected the query with HTTP 400 Bad Request: {expected}. " in str(error_info.value)
