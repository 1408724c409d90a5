"""Parses and normalizes headings as catalogues export them: a name, then optional life dates and relator terms."""

import re
import unicodedata
from typing import NamedTuple

from topiclink.text.titles import to_direct_order
from topiclink.text.words import split_words

# A relator states a person's role in a work: as a term in English, German or French, abbreviated, or as a MARC code.
_RELATOR_TERMS = """
    author creator editor compiler translator illustrator contributor composer performer photographer artist narrator
    director producer publisher printer engraver cartographer interviewer interviewee honoree honouree addressee
    verfasser herausgeber übersetzer mitwirkender? bearbeiter komponist fotograf künstler erzähler regisseur autor
    redakteur gefeierter? sonstige auteur éditeur traducteur illustrateur
""".split()  # noqa: SIM905
_RELATOR_ABBREVIATIONS = "eds?|comp|tr|trans|ill|illus|hrsg|hg|verf|bearb|übers|mitarb|red|éd|trad"
_RELATOR_CODES = "aut|edt|trl|ill|ctb|cmp|com|pht|oth"
_RELATOR = (
    rf"(?:(?:joint |former )?(?:{'|'.join(_RELATOR_TERMS)}|owner|issuing body|writer of \w+)(?:/?in)?\.?"
    rf"|(?:{_RELATOR_ABBREVIATIONS})\.|{_RELATOR_CODES})"
)
# A MARC subfield $e or $4, a relator after a comma, or a list of relators in brackets.
_TRAILING_RELATORS = re.compile(
    rf"(?i)(?:,? ?\$[e4] ?\w[^$]*|, {_RELATOR}| ?[\[(]{_RELATOR}(?:[,;/] ?{_RELATOR})*[\])]\.?)$"
)
_YEAR = r"(?:(?:ca|approximately|um)\.? )?\d{3,4}\??"
_LIFE_DATES = rf"{_YEAR} ?[-–] ?(?:{_YEAR})?|[-–]{_YEAR}|(?:(?:b|d|born|died|geb|gest)\.? |[*†] ?){_YEAR}"
# Group 1 has dates without brackets, and group 2 dates in brackets.
_TRAILING_LIFE_DATES = re.compile(rf"(?:,? ?\$d ?|, | )(?:({_LIFE_DATES})|[(<\[]({_LIFE_DATES})[)>\]])[.,]?$")
# Up to this length, an upper-case name is taken for an acronym.
_MAX_ACRONYM_LENGTH = 4


class ParsedHeading(NamedTuple):
    name: str
    years: tuple[str, ...]


def strip_relator_terms(heading: str) -> str:
    """Remove trailing relators: `Woolf, Virginia, author.` becomes `Woolf, Virginia`.

    `Smith (author)` may be a title with a qualifier, so an unabbreviated term in parentheses is removed only after an
    inverted name.
    """
    while True:
        match = _TRAILING_RELATORS.search(heading)
        if not match or match.start() == 0:
            return heading
        name = heading[: match.start()]
        may_be_qualifier = match[0].endswith(")") and "." not in match[0]
        if may_be_qualifier and "," not in name:
            return heading
        heading = name


def parse_heading(heading: str) -> ParsedHeading:
    """Split off trailing life dates: `Woolf, Virginia, 1882-1941` gives `Woolf, Virginia` and both years."""
    match = _TRAILING_LIFE_DATES.search(heading)
    if not match or match.start() == 0:
        return ParsedHeading(heading, ())
    name = heading[: match.start()].rstrip(",")
    years = re.findall(r"\d+", match[1] or match[2])
    return ParsedHeading(name, tuple(years))


def list_name_forms(heading: str) -> list[str]:
    """Return the distinct forms of `heading`: first as written, then without life dates, then in direct order."""
    undated_name = parse_heading(heading).name
    forms = [heading, undated_name]
    if direct_name := to_direct_order(undated_name):
        forms.append(direct_name)
    return list(dict.fromkeys(forms))


def normalize_spelling(name: str) -> str:
    """Lower-case `name` and drop its punctuation. Accents stay and case is not folded, so `Maße` is not `Masse`."""
    return " ".join(split_words(unicodedata.normalize("NFC", name))).lower()


def is_same_name(first: str, second: str) -> bool:
    """Compare normalized spellings, except that an acronym differs from a word: `ARM` is not `Arm`."""
    spelling = normalize_spelling(first)
    if spelling != normalize_spelling(second):
        return False
    return len(spelling) > _MAX_ACRONYM_LENGTH or first.isupper() == second.isupper()
