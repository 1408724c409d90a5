"""Renders an evaluation as one self-contained HTML page."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from html import escape
from importlib.resources import files
from numbers import Number
from pathlib import Path
from string import Template
from typing import Any

from topiclink.data_loss import DataLoss
from topiclink.eval import charts
from topiclink.eval.metrics import ErrorCause, MentionOutcome
from topiclink.eval.runs import Evaluation, StrategyResult
from topiclink.eval.tables import build_score_tables
from topiclink.formats.gold import GoldSet
from topiclink.formats.writing import describe_unrelated_file
from topiclink.records import Span

# For each strategy and cause.
_MAX_ERROR_ROWS = 100
# On either side of a mention.
_CONTEXT_CHARACTERS = 80
_CAUSE_EXPLANATIONS = {
    ErrorCause.NOT_IN_KB: "No entity has the gold id or title. Index more pages or redirects, or add the entity.",
    ErrorCause.NOT_DETECTED: "No mention was found at exactly this span.",
    ErrorCause.NOT_A_CANDIDATE: "The entity is in the KB, but this name does not lead to it. An alias would help.",
    ErrorCause.OUTRANKED: "The entity was a candidate, and another scored higher.",
    ErrorCause.WRONGLY_NIL: "The best candidate was right, but its confidence was below the threshold.",
    ErrorCause.WRONGLY_LINKED: "The gold says NIL, and the linker gave an entity.",
    ErrorCause.NOT_ANNOTATED: "The gold has no such span. Where it annotates only some names, the link may be right.",
}

# Errors with the same cause, mention text, gold entity and top candidate. They share a table row.
_ErrorGroup = list[tuple[GoldSet, MentionOutcome]]


class _SafeHtml(str):
    """Markup that must not be escaped again."""


def find_report_losses(path: Path) -> list[DataLoss]:
    """Return no loss for a page that `render_report` made, since it can be rendered again."""
    with path.open("rb") as stream:
        is_report = b"\n<title>topiclink evaluation: " in stream.read(1000)
    return [] if is_report else [describe_unrelated_file(path, "a report by topiclink")]


def render_report(evaluation: Evaluation) -> str:
    """Return an HTML page with the charts, score tables and errors of `evaluation`."""
    template = Template(files(__package__).joinpath("report.html").read_text("utf-8"))
    tables = build_score_tables(evaluation.summary)
    return template.substitute(
        sets=escape(", ".join(gold_set.name for gold_set in evaluation.gold_sets)),
        legend=charts.render_legend(evaluation.summary["strategies"]),
        figures="\n".join(_render_figures(evaluation)),
        tables="\n".join(f"<div><h3>{escape(title)}</h3>{_render_table(rows)}</div>" for title, rows in tables),
        errors="\n".join(html for result in evaluation.strategy_results for html in _render_errors(result)),
    )


def _render_figures(evaluation: Evaluation) -> Iterator[str]:
    strategies = evaluation.summary["strategies"]
    if evaluation.end_to_end:
        yield _render_figure("End-to-end F1", charts.render_strategy_chart(strategies, "f1"))
    else:
        yield _render_figure("Accuracy on given spans", charts.render_strategy_chart(strategies, "accuracy"))
    if any(strategy["reliability"] for strategy in strategies):
        caption = "Calibration, all sets pooled: best on the diagonal"
        yield _render_figure(caption, charts.render_calibration_chart(strategies))


def _render_figure(caption: str, chart: str) -> str:
    return f"<figure><figcaption>{caption}</figcaption>{chart}</figure>"


def _group_errors(strategy_result: StrategyResult) -> dict[ErrorCause, list[_ErrorGroup]]:
    """Return the groups of each cause that occurs, the largest first."""
    groups: dict[ErrorCause, dict[tuple[Any, ...], _ErrorGroup]] = {cause: defaultdict(list) for cause in ErrorCause}
    for dataset_result in strategy_result.dataset_results:
        gold_set = dataset_result.gold_set
        for outcome in dataset_result.outcomes:
            if outcome.error_cause:
                start, end = outcome.span
                mention_text = gold_set.documents[outcome.document_index].text[start:end]
                groups[outcome.error_cause][mention_text, outcome.gold, outcome.top_row].append((gold_set, outcome))
    return {cause: sorted(by_key.values(), key=len, reverse=True) for cause, by_key in groups.items() if by_key}


def _render_errors(strategy_result: StrategyResult) -> Iterator[str]:
    """Yield a heading, and a collapsible table for each cause."""
    threshold_note = f", threshold {strategy_result.threshold:g}" if strategy_result.threshold else ""
    yield f"<h3>{escape(strategy_result.linker.strategy)}{threshold_note}</h3>"
    groups_by_cause = _group_errors(strategy_result)
    if not groups_by_cause:
        yield "<p>No errors.</p>"
    for cause, groups in groups_by_cause.items():
        rows = [_build_error_row(strategy_result, group) for group in groups[:_MAX_ERROR_ROWS]]
        explanation = _CAUSE_EXPLANATIONS[cause]
        if len(groups) > len(rows):
            explanation += f" These are the {len(rows)} most frequent of {len(groups):,} kinds."
        yield (
            f"<details><summary>{cause}: <b>{sum(map(len, groups)):,}</b></summary>"
            f"<p>{explanation}</p>{_render_table(rows)}</details>"
        )


def _build_error_row(strategy_result: StrategyResult, group: _ErrorGroup) -> dict[str, Any]:
    """Describe `group` by its size and its first error."""
    gold_set, outcome = group[0]
    document = gold_set.documents[outcome.document_index]
    top_title = "" if outcome.top_row is None else strategy_result.linker.kb.entities([outcome.top_row])[0].title
    return {
        "times": len(group),
        "context": _render_context(document.text, outcome.span),
        "gold": (outcome.gold or "NIL") if outcome.is_annotated else "",
        "rank of gold": outcome.gold_rank or "",
        "best candidate": f"{top_title} (answered NIL)" if top_title and not outcome.is_linked else top_title,
        "confidence": "" if outcome.confidence is None else Decimal(f"{outcome.confidence:.2f}"),
        "document": f"{gold_set.name}: {document.id}",
    }


def _render_context(text: str, span: Span) -> _SafeHtml:
    start, end = span
    before = text[max(0, start - _CONTEXT_CHARACTERS) : start]
    after = text[end : end + _CONTEXT_CHARACTERS]
    if start > _CONTEXT_CHARACTERS:
        before = "…" + before
    if end + _CONTEXT_CHARACTERS < len(text):
        after += "…"
    return _SafeHtml(f"{escape(before)}<mark>{escape(text[start:end])}</mark>{escape(after)}")


def _render_table(rows: Sequence[Mapping[str, Any]]) -> str:
    """Render `rows` without the columns that are empty in all of them."""
    columns = [column for column in rows[0] if any(row[column] != "" for row in rows)]
    css_classes = {
        column: "number" if any(isinstance(row[column], Number) for row in rows) else "text" for column in columns
    }

    def render_row(tag: str, row: Mapping[str, Any]) -> str:
        cells = (f'<{tag} class="{css_classes[column]}">{_escape_value(row[column])}</{tag}>' for column in columns)
        return f"<tr>{''.join(cells)}</tr>\n"

    header = render_row("th", {column: column for column in columns})
    body = "".join(render_row("td", row) for row in rows)
    return f'<div class="table"><table>{header}{body}</table></div>'


def _escape_value(value: Any) -> str:
    return value if isinstance(value, _SafeHtml) else escape(str(value))
