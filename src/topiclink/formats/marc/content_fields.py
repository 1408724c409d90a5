"""Extraction of a bibliographic record's title, summaries, authors and subject terms, as input for the models."""

import re
from collections.abc import Collection

from topiclink.formats.marc import dewey_fields, heading_fields
from topiclink.formats.marc.records import MarcRecord
from topiclink.records import LabelledRecord

_TITLE_TAGS = ("245",)
_SUMMARY_TAGS = ("520",)
_AUTHOR_TAGS = ("100", "110", "111", "700")
_KEYWORD_TAGS = ("653",)
_SUBJECT_TAGS = ("600", "610", "611", "630", "648", "650", "651", "689", *_KEYWORD_TAGS)
_GND_REFERENCE = re.compile(r"\(DE-588\)(.+)")
# A publisher's keyword may start with the name of its scheme in parentheses.
_SCHEME_PREFIX = re.compile(r"^\((?:[^()]|\([^()]*\))*\)")
# Keywords of these schemes state the product form or the audience.
_NON_TOPICAL_SCHEME_PREFIXES = ("(Produktform", "(Zielgruppe")


def to_labelled_record(record: MarcRecord) -> LabelledRecord:
    """Convert `record` for the Dewey classifier.

    The text consists of the summaries and subject terms, `ddc` of the manually assigned numbers, and `categories` of
    the GND ids of the subject headings.
    """
    matches = map(_GND_REFERENCE.fullmatch, record.get_values(_SUBJECT_TAGS, "0"))
    gnd_ids = tuple(dict.fromkeys(match[1] for match in matches if match))
    return _build_labelled_record(record, _SUBJECT_TAGS, gnd_ids)


def to_heading_labelled_record(record: MarcRecord) -> LabelledRecord:
    """Convert `record` for a subject heading model.

    The manually assigned headings are the labels, in `categories`, so the text has only summaries and free keywords.
    """
    return _build_labelled_record(record, _KEYWORD_TAGS, heading_fields.get_catalogued_headings(record))


def get_summaries(record: MarcRecord) -> list[str]:
    return _get_values_in_all_scripts(record, _SUMMARY_TAGS, "ab")


def get_authors(record: MarcRecord) -> list[str]:
    return [name.rstrip(" ,") for name in _get_values_in_all_scripts(record, _AUTHOR_TAGS, "a")]


def _build_labelled_record(
    record: MarcRecord, term_tags: Collection[str], categories: tuple[str, ...]
) -> LabelledRecord:
    terms = map(_clean_term, _get_values_in_all_scripts(record, term_tags, "atx"))
    term_line = "; ".join(dict.fromkeys(filter(None, terms)))
    return LabelledRecord(
        text="\n".join(filter(None, [*get_summaries(record), term_line])),
        ddc=dewey_fields.get_catalogued_numbers(record),
        id=record.get_control_value("001"),
        title=_get_title(record),
        categories=categories,
    )


def _get_title(record: MarcRecord) -> str:
    """Join 245 and its form in the original script as parallel titles. A 245 without words is a placeholder."""
    title = " ".join(record.get_values(_TITLE_TAGS, "abnp")).rstrip(" /:;,")
    original_title = " ".join(record.get_alternate_script_values(_TITLE_TAGS, "abnp")).rstrip(" /:;,")
    if original_title in ("", title):
        return title
    return f"{title} = {original_title}" if _has_words(title) else original_title


def _get_values_in_all_scripts(record: MarcRecord, tags: Collection[str], codes: str) -> list[str]:
    values = record.get_values(tags, codes)
    original_values = record.get_alternate_script_values(tags, codes)
    return [*filter(_has_words, values), *original_values] if original_values else values


def _has_words(value: str) -> bool:
    return any(map(str.isalnum, value))


def _clean_term(value: str) -> str:
    """Remove the scheme prefix of a keyword. Return an empty string for a keyword that is not topical."""
    if value.startswith(_NON_TOPICAL_SCHEME_PREFIXES):
        return ""
    return _SCHEME_PREFIX.sub("", value).strip()
