"""The tables of a KB. A row is an entity's index, in descending order of link count."""

from enum import IntEnum

from topiclink.notation import MAX_DIGITS
from topiclink.storage.tables import TEXT

# How many word keys are stored for each entity.
TITLE_WORDS = 6
QUALIFIER_WORDS = 3
PROFILE_WORDS = 32
# A custom entity counts as linked this often under each of its names, unless its file gives a higher count.
DEFAULT_CUSTOM_LINK_COUNT = 3
# With fewer sentences, an entity's vector is mostly noise.
MIN_ATTESTED_SENTENCES = 5
NO_ROW = (1 << 32) - 1
WIKI_TYPES = ("person", "place", "organisation", "work", "event", "subject")
ORIGINS = ("known", "categories", "predicted")


class EntityFlag(IntEnum):
    """Bits in an entity's `flags`."""

    PAGE = 1  # It has an article or a record, and is more than a link target.
    WIKI = 2
    CUSTOM = 4
    UNSEEN = 8  # Only held-out pages know it.
    LINKED = 16  # A custom entity that the wiki or the linked documents know too.


class AliasFlag(IntEnum):
    """Bits in an alias's `flags`: where it comes from, besides anchors."""

    TITLE = 1
    BASE = 2  # The title without its qualifier.
    REDIRECT = 4
    LISTED = 8  # On a disambiguation page.
    LABEL = 16  # In Wikidata, or bold in the article.
    CUSTOM = 32
    ACRONYM = 128
    WIKI = 256  # The wiki or the linked documents have this name, whatever users' records say.


class IdKind(IntEnum):
    """The kind of string that identifies an entity. If a string has several kinds, the lowest wins."""

    ID = 0
    TITLE = 1
    FORMER_ID = 2
    CUSTOM_NAME = 3


class VariantKind(IntEnum):
    """How a name variant derives from a custom entity's names. If several match a text, the lowest wins.

    The members' names are part of stored feature names.
    """

    NAME = 0
    ALIAS = 1
    TAUGHT = 2  # A user's gold links it.
    BARE = 3  # Without its qualifier.
    SHORTENED = 4  # J. S. Bach; Acme without its Ltd.
    HEAD = 5  # The text before a comma.
    LAST = 6
    FIRST = 7
    INITIALS = 8  # ACLU; N. J.


# By row. `links` counts all links, `piped` those whose anchor is not the title and `lower` those in lower case.
# `record` is a custom entity as it was given, in JSON.
ENTITIES = {
    "id": TEXT, "title": TEXT, "url": TEXT, "description": TEXT, "categories": TEXT, "record": TEXT,
    "links": "<u4", "piped": "<u4", "lower": "<u4", "flags": "u1",
    "words": f"({TITLE_WORDS},)<u4", "qualifier": f"({QUALIFIER_WORDS},)<u4",
}  # fmt: skip
PROFILES = {
    "near": f"({PROFILE_WORDS},)<u4", "near_weights": f"({PROFILE_WORDS},)<f2",
    "wide": f"({PROFILE_WORDS},)<u4", "wide_weights": f"({PROFILE_WORDS},)<f2",
}  # fmt: skip
# `name` is empty where an entity has no type, and `term` is the key by which a filter knows the name.
TYPES = {"name": TEXT, "term": "<u8", "probabilities": f"({len(WIKI_TYPES)},)<f2"}
# How many entities have each type. An overlay has the difference that it makes.
TYPE_COUNTS = {"name": TEXT, "count": "<i8"}

# By the key of a name or id.
_ALIAS_COUNTS = {"count": "<u4", "lower": "<u4", "upper": "<u4", "flags": "<u2"}
ALIASES = {"key": "<u8", "row": "<u4", **_ALIAS_COUNTS}
IDS = {"key": "<u8", "row": "<u4", "kind": "u1"}
TYPOS = {"key": "<u4", "row": "<u4"}
PREFIXES = {"key": "<u8"}
DICTIONARY = {"key": "<u8", "links": "<u4", "flags": "<u2"}
PHRASES = {"key": "<u8", "pages": "<u4", "common": "<u4", "proper": "<u4"}

# The name variants of custom entities, and their inverted indices by stem key and trigram. `frequencies` counts the
# entities whose names have an n-gram or a stem, and is negative in an overlay for those that it hides.
NAME_VARIANTS = {"row": "<u4", "text": TEXT, "form": "u1", "count": "<u4", "trigrams": "u1"}
STEMS = {"key": "<u8", "spelling": "<u4"}
TRIGRAMS = {"key": "<u4", "spelling": "<u4"}
FREQUENCIES = {"key": "<u4", "entities": "<i4"}

# In an overlay. An entity that was only replaced is its own `successor`, and one that was removed has `NO_ROW`.
ROWS = {"key": "<u4"}
HIDDEN = {"key": "<u4", "successor": "<u4"}

# By row, several for each.
NAMES = {"key": "<u4", "text": TEXT, **_ALIAS_COUNTS}
INLINKS = {"key": "<u4", "page": "<u4", "weight": "<f2"}
TOPICS = {"key": "<u4", "prefix": f"S{MAX_DIGITS}", "score": "<f4", "origin": "u1"}
