"""The optional output files of an annotation run: the edited MARC records and the review sheet."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from topiclink.errors import InputError
from topiclink.formats.marc.files import is_marc, write_marc
from topiclink.formats.marc.records import MarcRecord
from topiclink.records import Failure, LabelledRecord
from topiclink.review.columns import ModelCells, ReviewColumns
from topiclink.review.items import Item
from topiclink.review.marc_losses import find_marc_losses
from topiclink.review.sheet import ReviewSheet, write_sheet


@dataclass(frozen=True)
class Outputs:
    """The open outputs for the records of `source`. One that was not requested is None."""

    source: Path
    write_marc_record: Callable[[MarcRecord], object] | None
    sheet: ReviewSheet | None

    def write_record(
        self,
        record: LabelledRecord,
        marc_record: MarcRecord | None,
        edit_marc: Callable[[MarcRecord], None],
        cells: ModelCells,
    ) -> Failure | None:
        """Edit and write `marc_record`, and add it to the sheet. If the edit fails, it is written nevertheless."""
        failure = None
        if self.write_marc_record and marc_record:
            try:
                edit_marc(marc_record)
            except InputError as error:
                failure = Failure(record.id, f"{self.source}, record {record.id}: {error}")
            self.write_marc_record(marc_record)
        if self.sheet:
            self.sheet.add_record(record, marc_record, cells)
        return failure

    def copy_unreadable_record(self, marc_record: MarcRecord | None) -> None:
        if self.write_marc_record and marc_record:
            self.write_marc_record(marc_record)


@contextmanager
def open_outputs(
    items: Iterable[Item],
    source: Path,
    marc: Path | None,
    review: Path | None,
    columns: ReviewColumns,
    *,
    overwrite: bool,
) -> Iterator[Outputs]:
    """Open the outputs for the `items` of `source`. The files appear when the block ends.

    Raises:
        DataLossError: Writing `marc` or `review` would lose data, and `overwrite` is false.
    """
    if marc and not is_marc(source):
        raise InputError("`marc` writes back the records of a MARC file. Give one as the input.")
    if marc and review and marc.resolve() == review.resolve():
        raise InputError("`marc` and `review` name the same file. Give two different paths.")
    preview = None
    if not isinstance(items, Iterator):
        preview = ((record, marc_record) for record, marc_record in items if isinstance(record, LabelledRecord))
    with ExitStack() as stack:
        write_marc_record = None
        if marc:
            find_losses = partial(find_marc_losses, source, {})
            marc_writer = write_marc(marc, source_path=source, find_losses=find_losses, overwrite=overwrite)
            write_marc_record = stack.enter_context(marc_writer)
        sheet = None
        if review:
            sheet_writer = write_sheet(review, columns, preview=preview, overwrite=overwrite, inputs=[source])
            sheet = stack.enter_context(sheet_writer)
        yield Outputs(source, write_marc_record, sheet)
