"""Wikidata's JSON dumps: an array with one entity per line, or JSON Lines, as filtered dumps are written."""

import codecs
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from topiclink.errors import InputError
from topiclink.formats.streams import open_binary

DDC_PROPERTY = "P1036"
GND_PROPERTY = "P227"
INSTANCE_OF_PROPERTY = "P31"
SUBCLASS_OF_PROPERTY = "P279"

# Wikidata stores a name that is the same in most languages once, under this language code.
_MULTILINGUAL_CODE = "mul"
# The QID numbers of the most frequent classes of items that have articles. The list is model-labelled.
_CLASS_NUMBERS_BY_TYPE = {
    "person": "5 95074 15632617 20643955 178885 22989102 21070568 15773347 3658341 15773317 1114461",
    "place": """515 486972 532 3957 6256 3624078 3024240 5107 4022 8502 46831 23397 23442 165 9430 484170 747074 262166
        2074737 15284 1549591 5119 1637706 1093829 35657 17343829 498162 56061 82794 41176 16970 55488 1248784 483110
        23413 12280 34442 79007 22698 46169 123705 5084 3558970 33506 839954 3863 523 634 318 6465 1221156 42744322""",
    "organisation": """43229 4830453 783794 6881511 891723 215380 5741069 476028 847017 12973014 7278 3918 3914 9826
        875538 902104 327333 163740 484652 245065 18127 14350 1616075 46970 22687 176799 11032 31855 2085381 6979593
        178790 79913 41298 5633421 35127""",
    "work": """11424 482994 134556 7366 571 7725634 47461344 8261 5398426 21191270 15416 7889 3305213 860861 105543609
        1344 25379 5185279 7397 169930 24862 202866 506240 21198342 131569 13442814 9135""",
    "event": """1656682 1190554 178561 198 188055 40231 27020041 13406554 16510064 18608583 132241 7944 8092 10931
        3199915 645883 744913 159821 26213387 350604 124734""",
    "subject": """16521 11173 113145171 11344 12136 34770 11862829 151885 28640 188451 31629 9174 41710 577 3186692
        47150325 14795564 101352 202444 8142 7187 8054 618779 13406463""",
}
_TYPES_BY_CLASS = {
    f"Q{number}": entity_type for entity_type, numbers in _CLASS_NUMBERS_BY_TYPE.items() for number in numbers.split()
}


@dataclass(frozen=True, slots=True)
class WikidataItem:
    """An item, with its names in one language.

    Attributes:
        id: The QID.
        label: The label, or an empty string if the language has none. Likewise `description`.
        sitelinks: Article titles by database name, such as `enwiki`.
        ddc: Unparsed Dewey notations.
        gnd: GND ids.
        type: The entity type that the item's classes imply, or an empty string.
    """

    id: str
    label: str = ""
    aliases: tuple[str, ...] = ()
    description: str = ""
    sitelinks: dict[str, str] = field(default_factory=dict)
    ddc: tuple[str, ...] = ()
    gnd: tuple[str, ...] = ()
    type: str = ""


def read_wikidata_items(
    path: Path, language: str, *, progress: Callable[[int], None] | None = None
) -> Iterator[WikidataItem]:
    """Stream the items of a dump, with their names in `language`. Properties and deprecated statements are skipped.

    Raises:
        InputError: A line is not a Wikidata entity, or the array is not closed.
    """
    is_array_open = False
    line_number = 0
    with open_binary(path, progress=progress) as stream:
        for line_number, raw_line in enumerate(stream, 1):
            line = raw_line.removeprefix(codecs.BOM_UTF8).strip(b", \t\r\n")
            if line in (b"[", b"]"):
                is_array_open = line == b"["
            elif line:
                try:
                    entity = json.loads(line)
                    item = _parse_item(entity, language) if entity["id"].startswith("Q") else None
                except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                    message = "expected one Wikidata entity a line, as in latest-all.json. Download the file again."
                    raise InputError(message, path, line_number) from None
                if item:
                    yield item
    if is_array_open:
        raise InputError("the dump ends before its closing ]. Download it again.", path, line_number)


def _parse_item(entity: dict[str, Any], language: str) -> WikidataItem:
    # Older dumps serialize an empty object as [].
    labels = entity.get("labels") or {}
    aliases = entity.get("aliases") or {}
    descriptions = entity.get("descriptions") or {}
    sitelinks = entity.get("sitelinks") or {}
    claims = entity.get("claims") or {}
    language_codes = (language, _MULTILINGUAL_CODE)
    return WikidataItem(
        id=entity["id"],
        label=next((labels[code]["value"] for code in language_codes if code in labels), ""),
        aliases=tuple(dict.fromkeys(alias["value"] for code in language_codes for alias in aliases.get(code, ()))),
        description=descriptions[language]["value"] if language in descriptions else "",
        sitelinks={dbname: sitelink["title"] for dbname, sitelink in sitelinks.items()},
        ddc=_get_statement_values(claims.get(DDC_PROPERTY, ())),
        gnd=_get_statement_values(claims.get(GND_PROPERTY, ())),
        type=_infer_entity_type(claims),
    )


def _infer_entity_type(claims: dict[str, Any]) -> str:
    """Return the type of the item's first known class. Otherwise a class, such as `river`, is a subject."""
    for class_id in _get_statement_values(claims.get(INSTANCE_OF_PROPERTY, ())):
        if class_id in _TYPES_BY_CLASS:
            return _TYPES_BY_CLASS[class_id]
    return "subject" if claims.get(SUBCLASS_OF_PROPERTY) else ""


def _get_statement_values(statements: Sequence[dict[str, Any]]) -> tuple[str, ...]:
    """Return the distinct strings or QIDs, preferred rank first. "Unknown value" and "no value" are skipped."""
    sorted_statements = sorted(statements, key=lambda statement: statement.get("rank") != "preferred")
    snaks = (statement["mainsnak"] for statement in sorted_statements if statement.get("rank") != "deprecated")
    values = (snak["datavalue"]["value"] for snak in snaks if "datavalue" in snak)
    return tuple(dict.fromkeys(value if isinstance(value, str) else f"Q{value['numeric-id']}" for value in values))
