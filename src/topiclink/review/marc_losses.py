"""What replacing a MARC file would lose: records, fields and decisions that the new file will not have."""

from array import array
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh64_hexdigest, xxh64_intdigest

from topiclink.data_loss import DataLoss, format_count
from topiclink.errors import InputError
from topiclink.formats.marc import dewey_fields, heading_fields
from topiclink.formats.marc.content_fields import to_labelled_record
from topiclink.formats.marc.files import read_marc
from topiclink.formats.marc.provenance import exclude_fields
from topiclink.formats.marc.records import MarcRecord
from topiclink.formats.writing import describe_unrelated_file
from topiclink.review.columns import RecordKeyGenerator
from topiclink.review.decisions import Decision


class _Fingerprint(NamedTuple):
    """A record's id or location, the hashes of the fields that topiclink did not write, and the decisions on it."""

    name: str
    field_hashes: "array[int]"
    numbers: tuple[str, ...]
    headings: tuple[str, ...]


def find_marc_losses(source: Path, decisions: Mapping[str, Decision], target: Path) -> list[DataLoss]:
    """Return what is lost if the records of `source`, merged with `decisions`, replace the file `target`.

    Predictions are no loss, since a model can make them again. Nor is a decision that `decisions` revises.
    """
    try:
        unmatched = dict(_read_fingerprints(target))
    except InputError:
        return [describe_unrelated_file(target, "MARC 21")]
    edited_names = []
    decided_names = []
    for key, new in _read_fingerprints(source):
        if old := unmatched.pop(key, None):
            decision = decisions.get(key)
            keeps_numbers = old.numbers in ((), new.numbers) or (decision and decision.numbers is not None)
            keeps_headings = old.headings in ((), new.headings) or (decision and decision.headings is not None)
            if not (keeps_numbers and keeps_headings):
                decided_names.append(old.name)
            elif not set(old.field_hashes).issubset(new.field_hashes):
                edited_names.append(old.name)
    missing_names = [fingerprint.name for fingerprint in unmatched.values()]
    losses = [
        DataLoss(f"overwrite {format_count(len(missing_names), 'record')} that {source} lacks", missing_names),
        DataLoss(f"overwrite fields in {format_count(len(edited_names), 'record')} that {source} lacks", edited_names),
        DataLoss(f"overwrite the decisions on {format_count(len(decided_names), 'record')}", decided_names),
    ]
    return [loss for loss in losses if loss.examples]


def read_keyed_records(path: Path) -> Iterator[tuple[str, MarcRecord]]:
    """Yield each record with its key in a review sheet. The key of a damaged record is a hash of its bytes."""
    key_generator = RecordKeyGenerator()
    for marc_record in read_marc(path):
        if marc_record.error:
            yield xxh64_hexdigest(marc_record.syntax.serialize_source(marc_record.source)), marc_record
        else:
            record = to_labelled_record(marc_record)
            yield key_generator.generate_key(record.id, record.title), marc_record


def get_record_name(record: MarcRecord) -> str:
    """Return the control number or, without one, the location in the file."""
    return record.get_control_value("001") or record.source_location


def _read_fingerprints(path: Path) -> Iterator[tuple[str, _Fingerprint]]:
    for key, record in read_keyed_records(path):
        generated_indices: set[int] = set()
        for group in (dewey_fields.FIELD_GROUP, heading_fields.FIELD_GROUP):
            generated_indices |= group.get_predicted_indices(record.fields) | group.get_reviewed_indices(record.fields)
        texts = map(str, exclude_fields(record.fields, generated_indices))
        fingerprint = _Fingerprint(
            name=get_record_name(record),
            field_hashes=array("Q", (xxh64_intdigest(text.encode(errors="surrogatepass")) for text in texts)),
            numbers=dewey_fields.get_reviewed_numbers(record),
            headings=heading_fields.get_reviewed_headings(record),
        )
        yield key, fingerprint
