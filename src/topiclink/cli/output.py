"""Print results to stdout as a table, JSON Lines, CSV or NIF, and report failed records on stderr."""

import os
import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from numbers import Number
from typing import IO, Any, TypeVar, cast

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from topiclink.batching import batched
from topiclink.cli.messages import replace_parameters_with_flags
from topiclink.formats import results as writers
from topiclink.formats.tables.escaping import write_csv
from topiclink.progress import log
from topiclink.records import Candidate, Entity, Failure, LinkedDocument

T = TypeVar("T")
Row = Mapping[str, Any]

# Column names and widths are computed from this many rows, so that long results can be streamed.
_ROWS_PER_TABLE = 500
_MAX_CELL_LENGTH = 200
_MAX_DESCRIPTION_LENGTH = 80
# The width of a table where stdout is no terminal.
_REDIRECTED_TABLE_WIDTH = 240
# C0 and C1 controls, and the bidirectional embeddings, overrides and isolates.
_CONTROL_CHARACTER_PATTERN = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def resolve_format(output_format: str | None) -> str:
    """Return `output_format`, or the default: "table" on a terminal, otherwise "jsonl"."""
    return output_format or ("table" if sys.stdout.isatty() else "jsonl")


def print_links(results: Iterable[LinkedDocument | Failure], output_format: str | None = None) -> None:
    """Print linked documents. Failures are handled by `report_failures`."""
    output_format = resolve_format(output_format)
    with report_failures(results) as reported_results, open_stdout() as stream:
        if output_format == "table":
            documents = (result for result in reported_results if not isinstance(result, Failure))
            _write_table(stream, chain.from_iterable(map(_build_mention_rows, documents)))
        elif output_format == "csv":
            writers.write_links_csv(stream, reported_results)
        elif output_format == "nif":
            writers.write_links_nif(stream, reported_results)
        else:
            writers.write_links_jsonl(stream, reported_results)


def print_candidates(candidates: Iterable[Candidate], output_format: str | None = None) -> None:
    """Print the results of an entity search."""
    output_format = resolve_format(output_format)
    serialize_entity = Entity.to_dict if output_format == "jsonl" else writers.get_entity_cells
    columns = ["score", "id", "title", "topics", "description"]
    columns += ["type"] if output_format == "table" else ["url", "type"]
    rows = ({**serialize_entity(candidate.entity), "score": candidate.score} for candidate in candidates)
    print_rows(rows, output_format, columns=columns)


def print_rows(
    rows: Iterable[Row | Failure], output_format: str | None = None, *, columns: Sequence[str] | None = None
) -> None:
    """Print `rows`. Failures are handled by `report_failures`, and also become rows in JSON Lines and CSV.

    JSON Lines has all keys of each row. A table or CSV has `columns`, by default the keys of the first rows.
    """
    output_format = resolve_format(output_format)
    with report_failures(rows) as reported_rows, open_stdout() as stream:
        if output_format == "table":
            _write_table(stream, (row for row in reported_rows if not isinstance(row, Failure)), columns)
            return
        dict_rows = (row.to_dict() if isinstance(row, Failure) else row for row in reported_rows)
        if output_format == "csv":
            first_rows = list(islice(dict_rows, _ROWS_PER_TABLE))
            write_csv(stream, columns or _collect_keys(first_rows), chain(first_rows, dict_rows))
        else:
            writers.write_jsonl(stream, dict_rows)


def consume_remaining_rows(rows: Iterator[Row | Failure]) -> None:
    """Exhaust an iterator that `print_rows` has left unfinished because stdout was closed, as by `head`.

    An iterator that also writes output files completes them only when it is exhausted.
    """
    with report_failures(rows) as remaining_rows:
        deque(remaining_rows, maxlen=0)


def print_tables(tables: Iterable[tuple[str, Sequence[Row]]]) -> None:
    """Print each (title, rows) pair as a table under its title."""
    with open_stdout() as stream:
        for title, rows in tables:
            stream.write(f"{replace_control_characters(title)}\n")
            _write_table(stream, rows)
            stream.write("\n")


def log_failure(failure: Failure) -> None:
    log.error(f"Error: {replace_control_characters(failure.error)}")


@contextmanager
def report_failures(results: Iterable[T]) -> Iterator[Iterator[T]]:
    """Yield an iterator over `results` that logs each Failure. If there was one, exit with status 1 after the block."""
    failure_count = 0

    def iterate_and_log() -> Iterator[T]:
        nonlocal failure_count
        for result in results:
            if isinstance(result, Failure):
                failure_count += 1
                log_failure(result)
                yield cast(T, Failure(result.id, replace_parameters_with_flags(result.error)))
            else:
                yield result

    yield iterate_and_log()
    if failure_count:
        noun = "record" if failure_count == 1 else "records"
        log.error(f"{failure_count:,} {noun} failed; any others were processed.")
        raise typer.Exit(1)


@contextmanager
def open_stdout() -> Iterator[IO[str]]:
    """Yield stdout, set to UTF-8 in every locale. A closed pipe ends the block without an error."""
    sys.stdout.reconfigure(encoding="utf-8", errors="replace", newline="", line_buffering=True)  # type: ignore[union-attr]
    try:
        yield sys.stdout
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes stdout at exit, which would raise the error again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def replace_control_characters(text: str) -> str:
    """Replace the characters that a terminal would interpret: whitespace by a space, and the others by U+FFFD."""
    return _CONTROL_CHARACTER_PATTERN.sub(lambda match: " " if match[0].isspace() else "\ufffd", text)


def _build_mention_rows(document: LinkedDocument) -> Iterator[Row]:
    """Yield a table row for each mention, followed by one for each of its candidates."""
    id_cell = {} if document.id is None else {"document": document.id}
    if not document.mentions:
        yield {**id_cell, "span": "", "mention": "(none found)"}
    for mention in document.mentions:
        entity_cells = _build_entity_cells(mention.entity) if mention.entity else {"entity": "NIL"}
        yield {
            **id_cell,
            "span": f"{mention.start}-{mention.end}",
            "mention": mention.text,
            "confidence": mention.confidence,
            **entity_cells,
            "type": mention.type,
        }
        for rank, candidate in enumerate(mention.candidates or (), 1):
            features = ", ".join(f"{name} {value:.2g}" for name, value in candidate.features.items() if value)
            yield {
                "mention": f"  {rank}. score {candidate.score:.3g}",
                **_build_entity_cells(candidate.entity),
                "description": features or candidate.entity.description,
            }


def _build_entity_cells(entity: Entity) -> Row:
    return {
        "entity": entity.title if entity.id == entity.title else f"{entity.title} [{entity.id}]",
        "type": entity.type,
        "topics": " ".join(topic.ddc for topic in entity.topics),
        "description": _truncate_text(entity.description, _MAX_DESCRIPTION_LENGTH),
    }


def _write_table(stream: IO[str], rows: Iterable[Row], columns: Sequence[str] | None = None) -> None:
    """Write one table for every `_ROWS_PER_TABLE` rows, without the columns that are empty in it."""
    console = Console(file=stream, width=None if stream.isatty() else _REDIRECTED_TABLE_WIDTH, highlight=False)
    has_rows = False
    for batch in batched(rows, _ROWS_PER_TABLE):
        all_names = columns or _collect_keys(batch)
        names = [name for name in all_names if any(row.get(name) not in (None, "") for row in batch)]
        table_columns = [_build_column(name, batch) for name in names]
        table = Table(*table_columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in batch:
            table.add_row(*(Text(_format_cell(row.get(name))) for name in names))
        with console.capture() as capture:
            console.print(table)
        stream.write(capture.get())
        has_rows = True
    if not has_rows:
        log.info("No results.")


def _build_column(name: str, rows: list[Row]) -> Column:
    is_numeric = any(isinstance(row.get(name), Number) for row in rows)
    return Column(Text(replace_control_characters(name)), justify="right" if is_numeric else "left", overflow="fold")


def _format_cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.3f}"
    text = ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return replace_control_characters(_truncate_text(text, _MAX_CELL_LENGTH))


def _truncate_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def _collect_keys(rows: Iterable[Row]) -> list[str]:
    """Return the distinct keys of `rows`, in order of first occurrence."""
    return list(dict.fromkeys(chain.from_iterable(rows)))
