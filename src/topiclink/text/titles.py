"""The parts of a title or heading: its qualifier, and a catalogue's inverted order."""

import re

# DuckDB runs this pattern too, so it has no look-around.
QUALIFIED_TITLE = re.compile(r"^(.*\S) \(([^()]*)\)$", re.DOTALL)
_MAX_INVERTED_NAME_LENGTH = 200
_CATALOGUE_QUALIFIER = re.compile(r" <[^<>]+>")
_TRAILING_DATES = re.compile(r",? ?\(?(?:(?:b|d|ca|fl|geb|gest)\. )?\d{3,4}\??(?: ?[-–] ?(?:\d{3,4})?)?\)?\.?$")
_LIFE_YEARS = re.compile(
    r"(?:\b(?:b|born|d|died|geb|gest|née?)\b\.?|[*†]) ?(?:\S+ ){0,2}?(\d{4})\b|\b(\d{3,4})\?? ?[-–] ?(\d{3,4}\b|(?!\w))"
)


def split_qualifier(title: str) -> tuple[str, str]:
    """`Mercury (planet)` gives `Mercury` and `planet`."""
    match = QUALIFIED_TITLE.match(title) if title.endswith(")") else None
    return (match[1], match[2]) if match else (title, "")


def remove_qualifier(title: str) -> str:
    return split_qualifier(title)[0]


def shorten_title(title: str) -> str:
    """Remove the qualifier and all after a comma: `Portland, Oregon` gives `Portland`."""
    return remove_qualifier(title).partition(", ")[0]


def remove_catalogue_qualifiers(name: str) -> str:
    """Catalogues write `Bank <Möbel>`, and texts `Bank`."""
    return _CATALOGUE_QUALIFIER.sub("", name)


def to_direct_order(name: str) -> str | None:
    """`Woolf, Virginia, 1882-1941` gives `Virginia Woolf`. A name that is not inverted gives None."""
    if "," not in name or len(name) > _MAX_INVERTED_NAME_LENGTH:
        return None
    bare_name = remove_qualifier(_TRAILING_DATES.sub("", name))
    surname, *other_parts = (part.strip() for part in bare_name.split(","))
    return " ".join([*other_parts[:1], surname]) if len(other_parts) <= 2 else None


def parse_life_years(text: str) -> tuple[int, ...]:
    """Return the years of the first life dates in `text`: `1804-1849`, `1950-` or `geb. 1986`."""
    match = _LIFE_YEARS.search(text)
    return tuple(int(year) for year in match.groups() if year) if match else ()


def remove_life_dates(name: str) -> str:
    """`Reed, Tomas, 1702-1768` gives `Reed, Tomas`. A lone year, as in `Expo 2000`, is kept."""
    if name[-1:] in "0123456789-–)." and parse_life_years(name[-24:]):
        return _TRAILING_DATES.sub("", name) or name
    return name
