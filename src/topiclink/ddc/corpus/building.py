"""Building of corpus files: a wiki's articles with their known Dewey numbers, or records with inferred ones."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import IO

from xxhash import xxh32_intdigest, xxh64_intdigest

from topiclink.data_loss import DataLoss
from topiclink.ddc.corpus.corpus_file import (
    INFERRED_ORIGIN,
    CorpusContent,
    find_unrelated_file_loss,
    open_corpus,
    save_under_unused_name,
    write_record,
)
from topiclink.ddc.corpus.expansion import CorpusExpander
from topiclink.ddc.corpus.known_labels import KnownLabels, is_label_source, is_qid, read_known_labels
from topiclink.ddc.corpus.wiki_files import read_pages
from topiclink.downloads.sparql import is_endpoint
from topiclink.errors import DataLossError, InputError
from topiclink.formats.detection import RDF_FORMATS, Format
from topiclink.formats.inputs import detect_file_format
from topiclink.formats.labelled import read_labelled
from topiclink.formats.wiki.category_links import map_table_names_to_paths, read_category_links
from topiclink.formats.wiki.exports import read_common_site
from topiclink.formats.wiki.sql import read_sql_rows
from topiclink.formats.writing import check_overwrite
from topiclink.notation import format_range, notation_to_prefix, notations_to_prefixes
from topiclink.progress import track_progress
from topiclink.records import LabelledRecord
from topiclink.text.words import normalize_name


@dataclass
class CorpusReport:
    """Counts of what happened to the records.

    Attributes:
        level: The level of the keys of `topics`.
        topics: Record counts by topic, then by outcome.
        totals: Record counts by outcome.
        skipped: Counts of unused articles, items and notations, by reason.
        is_complete: False if an endpoint failed, so that the corpus has only the other sources' numbers.
    """

    level: int
    topics: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    totals: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    is_complete: bool = True

    def add_record(self, outcome: str, notations: Iterable[str] = ()) -> None:
        self.totals[outcome] += 1
        for topic in {prefix[: self.level] for prefix in notations_to_prefixes(notations)}:
            self.topics[topic][outcome] += 1


@dataclass
class _GroupedSources:
    exports: list[Path] = field(default_factory=list)
    sql_tables: list[Path] = field(default_factory=list)
    label_sources: list[Path | str] = field(default_factory=list)
    corpora: list[Path] = field(default_factory=list)


def build_corpus(
    sources: Sequence[Path | str],
    output: Path,
    *,
    test: Path | None = None,
    test_share: float = 0.2,
    level: int | None = None,
    min_degree: int = 1,
    unlabelled: bool = False,
    workers: int | None = None,
    overwrite: bool = False,
) -> CorpusReport:
    """Write a wiki's articles with their known Dewey numbers (Baumartz 2020, section 4.1).

    Args:
        sources: The wiki's exports and SQL tables, label files, SPARQL endpoints, and corpora in other languages.
        output: The JSON Lines file for the training records.
        test: The JSON Lines file for held-out records.
        test_share: The fraction of the labelled articles that is held out, if `test` is set.
        level: The level to which numbers are truncated. Broader numbers are dropped.
        min_degree: The minimum degree of determinacy of a GND number, from 1 to 4.
        unlabelled: Whether to write the articles without a number too.
        workers: The number of processes that parse the exports.
        overwrite: Whether to replace the outputs even if that loses data.

    Returns:
        A report with the outcomes "kept", "test", "dropped" and "unlabelled".

    Raises:
        InputError: There is no export, or no article to write.
        DataLossError: An output is no corpus, or has records or numbers that the new one lacks, and `overwrite` is
            false. The second is known only at the end, so the new corpus is then saved under an unused name.
    """
    grouped = _group_sources(sources)
    if test and test.resolve() == output.resolve():
        raise InputError("This is also the corpus. Choose another name for the test records.", test)
    report = CorpusReport(level or 2)
    inputs = [Path(source) for source in sources if not is_endpoint(source)]
    with ExitStack() as stack:
        streams = {
            path: stack.enter_context(open_corpus(path, find_unrelated_file_loss, overwrite=overwrite, inputs=inputs))
            for path in filter(None, (output, test))
        }
        content = CorpusContent()

        def write_article(path: Path, article: LabelledRecord, outcome: str) -> None:
            write_record(streams[path], article)
            content.add_record(article)
            report.add_record(outcome, article.ddc)

        transferred = _read_transferred_labels(grouped.corpora)
        known = read_known_labels(grouped.label_sources, read_common_site(grouped.exports), extra_qids=transferred)
        report.is_complete = known.is_complete
        unmatched_qids = {*known.list_qids(), *transferred}
        for article, gnd_id in _read_articles(grouped, known, workers):
            qid = str(article.id) if is_qid(article.id) else ""
            unmatched_qids.discard(qid)
            degree_by_number = known.get_numbers(qid, gnd_id)
            numbers = [number for number, degree in degree_by_number.items() if degree >= min_degree]
            if not numbers and qid in transferred:
                numbers = list(transferred[qid].ddc)
                article = replace(article, fields=transferred[qid].fields)
            article = replace(article, ddc=_truncate_numbers(numbers, level))
            if article.ddc and article.text:
                if test and _is_test_article(article, test_share):
                    write_article(test, article, "test")
                else:
                    write_article(output, article, "kept")
            elif numbers or degree_by_number:
                report.add_record("dropped", numbers or degree_by_number)
                report.skipped["article: no text" if article.ddc else "article: numbers too broad or too unsure"] += 1
            elif unlabelled and article.text:
                write_article(output, article, "unlabelled")

        for qid in unmatched_qids:
            report.add_record("dropped", known.get_numbers(qid) or transferred[qid].ddc)
        if unmatched_qids:
            report.skipped["item: no article in this export"] = len(unmatched_qids)
        report.skipped.update({f"notation: {reason}": count for reason, count in known.dropped.items()})
        if not (report.totals["kept"] or report.totals["test"] or report.totals["unlabelled"]):
            raise InputError(
                "No article has a Dewey number. Besides the export, give numbers (Wikidata, the GND or CrissCross) "
                "and what links them to articles (Wikidata's sitelinks or the page_props table)."
            )
        if not overwrite:
            _check_replaced_corpora(streams, content)
    return report


def _is_test_article(article: LabelledRecord, test_fraction: float) -> bool:
    """The split is by id, so that a QID is a test record in every language or in none. Inferred labels never are."""
    is_inferred = article.fields.get("origin") == INFERRED_ORIGIN
    return not is_inferred and xxh32_intdigest(str(article.id).encode()) < test_fraction * 2**32


def _check_replaced_corpora(streams: Mapping[Path, IO[str]], content: CorpusContent) -> None:
    """A build may take hours, so the result of one that is refused is saved beside the existing files."""
    try:
        for path in streams:
            check_overwrite(path, content.find_losses, overwrite=False)
    except DataLossError as error:
        saved_paths = " and ".join(str(save_under_unused_name(stream, path)) for path, stream in streams.items())
        raise DataLossError(f"{error} The new corpus was saved as {saved_paths}.") from None


def _group_sources(sources: Sequence[Path | str]) -> _GroupedSources:
    grouped = _GroupedSources()
    for source in dict.fromkeys(sources):
        if is_endpoint(source):
            grouped.label_sources.append(source)
            continue
        path = Path(source)
        file_format = detect_file_format(path)
        if file_format is Format.SQL:
            grouped.sql_tables.append(path)
        elif file_format is Format.MEDIAWIKI:
            grouped.exports.append(path)
        elif file_format in RDF_FORMATS or is_label_source(path):
            grouped.label_sources.append(path)
        else:
            grouped.corpora.append(path)
    if not grouped.exports:
        raise InputError("The articles are missing. Give a MediaWiki export, such as dewiki-…-pages-articles.xml.bz2.")
    return grouped


def _read_transferred_labels(paths: Sequence[Path]) -> dict[str, LabelledRecord]:
    """Return the labels of corpora in other languages, by QID (section 4.2.4). An inferred one keeps its origin."""
    labels_by_qid: dict[str, LabelledRecord] = {}
    for path in paths:
        has_label = False
        for record in read_labelled(path):
            if is_qid(record.id) and notations_to_prefixes(record.ddc):
                fields = {"origin": INFERRED_ORIGIN} if record.fields.get("origin") == INFERRED_ORIGIN else {}
                labels_by_qid[str(record.id)] = LabelledRecord("", record.ddc, fields=fields)
                has_label = True
        if not has_label:
            raise InputError("No record has a QID as its id and a Dewey number. Build it with page_props.", path)
    return labels_by_qid


def _read_articles(
    sources: _GroupedSources, known: KnownLabels, workers: int | None
) -> Iterator[tuple[LabelledRecord, str | None]]:
    """Yield each article with its GND id. Its id is its QID or, without one, its title."""
    table_paths = map_table_names_to_paths(sources.sql_tables)
    qid_by_page = {}
    if "page_props" in table_paths:
        properties = read_sql_rows(table_paths["page_props"], "pp_page", "pp_propname", "pp_value")
        qid_by_page = {page_id: value for page_id, name, value in properties if name == "wikibase_item"}
    # Unlike the wikitext, the table also has the categories that templates add.
    categories_by_page = defaultdict(list)
    if "categorylinks" in table_paths:
        for member, category in read_category_links(sources.sql_tables):
            categories_by_page[member].append(sys.intern(category))
    for page in read_pages(sources.exports, "article", workers):
        identifier = qid_by_page.get(page.id) or known.qid_by_title.get(page.title) or page.title
        categories = tuple(categories_by_page.get(page.id, page.categories))
        yield LabelledRecord(page.text, (), identifier, page.title, categories), page.gnd


def expand_corpus(
    paths: Sequence[Path],
    output: Path,
    expander: CorpusExpander,
    *,
    tests: Sequence[Path] = (),
    overwrite: bool = False,
) -> CorpusReport:
    """Copy records, and label the unlabelled ones from their categories.

    Args:
        paths: The files of records. They are read twice.
        output: The JSON Lines file to write.
        expander: The method that infers the labels.
        tests: Files of test records, which are neither learned from nor written.
        overwrite: Whether to replace `output` even if that loses data.

    Returns:
        A report with the outcomes "known", "added", "unlabelled" and "test".

    Raises:
        InputError: One of `paths` is a pipe, or `expander` has nothing to learn from.
        DataLossError: `output` has records, known numbers or fields that `paths` lack, and `overwrite` is false.
    """
    for path in paths:
        if str(path) == "-" or path.is_fifo():
            raise InputError("The records are read twice, so they cannot come from a pipe. Save them to a file.")
    report = CorpusReport(expander.level)

    def find_losses(path: Path) -> list[DataLoss]:
        return CorpusContent(_read_all_records(paths)).find_losses(path)

    with open_corpus(output, find_losses, overwrite=overwrite, inputs=[*paths, *tests]) as stream:
        test_hashes = set(chain.from_iterable(map(_hash_identities, _read_all_records(tests))))

        def iter_training_records(description: str) -> Iterator[LabelledRecord]:
            report.totals["test"] = 0  # Each of the two passes counts them.
            for record in track_progress(_read_all_records(paths), description):
                if test_hashes and not test_hashes.isdisjoint(_hash_identities(record)):
                    report.add_record("test")
                else:
                    yield record

        first_pass = iter_training_records("Reading categories")
        inferred = expander.infer_topics(
            (record.categories, notations_to_prefixes(record.ddc)) for record in first_pass
        )
        for record, scores in zip(iter_training_records("Writing records"), inferred, strict=True):
            if notations_to_prefixes(record.ddc):
                report.add_record("known", record.ddc)
            elif scores:
                record = _add_inferred_topics(record, scores)
                report.add_record("added", record.ddc)
            else:
                report.add_record("unlabelled")
            write_record(stream, record)
    return report


def _read_all_records(paths: Sequence[Path]) -> Iterator[LabelledRecord]:
    return chain.from_iterable(map(read_labelled, paths))


def _add_inferred_topics(record: LabelledRecord, scores: Mapping[str, float]) -> LabelledRecord:
    topics = sorted(scores, key=lambda topic: (-scores[topic], topic))
    provenance = {"origin": INFERRED_ORIGIN, "score": round(scores[topics[0]], 4)}
    return replace(record, ddc=(*map(_prefix_to_notation, topics), *record.ddc), fields=record.fields | provenance)


def _truncate_numbers(numbers: Sequence[str], level: int | None) -> tuple[str, ...]:
    if level is None:
        return tuple(numbers)
    prefixes = (prefix[:level] for prefix in notations_to_prefixes(numbers) if len(prefix) >= level)
    return tuple(dict.fromkeys(map(_prefix_to_notation, prefixes)))


def _prefix_to_notation(prefix: str) -> str:
    """Return "520" for "52", or a range if the three digits would be read as another level."""
    number = prefix.ljust(3, "0")
    return number if notation_to_prefix(number) == prefix else format_range(prefix)


def _hash_identities(record: LabelledRecord) -> set[int]:
    """Hash the text and the id. Two files may both count from 1, so an id that is no QID is hashed with its title."""
    keys = []
    if normalized_text := normalize_name(record.text or record.title):
        keys.append(f"text {normalized_text}")
    if is_qid(record.id):
        keys.append(f"id {record.id} ")
    elif record.id is not None and record.title:
        keys.append(f"id {record.id} {normalize_name(record.title)}")
    return {xxh64_intdigest(key.encode()) for key in keys}
