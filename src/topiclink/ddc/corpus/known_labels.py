"""The Dewey numbers that Wikidata and the GND give, joined by GND id (Baumartz 2020, section 4.1)."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from topiclink import notation
from topiclink.downloads.sparql import GND_ENDPOINT, WIKIDATA_ENDPOINTS, SparqlEndpoint, is_endpoint
from topiclink.errors import DownloadError
from topiclink.formats.dewey_claims import Claim, ClaimSourceKind, detect_claim_source_kind, read_claims
from topiclink.formats.wiki.site import Site
from topiclink.progress import log, track_progress

PUBLIC_SOURCES = (GND_ENDPOINT, WIKIDATA_ENDPOINTS[0])

_SLIGHT_DEGREE = 1  # The lowest degree of determinacy: the subject overlaps only slightly with the Dewey class.


@dataclass
class KnownLabels:
    """Dewey numbers by QID and GND id. A number's degree is its CrissCross determinacy, from 1 to 4.

    Attributes:
        numbers: For each QID or GND id, its directly assigned numbers with their degrees.
        gnd_ids: For each QID, its GND ids that have numbers.
        qid_by_title: The QIDs of the wiki's articles.
        dropped: The count of invalid notations, by reason.
        is_complete: Whether every endpoint answered.
    """

    numbers: dict[str, dict[str, int]] = field(default_factory=dict)
    gnd_ids: dict[str, list[str]] = field(default_factory=dict)
    qid_by_title: dict[str, str] = field(default_factory=dict)
    dropped: Counter[str] = field(default_factory=Counter)
    is_complete: bool = True

    def add_claims(self, claims: Iterable[Claim]) -> int:
        """Return the number of valid `claims`. A link to a GND id is stored only if that id already has numbers."""
        valid_count = 0
        for subject, kind, value, degree in claims:
            if kind == "title":
                self.qid_by_title[value] = subject
            elif kind == "gnd":
                if value in self.numbers:
                    self.gnd_ids.setdefault(subject, []).append(value)
            else:
                number = notation.parse_notation(value)
                if isinstance(number, notation.InvalidNotation):
                    self.dropped[number.reason] += 1
                    continue
                degrees = self.numbers.setdefault(subject, {})
                degrees[number] = max(degree, degrees.get(number, 0))
            valid_count += 1
        return valid_count

    def list_qids(self) -> list[str]:
        """Return the items that have a number, directly or through a GND id."""
        return sorted({*filter(is_qid, self.numbers), *self.gnd_ids})

    def get_numbers(self, *ids: str | None) -> dict[str, int]:
        """Return the degree of each number of the entity with these QIDs and GND ids, highest degree first."""
        direct_ids = list(filter(None, ids))
        linked_ids = [gnd_id for identifier in direct_ids for gnd_id in self.gnd_ids.get(identifier, ())]
        pairs = [pair for identifier in direct_ids + linked_ids for pair in self.numbers.get(identifier, {}).items()]
        degrees: dict[str, int] = {}
        for number, degree in sorted(pairs, key=lambda pair: (-pair[1], pair[0])):
            degrees.setdefault(number, degree)
        return degrees

    def get_topics(self, *ids: str | None) -> tuple[str, ...]:
        """Return the entity's digit prefixes, for filtering.

        Numbers of `_SLIGHT_DEGREE` would let it pass unrelated filters, so they are used only if there are no others.
        """
        degrees = self.get_numbers(*ids)
        strong_numbers = [number for number, degree in degrees.items() if degree > _SLIGHT_DEGREE]
        return notation.notations_to_prefixes(strong_numbers or degrees, notation.MAX_DIGITS)

    def get_topics_by_id(self) -> dict[str, tuple[str, ...]]:
        """Return `get_topics` for every QID and GND id that has a number."""
        return {identifier: self.get_topics(identifier) for identifier in (*self.numbers, *self.gnd_ids)}


def is_qid(identifier: object) -> bool:
    return isinstance(identifier, str) and identifier[:1] == "Q" and identifier[1:].isdecimal()


def is_label_source(path: Path) -> bool:
    """Whether a file is the CrissCross table, GND RDF with Dewey numbers, or Wikidata in JSON or RDF."""
    return detect_claim_source_kind(path) is not None


def read_known_labels(
    sources: Iterable[Path | str], site: Site | None = None, *, extra_qids: Iterable[str] = ()
) -> KnownLabels:
    """Read and join Dewey numbers. An endpoint that fails is not queried again.

    Args:
        sources: Files and URLs of SPARQL endpoints, in any order.
        site: The wiki whose article titles are read too. Endpoints are asked only for those of labelled QIDs.
        extra_qids: Other QIDs whose titles are needed.

    Raises:
        DownloadError: An endpoint failed, and no source gave a number.
    """
    sources = list(sources)
    endpoints = [SparqlEndpoint(str(source)) for source in sources if is_endpoint(source)]
    paths = [Path(source) for source in sources if not is_endpoint(source)]
    # In some files of the GND, the first Dewey number comes too late for the detection.
    kind_by_path: dict[Path, ClaimSourceKind] = {path: detect_claim_source_kind(path) or "gnd" for path in paths}
    known = KnownLabels()
    claim_counts: Counter[Path | SparqlEndpoint] = Counter()
    failures: dict[Path | SparqlEndpoint, DownloadError] = {}

    def add_source(source: Path | SparqlEndpoint, claims: Iterable[Claim]) -> None:
        if source in failures:
            return
        try:
            claim_counts[source] += known.add_claims(track_progress(claims, f"Reading {source}"))
        except DownloadError as error:
            failures[source] = error
            known.is_complete = False

    # The GND comes first, so that of Wikidata's millions of GND ids, only the few with numbers are stored.
    for endpoint in endpoints:
        add_source(endpoint, endpoint.fetch_gnd_notations())
    for path, kind in sorted(kind_by_path.items(), key=lambda pair: pair[1].startswith("wikidata")):
        add_source(path, read_claims(path, kind, site))
    gnd_ids = [identifier for identifier in known.numbers if not is_qid(identifier)]
    for endpoint in endpoints:
        add_source(endpoint, endpoint.fetch_item_notations())
        add_source(endpoint, endpoint.fetch_items_by_gnd_id(gnd_ids))
    if site:
        for endpoint in endpoints:
            add_source(endpoint, endpoint.fetch_titles({*known.list_qids(), *filter(is_qid, extra_qids)}, site))
    if failures and not known.numbers:
        raise DownloadError(" ".join(map(str, failures.values())))
    for error in failures.values():
        log.warning("Continuing with only the other sources' Dewey numbers. %s", error)
    for source, count in claim_counts.items():
        if not count and source not in failures:
            log.warning(f"{source} gave no Dewey numbers, GND ids or titles.")
    return known
