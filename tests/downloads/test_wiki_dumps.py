"""Finding the newest complete dump on a local mirror."""

from datetime import date

import pytest

from tests.support.mirror import JOBS, Mirror
from tests.support.wiki import make_sql_dump
from topiclink.downloads import downloader
from topiclink.downloads.downloader import download_files
from topiclink.downloads.wiki_dumps import find_dump
from topiclink.errors import DownloadError, InputError
from topiclink.formats.wiki import exports, sql

PARTS = [{f"Page {number}": "Text."} for number in range(1, 13)]
TABLES = {name: make_sql_dump(name, "id", [(1,)]) for name in JOBS}


@pytest.fixture
def mirror(monkeypatch):
    monkeypatch.setattr(downloader, "INITIAL_RETRY_DELAY_SECONDS", 0.001)
    with Mirror() as mirror:
        yield mirror


def find_enwiki_dump(mirror, **options):
    return find_dump("enwiki", mirror=mirror.url, **options)


def download_titles(dump, directory):
    chunks = (chunk for path in download_files(dump.articles, directory) for chunk in exports.read_export_chunks(path))
    return [page.title for chunk in chunks for page in exports.parse_pages(chunk, exports.Site())]


def test_the_newest_run_is_found_and_its_files_can_be_read(mirror, tmp_path):
    mirror.add_run("enwiki", "20260101", [{"Old": "Text."}], TABLES)
    mirror.add_run("enwiki", "20260201", PARTS, TABLES)
    dump = find_dump(" EnWiki", mirror=mirror.url + "/")
    assert (dump.wiki, dump.date, dump.is_complete) == ("enwiki", date(2026, 2, 1), True)
    assert download_titles(dump, tmp_path) == [f"Page {number}" for number in range(1, 13)]
    assert (
        list(map(sql.read_table_name, download_files(dump.tables.values(), tmp_path)))
        == list(dump.tables)
        == list(TABLES)
    )
    assert not mirror.get_requests("20260101")


@pytest.mark.parametrize("parts, is_complete", [(1, False), (3, False), (12, True), (99, True)])
def test_parts_selects_the_first_files_by_page_id(mirror, tmp_path, parts, is_complete):
    mirror.add_run("enwiki", "20260201", PARTS)
    dump = find_enwiki_dump(mirror, parts=parts)
    assert (dump.is_complete, dump.part_count) == (is_complete, 12)
    assert download_titles(dump, tmp_path) == [f"Page {number}" for number in range(1, 13)][:parts]


@pytest.mark.parametrize("job", ["articlesdump", "pagepropstable"])
@pytest.mark.parametrize("state", ["waiting", "in-progress", "failed"])
def test_an_unfinished_run_falls_back_to_the_previous_one(mirror, job, state):
    mirror.add_run("enwiki", "20260101", PARTS[:1], TABLES)
    mirror.add_run("enwiki", "20260201", PARTS[:1], TABLES, **{job: state})
    dump = find_enwiki_dump(mirror)
    assert len(dump.tables) == len(JOBS)
    assert all("/20260101/" in file.url for file in [*dump.articles, *dump.tables.values()])


@pytest.mark.parametrize(
    "corrupt_status",
    [
        lambda status: None,
        lambda status: status[:40],
        lambda status: b"[]",
        lambda status: status.replace(b"sha1", b"later"),
        lambda status: status.replace(b'{"enwiki-', b'{"folder/enwiki-'),
    ],
)
def test_a_run_with_an_invalid_status_is_skipped(mirror, corrupt_status):
    mirror.add_run("enwiki", "20260101", PARTS[:1])
    mirror.add_run("enwiki", "20260201", PARTS[:1])
    status = "/enwiki/20260201/dumpstatus.json"
    mirror.files[status] = corrupt_status(mirror.files[status])
    assert find_enwiki_dump(mirror).date == date(2026, 1, 1)


def test_missing_or_skipped_tables_are_omitted(mirror):
    mirror.add_run("enwiki", "20260201", PARTS[:1], {"page": "", "page_props": ""}, pagetable="skipped")
    assert list(find_enwiki_dump(mirror).tables) == ["page_props"]


def test_without_a_run_the_newest_finished_export_is_selected(mirror, tmp_path):
    mirror.add_export("enwiki", "2026-01-01", PARTS[:1])
    mirror.add_export("enwiki", "2026-02-01", PARTS)
    mirror.add_export("enwiki", "2026-03-01", PARTS[:1], finished=False)
    dump = find_enwiki_dump(mirror, parts=2)
    assert (dump.date, dump.tables, dump.is_complete) == (date(2026, 2, 1), {}, False)
    assert download_titles(dump, tmp_path) == ["Page 1", "Page 2"]


def test_an_export_uses_the_tables_of_a_run_without_articles(mirror):
    mirror.add_run("enwiki", "20260201", PARTS[:1], TABLES, articlesdump="skipped")
    mirror.add_export("enwiki", "2026-02-01", PARTS[:1])
    dump = find_enwiki_dump(mirror)
    assert dump.articles[0].name == "enwiki-2026-02-01-p1p1.xml.bz2"
    assert list(dump.tables) == list(TABLES)


def test_a_run_is_preferred_until_runs_have_stopped(mirror):
    mirror.add_run("enwiki", "20260101", PARTS[:1], TABLES)
    mirror.add_export("enwiki", "2026-02-01", PARTS[:1])
    assert find_enwiki_dump(mirror).date == date(2026, 1, 1)
    mirror.add_export("enwiki", "2026-03-01", PARTS[:1])
    assert find_enwiki_dump(mirror).date == date(2026, 3, 1)


def test_an_error_for_exports_falls_back_to_the_run(mirror):
    mirror.fail("/other/", 403, 403)
    with pytest.raises(DownloadError, match="HTTP 403"):
        find_enwiki_dump(mirror)
    mirror.add_run("enwiki", "20260101", PARTS[:1])
    assert find_enwiki_dump(mirror).date == date(2026, 1, 1)


def test_a_temporary_error_does_not_select_an_older_run(mirror):
    mirror.add_run("enwiki", "20260101", PARTS[:1])
    mirror.add_run("enwiki", "20260201", PARTS[:1])
    mirror.fail("20260201/dumpstatus.json", 429, "drop", 503)
    assert find_enwiki_dump(mirror).date == date(2026, 2, 1)
    mirror.fail("20260201/dumpstatus.json", *[503] * 4)
    with pytest.raises(DownloadError, match="HTTP 503"):
        find_enwiki_dump(mirror)


def test_a_wiki_with_no_complete_dump_is_reported(mirror):
    mirror.add_run("enwiki", "20260201", PARTS[:1], articlesdump="in-progress")
    for wiki in ("enwiki", "de"):
        with pytest.raises(DownloadError, match=f"no complete dump of {wiki}. .* such as enwiki"):
            find_dump(wiki, mirror=mirror.url)


def test_invalid_arguments_are_rejected_before_any_request(mirror):
    with pytest.raises(InputError, match="such as enwiki"):
        find_dump("de.wikipedia.org", mirror=mirror.url)
    with pytest.raises(InputError, match="1 or more"):
        find_enwiki_dump(mirror, parts=0)
    with pytest.raises(DownloadError, match="Check the address"):
        find_dump("enwiki", mirror=mirror.url.removeprefix("http://"))
    assert not mirror.requests
