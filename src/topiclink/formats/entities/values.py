"""Operations on names and identifiers that the readers of authority files share."""

from collections.abc import Iterable
from typing import TypeVar

GND_NUMBER_PREFIX = "(DE-588)"
"""Precedes a GND id in a control number. (DE-588a) to (DE-588c) denote the GND's predecessors, with other ids."""

_Value = TypeVar("_Value")


def deduplicate(values: Iterable[_Value], *, excluded: _Value | None = None) -> tuple[_Value, ...]:
    """Return the distinct `values` in order of first occurrence, without `excluded`."""
    return tuple(value for value in dict.fromkeys(values) if value != excluded)


def extract_gnd_ids(control_numbers: Iterable[str]) -> list[str]:
    """Return the ids of those `control_numbers` that start with `GND_NUMBER_PREFIX`."""
    return [number[len(GND_NUMBER_PREFIX) :] for number in control_numbers if number.startswith(GND_NUMBER_PREFIX)]


def get_direct_order_names(names: Iterable[str]) -> list[str]:
    """Return `Virginia Woolf` for each of `names` that has the form `Woolf, Virginia`."""
    return [" ".join(reversed(name.split(", "))) for name in names if name.count(", ") == 1]


def is_http_url(identifier: str) -> bool:
    return identifier.startswith(("http://", "https://"))
