"""Finds the newest complete dump of a wiki, on Wikimedia's server or a mirror of it.

A dated run, `{wiki}/{YYYYMMDD}/`, lists its jobs and their files in `dumpstatus.json`. Wikimedia is retiring the runs'
XML in favour of content exports, `other/mediawiki_content_current/{wiki}/{YYYY-MM-DD}/xml/bzip2/`. These are complete
once they have a `SHA256SUMS`, contain no SQL tables, and are about twice as large, as they cover all namespaces.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta

from topiclink.downloads.downloader import DownloadClient, RemoteFile
from topiclink.downloads.redaction import redact_url
from topiclink.errors import DownloadError, InputError

WIKIMEDIA_DUMPS_URL = "https://dumps.wikimedia.org"

_ARTICLES_JOB = "articlesdump"
_JOBS_BY_TABLE = {
    "page_props": "pagepropstable",
    "categorylinks": "categorylinkstable",
    "page": "pagetable",
    "linktarget": "linktargettable",
    "redirect": "redirecttable",
}
# The first job recombines the multistream index of a large wiki, and the second writes that of a small one.
_INDEX_JOBS = ("articlesmultistreamdumprecombine", "articlesmultistreamdump")
_INDEX_SUFFIX = "-multistream-index.txt.bz2"
# Runs start at least monthly and take days. If an export is this much newer than the last run, runs have stopped.
_MAX_RUN_LAG = timedelta(days=45)
_DATED_LINK_PATTERN = re.compile(r"""href=["'](?:[^"'<>]*/)?(\d{4}-?\d\d-?\d\d)/?["']""", re.IGNORECASE)
# It allows no path separators, since the name becomes a local path.
_FILE_NAME_PATTERN = r"\w[\w.-]*"
_CHECKSUM_LINE_PATTERN = re.compile(rf"^([0-9a-fA-F]{{64}}) [ *](?:\./)?({_FILE_NAME_PATTERN}\.bz2)\r?$", re.MULTILINE)
_WIKI_NAME_ADVICE = "Name a wiki by its database, such as enwiki, dewiki or simplewiki"


@dataclass(frozen=True, slots=True)
class Dump:
    """The files of a wiki's dump.

    Attributes:
        wiki: The database name, such as "enwiki".
        date: The date of the run or export that has the articles.
        articles: The selected parts of the article XML, sorted by page id.
        tables: The available SQL tables by name, and under "index" the multistream index.
        part_count: The number of parts in the whole dump.
    """

    wiki: str
    date: date
    articles: tuple[RemoteFile, ...]
    tables: dict[str, RemoteFile]
    part_count: int

    @property
    def is_complete(self) -> bool:
        return len(self.articles) == self.part_count

    @property
    def required_tables(self) -> list[RemoteFile]:
        """The tables to download with `articles`.

        A partial dump needs the titles and redirects of the whole wiki. It omits the category tables, which would be
        larger than its articles.
        """
        names = ["page_props"]
        title_source = "index" if "index" in self.tables else "page"
        if self.is_complete:
            names += ["categorylinks", "page", "linktarget"]
        elif title_source in self.tables:
            names += [title_source, "redirect"]
        return [self.tables[name] for name in names if name in self.tables]


def find_dump(wiki: str, *, mirror: str | None = None, parts: int | None = None) -> Dump:
    """Find the newest complete dump.

    Args:
        wiki: The wiki's database name.
        mirror: The URL of a server with the layout of Wikimedia's.
        parts: Select only this many article files. The first ones have the oldest articles, which are the best known.

    Raises:
        InputError: `wiki` or `parts` is invalid.
        DownloadError: The server is unreachable, or has no complete dump.
    """
    wiki = wiki.strip().lower().replace("-", "_")
    base_url = (mirror or WIKIMEDIA_DUMPS_URL).rstrip("/")
    if not re.fullmatch(r"[a-z0-9_]+", wiki):
        raise InputError(f"{wiki!r} is not a wiki's name. {_WIKI_NAME_ADVICE}.")
    if parts is not None and parts < 1:
        raise InputError(f"Cannot take {parts} parts of a dump. Set `parts` to 1 or more.")
    with DownloadClient(base_url) as client:
        dump = _select_run_or_export(client, base_url, wiki)
    if not dump:
        mirror_advice = (
            ", and check that `mirror` is the URL of the directory that contains the wikis" if mirror else ""
        )
        raise DownloadError(
            f"{redact_url(base_url)} has no complete dump of {wiki}. {_WIKI_NAME_ADVICE}{mirror_advice}."
        )
    return replace(dump, articles=dump.articles[:parts])


def _select_run_or_export(client: DownloadClient, base_url: str, wiki: str) -> Dump | None:
    """Return the newest run with articles, unless there is none or an export is much newer."""
    runs = list(_iterate_finished_runs(client, base_url, wiki))
    newest_run = next((run for run in runs if run.articles), None)
    try:
        export = _find_newest_export(client, base_url, wiki, newest_run.date + _MAX_RUN_LAG if newest_run else date.min)
    except DownloadError:
        if newest_run:  # Many mirrors have no exports, and some respond with an error other than 404.
            return newest_run
        raise
    if not export:
        return newest_run
    # Page ids are stable, so an export can use the tables of another date.
    return replace(export, tables=next((run.tables for run in runs if run.tables), {}))


def _iterate_finished_runs(client: DownloadClient, base_url: str, wiki: str) -> Iterator[Dump]:
    """Yield the runs whose tables are done, newest first, up to the first whose articles are done too."""
    for run_date, run_url in _list_dated_directories(client, f"{base_url}/{wiki}"):
        try:
            jobs = json.loads(client.get_text(f"{run_url}/dumpstatus.json"))["jobs"]
            table_statuses = {jobs[job]["status"] for job in _JOBS_BY_TABLE.values() if job in jobs}
            articles = _list_job_files(jobs, _ARTICLES_JOB, run_url)
            tables = {
                name: file for name, job in _JOBS_BY_TABLE.items() for file in _list_job_files(jobs, job, run_url)
            }
            multistream_files = (file for job in _INDEX_JOBS for file in _list_job_files(jobs, job, run_url))
            if index_file := next((file for file in multistream_files if file.name.endswith(_INDEX_SUFFIX)), None):
                tables["index"] = index_file
        except (ValueError, LookupError, TypeError, AttributeError):
            # The status file is missing or truncated, or lists files that have no checksum yet.
            continue
        if table_statuses <= {"done", "skipped"}:
            yield Dump(wiki, run_date, articles, tables, len(articles))
            if articles:
                return


def _list_job_files(jobs: dict, job_name: str, run_url: str) -> tuple[RemoteFile, ...]:
    """Return the files of a job in `dumpstatus.json`, or none if it is not done."""
    job = jobs.get(job_name, {})
    entries = job["files"] if job.get("status") == "done" else {}
    if not all(re.fullmatch(_FILE_NAME_PATTERN, name) for name in entries):
        raise ValueError("invalid file name")
    # The entries' own URLs are relative to the server's root, which is wrong on most mirrors.
    return _sort_parts(
        RemoteFile(f"{run_url}/{name}", int(entry["size"]), "sha1:" + entry["sha1"]) for name, entry in entries.items()
    )


def _find_newest_export(client: DownloadClient, base_url: str, wiki: str, newer_than: date) -> Dump | None:
    for export_date, export_url in _list_dated_directories(
        client, f"{base_url}/other/mediawiki_content_current/{wiki}"
    ):
        if export_date <= newer_than:
            break
        checksums = _CHECKSUM_LINE_PATTERN.findall(client.get_text(f"{export_url}/xml/bzip2/SHA256SUMS"))
        if checksums:
            digests = {f"{export_url}/xml/bzip2/{name}": digest for digest, name in checksums}
            files = [RemoteFile(url, client.get_size(url), f"sha256:{digest}") for url, digest in digests.items()]
            return Dump(wiki, export_date, _sort_parts(files), {}, len(files))
    return None


def _list_dated_directories(client: DownloadClient, url: str) -> list[tuple[date, str]]:
    """Return the dates and URLs in an HTML directory listing, newest first."""
    urls_by_date = {}
    for name in _DATED_LINK_PATTERN.findall(client.get_text(f"{url}/")):
        with suppress(ValueError):
            urls_by_date[date.fromisoformat(name)] = f"{url}/{name}"
    return sorted(urls_by_date.items(), reverse=True)


def _sort_parts(files: Iterable[RemoteFile]) -> tuple[RemoteFile, ...]:
    """Sort `files` by the numbers in their names, so that part 2 comes before part 10."""
    return tuple(sorted(files, key=lambda file: [int(number) for number in re.findall(r"[0-9]+", file.name)]))
