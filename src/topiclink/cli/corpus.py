"""`ddc corpus` and `ddc expand`: build and enlarge the training data of a Dewey classifier."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from topiclink.cli import options
from topiclink.errors import DownloadError, InputError
from topiclink.progress import log

if TYPE_CHECKING:
    from topiclink.ddc.corpus.building import CorpusReport

OutputPath = Annotated[Path, Option("--output", metavar="FILE.jsonl", help="The corpus file to write.")]


def build_wiki_corpus(
    sources: Annotated[list[str], Argument(metavar="SOURCE...", help="Files, and URLs of SPARQL endpoints.")],
    output: OutputPath,
    overwrite: options.Overwrite = False,
    test: Annotated[
        Path | None, Option(metavar="FILE.jsonl", help="Hold out a test set, and write it to this file.")
    ] = None,
    test_share: Annotated[
        float, Option(min=0, max=1, metavar="P", help="The fraction of the articles that --test holds out.")
    ] = 0.2,
    level: Annotated[
        int | None, Option(min=1, max=3, metavar="N", help="Truncate the Dewey numbers to this level.")
    ] = None,
    min_degree: Annotated[
        int, Option(min=1, max=4, metavar="N", help="The minimum degree of determinacy of a Dewey number from the GND.")
    ] = 1,
    unlabelled: Annotated[
        bool, Option("--unlabelled", help="Also write the articles without a Dewey number, for `ddc expand`.")
    ] = False,
    encoding: options.Encoding = None,
    workers: options.Workers = None,
    output_format: options.OutputFormat = None,
) -> None:
    """Label a wiki's articles with known Dewey numbers.

    The sources are the wiki's XML exports and SQL tables; Wikidata in JSON or RDF; the GND in RDF; the CrissCross
    table; SPARQL endpoints; and corpora in other languages, whose labels are transferred by QID. If an endpoint fails,
    the corpus is built from the other sources and the exit status is 1.

    \b
    Example:
      topiclink ddc corpus dewiki-pages-articles.xml.bz2 gnd_ddc_crisscross.csv \\
        https://query.wikidata.org/sparql --output train.jsonl --test test.jsonl
    """
    from topiclink.ddc.corpus.building import build_corpus

    report = build_corpus(
        sources,
        output,
        test=test,
        test_share=test_share,
        level=level,
        min_degree=min_degree,
        unlabelled=unlabelled,
        workers=workers,
        overwrite=overwrite,
    )
    _print_report(report, ("kept", "test", "dropped"), output, output_format)
    if not report.is_complete:
        raise DownloadError(
            f"An endpoint failed, so {output} has only the other sources' numbers. Run this again for the rest."
        )


def expand_labels(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Records with categories, some of them labelled.")],
    output: OutputPath,
    overwrite: options.Overwrite = False,
    test: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Test records to exclude from the output. May be repeated.")
    ] = None,
    level: Annotated[int, Option(min=1, max=3, metavar="N", help="The Dewey level of the new labels.")] = 2,
    method: Annotated[
        Literal["simple", "heuristic", "forest"],
        Option(help="How labels are inferred: all topics of the categories, a vote among them, or a random forest."),
    ] = "forest",
    mapping: Annotated[
        str, Option(metavar="NAME", help="The mapping from categories to topics: none, automatic, de, en or a file.")
    ] = "none",
    graph: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="An SQL table or XML export with the category graph. May be repeated."),
    ] = None,
    root: Annotated[
        str | None, Option(metavar="NAME", help="The root category. Default: that of the German or English Wikipedia.")
    ] = None,
    subcategories: Annotated[
        Literal["none", "direct", "all"], Option(help="Which subcategories inherit a category's topics.")
    ] = "none",
    threshold: Annotated[
        float, Option(min=0, max=1, metavar="P", help="The minimum fraction of the votes for a topic.")
    ] = 0.3,
    cluster: Annotated[bool, Option("--cluster", help="Sum the votes within each main class first.")] = False,
    trees: Annotated[int, Option(min=1, max=1000, metavar="N", help="The number of trees in the forest.")] = 30,
    min_records: Annotated[
        int, Option(min=1, metavar="N", help="Automatic mapping: a category's minimum number of records with a topic.")
    ] = 2,
    keep_empty: Annotated[
        bool, Option(help="Automatic mapping: ignore --min-records for a topic that would have no category.")
    ] = True,
    parent_layers: Annotated[
        int, Option(min=0, max=50, metavar="N", help="Automatic mapping: add this many layers of parent categories.")
    ] = 0,
    skip_top: Annotated[
        int, Option(min=0, metavar="N", help="Automatic mapping: add no parent from this many top layers of the graph.")
    ] = 3,
    language: Annotated[str, Option(metavar="CODE", help="Automatic mapping: the language of the topic names.")] = "en",
    captions: Annotated[
        Path | None, Option(metavar="FILE", help="Automatic mapping: custom topic names, as a table of ddc and label.")
    ] = None,
    name_boost: Annotated[
        float,
        Option(min=0, metavar="X", help="Automatic mapping: the weight of the overlap of category and topic names."),
    ] = 2.0,
    unique: Annotated[bool, Option(help="Automatic mapping: assign each category to one topic only.")] = True,
    limit: Annotated[
        Literal["none", "count", "depth", "mean", "overall-mean"],
        Option(help="Automatic mapping: the criterion that selects which of a topic's categories are kept."),
    ] = "none",
    per_topic: Annotated[
        int, Option(min=1, metavar="N", help="Automatic mapping: the categories per topic, for --limit count or depth.")
    ] = 50,
    encoding: options.Encoding = None,
    workers: options.Workers = None,
    output_format: options.OutputFormat = None,
) -> None:
    """Label more records from their categories or subject headings.

    \b
    Examples:
      topiclink ddc expand catalogue.csv --output labelled.jsonl
      topiclink ddc expand train.jsonl --output more.jsonl --method heuristic --mapping de \\
        --subcategories all --graph dewiki-pages-articles.xml.bz2
    """
    from topiclink.ddc.corpus.building import expand_corpus
    from topiclink.ddc.corpus.category_mapping import AutomaticMappingOptions, get_builtin_mapping_path
    from topiclink.ddc.corpus.expansion import CorpusExpander
    from topiclink.ddc.corpus.wiki_files import read_category_graph
    from topiclink.formats.labelled import read_captions
    from topiclink.notation import load_topic_labels

    if not graph and (subcategories != "none" or parent_layers):
        raise InputError("Subcategories and parents need the category graph. Give its files with --graph.")

    category_mapping: Path | AutomaticMappingOptions | None = None
    if mapping == "automatic":
        topic_names = {**load_topic_labels(language), **(read_captions(captions) if captions else {})}
        category_mapping = AutomaticMappingOptions(
            min_records, keep_empty, parent_layers, skip_top, topic_names, name_boost, unique, limit, per_topic
        )
    elif mapping != "none":
        category_mapping = get_builtin_mapping_path(mapping) or Path(mapping)
        if not category_mapping.is_file():
            raise InputError(f"There is no mapping {mapping!r}. Give none, automatic, de, en or a file's name.")

    category_graph = read_category_graph(graph or (), root=root, workers=workers)
    if graph:
        category_count = len(category_graph.index_by_name)
        log.info(f"{category_count:,} categories; {category_graph.dropped_link_count:,} links dropped to break cycles.")
    expander = CorpusExpander(level, method, category_mapping, subcategories, threshold, cluster, trees, category_graph)
    report = expand_corpus(files, output, expander, tests=test or (), overwrite=overwrite)
    _print_report(report, ("known", "added"), output, output_format)


def _print_report(report: "CorpusReport", outcomes: tuple[str, ...], output: Path, output_format: str | None) -> None:
    """Print a row for each topic, with its record count for each of `outcomes`, and log the totals."""
    from topiclink.cli.output import print_rows
    from topiclink.notation import format_range, get_topic_label

    rows = (
        {
            "range": format_range(topic),
            "label": get_topic_label(topic),
            **{outcome: counts[outcome] for outcome in outcomes},
        }
        for topic, counts in sorted(report.topics.items())
    )
    print_rows(rows, output_format)
    for reason, count in report.skipped.most_common():
        log.info(f"Left out {count:,} × {reason}.")
    totals = ", ".join(f"{count:,} {outcome}" for outcome, count in report.totals.items() if count > 0)
    log.info(f"Wrote {output}: {totals}.")
