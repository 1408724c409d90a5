"""Validation of the extra columns that a user makes public or private."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from topiclink.batching import batched
from topiclink.errors import InputError
from topiclink.formats.tables.row import format_field_names, normalize_field_name
from topiclink.kb.kb import KB
from topiclink.records import EntityRecord

_BATCH_SIZE = 10_000


def validate_column_names(names: Sequence[str], kb: KB, new_records: Iterable[EntityRecord]) -> tuple[str, ...]:
    """Return `names` case-folded and sorted, as the setting `public_columns` stores them.

    Raises:
        InputError: A name is no extra column of `new_records` or `kb`, and is not public already.
    """
    requested = {normalize_field_name(name) for name in names}
    known = set(kb.public_columns)
    records = chain(new_records, _read_records(kb))
    while not requested <= known:
        record = next(records, None)
        if record is None:
            unknown = format_field_names(sorted(requested - known))
            raise InputError(
                f"There is no extra column {unknown}. The extra columns are: {format_field_names(sorted(known))}."
            )
        known.update(normalize_field_name(name) for name, _ in record.columns)
    return tuple(sorted(requested))


def _read_records(kb: KB) -> Iterator[EntityRecord]:
    row_count = kb.overlay_metadata.rows if kb.overlays else kb.metadata.entities
    for rows in batched(range(row_count), _BATCH_SIZE):
        yield from filter(None, kb.get_records(rows))
