"""`ddc train`, `ddc classify` and `ddc eval`: the commands of the Dewey classifier."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from topiclink.cli import cataloguing, options
from topiclink.cli.output import Row, consume_remaining_rows, print_rows, resolve_format
from topiclink.errors import InputError, StoreError
from topiclink.notation import CONFIDENT_PROBABILITY, Topic
from topiclink.progress import log, track_progress
from topiclink.records import Failure, LabelledRecord

# A log message lists at most this many topics.
_MAX_LISTED_TOPICS = 40
# The keys of `Topic.to_dict` that a table or CSV shows.
_TOPIC_KEYS = ("ddc", "range", "label", "score")
_METRIC_COLUMNS = ("level", "records", "p_at_1", "top_3", "macro_f1", "confidence", "accepted_at_90", "answered")

_ClassificationResult = tuple[LabelledRecord, tuple[Topic, ...]] | Failure


class Method(StrEnum):
    LINEAR = "linear"
    FASTTEXT = "fasttext"
    TEXT2DDC = "text2ddc"


ModelPath = Annotated[Path, Option("--model", metavar="DIR", help="The directory of the model.")]
LabelledFiles = Annotated[
    list[Path], Argument(metavar="FILE...", help="Records with Dewey numbers: JSON, CSV, xlsx, MARC or text.")
]
ConfidenceThreshold = Annotated[
    float, Option("--threshold", min=0, max=1, metavar="P", help="The minimum probability of a confident prediction.")
]


def train_model(
    files: LabelledFiles,
    model: ModelPath,
    language: Annotated[
        list[str] | None,
        Option(metavar="CODE", help="The language of the records, for topic labels and lemmas. May be repeated."),
    ] = None,
    method: Annotated[
        Method, Option(help="The type of model. text2ddc is fastText with the settings of that project.")
    ] = Method.LINEAR,
    vectors: Annotated[
        Path | None, Option(metavar="FILE.vec", help="Pretrained word vectors that initialise fastText.")
    ] = None,
    overwrite: options.Overwrite = False,
    encoding: options.Encoding = None,
) -> None:
    """Train a model on records that have Dewey numbers.

    \b
    Example:
      topiclink ddc train catalogue.mrc --model dewey --language en
    """
    from topiclink.ddc.model import training

    summary = training.train_classifier(
        _read_records(files), model, language=language, method=method.value, vectors=vectors, overwrite=overwrite
    )
    for reason, count in sorted(summary.skipped.items()):
        log.info(f"Left out {count:,} × {reason}.")
    # The length of a topic's prefix is its level.
    topic_levels = [len(topic) for topic in summary.support]
    log.info(
        f"Trained on {summary.record_count:,} records: {topic_levels.count(1)} classes, "
        f"{topic_levels.count(2)} divisions and {topic_levels.count(3)} sections. The model is in {model}."
    )
    for level, level_name in enumerate(("classes", "divisions", "sections"), 1):
        rare_topics = summary.list_rare_topics(level)
        if rare_topics:
            topic_list = _format_topic_list(rare_topics, "the model's model.json counts all")
            min_examples = training.MIN_RELIABLE_EXAMPLES
            log.info(f"Fewer than {min_examples} examples for {len(rare_topics)} {level_name}: {topic_list}")


def classify_records(
    text: cataloguing.Text = None,
    input_path: options.InputPath = None,
    model: Annotated[
        Path | None, Option(metavar="DIR", help="The directory of the model. Default: the model of --kb.")
    ] = None,
    kb: options.OptionalKb = None,
    level: Annotated[
        int | None,
        Option(min=1, max=3, help="Always predict at this Dewey level. Default: the deepest level that is confident."),
    ] = None,
    top: Annotated[int, Option(min=1, metavar="N", help="The number of topics per record.")] = 1,
    threshold: ConfidenceThreshold = CONFIDENT_PROBABILITY,
    marc: cataloguing.MarcPath = None,
    review: cataloguing.ReviewPath = None,
    overwrite: options.Overwrite = False,
    agency: cataloguing.Agency = None,
    edition: cataloguing.Edition = "23",
    subject_groups: cataloguing.SubjectGroups = False,
    always: Annotated[bool, Option("--always", help="Also add a Dewey number to a MARC record that has one.")] = False,
    captions: Annotated[
        Path | None, Option(metavar="FILE", help="Custom topic labels, as a table of ddc and label.")
    ] = None,
    text_fields: options.TextFields = None,
    id_field: options.IdField = "id",
    encoding: options.Encoding = None,
    workers: options.Workers = None,
    output_format: options.OutputFormat = None,
) -> None:
    """Predict the Dewey numbers of a text or of many records.

    \b
    Example:
      topiclink ddc classify --input new.mrc --model dewey --marc numbered.mrc --review unsure.csv
    """
    from topiclink.ddc import batch
    from topiclink.formats.labelled import read_captions
    from topiclink.formats.marc.provenance import CataloguingStyle

    input_path = cataloguing.resolve_input_path(text, input_path)
    format_name = resolve_format(output_format)
    custom_labels = tuple(read_captions(captions).items()) if captions else ()
    model_path = model or _get_kb_model_path(kb)
    style = CataloguingStyle(agency, edition, subject_groups)
    classification_options = batch.ClassificationOptions(
        model_path, level, top, threshold, custom_labels, style, always
    )

    items: Iterable[batch.Item]
    if text is None:
        items = batch.read_items(input_path, text_fields=text_fields or (), id_field=id_field)
    else:
        items = [(LabelledRecord(text), None)]
    results = batch.classify_items(
        items, classification_options, source=input_path, marc=marc, review=review, workers=workers, overwrite=overwrite
    )

    columns = None
    if format_name == "csv":
        rows, columns = _build_csv_rows(results, top)
    elif format_name == "jsonl":
        rows = _build_json_rows(results)
    else:
        rows = _build_table_rows(results)
    print_rows(rows, format_name, columns=columns)
    if marc or review:
        consume_remaining_rows(rows)


def evaluate_model(
    files: LabelledFiles,
    model: ModelPath,
    titles_only: cataloguing.TitlesOnly = False,
    per_class: Annotated[bool, Option("--per-class", help="Print the metrics of each topic.")] = False,
    plot: Annotated[
        Path | None, Option(metavar="FILE.svg", help="Write the confusion matrix of the divisions to this file.")
    ] = None,
    overwrite: options.Overwrite = False,
    threshold: ConfidenceThreshold = CONFIDENT_PROBABILITY,
    encoding: options.Encoding = None,
    output_format: options.OutputFormat = None,
) -> None:
    """Evaluate a model on held-out records that have Dewey numbers.

    \b
    Example:
      topiclink ddc eval held-out.jsonl --model dewey --plot confusion.svg
    """
    from topiclink.ddc.evaluation import metrics
    from topiclink.ddc.evaluation.confusion import find_plot_losses, render_confusion_svg
    from topiclink.ddc.model.classifier import Classifier
    from topiclink.formats.writing import write_output

    if plot and plot.suffix.lower() != ".svg":
        raise InputError("The plot is drawn as SVG. End its name in .svg.", plot)
    with ExitStack() as stack:
        # The output is opened first, so that a refusal to replace it precedes the evaluation.
        if plot:
            plot_output = write_output(plot, find_losses=find_plot_losses, overwrite=overwrite, inputs=files)
            plot_stream = stack.enter_context(plot_output)
        evaluation = metrics.evaluate_classifier(
            Classifier.open(model), _read_records(files), titles_only=titles_only, threshold=threshold
        )
        if plot:
            # Level 2, or level 1 if there is no other.
            plotted_level = evaluation.levels[:2][-1]
            plot_stream.write(render_confusion_svg(plotted_level.confusion))

    if per_class:
        print_rows((row for scores in evaluation.levels for row in scores.compute_class_metrics()), output_format)
    else:
        level_rows = [scores.to_dict() for scores in evaluation.levels]
        print_rows([*level_rows, evaluation.summarize_confident_answers()], output_format, columns=_METRIC_COLUMNS)
    if evaluation.skipped_count:
        log.info(f"Left out {evaluation.skipped_count:,} records without a usable number or words.")
    for scores in evaluation.levels:
        untested_topics = scores.list_untested_topics()
        if untested_topics:
            topic_list = _format_topic_list(untested_topics, "--format jsonl lists all")
            log.info(f"No test examples for {len(untested_topics)} topics at level {scores.level}: {topic_list}")


def _read_records(files: list[Path]) -> Iterator[LabelledRecord]:
    from topiclink.formats.labelled import read_training_records

    return track_progress(chain.from_iterable(map(read_training_records, files)), "Reading records")


def _get_kb_model_path(kb: Path | None) -> Path:
    if kb is None:
        raise InputError("No model is named. Give --model DIR, or --kb DIR for a knowledge base's own.")
    from topiclink.kb.kb import KB

    model_path = KB.open(kb).model_path
    if model_path is None:
        raise StoreError(f"{kb} has no topic model. Add one with: topiclink ddc apply --kb {kb} --model DIR")
    return model_path


def _build_json_rows(results: Iterable[_ClassificationResult]) -> Iterator[Row | Failure]:
    from topiclink.formats.documents.validation import rename_conflicting_fields

    for result in results:
        if isinstance(result, Failure):
            yield result
            continue
        record, topics = result
        input_fields = rename_conflicting_fields(record.fields, ["topics"])
        yield {"id": record.id, **input_fields, "topics": [topic.to_dict() for topic in topics]}


def _build_table_rows(results: Iterable[_ClassificationResult]) -> Iterator[Row | Failure]:
    """Yield a row for each topic. Only a record's first row has its id and title."""
    for result in results:
        if isinstance(result, Failure):
            yield result
            continue
        record, topics = result
        topic_dicts = [topic.to_dict() for topic in topics] or [{"label": "(not sure; --level gives a guess)"}]
        for index, topic_dict in enumerate(topic_dicts):
            record_cells = {} if index else {"id": record.id, "title": record.title[: cataloguing.MAX_TITLE_LENGTH]}
            yield {**record_cells, **{key: topic_dict.get(key) for key in _TOPIC_KEYS}}


def _build_csv_rows(results: Iterator[_ClassificationResult], top: int) -> tuple[Iterator[Row | Failure], list[str]]:
    """Return a row for each record, and the column names.

    The fields of the first valid record become columns. Fields that occur only later go into `other_fields`.
    """
    peeked_results: list[_ClassificationResult] = []
    first_fields: Iterable[str] = ()
    for result in results:
        peeked_results.append(result)
        if not isinstance(result, Failure):
            first_fields = result[0].fields
            break
    topic_columns = {f"topic{index + 1}_{key}": (index, key) for index in range(top) for key in _TOPIC_KEYS}
    input_columns = [name for name in first_fields if name not in topic_columns and name != "other_fields"]
    named_columns = {*input_columns, *topic_columns}

    def build_row(record: LabelledRecord, topics: Sequence[Topic]) -> Row:
        input_cells = {name: record.fields.get(name) for name in input_columns}
        topic_cells = {
            name: topics[index].to_dict()[key] for name, (index, key) in topic_columns.items() if index < len(topics)
        }
        other_fields = {
            name: value for name, value in record.fields.items() if value != "" and name not in named_columns
        }
        return {"id": record.id, **input_cells, **topic_cells, "other_fields": other_fields or None}

    rows = (result if isinstance(result, Failure) else build_row(*result) for result in chain(peeked_results, results))
    return rows, ["id", *input_columns, *topic_columns, "other_fields", "error"]


def _format_topic_list(prefixes: list[str], truncation_hint: str) -> str:
    """Join topic prefixes as three-digit numbers. A truncated list ends with `truncation_hint`."""
    suffix = f" … ({truncation_hint})" if len(prefixes) > _MAX_LISTED_TOPICS else ""
    return " ".join(prefix.ljust(3, "0") for prefix in prefixes[:_MAX_LISTED_TOPICS]) + suffix
