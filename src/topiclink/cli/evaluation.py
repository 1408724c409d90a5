"""`eval`: evaluate linking strategies on gold documents."""

from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from topiclink.cli import options
from topiclink.errors import InputError


class ScoreFormat(StrEnum):
    TABLE = "table"
    JSON = "json"


def evaluate_strategies(
    gold: Annotated[
        list[Path],
        Argument(
            metavar="GOLD...", help="NIF or JSON Lines files, directories of them, or directories in WNED's layout."
        ),
    ],
    kb: options.Kb,
    strategies: Annotated[
        list[str] | None,
        Option(
            "--strategy",
            metavar="NAME",
            help="A strategy of `link`, or `all`. May be repeated; the first is compared with the others. "
            "Default: ranker.",
        ),
    ] = None,
    end_to_end: Annotated[
        bool, Option("--end-to-end", help="Also detect the mentions. A correct link has the exact span and entity.")
    ] = False,
    threshold: options.Threshold = None,
    spotter: options.Spotter = options.SpotterName.NAMES,
    attested: options.Attested = True,
    encoding: options.Encoding = None,
    report: Annotated[
        Path | None, Option("--report", metavar="FILE.html", help="Also write an HTML report with charts and errors.")
    ] = None,
    overwrite: options.Overwrite = False,
    output_format: Annotated[
        ScoreFormat | None,
        Option(
            "--format", case_sensitive=False, help="The output format. Default: table on a terminal, otherwise json."
        ),
    ] = None,
) -> None:
    """Evaluate linking strategies on annotated documents.

    \b
    Example:
      topiclink eval wned/ --kb kb --strategy ranker --strategy prior --report report.html
    """
    from topiclink.cli.output import print_rows, print_tables, resolve_format
    from topiclink.eval import runs
    from topiclink.eval.report import find_report_losses, render_report
    from topiclink.eval.tables import build_score_tables
    from topiclink.formats.gold import read_gold
    from topiclink.formats.writing import write_output
    from topiclink.linker.linker import Linker
    from topiclink.linker.strategies import list_available_strategies

    # In `--report *.jsonl`, the shell makes the first gold file the value of the option. It must not be replaced.
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError("The report is a web page. Give a name that ends in .html.", report)
    gold_sets = [gold_set for path in gold for gold_set in read_gold(path)]
    linker = Linker.open(kb, threshold=threshold, spotter=spotter.value, attested=attested)
    strategy_names: list[str] = []
    for name in strategies or [linker.strategy]:
        strategy_names += list_available_strategies(linker.kb) if name == "all" else [name]
    linkers = [linker.using(strategy=name) for name in dict.fromkeys(strategy_names)]

    with ExitStack() as stack:
        # The output is opened first, so that a refusal to replace it precedes the evaluation.
        if report:
            report_stream = stack.enter_context(
                write_output(report, find_losses=find_report_losses, overwrite=overwrite)
            )
        evaluation = runs.evaluate(linkers, gold_sets, end_to_end=end_to_end)
        if report:
            report_stream.write(render_report(evaluation))
    if resolve_format(output_format) == "table":
        print_tables(build_score_tables(evaluation.summary))
    else:
        print_rows([evaluation.summary], "jsonl")
