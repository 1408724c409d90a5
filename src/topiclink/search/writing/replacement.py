"""Decides whether a document that replaces a stored one is a new version of it, or would destroy another."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from topiclink.search.fields import ANNOTATION_FIELD, ORIGIN_FIELD, get_field_value, is_annotation, strip_annotation
from topiclink.search.writing.stamps import compute_digest
from topiclink.text.words import fold_word, split_words

# Two texts are similar if they share this fraction of the larger one's distinct words.
_MIN_WORD_OVERLAP = 0.5

FieldValues = dict[str, list[Any]]
"""The non-empty leaf values of a document, by their dotted path."""


class Origin(NamedTuple):
    """Where an input document was read.

    Attributes:
        source: `INDEX/UUID` for an index, `file:` and a hash of the path for a file or directory, and None for a
            stream, which cannot be recognised in a later run.
        routing: The document's routing in its source index.
    """

    source: str | None = None
    routing: str | None = None

    @property
    def index_name(self) -> str | None:
        """The name of the source index, or None for any other source."""
        return self.source.partition("/")[0] if self.source and "/" in self.source else None


class Change(StrEnum):
    """What writing an input document does to the stored document that has its id."""

    CREATE = "create"  # There is no stored document.
    LOSSLESS = "lossless"  # The input has every stored value.
    SYNC = "sync"  # The stored document is a copy of the same document of the same index.
    EDIT = "edit"  # The texts are similar.
    REWRITE = "rewrite"  # The texts are not similar.
    CONFLICT = "conflict"  # Another program wrote or changed the stored document, or it has another routing.


def get_origin(stored: dict[str, Any]) -> Origin:
    """Return the origin in a stored `_source`. Documents of earlier releases have none."""
    origin = stored[ANNOTATION_FIELD].get(ORIGIN_FIELD, {}) if is_annotation(stored.get(ANNOTATION_FIELD)) else {}
    return Origin(origin.get("source"), origin.get("routing"))


class DocumentComparer:
    """Compares the `_source` of input documents and stored ones.

    Args:
        text_fields: The linked fields, for stored documents of format 1, which do not list theirs.
        vector_paths: The vector fields of the target index. They are ignored, since a server may hide them.
        custom_vector_paths: Those that the input has no mapping for, so that another program has added them.
    """

    def __init__(
        self, text_fields: Sequence[str], vector_paths: Collection[str], custom_vector_paths: Collection[str]
    ) -> None:
        self._text_fields = text_fields
        self._vector_paths = vector_paths
        self._custom_vector_paths = custom_vector_paths

    def compute_checksum(self, source: dict[str, Any]) -> str:
        """Hash the user's fields in `source`, so that a later run can detect changes by other programs."""
        return compute_digest(self._flatten(source))

    def classify_change(self, stored: dict[str, Any], source: dict[str, Any], text: str, origin: Origin) -> Change:
        """Classify the replacement of `stored` by `source`, which has the linked `text` and comes from `origin`."""
        if any(get_field_value(source, path) is None for path in self._custom_vector_paths):
            return Change.CONFLICT
        stored_values = self._flatten(stored)
        new_values = self._flatten(source)
        if all(new_values.get(path) == values for path, values in stored_values.items()):
            return Change.LOSSLESS
        if not is_annotation(annotation := stored.get(ANNOTATION_FIELD, {})):
            return Change.CONFLICT
        if checksum := annotation.get(ORIGIN_FIELD, {}).get("checksum"):
            may_be_modified = checksum != compute_digest(stored_values)
        else:
            may_be_modified = not stored_values.keys() <= new_values.keys()
        if may_be_modified:
            return Change.CONFLICT
        stored_origin = get_origin(stored)
        if origin.index_name and stored_origin.source == origin.source:
            return Change.SYNC if stored_origin.routing == origin.routing else Change.CONFLICT
        text_fields = annotation.get("text_fields", self._text_fields)
        stored_text = " ".join(str(value) for name in text_fields for value in stored_values.get(name, ()))
        return Change.EDIT if _are_similar(stored_text, text) else Change.REWRITE

    def _flatten(self, source: dict[str, Any]) -> FieldValues:
        values = defaultdict(list)
        for name, field in strip_annotation(source).items():
            for path, value in self._iterate_leaves(str(name), field):
                values[path].append(value)
        return dict(values)

    def _iterate_leaves(self, path: str, value: Any) -> Iterator[tuple[str, Any]]:
        if path in self._vector_paths:
            return
        if isinstance(value, dict):
            for name, child in value.items():
                yield from self._iterate_leaves(f"{path}.{name}", child)
        elif isinstance(value, list | tuple):
            for item in value:
                yield from self._iterate_leaves(path, item)
        elif value not in (None, ""):
            yield path, value


def select_destructive_changes(change_counts: Counter[Change], *, is_same_source: bool) -> set[Change]:
    """Return the kinds of change that would destroy a document, among those from one source to one stored source.

    An id alone does not identify a document, since two files may both number their records from 1. So the other
    documents with shared ids decide whether the input is a new version of the stored collection.

    Args:
        change_counts: The number of input documents with each kind of change.
        is_same_source: Whether the stored documents were read from the source of the input.
    """
    lossless_count = change_counts[Change.LOSSLESS]
    edit_count = change_counts[Change.EDIT]
    rewrite_count = change_counts[Change.REWRITE]
    if is_same_source and lossless_count + edit_count >= rewrite_count:
        return {Change.CONFLICT}
    if lossless_count > edit_count + rewrite_count:
        return {Change.CONFLICT, Change.REWRITE}
    return {Change.CONFLICT, Change.REWRITE, Change.EDIT}


def _are_similar(first_text: str, second_text: str) -> bool:
    first_words, second_words = (set(map(fold_word, split_words(text))) for text in (first_text, second_text))
    return len(first_words & second_words) >= _MIN_WORD_OVERLAP * max(len(first_words), len(second_words))
