"""Well-known library vocabularies, and the forms in which their identifiers are written."""

import re
from typing import NamedTuple


class Scheme(NamedTuple):
    """`code` is the vocabulary's name in MARC, `namespace` its IRI prefix, and `agency` its code in `(DE-588)…`."""

    code: str
    namespace: str
    agency: str = ""


GND = Scheme("gnd", "https://d-nb.info/gnd/", "DE-588")
WIKIDATA = Scheme("wikidata", "http://www.wikidata.org/entity/")
_SCHEMES = (
    GND,
    Scheme("lcsh", "http://id.loc.gov/authorities/subjects/", "DLC"),
    Scheme("mesh", "http://id.nlm.nih.gov/mesh/", "DNLM"),
    WIKIDATA,
    Scheme("stw", "http://zbw.eu/stw/descriptor/"),
    Scheme("agrovoc", "http://aims.fao.org/aos/agrovoc/"),
    Scheme("yso", "http://www.yso.fi/onto/yso/"),
)
_ALTERNATIVE_NAMESPACES = {"gnd": "//lobid.org/gnd/", "wikidata": "//www.wikidata.org/wiki/"}
_SCHEMES_BY_PREFIX = {
    prefix: scheme
    for scheme in _SCHEMES
    for prefix in (
        scheme.namespace.partition(":")[2],
        f"({scheme.agency})",
        _ALTERNATIVE_NAMESPACES.get(scheme.code, "()"),
    )
    if prefix != "()"
}
_PREFIXED_IDENTIFIER = re.compile(rf"(?:https?:)?({'|'.join(map(re.escape, _SCHEMES_BY_PREFIX))}) ?([^\s/]+)/?")
_GND_NUMBER = re.compile(r"([0-9]{3,8})-([0-9X])|(1[0-9]{7,8})([0-9X])")


def identify_scheme(identifier: str, url: str | None = None) -> tuple[Scheme | None, str]:
    """Return the known vocabulary that `identifier` or `url` belongs to, or None, and the identifier without prefix."""
    for reference in (identifier, url or ""):
        if match := _PREFIXED_IDENTIFIER.fullmatch(reference):
            return _SCHEMES_BY_PREFIX[match[1]], match[2]
    return GND if _is_gnd_number(identifier) else None, identifier


def _is_gnd_number(identifier: str) -> bool:
    """Verify the check digit: the weighted sum modulo 11 after a hyphen, and otherwise its complement."""
    match = _GND_NUMBER.fullmatch(identifier)
    if not match:
        return False
    has_hyphen = bool(match[1])
    digits, check_digit = match.group(1, 2) if has_hyphen else match.group(3, 4)
    weighted_sum = sum(weight * int(digit) for weight, digit in enumerate(reversed(digits), 2))
    return "0123456789X"[(weighted_sum if has_hyphen else -weighted_sum) % 11] == check_digit


def get_identifier_variants(reference: str) -> list[str]:
    """Return the ids under which a KB may store `reference`, which is `(DE-588)…`, an IRI or a bare number."""
    identifier = reference.strip()
    if reference.startswith("<"):
        identifier = identifier.removeprefix("<").removesuffix(">")
    scheme, number = identify_scheme(identifier)
    variants = [identifier]
    if scheme:
        variants += [number, scheme.namespace + number, f"({scheme.agency}){number}"]
    return list(dict.fromkeys([*variants, *map(_toggle_https, variants)]))


def _toggle_https(url: str) -> str:
    return re.sub(r"^http(s?):", lambda match: "http:" if match[1] else "https:", url)
