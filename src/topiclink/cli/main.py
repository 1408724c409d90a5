"""The entry point of the `topiclink` command: the table of subcommands, logging, and error reporting."""

import errno
import logging
import sys
from typing import Annotated

import typer

from topiclink.cli import (
    cataloguing,
    corpus,
    ddc,
    demo,
    edit,
    engine,
    evaluation,
    find,
    index,
    info,
    link,
    packs,
    search,
    serve,
    subjects,
    train,
)
from topiclink.cli.application import app
from topiclink.cli.messages import replace_parameters_with_flags
from topiclink.errors import TopiclinkError
from topiclink.memory import raise_gc_threshold
from topiclink.progress import console, log


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"topiclink {version('topiclink')}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    """Link names in text to a knowledge base (KB), and classify by Dewey number.

    \b
    Start with:
      topiclink demo
      topiclink COMMAND --help
    """


app.command("demo")(demo.run_demo)
app.command("index")(index.build_kb)
app.command("link")(link.link_documents)
app.command("search")(search.search_entities)
app.command("find")(find.find_documents)
app.command("add")(edit.add_entities)
app.command("remove")(edit.remove_entities)
app.command("correct")(edit.add_or_list_corrections)
app.command("move")(engine.move_text_index)
app.command("pack")(packs.pack_kb)
app.command("unpack")(packs.unpack_kb)
app.command("upgrade")(index.upgrade_kb)
app.command("info")(info.print_kb_summary)
app.command("pairs")(info.print_training_pairs)
app.command("eval")(evaluation.evaluate_strategies)
app.command("serve")(serve.serve_kb)

_train_group = typer.Typer(
    help="Retrain a KB's entity vectors or ranker.",
    epilog="Example: topiclink train vectors --kb kb",
    no_args_is_help=True,
)
_train_group.command("vectors")(train.train_vectors)
_train_group.command("ranker")(train.train_ranker)
app.add_typer(_train_group, name="train")

_ddc_group = typer.Typer(
    help="Train, apply and evaluate a Dewey classifier.",
    epilog='Example: topiclink ddc classify "Organic chemistry" --model dewey',
    no_args_is_help=True,
)
_ddc_group.command("train")(ddc.train_model)
_ddc_group.command("classify")(ddc.classify_records)
_ddc_group.command("review")(cataloguing.merge_review_sheet)
_ddc_group.command("eval")(ddc.evaluate_model)
_ddc_group.command("corpus")(corpus.build_wiki_corpus)
_ddc_group.command("expand")(corpus.expand_labels)
_ddc_group.command("apply")(train.apply_topics)
app.add_typer(_ddc_group, name="ddc")

_subjects_group = typer.Typer(
    help="Suggest subject headings from a KB's vocabulary.",
    epilog='Example: topiclink subjects suggest "Solar cells made of perovskite" --kb gnd',
    no_args_is_help=True,
)
_subjects_group.command("train")(subjects.train_model)
_subjects_group.command("suggest")(subjects.suggest_headings)
_subjects_group.command("review")(cataloguing.merge_review_sheet)
_subjects_group.command("eval")(subjects.evaluate_model)
app.add_typer(_subjects_group, name="subjects")


class _ConsoleHandler(logging.Handler):
    """Prints log messages to stderr, with the library's parameter names replaced by flags."""

    def emit(self, record: logging.LogRecord) -> None:
        console.print(replace_parameters_with_flags(record.getMessage()))


def main() -> None:
    """Run the command in `sys.argv`. An expected error is printed without a traceback, and the exit status is 1."""
    raise_gc_threshold()
    log.addHandler(_ConsoleHandler())
    log.setLevel(logging.INFO)
    try:
        app()
    except (TopiclinkError, OSError) as error:
        console.print(f"Error: {replace_parameters_with_flags(_format_error(error))}")
        sys.exit(1)


def _format_error(error: Exception) -> str:
    """Return the message of `error`. That of an operating system error gains its path and a remedy."""
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    path_prefix = f"{error.filename}: " if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"{path_prefix}The disk is full ({error.strerror}). Free some space and run the command again."
    remedy = " Check the path and your rights to it." if error.filename else ""
    return f"{path_prefix}{error.strerror}.{remedy}"
