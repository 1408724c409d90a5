"""The mapping from the labels of other tools and of authority files to the six types."""

from topiclink.filters import normalize_type_name
from topiclink.kb.schema import WIKI_TYPES

# Those of OntoNotes and CoNLL, which spaCy's models use, and of the GND and MARC.
_LABELS = {
    "person": ("per", "persname", "prs"),
    "place": ("gpe", "loc", "location", "fac", "placename", "geogname"),
    "organisation": ("org", "organization", "orgname", "body"),
    "work": ("work_of_art", "wrk", "law"),
    "event": ("evt", "evn"),
    "subject": ("language", "concept"),
}
_TYPES = {label: type_ for type_ in WIKI_TYPES for label in (type_, *_LABELS[type_])}


def label_to_type(label: str) -> str | None:
    """Return the type of `label`, or None for one such as MISC, which fits several or none."""
    return _TYPES.get(normalize_type_name(label))
