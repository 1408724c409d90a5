"""`add`, `remove` and `correct`: edit a KB without rebuilding it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from topiclink.cli import options
from topiclink.errors import InputError


def add_entities(
    kb: options.Kb,
    files: Annotated[list[Path] | None, Argument(help="Entity files or authority files.")] = None,
    replace: options.ReplaceEntities = False,
    public_columns: options.PublicColumns = None,
    private_columns: Annotated[
        list[str] | None,
        Option("--private-column", metavar="NAME", help="Make this extra column private again. May be repeated."),
    ] = None,
    encoding: options.Encoding = None,
) -> None:
    """Insert or update entities, without a rebuild.

    A later rebuild keeps these edits.

    \b
    Examples:
      topiclink add people.csv --kb kb
      topiclink add --public-column office --kb kb
    """
    from topiclink.indexer import operations

    if not (files or public_columns or private_columns):
        raise InputError("Give entity files, --public-column or --private-column.")
    operations.add(
        files or (), kb, replace=replace, public_columns=public_columns or (), private_columns=private_columns or ()
    )


def remove_entities(
    ids: Annotated[list[str], Argument(help="The ids, titles or redirects of the entities.")], kb: options.Kb
) -> None:
    """Delete entities, without a rebuild.

    They stay deleted after a later rebuild.

    \b
    Example:
      topiclink remove Q42 "Paris Hilton" --kb kb
    """
    from topiclink.indexer import operations

    operations.remove(ids, kb)


def add_or_list_corrections(
    kb: options.Kb,
    files: Annotated[list[Path] | None, Argument(help="Tables with the columns name, id, rule and near.")] = None,
    replace: Annotated[bool, Option("--replace", help="Drop the stored corrections first.")] = False,
    encoding: options.Encoding = None,
    output_format: options.OutputFormat = None,
) -> None:
    """Add or list the rules that correct links.

    A rule says that a name always or never refers to an entity. Without a file, the stored rules are listed. A later
    rebuild keeps them.

    \b
    Examples:
      topiclink correct corrections.csv --kb kb
      topiclink correct --format csv --kb kb > corrections.csv
    """
    from topiclink.cli.output import print_rows
    from topiclink.indexer import operations
    from topiclink.kb.corrections import load_corrections
    from topiclink.kb.kb import KB

    if files:
        operations.correct(files, kb, replace=replace)
        return
    if replace:
        raise InputError("--replace needs a file. To drop every correction, give one that has only its header.")
    rows = (
        {
            "name": correction.name,
            "id": correction.id,
            "rule": correction.rule,
            "near": "|".join(correction.context_words),
        }
        for correction in load_corrections(KB.open(kb).generation)
    )
    print_rows(rows, output_format, columns=["name", "id", "rule", "near"])
