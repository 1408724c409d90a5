"""`subjects train`, `subjects suggest` and `subjects eval`: the commands that predict subject headings."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from topiclink.cli import cataloguing, options
from topiclink.cli.output import Row, consume_remaining_rows, print_rows, resolve_format
from topiclink.progress import log, track_progress
from topiclink.records import Failure, LabelledRecord, Subject
from topiclink.subjects import DEFAULT_HEADING_COUNT

if TYPE_CHECKING:
    from topiclink.subjects.training import SubjectDataset

OptionalModelPath = Annotated[
    Path | None,
    Option("--model", metavar="DIR", help="The directory of the model. Without it, only the KB's vocabulary is used."),
]
IndexedFiles = Annotated[
    list[Path],
    Argument(metavar="FILE...", help="Records with subject headings: JSON, CSV, xlsx, MARC or an Annif corpus."),
]
UseDdc = Annotated[bool, Option("--use-ddc", help="Use a record's Dewey numbers as an additional feature.")]


def train_model(
    files: IndexedFiles,
    kb: options.Kb,
    model: Annotated[Path, Option(metavar="DIR", help="The directory of the model.")],
    overwrite: options.Overwrite = False,
    encoding: options.Encoding = None,
) -> None:
    """Train a model on records that have subject headings.

    \b
    Example:
      topiclink subjects train catalogue.mrc --kb gnd --model headings
    """
    from topiclink.subjects import training

    dataset = training.train(_read_records(files), kb, model, overwrite=overwrite)
    _log_skipped_data(dataset)
    heading_count = len(set().union(*dataset.heading_indices))
    log.info(f"Trained on {len(dataset.records):,} records with {heading_count:,} headings. The model is in {model}.")


def suggest_headings(
    kb: options.Kb,
    text: cataloguing.Text = None,
    input_path: options.InputPath = None,
    model: OptionalModelPath = None,
    top: Annotated[
        int, Option(min=1, metavar="N", help="The maximum number of headings per record.")
    ] = DEFAULT_HEADING_COUNT,
    threshold: Annotated[
        float | None,
        Option(min=0, max=1, metavar="P", help="The minimum score of a heading. Default: 0, or 0.5 in MARC."),
    ] = None,
    use_ddc: UseDdc = False,
    marc: cataloguing.MarcPath = None,
    review: cataloguing.ReviewPath = None,
    overwrite: options.Overwrite = False,
    agency: cataloguing.Agency = None,
    source: cataloguing.HeadingSource = None,
    text_fields: options.TextFields = None,
    id_field: options.IdField = "id",
    encoding: options.Encoding = None,
    workers: options.Workers = None,
    output_format: options.OutputFormat = None,
) -> None:
    """Suggest subject headings for a text or for many records.

    \b
    Example:
      topiclink subjects suggest --input new.mrc --kb gnd --model headings --marc indexed.mrc
    """
    from topiclink.formats.marc.provenance import CataloguingStyle
    from topiclink.subjects import batch

    input_path = cataloguing.resolve_input_path(text, input_path)
    format_name = resolve_format(output_format)
    style = CataloguingStyle(agency, heading_source=source)
    suggestion_options = batch.SuggestionOptions(kb, model, top, threshold, use_ddc, style)

    items: Iterable[batch.Item]
    if text is None:
        items = batch.read_items(input_path, text_fields=text_fields or (), id_field=id_field)
    else:
        items = [(LabelledRecord(text), None)]
    results = batch.suggest_items(
        items, suggestion_options, source=input_path, marc=marc, review=review, workers=workers, overwrite=overwrite
    )

    columns = ["id", "title", "subject_id", "subject", "score"]
    if format_name == "csv":
        columns.append("error")
    rows = _build_rows(results, format_name)
    print_rows(rows, format_name, columns=columns)
    if marc or review:
        consume_remaining_rows(rows)


def evaluate_model(
    files: IndexedFiles,
    kb: options.Kb,
    model: OptionalModelPath = None,
    titles_only: cataloguing.TitlesOnly = False,
    use_ddc: UseDdc = False,
    encoding: options.Encoding = None,
    output_format: options.OutputFormat = None,
) -> None:
    """Evaluate suggestions on held-out records with headings.

    \b
    Example:
      topiclink subjects eval held-out.jsonl --kb gnd --model headings
    """
    from topiclink.subjects import evaluation
    from topiclink.subjects.suggester import Suggester
    from topiclink.subjects.training import SubjectDataset

    suggester = Suggester.open(kb, model)
    dataset = SubjectDataset.build(_read_records(files), suggester.kb, suggester.rows)
    metrics = evaluation.evaluate_suggester(suggester, dataset, titles_only=titles_only, use_ddc=use_ddc)
    print_rows([metrics], output_format)
    _log_skipped_data(dataset)


def _read_records(files: list[Path]) -> Iterator[LabelledRecord]:
    from topiclink.formats.indexed import read_indexed

    return track_progress(chain.from_iterable(map(read_indexed, files)), "Reading records")


def _log_skipped_data(dataset: "SubjectDataset") -> None:
    if dataset.unknown_headings:
        examples = ", ".join(repr(name[:60]) for name, _ in dataset.unknown_headings.most_common(3))
        log.warning(f"Left out {len(dataset.unknown_headings):,} unknown or ambiguous headings, such as {examples}.")
    if dataset.skipped_count:
        log.info(f"Left out {dataset.skipped_count:,} records without words or a known heading.")


def _build_rows(
    results: Iterable[tuple[LabelledRecord, tuple[Subject, ...]] | Failure], output_format: str
) -> Iterator[Row | Failure]:
    """Yield a row for each record in JSON Lines, and otherwise a row for each heading."""
    from topiclink.formats.results import build_subjects_result

    for result in results:
        if isinstance(result, Failure):
            yield result
        elif output_format == "jsonl":
            yield build_subjects_result(*result)
        else:
            yield from _build_heading_rows(*result, is_csv=output_format == "csv")


def _build_heading_rows(record: LabelledRecord, subjects: tuple[Subject, ...], *, is_csv: bool) -> Iterator[Row]:
    """Yield at least one row. CSV has the record's id and title in every row, and a table only in the first."""
    record_cells = {"id": record.id, "title": record.title if is_csv else record.title[: cataloguing.MAX_TITLE_LENGTH]}
    if not subjects:
        yield record_cells
    for index, (entity, score) in enumerate(subjects):
        heading_cells = {"subject_id": entity.id, "subject": entity.title, "score": round(score, 4)}
        yield {**record_cells, **heading_cells} if is_csv or index == 0 else heading_cells
