"""Writing to an index loses no document, duplicates none, and changes nothing of the user's without `overwrite`."""

import json
from contextlib import contextmanager

import pytest

from tests.support.cluster import fetch_documents, index_documents
from tests.support.kbs import ONE_CORE
from topiclink import Linker
from topiclink.engines.elasticsearch import decimals
from topiclink.errors import DataLossError, InputError
from topiclink.formats.documents.reading import read_documents
from topiclink.indexer import operations
from topiclink.kb.kb import KB
from topiclink.records import Document
from topiclink.search.polling import ChangePoller
from topiclink.search.source_index import SourceIndex
from topiclink.search.writing.linked_index import LinkedIndex, WriteCounts

LETTERS = ["We met Marie Curie in the old town.", "Ada Lovelace wrote the first program.", "It rains in Oslo."]
INVOICES = ["Invoice for ten chairs.", "Payment is overdue.", "Credit note of March."]


@pytest.fixture
def target(prefix):
    return f"{prefix}-linked"


@pytest.fixture
def link_file(server, target, linker, tmp_path):
    """Write `texts` to a file with the ids 1, 2, …, and link that file into `target`."""

    def link_texts(file_name, texts, **options):
        path = tmp_path / file_name
        path.parent.mkdir(exist_ok=True)
        records = ({"id": number, "text": text} for number, text in enumerate(texts, 1))
        path.write_text("\n".join(map(json.dumps, records)))
        return LinkedIndex(server.url, target, linker, **options).write(
            read_documents(path, generate_ids=False), path=path
        )

    return link_texts


@pytest.fixture
def link_index(server, linker):
    def link_source(source, target, **options):
        return LinkedIndex(server.url, target, linker, **options).write(SourceIndex(server.url, source))

    return link_source


@pytest.fixture
def link_command(cli, server, embedded_kb):
    common_options = ["--engine", server.url, "--workers", 1, "--kb", embedded_kb]
    return lambda *arguments, **options: cli("link", *arguments, *common_options, **options)


def get_texts(server, index):
    return {document_id: source["text"] for document_id, source in fetch_documents(server, index).items()}


def put_text(server, index, document_id, text, **params):
    server.request("PUT", f"/{index}/_doc/{document_id}", {"text": text}, refresh="true", **params)


def test_duplicate_ids_are_an_error_and_the_other_documents_are_written(link_command, server, target, tmp_path):
    path = tmp_path / "duplicate-ids.csv"
    path.write_text("id,text\n1,Anna Lindqvist keeps the maps.\n1,Harbour digitises sea charts.\n2,We saw Oslo.\n")
    stderr = link_command("--input", path, "--to-index", target, status=1).stderr
    assert f"{path}, line 3: The id '1' is also that of {path}, line 2." in stderr
    assert "1 linked, 0 already up to date, 2 failed" in stderr
    assert get_texts(server, target) == {"2": "We saw Oslo."}


def test_a_distant_duplicate_does_not_replace_the_stored_document(link_file, linker, server, target):
    link_file("letters.jsonl", LETTERS)
    before = fetch_documents(server, target)["1"]
    documents = [
        Document("New.", "1"),
        *(Document("Oslo", f"n{number}") for number in range(450)),
        Document("Newer.", 1),
    ]
    assert LinkedIndex(server.url, target, linker).write(documents) == WriteCounts(written=450, failed=2)
    assert fetch_documents(server, target)["1"] == before


def test_two_files_without_ids_keep_all_their_documents(link_command, server, target, tmp_path):
    for name, texts in (("letters", LETTERS), ("invoices", [*INVOICES, INVOICES[0]])):
        (tmp_path / f"{name}.csv").write_text("\n".join(["text,year", *(f"{text},2020" for text in texts)]))
        stderr = link_command("--input", tmp_path / f"{name}.csv", "--to-index", target).stderr
    assert "3 linked, 0 already up to date, 0 failed, 1 identical to an earlier one" in stderr
    assert sorted(get_texts(server, target).values()) == sorted(LETTERS + INVOICES)


def test_a_second_file_with_the_same_ids_is_refused_before_any_write(link_file, link_command, server, target, tmp_path):
    link_file("letters.jsonl", LETTERS)
    before = fetch_documents(server, target)
    path = tmp_path / "invoices.csv"
    path.write_text("id,text\n9,A new one.\n1,Invoice for ten chairs.\n2,Payment is overdue.\n")
    stderr = link_command("--input", path, "--to-index", target, status=1).stderr
    assert "overwrite 2 stored documents with different content (id '1', id '2'). Nothing was changed." in stderr
    assert "set --overwrite" in stderr
    assert fetch_documents(server, target) == before
    link_command("--input", path, "--to-index", target, "--overwrite")
    assert get_texts(server, target) == {"1": INVOICES[0], "2": INVOICES[1], "3": LETTERS[2], "9": "A new one."}


@pytest.mark.parametrize(
    ("file_name", "texts"),
    [
        ("2023/export.jsonl", INVOICES),
        ("2024/export.jsonl", [f"{text} Again." for text in LETTERS]),
        ("2024/export.jsonl", [*LETTERS[:2], INVOICES[0]]),
    ],
    ids=["the same file with other records", "another file with similar records", "another file with one other record"],
)
def test_other_documents_with_the_same_ids_are_refused(link_file, server, target, file_name, texts):
    link_file("2023/export.jsonl", LETTERS)
    with pytest.raises(DataLossError, match="`overwrite`"):
        link_file(file_name, texts)
    assert sorted(get_texts(server, target).values()) == sorted(LETTERS)


@pytest.mark.parametrize(
    ("file_name", "texts", "written_count"),
    [
        ("letters.jsonl", LETTERS, 0),
        ("renamed.jsonl", LETTERS, 0),
        ("letters.jsonl", [f"{text} Again." for text in LETTERS], 3),
        ("letters.jsonl", [*LETTERS[:2], INVOICES[0]], 1),
        ("renamed.jsonl", [*LETTERS[:2], "It rains a lot in Oslo."], 1),
    ],
)
def test_a_new_version_of_a_file_needs_no_option(link_file, server, target, file_name, texts, written_count):
    link_file("letters.jsonl", LETTERS)
    assert link_file(file_name, texts) == WriteCounts(written=written_count, current=3 - written_count)
    assert get_texts(server, target) == dict(zip("123", texts, strict=True))


def test_what_another_program_wrote_to_a_topiclink_index_is_kept(link_file, link_index, server, target):
    link_file("letters.jsonl", LETTERS[:2])
    server.request("POST", f"/{target}/_update/1", {"doc": {"reviewed_by": "Kim"}})
    assert link_file("letters.jsonl", LETTERS[:2]) == WriteCounts(current=2)
    put_text(server, target, "3", "It rains in Oslo today.")
    before = fetch_documents(server, target)
    with pytest.raises(DataLossError, match=r"2 stored documents .*\(id '1', id '3'\)"):
        link_file("letters.jsonl", LETTERS, topic="500")
    assert fetch_documents(server, target) == before
    assert link_index(target, target, topic="500") == WriteCounts(written=3)
    assert fetch_documents(server, target)["1"]["reviewed_by"] == "Kim"


def test_vectors_that_were_added_to_a_topiclink_index_are_kept(link_file, server, target):
    link_file("letters.jsonl", LETTERS[:1])
    server.request("PUT", f"/{target}/_mapping", {"properties": {"embedding": {"type": "rank_features"}}})
    server.request("POST", f"/{target}/_update/1", {"doc": {"embedding": {"town": 2.5}}})
    with pytest.raises(DataLossError, match="1 stored document"):
        link_file("letters.jsonl", LETTERS[:1], topic="500")
    assert fetch_documents(server, target)["1"]["embedding"] == {"town": 2.5}


def test_a_document_that_appears_after_the_check_is_kept(linker, proxy, server, target, tmp_path):
    def write_concurrently(request, forward):
        if request.path == "_bulk":
            put_text(server, target, "notes.txt", "Theirs.")
        return forward(request)

    (tmp_path / "notes.txt").write_text("We saw Oslo.")
    proxy.tamper = write_concurrently
    assert LinkedIndex(proxy.url, target, linker).write(read_documents(tmp_path / "notes.txt")) == WriteCounts(failed=1)
    assert get_texts(server, target) == {"notes.txt": "Theirs."}


def create_routed_index(server, index):
    """Create an index with two shards, and return a routing value for each."""
    server.request("PUT", f"/{index}", {"settings": {"number_of_shards": 2}})
    path = f"/{index}/_search_shards"
    routings = {server.request("GET", path, routing=value)["shards"][0][0]["shard"]: value for value in "abcdefgh"}
    return routings[0], routings[1]


def test_one_id_under_two_routings_is_an_error_in_a_copy_and_linked_in_place(link_index, server, prefix, target):
    source = f"{prefix}-routed"
    routings = create_routed_index(server, source)
    for routing, text in zip(routings, LETTERS, strict=False):
        put_text(server, source, "1", text, routing=routing)
    failures = []
    assert link_index(source, target, report=failures.append) == WriteCounts(failed=2)
    assert all(f"{source}, document 1 with routing '{routing}'" in failures[0].error for routing in routings)
    assert fetch_documents(server, target) == {}
    assert link_index(source, source) == WriteCounts(written=2)
    stored = [server.request("GET", f"/{source}/_source/1", routing=routing) for routing in routings]
    assert [document["topiclink"]["entity_ids"] for document in stored] == [["curie"], ["ada"]]


def test_polling_skips_a_conflict_and_continues(linker, server, prefix, target):
    source = f"{prefix}-routed"
    first_routing, second_routing = create_routed_index(server, source)
    put_text(server, source, "1", LETTERS[0], routing=first_routing)
    failures = []
    poller = ChangePoller(server.url, source, target, linker, report=failures.append)
    assert poller.poll_once() == WriteCounts(written=1)
    while poller.poll_once() != WriteCounts():
        pass
    put_text(server, source, "1", LETTERS[1], routing=second_routing)
    put_text(server, source, "2", LETTERS[2], routing=second_routing)
    assert poller.poll_once() == WriteCounts(written=1, failed=1)
    assert "set `overwrite`" in failures[0].error
    assert get_texts(server, target) == {"1": LETTERS[0], "2": LETTERS[2]}


@pytest.mark.parametrize("is_alias", [False, True], ids=["pattern", "alias"])
def test_target_ids_stay_the_same_when_indices_are_added_and_deleted(link_index, server, prefix, target, is_alias):
    alias = f"{prefix}-all"
    first = f"{prefix}-logs-1"
    second = f"{prefix}-logs-2"
    source = alias if is_alias else f"{prefix}-logs-*"
    first_id = "1" if is_alias else f"{first}/1"
    index_documents(server, first, {"1": {"text": LETTERS[0]}}, aliases={alias: {}})
    assert link_index(source, target) == WriteCounts(written=1)
    index_documents(server, second, {"1": {"text": LETTERS[1]}}, aliases={alias: {}})
    assert link_index(source, target) == WriteCounts(written=1, current=1)
    assert get_texts(server, target) == {first_id: LETTERS[0], f"{second}/1": LETTERS[1]}
    server.request("DELETE", f"/{first}")
    put_text(server, second, "1", INVOICES[0])
    assert link_index(source, target) == WriteCounts(written=1)
    assert get_texts(server, target) == {first_id: LETTERS[0], f"{second}/1": INVOICES[0]}


def test_a_pattern_that_matches_the_target_does_not_copy_the_copies(link_index, server, prefix, target):
    index_documents(server, f"{prefix}-logs", {"1": {"text": LETTERS[0]}})
    assert link_index(f"{prefix}-*", target) == WriteCounts(written=1)
    assert link_index(f"{prefix}-*", target) == WriteCounts(current=1)
    assert get_texts(server, target) == {f"{prefix}-logs/1": LETTERS[0]}
    with pytest.raises(InputError, match="is a part of"):
        link_index(f"{prefix}-*", f"{prefix}-logs")


def test_a_second_source_index_with_the_same_ids_is_refused(link_index, server, prefix, target):
    index_documents(server, f"{prefix}-letters", {"1": {"text": LETTERS[0]}})
    index_documents(server, f"{prefix}-invoices", {"1": {"text": INVOICES[0]}})
    link_index(f"{prefix}-letters", target)
    with pytest.raises(DataLossError, match="1 stored document"):
        link_index(f"{prefix}-invoices", target)
    assert get_texts(server, target) == {"1": LETTERS[0]}


@contextmanager
def create_pipeline(server, name):
    server.request("PUT", f"/_ingest/pipeline/{name}", {"processors": [{"append": {"field": "runs", "value": 1}}]})
    try:
        yield
    finally:
        server.request("DELETE", f"/{name}", ignore_unavailable="true")
        server.request("DELETE", f"/_ingest/pipeline/{name}")


def test_an_index_with_a_final_pipeline_is_refused_before_any_change(link_index, server, target):
    with create_pipeline(server, target):
        index_documents(server, target, {"1": {"text": LETTERS[0]}}, settings={"final_pipeline": target})
        before = fetch_documents(server, target), server.get_mappings(target)
        with pytest.raises(DataLossError, match=f"final pipeline {target} change fields in up to 1 doc.*`overwrite`"):
            link_index(target, target)
        assert (fetch_documents(server, target), server.get_mappings(target)) == before
        assert link_index(target, target, overwrite=True) == WriteCounts(written=1)


def test_external_versions_stay_as_they_are(link_index, server, target):
    versions = {"1": 7, "2": 1}
    for document_id, version in versions.items():
        put_text(server, target, document_id, LETTERS[0], version=version, version_type="external")
    assert link_index(target, target) == WriteCounts(written=2)
    for document_id, version in versions.items():
        stored = server.request("GET", f"/{target}/_doc/{document_id}")
        assert (stored["_version"], stored["_source"]["topiclink"]["entity_ids"]) == (version, ["curie"])
        put_text(server, target, document_id, LETTERS[1], version=version + 1, version_type="external")


def test_an_empty_index_behind_a_pattern_does_not_stop_linking(link_index, linker, server, prefix):
    pattern = f"{prefix}-logs-*"
    index_documents(server, f"{prefix}-logs-1", {"1": {"text": LETTERS[0]}})
    server.request("PUT", f"/{prefix}-logs-2")
    assert ChangePoller(server.url, pattern, pattern, linker).poll_once() == WriteCounts(written=1)
    server.request("PUT", f"/{prefix}-logs-3")
    assert link_index(pattern, pattern) == WriteCounts(current=1)


def test_a_number_that_an_update_would_round_is_left_intact(link_index, server, target):
    server.request("PUT", f"/{target}", {"mappings": {"properties": {"embedding": {"type": "rank_features"}}}})
    source = '{"text": "We saw Oslo.", "rate": 0.12345678901234567890123}'
    server.request("POST", f"/{target}/_bulk", ['{"index": {"_id": "1"}}', source], refresh="true")
    failures = []
    assert link_index(target, target, report=failures.append) == WriteCounts(failed=1)
    assert "round a number" in failures[0].error
    assert decimals.dumps(fetch_documents(server, target)["1"]) == source
    assert link_index(target, target, overwrite=True) == WriteCounts(written=1)


@pytest.mark.parametrize("value", [0, False, ""])
def test_a_falsy_field_named_topiclink_is_kept(link_index, server, target, value):
    documents = {"1": {"text": "We saw Oslo.", "topiclink": value}}
    index_documents(server, target, documents, mappings={"dynamic": False, "properties": {"text": {"type": "text"}}})
    assert link_index(target, target) == WriteCounts(failed=1)
    assert fetch_documents(server, target) == documents


def test_a_users_alias_with_the_entity_alias_name_is_not_changed(embedded_kb, server, prefix):
    user_index = f"{prefix}-entities-2020"
    index_documents(server, user_index, {"1": {"kept": True}}, aliases={f"{prefix}-entities": {}})
    operations.move(embedded_kb, {"url": server.url, "prefix": prefix})
    assert set(server.get_mappings(f"{prefix}-entities")) == {user_index}


def test_an_old_entity_index_stays_while_a_users_alias_points_to_it(server_kb, server, prefix):
    index = KB.open(server_kb).engine_settings["index"]
    server.request("PUT", f"/{index}/_alias/{prefix}-dashboard")
    operations.move(server_kb, {"url": "embedded"})
    assert set(server.get_mappings(f"{prefix}-dashboard")) == {index}


def test_extra_columns_of_entities_reach_no_index(server, prefix, target, tmp_path):
    (tmp_path / "staff.csv").write_text("id,name,salary,home_address\ns1,Anna Lindqvist,918273,Kvarngatan 4\n")
    (tmp_path / "new.csv").write_text("id,name,salary,home_address\ns2,Ines Varga,918273,Kvarngatan 5\n")
    (tmp_path / "note.txt").write_text("We met Anna Lindqvist and Ines Varga.")
    kb = tmp_path / "staff-kb"
    operations.index([tmp_path / "staff.csv"], kb, vectors=False, language="en", resources=ONE_CORE)
    operations.move(kb, {"url": server.url, "prefix": prefix})
    operations.add([tmp_path / "new.csv"], kb)
    LinkedIndex(server.url, target, Linker.open(kb, threshold=0)).write(read_documents(tmp_path / "note.txt"))
    assert fetch_documents(server, target)["note.txt"]["topiclink"]["entity_ids"] == ["s1", "s2"]
    stored = json.dumps([fetch_documents(server, index) for index in server.get_mappings(f"{prefix}-*")]).lower()
    assert not [secret for secret in ("salary", "918273", "home_address", "kvarngatan") if secret in stored]


@pytest.mark.parametrize(
    "command", [["move"], ["link", "Oslo", "--to-index", "articles"], ["find", "Oslo", "--index", "articles"]]
)
def test_a_password_in_a_url_is_neither_printed_nor_stored(cli, server, embedded_kb, tmp_path, monkeypatch, command):
    for variable in ("XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
    result = cli(*command, "--engine", server.url.replace("//", "//kim:s3cret@"), "--kb", embedded_kb, status=1)
    assert "Leave credentials out" in result.stderr
    assert "s3cret" not in result.stdout + result.stderr
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"s3cret" in path.read_bytes()]
