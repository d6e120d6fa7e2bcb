"""Each group's rates with their intervals, and its durations."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes

from fpdetect.core.types import Row
from fpdetect.errors import FpdetectError
from fpdetect.plotting.figure import get_color, open_figure
from fpdetect.utils.files import Inputs
from fpdetect.utils.process import escape_control_characters

MAX_GROUP_COUNT = 60
_MAX_NAME_LENGTH = 40
_PANEL_COLUMNS = {
    "per minute (95% interval)": ("per_minute_low", "per_minute", "per_minute_high"),
    "per 100 words (95% interval)": ("per_100_words_low", "per_100_words", "per_100_words_high"),
    "duration in seconds (quartiles)": ("duration_q1", "duration_median", "duration_q3"),
}


def draw_rates(
    rows: Sequence[Row], path: str | Path, overwrite: bool = False, inputs: Inputs = ()
) -> None:
    """Plot the rates and the durations of each group.

    Args:
        rows: The rows of `stats`. Of more than 60, those with the most events are drawn.
        path: A file that ends in .png, .svg or .pdf.
        overwrite: Whether an existing file may be replaced.
        inputs: Files that must not be replaced.

    Raises:
        FpdetectError: `rows` is empty, the suffix is unknown, or the file may not be replaced.
    """
    if not rows:
        raise FpdetectError(f"{path}: no rows to plot")
    columns = list(rows[0])
    keys = columns[: columns.index("label")]
    if not keys or len({row["label"] for row in rows}) > 1:
        keys.append("label")
    indices = sorted(range(len(rows)), key=lambda index: -rows[index]["count"])
    shown_rows = [rows[index] for index in sorted(indices[:MAX_GROUP_COUNT])]
    titles = [
        title
        for title, (_, center_key, _) in _PANEL_COLUMNS.items()
        if any(row[center_key] is not None for row in shown_rows)
    ]
    titles = titles or list(_PANEL_COLUMNS)[:1]
    size = 2 + 3 * len(titles), 1.3 + 0.28 * len(shown_rows)
    with open_figure(size, Path(path), overwrite=overwrite, inputs=inputs) as figure:
        panels = figure.subplots(1, len(titles), sharey=True, squeeze=False)[0]
        for index, title in enumerate(titles):
            _draw_panel(panels[index], shown_rows, title, get_color(index))
        panels[0].set_yticks(range(len(shown_rows)), [_get_name(row, keys) for row in shown_rows])
        panels[0].set_ylim(len(shown_rows) - 0.4, -0.6)
        if len(shown_rows) < len(rows):
            figure.suptitle(f"The {MAX_GROUP_COUNT} of {len(rows)} groups with the most events")


def _get_name(row: Row, keys: Sequence[str]) -> str:
    name = ", ".join(row[key] for key in keys)
    if len(name) > _MAX_NAME_LENGTH:  # The end of a path is what distinguishes it.
        name = "…" + name[-_MAX_NAME_LENGTH:]
    return f"{escape_control_characters(name)} ({row['count']})"


def _draw_panel(axes: Axes, rows: Sequence[Row], title: str, color: str) -> None:
    for index, row in enumerate(rows):
        low, center, high = (row[key] for key in _PANEL_COLUMNS[title])
        if center is not None:
            axes.plot([low, high], [index, index], color=color)
            axes.plot(center, index, "o", color=color)
    axes.set_xlabel(title)
    axes.set_xlim(left=0)
    axes.grid(axis="x", alpha=0.25)
