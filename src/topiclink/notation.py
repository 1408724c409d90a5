"""Dewey numbers: notations as cataloguers type them, topics and topic filters.

A topic is a digit prefix: "5" is the class 500-599, "52" the division 520-529 and "523" a section. An entity's known
number and a filter may go on into the decimals: "52345" is 523.45.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from topiclink.errors import InputError

LEVELS = (1, 2, 3)
MAX_DIGITS = 16
CONFIDENT_PROBABILITY = 0.8  # The minimum probability at which a predicted topic is returned by default.

_AUXILIARY_TABLE_NOTATION = re.compile(r"(?:T?[1-6][A-C]?\s*)?(?:--|[–—])\s*\d|T[1-6]\b")
_SPAN = re.compile(r"([0-9]{3})(?:\.[0-9]+)?\s*[-–]\s*([0-9]{3})(?:\.[0-9]+)?")
_NUMBER = re.compile(
    r"""(?: \[[^\]]*\]\s*+             # an edition, as in [22/ger]
          | (?i:ddc)[:\s]*+
          | https?://dewey\.info/class/
          | [\[\]|('"]
          | \d?\$?a | j                # a subfield code left in; the mark for juvenile books
          | [AC](?=8)                  # Australian and Canadian literature
        )?
        (?P<section>[0-9]{3}) (?![0-9])
        (?: [/']? [.,] (?P<decimals>(?:\s?[/']\s?[0-9]|[0-9])*+) )?""",
    re.VERBOSE,
)
_SHORT_NUMBER = re.compile(r"[0-9]{1,2}(?:[.,][0-9]+)?")


@dataclass(frozen=True, slots=True)
class InvalidNotation:
    """Why a notation names no topic."""

    reason: str


MISSING_LEADING_ZEROS = InvalidNotation("fewer than three digits, as when a spreadsheet drops the zeros of 004")


def parse_notation(notation: str) -> str | InvalidNotation:
    """Return the plain number: `823/.912` gives `823.912`. A span gives the range of the smallest topic around it."""
    text = unicodedata.normalize("NFKC", notation).strip().replace("’", "'").replace("′", "'")
    if not text:
        return InvalidNotation("empty")
    if span := _SPAN.fullmatch(text):
        prefix = _get_common_prefix(span[1], span[2])
        return format_range(prefix) if prefix else InvalidNotation("a span of several classes")
    if _AUXILIARY_TABLE_NOTATION.match(text):
        return InvalidNotation("an auxiliary table's notation")
    if number := _NUMBER.match(text):
        decimals = re.sub(r"\D", "", number["decimals"] or "")
        return f"{number['section']}.{decimals}" if decimals else number["section"]
    if _SHORT_NUMBER.fullmatch(text):
        return MISSING_LEADING_ZEROS
    if re.match(r"[0-9]{4}", text):
        return InvalidNotation("more than three digits before the point")
    return InvalidNotation(
        "another scheme's notation" if re.search(r"\d", text) else "a letter code or words, not a number"
    )


def notation_to_prefix(notation: str, digits: int = LEVELS[-1]) -> str | None:
    """Return the most specific topic that `notation` implies, with at most `digits` digits.

    A bare `720` or `800` often stands for a whole division, so it gives "72" or "80". `720.9` gives the section "720".
    """
    number = parse_notation(notation)
    if isinstance(number, InvalidNotation):
        return None
    if "-" in number:
        return _get_common_prefix(number[:3], number[-3:])
    return number[:2] if len(number) == 3 and number.endswith("0") else _extract_digits(number)[:digits]


def _extract_digits(number: str) -> str:
    """Remove the point. Decimals that are all zero are dropped, since a spreadsheet may write 523 as 523.0."""
    section, _, decimals = number.partition(".")
    return section + decimals if decimals.strip("0") else section


def _get_common_prefix(first: str, last: str) -> str:
    return next(first[:end] for end in (3, 2, 1, 0) if first[:end] == last[:end])


def notations_to_prefixes(notations: Iterable[str], digits: int = LEVELS[-1]) -> tuple[str, ...]:
    """Return the distinct topics of `notations`, in order."""
    return tuple(dict.fromkeys(filter(None, (notation_to_prefix(notation, digits) for notation in notations))))


def format_range(prefix: str) -> str:
    """Return the notation that names exactly this topic: "52" gives `520-529`."""
    return f"{prefix:0<3}-{prefix:9<3}"


@cache
def load_topic_labels(language: str = "en") -> Mapping[str, str]:
    """Return topiclink's model-written labels of classes and divisions by prefix, in German for `de`, else English."""
    lines = Path(__file__).with_name("topic_labels.tsv").read_text(encoding="utf-8").splitlines()[1:]
    rows = (line.split("\t") for line in lines)
    return {prefix: german if language == "de" else english for prefix, english, german in rows}


def get_topic_label(prefix: str, names: Mapping[str, str] | None = None) -> str:
    """Return the label of `prefix` in `names`, or else that of its division there or in the default labels."""
    names = names or load_topic_labels()
    return names.get(prefix) or names.get(prefix[:2]) or load_topic_labels().get(prefix[:2], "")


@dataclass(frozen=True, slots=True)
class Topic:
    """`numbers` are an entity's known numbers within this section, where they have decimals."""

    prefix: str
    score: float
    origin: str
    label: str = ""
    numbers: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.label:
            object.__setattr__(self, "label", get_topic_label(self.prefix))

    @property
    def ddc(self) -> str:
        return self.prefix.ljust(3, "0")

    @property
    def level(self) -> int:
        return len(self.prefix)

    @property
    def range(self) -> str:
        return format_range(self.prefix)

    def to_dict(self) -> dict[str, Any]:
        result = {"ddc": self.ddc, "level": self.level, "range": self.range, "label": self.label}
        numbers = {"numbers": list(self.numbers)} if self.numbers else {}
        return {**result, "score": round(float(self.score), 4), "origin": self.origin, **numbers}


def format_decimal_prefix(prefix: str) -> str:
    """Insert the decimal point: "52345" gives `523.45`."""
    return f"{prefix[:3]}.{prefix[3:]}"


@dataclass(frozen=True, slots=True)
class TopicFilter:
    """The topics that lie wholly inside one of `prefixes`, which are sorted and do not overlap."""

    prefixes: tuple[str, ...]

    @classmethod
    def parse(cls, value: str | Iterable[str] | None) -> "TopicFilter | None":
        """Read `500` (a class), `520` or `52` (a division), `523` (a section), `523.4` and ranges like `500-509`."""
        values = [value] if isinstance(value, str) else value or ()
        stripped_values = filter(None, map(str.strip, values))
        prefixes = {prefix for stripped_value in stripped_values for prefix in _parse_filter_prefixes(stripped_value)}
        outermost_prefixes = sorted(
            prefix for prefix in prefixes if not any(prefix[:end] in prefixes for end in range(1, len(prefix)))
        )
        return cls(tuple(outermost_prefixes)) if outermost_prefixes else None

    def accepts(self, prefix: str) -> bool:
        return prefix.startswith(self.prefixes)


def _parse_filter_prefixes(value: str) -> list[str]:
    if re.fullmatch(r"[0-9]{1,2}", value):
        return [value]
    if re.fullmatch(r"[0-9]{3}", value):
        return [value[0] + value[1:].rstrip("0")]
    if re.fullmatch(r"[0-9]{3}/?\.[0-9/']*", value):
        return [_extract_digits(re.sub("[/']", "", value))[:MAX_DIGITS]]
    span = re.fullmatch(r"([0-9]{3})\s*[-–]\s*([0-9]{3})", value)
    if span and span[1] <= span[2]:
        prefixes = (f"{number:0{level}}" for level in LEVELS for number in range(10**level))
        return [prefix for prefix in prefixes if span[1] <= prefix.ljust(3, "0") and prefix.ljust(3, "9") <= span[2]]
    raise InputError(
        f"{value!r} is no topic. Give a Dewey number such as 500, 520 or 523.4, or a range such as 500-509."
    )
