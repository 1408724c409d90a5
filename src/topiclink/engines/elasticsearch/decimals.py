"""JSON that preserves the text of decimal numbers, so that a document can be written back to its server unchanged."""

import json
from decimal import Decimal
from typing import Any

from elasticsearch.serializer import JsonSerializer


class VerbatimFloat(float):
    """A number whose JSON `text` differs from the `repr` of its float, such as `1.10` or one with twenty digits."""

    text: str


class VerbatimFloatSerializer(JsonSerializer):
    """Parses the responses of both client libraries."""

    def json_loads(self, data: bytes) -> Any:
        return json.loads(data, parse_float=_parse_float)


def _parse_float(text: str) -> float:
    value = float(text)
    if repr(value) == text:
        return value
    verbatim_value = VerbatimFloat(value)
    verbatim_value.text = text
    return verbatim_value


def dumps(value: Any) -> str:
    """Serialize `value` as `json.dumps` does, but write each `VerbatimFloat` as its original text."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(str(key))}: {dumps(child)}" for key, child in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(dumps, value))}]"
    return value.text if isinstance(value, VerbatimFloat) else json.dumps(value)


def exceeds_double_precision(value: Any) -> bool:
    """Return whether `value` contains a number that conversion to a double would change."""
    if isinstance(value, dict | list):
        return any(map(exceeds_double_precision, value.values() if isinstance(value, dict) else value))
    return isinstance(value, VerbatimFloat) and Decimal(value.text) != Decimal(repr(float(value)))


def contains_verbatim_float(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(contains_verbatim_float, value.values() if isinstance(value, dict) else value))
    return isinstance(value, VerbatimFloat)
