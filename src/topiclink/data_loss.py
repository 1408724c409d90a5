"""The one check for every operation that overwrites, deletes or drops a user's data.

An operation first computes what it would lose, and calls `check_data_loss` before its first change. Replacing
topiclink's own output with something that holds the same data is no loss, so a repeated command needs no option.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from topiclink.errors import DataLossError
from topiclink.progress import log

MAX_EXAMPLES = 5


@dataclass(frozen=True)
class DataLoss:
    """Data that an operation would destroy.

    Attributes:
        action: A verb phrase with the count, which completes "This would", such as "overwrite 297 records".
        examples: Names of some of the lost items. Only the first `MAX_EXAMPLES` are shown.
        item_count: The number of lost items, if `examples` does not list them all.
    """

    action: str
    examples: Sequence[str] = ()
    item_count: int | None = None

    def __str__(self) -> str:
        return f"{self.action} ({format_examples(self.examples, self.item_count)})" if self.examples else self.action


def check_data_loss(
    losses: Iterable[DataLoss],
    *,
    confirmed: bool,
    parameter: str,
    alternative: str = "",
    path: Path | str | None = None,
) -> None:
    """Refuse an operation that loses data, unless the user has confirmed it.

    Args:
        losses: What the operation would destroy. If it is empty, the operation is allowed.
        confirmed: Whether the user has set `parameter`. A confirmed loss is logged.
        parameter: The caller's parameter that confirms the loss, such as "overwrite" or "keep_edits=False".
        alternative: A sentence that says how to proceed without the loss.
        path: The file, directory or source location that the message starts with.

    Raises:
        DataLossError: There is a loss and `confirmed` is false.
    """
    description = " and ".join(map(str, losses))
    if not description:
        return
    if confirmed:
        log.info("As `%s` is set, this will %s.", parameter, description)
        return
    sentences = (f"This would {description}.", "Nothing was changed.", alternative, f"To confirm, set `{parameter}`.")
    raise DataLossError(" ".join(filter(None, sentences)), path)


def format_examples(items: Sequence[str], item_count: int | None = None) -> str:
    """Join the first `MAX_EXAMPLES` of `items`, with an ellipsis if `item_count` or `items` has more."""
    ellipsis = ", …" if (item_count or len(items)) > MAX_EXAMPLES else ""
    return ", ".join(items[:MAX_EXAMPLES]) + ellipsis


def format_count(count: int, singular: str, plural: str = "") -> str:
    """Return "1 record" or "1,200 records". `plural` defaults to `singular` with an s."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"
