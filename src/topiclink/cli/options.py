"""The options that several commands share, as annotated types for Typer."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Context, Option


class Format(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    CSV = "csv"


class LinkFormat(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    CSV = "csv"
    NIF = "nif"


class SpotterName(StrEnum):
    NAMES = "names"
    DICTIONARY = "dictionary"


def _apply_encoding(context: Context, encoding: str | None) -> str | None:
    """Use `encoding` for every text file that is read until the command ends."""
    from topiclink.formats.explicit_encoding import use_encoding

    context.with_resource(use_encoding(encoding))
    return encoding


_KB_OPTION = Option("--kb", envvar="TOPICLINK_KB", metavar="DIR", help="The directory of the knowledge base.")
Kb = Annotated[Path, _KB_OPTION]
OptionalKb = Annotated[Path | None, _KB_OPTION]

# Input

InputPath = Annotated[
    Path | None,
    Option(
        "--input",
        metavar="FILE",
        help="A file of text, HTML, Markdown, e-mail, PDF, DOCX, JATS, PubMed XML, TEI, ALTO, JSON, CSV, xlsx, MARC "
        "or NIF; a directory of such files; or - for stdin.",
    ),
]
TextFields = Annotated[
    list[str] | None,
    Option(
        "--text-field",
        metavar="NAME",
        help="A field or column that contains text. May be repeated. Default: text and title.",
    ),
]
IdField = Annotated[str, Option("--id-field", metavar="NAME", help="The field or column that contains the id.")]
# Commands do not read this parameter, because its callback applies it.
Encoding = Annotated[
    str | None,
    Option(
        "--encoding",
        metavar="NAME",
        callback=_apply_encoding,
        help="The encoding of text files that are not Unicode, such as cp1250. Default: detected.",
    ),
]

# Output

_FORMAT_OPTION = Option(
    "--format", case_sensitive=False, help="The output format. Default: table on a terminal, otherwise jsonl."
)
OutputFormat = Annotated[Format | None, _FORMAT_OPTION]
LinkOutputFormat = Annotated[LinkFormat | None, _FORMAT_OPTION]
Overwrite = Annotated[
    bool,
    Option("--overwrite", help="Replace an existing output even if data in it is lost. By default that is refused."),
]

# Linking

Strategy = Annotated[
    str,
    Option(
        "--strategy",
        metavar="NAME",
        help="How candidates are scored: ranker, prior, bm25, mention, sentence, concat, sum, weighted, nn or "
        "module:function.",
    ),
]
TopicFilter = Annotated[
    list[str] | None,
    Option(
        "--topic", metavar="DDC", help="Only entities under this Dewey number, such as 520 or 523.4. May be repeated."
    ),
]
TypeFilter = Annotated[
    list[str] | None,
    Option(
        "--type",
        metavar="TYPE",
        help="Only entities of this type: person, place, organisation, work, event, subject or a custom type. "
        "May be repeated.",
    ),
]
Threshold = Annotated[
    float | None,
    Option(
        "--threshold",
        min=0,
        max=1,
        metavar="P",
        help="The minimum confidence of a link. A mention below it is NIL, and 0 always links. Default: 0.4.",
    ),
]
Spotter = Annotated[
    SpotterName,
    Option("--spotter", help="How mentions are detected: by name recognition, or by the alias dictionary alone."),
]
Attested = Annotated[
    bool,
    Option(
        "--attested/--no-attested",
        help="Let the embedding strategies penalise entities that have few sentences or lack the exact name.",
    ),
]
DocumentServer = Annotated[
    str | None,
    Option("--engine", metavar="URL", help="The search server that stores the documents. Default: the KB's server."),
]

# Building and editing a KB

ReplaceEntities = Annotated[
    bool, Option("--replace", help="Let a row replace the entity with its id even if their names are unrelated.")
]
PublicColumns = Annotated[
    list[str] | None,
    Option("--public-column", metavar="NAME", help="An extra column that `serve` and `pack` expose. May be repeated."),
]
Labels = Annotated[
    list[str] | None,
    Option(
        "--labels",
        metavar="FILE|URL",
        help="A source of known Dewey numbers: a table of id and ddc, Wikidata, the GND, CrissCross or a SPARQL "
        "endpoint. May be repeated.",
    ),
]

# Resources

Memory = Annotated[
    str | None,
    Option(
        "--memory",
        metavar="SIZE",
        help="The memory limit for counting and sorting, such as 4GB. Default: from 2GB to half of the machine's.",
    ),
]
Workers = Annotated[
    int | None, Option("--workers", min=1, metavar="N", help="The number of worker processes. Default: one per core.")
]
Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster of this scheduler.")
]
