"""The options of `index` and `train vectors` that change a KB's `VectorSettings`."""

from enum import StrEnum
from typing import Annotated, Any

from typer import Context, Option


class PreprocessorName(StrEnum):
    COMMON = "common"
    MINIMAL = "minimal"


Dimensions = Annotated[
    int | None, Option(min=2, max=2000, metavar="N", help="The number of vector dimensions. Default for a new KB: 100.")
]
Window = Annotated[
    int | None,
    Option(
        min=0, metavar="N", help="Also train word vectors with this skip-gram window. Default for a new KB: 0, for off."
    ),
]
Epochs = Annotated[
    int | None, Option(min=1, metavar="N", help="The number of passes over the sentences. Default for a new KB: 4.")
]
Iterations = Annotated[
    int | None,
    Option(min=1, metavar="N", help="The number of updates per sentence and epoch. Default for a new KB: 1."),
]
Neighbours = Annotated[
    int | None,
    Option(
        min=0,
        max=10,
        metavar="N",
        help="Also train on this many sentences before and after that of a link. Default for a new KB: 0.",
    ),
]
Preprocessor = Annotated[
    PreprocessorName | None,
    Option(help="`common` lowercases words; `minimal` also removes accents and digits. Default for a new KB: common."),
]
Trigrams = Annotated[
    bool | None,
    Option(help="Train on character trigrams instead of words, for a smaller model. Default for a new KB: off."),
]


def get_vector_settings(context: Context) -> dict[str, Any]:
    """Return the running command's value for each field of `VectorSettings`, or None where the option is not set."""
    from topiclink.indexer.settings import VectorSettings

    return {name: context.params[name] for name in VectorSettings.get_field_names()}
