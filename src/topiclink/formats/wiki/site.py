"""A wiki's rules for titles, namespaces and URLs."""

import html
import re
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import quote, unquote

from topiclink.formats.wiki.constants import (
    CANONICAL_NAMESPACES,
    CUSTOM_NAMESPACE_RANGES,
    INTERLANGUAGE_PREFIXES,
    INTERWIKI_PREFIXES,
    MAIN_NAMESPACE,
    NAMESPACE_ALIASES,
    NON_CONTENT_NAMESPACE_NAMES,
)

# Pseudo-namespaces for links that point outside the wiki.
INTERLANGUAGE_NAMESPACE = -100
INTERWIKI_NAMESPACE = -101

SEPARATOR = "\x01"
"""A character that XML does not allow. Strings joined by it can be processed in one regular-expression pass."""

_HTML_ENTITY = re.compile(r"&(?:[A-Za-z][A-Za-z0-9]{1,30}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});")
# %00 to %0F are excluded, so that decoding cannot produce `SEPARATOR`.
_PERCENT_ESCAPES = re.compile(r"%(?!0)[0-9A-Fa-f]{2}(?:%(?!0)[0-9A-Fa-f]{2})*")
_FRAGMENT = re.compile(f"#[^{SEPARATOR}]*")
_INVISIBLE_CHARACTER = re.compile("[\u200e\u200f\u202a-\u202e\xad]")  # Bidirectional controls and the soft hyphen.
# A Wikimedia database name: language code and project.
_DATABASE_NAME = re.compile(r"(\w+?)(wiki|wiktionary|wikibooks|wikinews|wikiquote|wikisource|wikiversity|wikivoyage)")
_WIKIMEDIA_DOMAIN = re.compile(r"\.(?:wiki[a-z]{3,7}|wiktionary|mediawiki)\.org/")
# The part of a page's URL before its title.
_PAGE_URL_PREFIX = re.compile(r".*?(?:/wiki/|/index\.php/|[?&]title=)|.*/")
_DOTTED_I_LANGUAGES = ("tr", "az", "kk", "kaa")
_MAX_TITLE_LENGTH = 255


def unescape_html_entities(text: str) -> str:
    """Decode HTML entities. Unlike a browser, MediaWiki requires the semicolon, so `&copy=1` is unchanged."""
    return _HTML_ENTITY.sub(lambda match: html.unescape(match[0]), text)


@dataclass(frozen=True)
class Site:
    """A wiki, as the `<siteinfo>` of its export describes it. A KB stores these fields under their names.

    Attributes:
        dbname: The database name. Empty in old exports.
        language: The language code of the content.
        namespaces: Namespace numbers by local name.
        case: "first-letter" if titles are capitalized, otherwise "case-sensitive".
        base: The URL of the main page.
    """

    dbname: str = "enwiki"
    language: str = "en"
    namespaces: dict[str, int] = field(default_factory=dict, hash=False)
    case: str = "first-letter"
    base: str | None = None

    @property
    def identity(self) -> str:
        """A string that is equal for all exports of one wiki, including old ones without `dbname` or https."""
        return self._url_prefix.partition("://")[2] or self.dbname or f"a wiki in {self.language}"

    @cached_property
    def content_namespaces(self) -> dict[int, str]:
        """The names of the custom namespaces that contain articles, such as `Lore`, by number.

        Wikimedia's wikis have none: their custom namespaces contain portals, drafts and lists.
        """
        if not self._url_prefix or _WIKIMEDIA_DOMAIN.search(self._url_prefix):
            return {}
        return {
            number: name
            for name, number in self.namespaces.items()
            if any(number in custom_range for custom_range in CUSTOM_NAMESPACE_RANGES)
            and name.lower() not in NON_CONTENT_NAMESPACE_NAMES
        }

    def build_url(self, title: str) -> str:
        """Return the URL of a page, or an empty string if the wiki's URL is unknown."""
        if not self._url_prefix:
            return ""
        return self._url_prefix + quote(title.replace(" ", "_"), safe=";@$!*(),/~:")

    def normalize_title(self, raw_title: str) -> str:
        """Return a title as MediaWiki stores it, but with spaces: `:new_york#History` becomes `New york`."""
        title = _clean_titles(raw_title.replace(SEPARATOR, ""))
        return self._capitalize(title.removeprefix(":").lstrip())

    def split_namespace(self, raw_title: str) -> tuple[int, str]:
        """Return the namespace number of a title or link target, and its normalized title within that namespace.

        A page in one of `content_namespaces` is reported as in the main namespace, and keeps its prefix.
        """
        title = self.normalize_title(raw_title)
        prefix, colon, remainder = title.partition(":")
        namespace = self.find_namespace(prefix) if colon else None
        if namespace is None:
            return MAIN_NAMESPACE, title
        local_title = self._capitalize(remainder.lstrip())
        if namespace in self.content_namespaces:
            return MAIN_NAMESPACE, f"{self.content_namespaces[namespace]}:{local_title}"
        # The wiki's own language prefix maps to the main namespace. A second prefix after it is not resolved.
        if namespace == MAIN_NAMESPACE and ":" in remainder:
            return INTERWIKI_NAMESPACE, local_title
        return namespace, local_title

    def strip_content_namespace(self, title: str) -> str:
        """Return an article's title without the prefix of one of `content_namespaces`."""
        prefix, colon, remainder = title.partition(":")
        return remainder if colon and prefix in self.content_namespaces.values() else title

    def find_namespace(self, prefix: str) -> int | None:
        """Return the namespace or pseudo-namespace that `prefix` denotes before a colon, or None."""
        return self._namespaces_by_prefix.get(prefix.replace("_", " ").strip().lower())

    def resolve_article_titles(self, targets: list[str]) -> list[str]:
        """Return the normalized article title of each link target, or an empty string if it is not an article."""
        if not targets:
            return []
        joined_titles = _clean_titles(SEPARATOR.join(targets))
        titles = joined_titles.replace(f" {SEPARATOR}", SEPARATOR).replace(f"{SEPARATOR} ", SEPARATOR).split(SEPARATOR)
        # The fast path is for a title that starts with A-Z and has no prefix, which is already normalized.
        return [
            title
            if "A" <= title < "[" and ":" not in title and len(title) <= _MAX_TITLE_LENGTH
            else self._resolve_article_title(title)
            for title in titles
        ]

    def _resolve_article_title(self, title: str) -> str:
        if len(title) > _MAX_TITLE_LENGTH:
            return ""
        if ":" not in title:
            return self._capitalize(title)
        namespace, local_title = self.split_namespace(title)
        return local_title if namespace == MAIN_NAMESPACE else ""

    def _capitalize(self, title: str) -> str:
        first_letter = title[:1]
        if self.case != "first-letter" or not first_letter.islower():
            return title
        # As in MediaWiki, Georgian is unchanged (hence title case, not upper case), and so is ß, which maps to "Ss".
        capital = "İ" if first_letter == "i" and self.language in _DOTTED_I_LANGUAGES else first_letter.title()
        return capital + title[1:] if len(capital) == 1 else title

    @cached_property
    def _namespaces_by_prefix(self) -> dict[str, int]:
        namespaces = dict.fromkeys(INTERWIKI_PREFIXES, INTERWIKI_NAMESPACE)
        for code in INTERLANGUAGE_PREFIXES:
            namespaces[code] = MAIN_NAMESPACE if f"{code}wiki" == self.dbname else INTERLANGUAGE_NAMESPACE
        # In English the aliases would collide with article titles such as "Imagine: John Lennon".
        if self.language != "en":
            namespaces |= NAMESPACE_ALIASES
        namespaces |= CANONICAL_NAMESPACES
        namespaces |= {name.lower(): number for name, number in self.namespaces.items() if name}
        return namespaces

    @cached_property
    def _url_prefix(self) -> str:
        """The part of each page's URL before the title, from `base` or else from `dbname`. Empty if unknown."""
        if self.base:
            prefix_match = _PAGE_URL_PREFIX.match(self.base)
            return prefix_match[0] if prefix_match else ""
        database_match = _DATABASE_NAME.fullmatch(self.dbname)
        if not database_match:
            return ""
        language_code = database_match[1].replace("_", "-")
        project = "wikipedia" if database_match[2] == "wiki" else database_match[2]
        return f"https://{language_code}.{project}.org/wiki/" if language_code in INTERLANGUAGE_PREFIXES else ""


def _clean_titles(titles: str) -> str:
    """Decode escapes, remove fragments and normalize spaces in one title, or in several joined by `SEPARATOR`."""
    if "%" in titles:
        titles = _PERCENT_ESCAPES.sub(lambda match: unquote(match[0]), titles)
    if "&" in titles:
        titles = unescape_html_entities(titles)
    if not titles.isascii():
        titles = unicodedata.normalize("NFC", _INVISIBLE_CHARACTER.sub("", titles))
    return " ".join(_FRAGMENT.sub("", titles).replace("_", " ").split())
