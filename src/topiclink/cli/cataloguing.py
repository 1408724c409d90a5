"""The parts that `ddc` and `subjects` share: the options for MARC and review sheets, and the `review` command."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from topiclink.cli import options
from topiclink.cli.output import consume_remaining_rows, print_rows
from topiclink.errors import InputError
from topiclink.records import Entity

# A table shows this many characters of a record's title.
MAX_TITLE_LENGTH = 60

Text = Annotated[
    str | None, Argument(help="A text, whose first line is its title. Without it or --input, stdin is read.")
]
MarcPath = Annotated[
    Path | None, Option("--marc", metavar="FILE", help="Write the MARC records, with the results added, to this file.")
]
ReviewPath = Annotated[
    Path | None, Option("--review", metavar="FILE.csv", help="Write the low-confidence records to this review sheet.")
]
Agency = Annotated[
    str | None, Option("--agency", metavar="CODE", help="The assigning agency for MARC subfield $q, such as DE-101.")
]
Edition = Annotated[
    str, Option("--edition", metavar="CODE", help="The Dewey edition for MARC subfield $2, such as 23/ger.")
]
SubjectGroups = Annotated[
    bool, Option("--subject-groups", help="Write the German National Library's subject groups ($2 23sdnb).")
]
HeadingSource = Annotated[
    str | None,
    Option("--source", metavar="CODE", help="The headings' vocabulary for MARC subfield $2. Default: from their ids."),
]
TitlesOnly = Annotated[bool, Option("--titles", help="Predict from the titles alone.")]


def resolve_input_path(text: str | None, input_path: Path | None) -> Path:
    """Return `input_path`, or "-" for stdin, after checking that the command has exactly one input."""
    has_both = text is not None and input_path is not None
    has_neither = text is None and input_path is None and sys.stdin.isatty()
    if has_both or has_neither:
        raise InputError("Give either a text or --input FILE, or pipe records in.")
    return input_path or Path("-")


def merge_review_sheet(
    sheet: Annotated[Path, Argument(help="A review sheet with its decisions filled in.")],
    input_path: Annotated[
        Path, Option("--input", metavar="FILE", help="The output of `classify` or `suggest`: MARC, JSON Lines or CSV.")
    ],
    marc: MarcPath = None,
    overwrite: options.Overwrite = False,
    kb: options.OptionalKb = None,
    agency: Agency = None,
    edition: Edition = "23",
    subject_groups: SubjectGroups = False,
    source: HeadingSource = None,
    encoding: options.Encoding = None,
    output_format: options.OutputFormat = None,
) -> None:
    """Merge the decisions of a review sheet into the records.

    Decisions on subject headings need --kb.

    \b
    Examples:
      topiclink ddc review unsure.csv --input numbered.mrc --marc final.mrc
      topiclink subjects review unsure.csv --input indexed.mrc --marc final.mrc --kb gnd
    """
    from topiclink.formats.marc.provenance import CataloguingStyle
    from topiclink.review.merging import merge_review

    style = CataloguingStyle(agency, edition, subject_groups, source)
    lookup = partial(_look_up_headings, kb) if kb else None
    rows = merge_review(sheet, input_path, marc=marc, style=style, lookup=lookup, overwrite=overwrite)
    print_rows(rows, output_format)
    if marc:
        consume_remaining_rows(rows)


def _look_up_headings(kb: Path, references: Sequence[str]) -> list[Entity | None]:
    from topiclink.kb.kb import KB
    from topiclink.kb.references import get_referenced_entities

    return get_referenced_entities(KB.open(kb), references) if references else []
