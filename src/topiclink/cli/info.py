"""`info` and `pairs`: print what a KB contains."""

import json
from typing import Annotated, Any

from typer import Option

from topiclink.cli import options
from topiclink.progress import log


def print_kb_summary(
    kb_path: options.Kb,
    check: Annotated[
        bool, Option("--check", help="Also verify every file's checksum, and query the text index.")
    ] = False,
    output_format: options.OutputFormat = None,
) -> None:
    """Show a KB's sources, date, counts, engine, size and format.

    \b
    Example:
      topiclink info --check --kb kb
    """
    from topiclink.cli.output import print_rows, resolve_format
    from topiclink.engines.protocol import Query
    from topiclink.kb.kb import KB
    from topiclink.kb.summary import summarize_kb

    kb = KB.open(kb_path)
    if check:
        kb.generation.verify(thorough=True)
        kb.engine.search([Query("check")])
        log.info("Every file is intact, and the text index answers.")
    summary = summarize_kb(kb)
    if resolve_format(output_format) == "jsonl":
        print_rows([summary], output_format)
    else:
        print_rows(({"fact": name, "value": _format_value(value)} for name, value in summary.items()), output_format)


def _format_value(value: Any) -> str:
    """Return `value` as JSON without quotes and outer brackets."""
    return json.dumps(value, ensure_ascii=False).replace('"', "").strip("[]{}")


def print_training_pairs(kb: options.Kb) -> None:
    """Print the KB's training pairs as id<TAB>sentence lines.

    \b
    Example:
      topiclink pairs --kb kb > pairs.tsv
    """
    from topiclink.cli.output import open_stdout
    from topiclink.indexer.stages.pairs import export_pairs
    from topiclink.kb.kb import KB

    with open_stdout() as stream:
        export_pairs(KB.open(kb), stream)
