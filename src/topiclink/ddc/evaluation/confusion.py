"""A confusion matrix as SVG: a row for each catalogued topic, shaded by the topics predicted for its records."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from html import escape
from pathlib import Path

from topiclink.data_loss import DataLoss
from topiclink.formats.writing import describe_unrelated_file
from topiclink.notation import get_topic_label

# In pixels.
_CELL_SIZE = 12
_LEFT_MARGIN = 250
_TOP_MARGIN = 90
# A drawing program puts an XML declaration or line breaks before the title, so an edited plot does not match.
_PLOT_START_PATTERN = re.compile(rb"<svg .*>Catalogued \(rows\) against predicted \(columns\)<")


def find_plot_losses(path: Path) -> list[DataLoss]:
    """Return no loss for a plot that `render_confusion_svg` made, since it can be drawn again."""
    with path.open("rb") as stream:
        return (
            []
            if _PLOT_START_PATTERN.match(stream.read(1000))
            else [describe_unrelated_file(path, "a plot by topiclink")]
        )


def render_confusion_svg(confusion: Mapping[tuple[str, str], int]) -> str:
    """`confusion` counts records by (catalogued, predicted) digit prefix."""
    topics = sorted({topic for pair in confusion for topic in pair})
    matrix_size = _CELL_SIZE * len(topics)
    width = max(_LEFT_MARGIN + matrix_size + 20, 620)
    height = _TOP_MARGIN + matrix_size + 20
    header = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        'font-family="sans-serif" font-size="9"><rect width="100%" height="100%" fill="white"/>'
        '<text x="10" y="22" font-size="14">Catalogued (rows) against predicted (columns)</text>'
        '<text x="10" y="40" font-size="11">Darker is a larger share of the row; blue is right and orange wrong. '
        "Brackets give the row's records.</text>"
    )
    return "\n".join([header, *_render_elements(topics, confusion), "</svg>\n"])


def _render_elements(topics: list[str], confusion: Mapping[tuple[str, str], int]) -> Iterator[str]:
    """Yield a frame for each main class, the labels of both axes, and the nonzero cells."""
    offsets = {topic: _CELL_SIZE * index for index, topic in enumerate(topics)}
    row_totals: Counter[str] = Counter()
    for (gold, _), count in confusion.items():
        row_totals[gold] += count
    for main_class, topic_count in Counter(topic[0] for topic in topics).items():
        start = min(offset for topic, offset in offsets.items() if topic[0] == main_class)
        yield f'<rect {_format_square(start, start, topic_count * _CELL_SIZE)} fill="none" stroke="#bbb"/>'
    for topic, offset in offsets.items():
        label = escape(f"{get_topic_label(topic)} {topic:0<3} ({row_totals[topic]})")
        yield f'<text x="{_LEFT_MARGIN - 4}" y="{_TOP_MARGIN + offset + 9}" text-anchor="end">{label}</text>'
        transform = f"translate({_LEFT_MARGIN + offset + 9} {_TOP_MARGIN - 4}) rotate(-90)"
        yield f'<text transform="{transform}">{topic:0<3}</text>'
    for (gold, predicted), count in sorted(confusion.items()):
        square = _format_square(offsets[predicted], offsets[gold], _CELL_SIZE)
        color = "#1f5fa8" if gold == predicted else "#d95f02"
        opacity = (count / row_totals[gold]) ** 0.6  # The exponent keeps small fractions visible.
        tooltip = f"{gold:0<3} as {predicted:0<3}: {count} of {row_totals[gold]}"
        yield f'<rect {square} fill="{color}" fill-opacity="{opacity:.2f}"><title>{tooltip}</title></rect>'


def _format_square(x: int, y: int, size: int) -> str:
    """Return the attributes of a square, whose position is relative to the matrix."""
    return f'x="{_LEFT_MARGIN + x}" y="{_TOP_MARGIN + y}" width="{size}" height="{size}"'
