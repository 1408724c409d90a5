"""Fetches Dewey numbers from a SPARQL endpoint that serves Wikidata, the GND or both."""

import html
import json
import re
from collections.abc import Iterable, Iterator, Sequence

import httpx

from topiclink.batching import batched
from topiclink.downloads.downloader import DownloadClient, warn_if_contact_missing
from topiclink.downloads.redaction import redact_url
from topiclink.errors import DownloadError
from topiclink.formats.dewey_claims import (
    DEPRECATED_RANK_IRI,
    SCHEMA_ABOUT_IRI,
    WIKIDATA_ENTITY_PREFIX,
    WIKIDATA_PROPERTY_PREFIX,
    Claim,
    parse_article_title,
    parse_qid,
)
from topiclink.formats.entities.rdf_authority import parse_gnd_id
from topiclink.formats.entities.rdf_resources import parse_dewey_notation
from topiclink.formats.entities.wikidata import DDC_PROPERTY, GND_PROPERTY
from topiclink.formats.wiki.site import Site
from topiclink.progress import log

GND_ENDPOINT = "https://sparql.dnb.de/api/gnd"
# The first replaces the second, which Wikimedia is retiring in 2027. Each is the fallback for the other.
WIKIDATA_ENDPOINTS = ("https://query-next.wikidata.org/sparql", "https://query.wikidata.org/sparql")

_ACCEPT_HEADER = {"Accept": "application/sparql-results+json"}
# The GND's property for a Dewey number, without the URL scheme and the final degree from 1 to 4.
_DETERMINACY_PROPERTY = "d-nb.info/standards/elementset/gnd#relatedDdcWithDegreeOfDeterminacy"
# A query for all of Wikidata's millions of GND ids would exceed its one-minute timeout, so they are listed in batches.
_MAX_VALUES_PER_QUERY = 5000
_MAX_ATTEMPTS = 4
_TIMEOUT_SECONDS = 180
_MAX_REDIRECTS = 10
_MAX_REASON_LENGTH = 300
# With these statuses, the server rejects the query itself and gives its reason in the body.
_QUERY_REJECTED_STATUSES = (400, 406, 413, 415, 422)

_Row = tuple[str, ...]


def is_endpoint(source: object) -> bool:
    """Return whether a source of labels is a URL, and not a path."""
    return isinstance(source, str) and source.lower().startswith(("http://", "https://"))


class SparqlEndpoint:
    """The endpoint at `url`. A `fetch_` method yields nothing if the endpoint lacks that kind of data."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._fallback_urls: list[str] = []
        if url in WIKIDATA_ENDPOINTS:
            warn_if_contact_missing()
            self._fallback_urls = [other_url for other_url in WIKIDATA_ENDPOINTS if other_url != url]

    def fetch_gnd_notations(self) -> Iterator[Claim]:
        """Yield the Dewey numbers of all GND records, with their degrees of determinacy."""
        for degree in range(1, 5):
            for scheme in ("https", "http"):
                pattern = f"?subject <{scheme}://{_DETERMINACY_PROPERTY}{degree}> ?value"
                for record_iri, dewey_iri in self._select_pairs(pattern):
                    if (gnd_id := parse_gnd_id(record_iri)) and (notation := parse_dewey_notation(dewey_iri)):
                        yield Claim(gnd_id, "ddc", notation, degree)

    def fetch_item_notations(self) -> Iterator[Claim]:
        """Yield the Dewey numbers of all Wikidata items."""
        if pattern := self._find_property_pattern(DDC_PROPERTY):
            for item_iri, notation in self._select_pairs(f"{pattern} FILTER(isLiteral(?value))"):
                if qid := parse_qid(item_iri):
                    yield Claim(qid, "ddc", notation)

    def fetch_items_by_gnd_id(self, gnd_ids: Iterable[str]) -> Iterator[Claim]:
        """Yield the Wikidata items that have one of `gnd_ids`."""
        if pattern := self._find_property_pattern(GND_PROPERTY):
            for item_iri, gnd_id in self._select_pairs_for_terms("?value", map(json.dumps, gnd_ids), pattern):
                if qid := parse_qid(item_iri):
                    yield Claim(qid, "gnd", gnd_id)

    def fetch_titles(self, qids: Iterable[str], site: Site) -> Iterator[Claim]:
        """Yield the titles of the articles on `site` about the Wikidata items `qids`."""
        host = httpx.URL(site.build_url("")).host
        site_pattern = f"?value <http://schema.org/isPartOf> <https://{host}/> ."
        if not host or not self._has_match(site_pattern):
            return
        item_terms = (f"<{WIKIDATA_ENTITY_PREFIX}{qid}>" for qid in qids)
        pattern = f"?value <{SCHEMA_ABOUT_IRI}> ?subject . {site_pattern}"
        for item_iri, article_url in self._select_pairs_for_terms("?subject", item_terms, pattern):
            if (qid := parse_qid(item_iri)) and (title := parse_article_title(article_url, site)):
                yield Claim(qid, "title", title)

    def _find_property_pattern(self, property_id: str) -> str | None:
        """Return a graph pattern that binds `?subject` and `?value`, or None if the endpoint lacks the property.

        Full statements are preferred, since direct ones omit the normal-rank values of an item with a preferred one.
        """
        value_pattern = f"?statement <{WIKIDATA_PROPERTY_PREFIX}statement/{property_id}> ?value ."
        if self._has_match(value_pattern):
            rank_filter = (
                f"?statement <http://wikiba.se/ontology#rank> ?rank . FILTER(?rank != <{DEPRECATED_RANK_IRI}>)"
            )
            return f"{value_pattern} ?subject <{WIKIDATA_PROPERTY_PREFIX}{property_id}> ?statement . {rank_filter}"
        direct_pattern = f"?subject <{WIKIDATA_PROPERTY_PREFIX}direct/{property_id}> ?value ."
        return direct_pattern if self._has_match(direct_pattern) else None

    def _has_match(self, pattern: str) -> bool:
        return bool(self._select_with_fallback(f"SELECT ?value WHERE {{ {pattern} }} LIMIT 1", "value"))

    def _select_pairs_for_terms(self, variable: str, terms: Iterable[str], pattern: str) -> Iterator[_Row]:
        """Call `_select_pairs` with `variable` restricted to each batch of `terms`."""
        for batch in batched(terms, _MAX_VALUES_PER_QUERY):
            yield from self._select_pairs(f"VALUES {variable} {{ {' '.join(batch)} }} {pattern}")

    def _select_pairs(self, pattern: str) -> list[_Row]:
        """Return all bindings of `?subject` and `?value` that match `pattern`."""
        rows = self._select_with_fallback(f"SELECT ?subject ?value WHERE {{ {pattern} }}", "subject", "value")
        # Some servers silently truncate a result at a round number of rows.
        if rows and len(rows) % 100 == 0:
            next_row_query = f"SELECT ?value WHERE {{ {pattern} }} OFFSET {len(rows)} LIMIT 1"
            if self._select_with_fallback(next_row_query, "value"):
                raise self._build_error(f"truncates its results at {len(rows):,} rows")
        return rows

    def _select_with_fallback(self, query: str, *variables: str) -> list[_Row]:
        while self._fallback_urls:
            try:
                return self._run_query(query, variables)
            except DownloadError as error:
                self._url = self._fallback_urls.pop(0)
                log.warning("%s Turning to %s.", error, self)
        return self._run_query(query, variables)

    def _run_query(self, query: str, variables: Sequence[str]) -> list[_Row]:
        with DownloadClient() as client:
            response = client.retry_request(str(self), lambda: self._post_query(client.http, query), _MAX_ATTEMPTS)
        try:
            return [tuple(row[name]["value"] for name in variables) for row in response.json()["results"]["bindings"]]
        except (ValueError, LookupError, TypeError):
            # Wikidata reports a timeout by truncating a response that began with 200 OK.
            final_url = redact_url(str(response.url))
            redirect = "" if response.url == self._url else f"redirects to {final_url}, which "
            raise self._build_error(f"{redirect}sent no whole SPARQL result") from None

    def _post_query(self, http: httpx.Client, query: str) -> httpx.Response:
        """Follow redirects by posting `query` again. httpx would turn a 301 or 302 into a GET without the query."""
        url = httpx.URL(self._url)
        for _ in range(_MAX_REDIRECTS):
            response = http.post(
                url, data={"query": query}, headers=_ACCEPT_HEADER, timeout=_TIMEOUT_SECONDS, follow_redirects=False
            )
            if response.status_code in _QUERY_REJECTED_STATUSES:
                status = f"HTTP {response.status_code} {response.reason_phrase}"
                raise self._build_error(f"rejected the query with {status}: {_extract_reason(response)}")
            if not response.next_request:
                return response.raise_for_status()
            url = url.join(response.headers["Location"])
            if response.status_code == httpx.codes.SEE_OTHER:  # It points to the result, not the endpoint.
                return http.get(url, headers=_ACCEPT_HEADER, timeout=_TIMEOUT_SECONDS).raise_for_status()
        raise self._build_error(f"redirects more than {_MAX_REDIRECTS} times")

    def _build_error(self, problem: str) -> DownloadError:
        advice = "Check the address and try again, or use dump files instead."
        return DownloadError(f"The SPARQL endpoint {self} {problem}. {advice}")

    def __str__(self) -> str:
        return redact_url(self._url)


def _extract_reason(response: httpx.Response) -> str:
    """Return the error message in the body, as one line. Some servers echo the query first, or add a stack trace."""
    text = response.text[:1_000_000]
    if "html" in response.headers.get("Content-Type", ""):
        text = html.unescape(re.sub(r"<[^<>]*>", " ", text))
    for secret in filter(None, (response.url.password, response.url.query.decode())):
        text = text.replace(secret, "…")
    lines = text.splitlines()
    start = next((index for index, line in enumerate(lines) if re.search("(?i)error|exception", line)), 0)
    reason = " ".join(" ".join(line for line in lines[start:] if not line.startswith("\tat ")).split())
    return "".join(filter(str.isprintable, reason[:_MAX_REASON_LENGTH])).rstrip(".") or "no reason was given"
