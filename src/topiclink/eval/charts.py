"""Renders the report's charts as inline SVG. `strategies` is always the list `Evaluation.summary["strategies"]`."""

from collections.abc import Mapping, Sequence
from html import escape
from math import sqrt
from typing import Any

# Okabe and Ito's palette, which is safe for colour-blind readers.
_PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999", "#f0e442", "#000000")
# Lengths are in SVG user units.
_LEFT_MARGIN = 110
_RIGHT_MARGIN = 44
_TOP_MARGIN = 16
_AXIS_LENGTH = 320
_BAR_HEIGHT = 15
_GROUP_GAP = 12
_GRID_INTERVALS = 5
# The number of characters that fit into the left margin.
_MAX_LABEL_LENGTH = 15


def render_legend(strategies: Sequence[Mapping[str, Any]]) -> str:
    return " ".join(
        f'<span class="key"><i style="background:{_get_color(index)}"></i>{escape(strategy["strategy"])}</span>'
        for index, strategy in enumerate(strategies)
    )


def render_strategy_chart(strategies: Sequence[Mapping[str, Any]], score_name: str) -> str:
    """Render a bar chart of `score_name`, with one group of bars for each dataset and one bar for each strategy."""
    bars = []
    y = 8
    for group in zip(*map(_list_dataset_scores, strategies), strict=True):
        label = _truncate_label(group[0]["set"])
        bars.append(_render_text(_LEFT_MARGIN - 8, y + len(group) * _BAR_HEIGHT / 2, label, "end"))
        for index, scores in enumerate(group):
            if scores[score_name] is not None:
                bars.append(_render_bar(y, scores[score_name], _get_color(index), strategies[index]["strategy"]))
            y += _BAR_HEIGHT
        y += _GROUP_GAP
    grid_lines = []
    tick_labels = []
    for step in range(_GRID_INTERVALS + 1):
        x = _LEFT_MARGIN + step * _AXIS_LENGTH / _GRID_INTERVALS
        grid_lines.append(_render_line(x, 0, x, y))
        tick_labels.append(_render_text(x, y + 10, f"{step / _GRID_INTERVALS:.0%}"))
    return _render_svg("Bar chart of the strategies", y + 22, grid_lines + tick_labels + bars)


def render_calibration_chart(strategies: Sequence[Mapping[str, Any]]) -> str:
    """Render a reliability diagram: the accuracy of the top candidates against their confidence."""
    elements = [_render_line(*_to_point(0, 0), *_to_point(1, 1), "diagonal")]
    for step in range(_GRID_INTERVALS + 1):
        value = step / _GRID_INTERVALS
        x, y = _to_point(value, value)
        elements += [
            _render_line(*_to_point(value, 0), *_to_point(value, 1)),
            _render_line(*_to_point(0, value), *_to_point(1, value)),
            _render_text(x, _AXIS_LENGTH + 30, f"{value:.1f}"),
            _render_text(_LEFT_MARGIN - 8, y, f"{value:.0%}", "end"),
        ]
    elements.append(_render_text(_LEFT_MARGIN + _AXIS_LENGTH / 2, _AXIS_LENGTH + 50, "confidence"))
    elements.append(_render_text(_LEFT_MARGIN - 46, _TOP_MARGIN + _AXIS_LENGTH / 2, "right", "end"))
    for index, strategy in enumerate(strategies):
        elements += _render_reliability_curve(strategy["reliability"], _get_color(index))
    return _render_svg("Calibration plot", _AXIS_LENGTH + 62, elements)


def _list_dataset_scores(strategy: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Return the scores for each dataset and, if there are several, their mean."""
    if len(strategy["sets"]) > 1:
        return [*strategy["sets"], {"set": "mean", **strategy["mean"]}]
    return strategy["sets"]


def _truncate_label(label: str) -> str:
    return label if len(label) <= _MAX_LABEL_LENGTH else label[: _MAX_LABEL_LENGTH - 1] + "…"


def _render_bar(y: float, value: float, color: str, tooltip: str) -> str:
    width = value * _AXIS_LENGTH
    rectangle = (
        f'<rect x="{_LEFT_MARGIN}" y="{y}" width="{width:.1f}" height="{_BAR_HEIGHT - 2}" fill="{color}">'
        f"<title>{escape(tooltip)}</title></rect>"
    )
    return rectangle + _render_text(_LEFT_MARGIN + width + 4, y + _BAR_HEIGHT / 2 - 1, f"{100 * value:.1f}", "start")


def _render_reliability_curve(bins: Sequence[Mapping[str, Any]], color: str) -> list[str]:
    """Render a line with a dot for each bin. A dot's area grows with the bin's fraction of the mentions."""
    points = [_to_point(bin_["confidence"], bin_["right"]) for bin_ in bins]
    coordinates = " ".join(f"{x},{y}" for x, y in points)
    elements = [f'<polyline points="{coordinates}" fill="none" stroke="{color}"/>']
    mention_count = sum(bin_["count"] for bin_ in bins)
    for (x, y), bin_ in zip(points, bins, strict=True):
        radius = 2 + 12 * sqrt(bin_["count"] / mention_count)
        elements.append(
            f'<circle cx="{x}" cy="{y}" r="{radius:.1f}" fill="{color}">'
            f"<title>{bin_['count']:,} mentions, {bin_['right']:.0%} right</title></circle>"
        )
    return elements


def _to_point(confidence: float, accuracy: float) -> tuple[float, float]:
    x = _LEFT_MARGIN + confidence * _AXIS_LENGTH
    y = _TOP_MARGIN + (1 - accuracy) * _AXIS_LENGTH
    return round(x, 1), round(y, 1)


def _get_color(strategy_index: int) -> str:
    return _PALETTE[strategy_index % len(_PALETTE)]


def _render_text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _render_line(x1: float, y1: float, x2: float, y2: float, css_class: str = "grid") -> str:
    return f'<line class="{css_class}" x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}"/>'


def _render_svg(label: str, height: float, elements: list[str]) -> str:
    width = _LEFT_MARGIN + _AXIS_LENGTH + _RIGHT_MARGIN
    return f'<svg role="img" aria-label="{label}" viewBox="0 0 {width} {height}">{"".join(elements)}</svg>'
