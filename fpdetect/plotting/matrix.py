"""The heat map of a cross-validation."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from fpdetect.core.types import Row
from fpdetect.plotting.figure import open_figure
from fpdetect.utils.process import escape_control_characters

_MAX_NAME_LENGTH = 30


def draw_matrix(
    scores: Mapping[str, Sequence[Row]], test_names: Sequence[str], field: str, *paths: Path
) -> None:
    """Plot F1 with its interval for each training set and test set.

    Args:
        scores: For each training set's name, a row of `evaluate` for each test set.
        test_names: The name of each test set.
        field: The field whose values the sets are, for the axis titles.
        *paths: The output files.
    """
    size = 2.8 + 1.1 * len(test_names), 1.6 + 0.6 * len(scores)
    with open_figure(size, *paths) as figure:
        axes = figure.subplots()
        f1_values = [[score["f1"] for score in row] for row in scores.values()]
        image = axes.imshow(f1_values, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for row_index, row in enumerate(scores.values()):
            for column_index, score in enumerate(row):
                text = f"{score['f1']:.2f}"
                if score["intervals"]["f1"]:
                    text += "\n[{:.2f}, {:.2f}]".format(*score["intervals"]["f1"])
                color = "white" if score["f1"] > 0.6 else "black"
                axes.text(
                    column_index, row_index, text, ha="center", va="center", color=color, size=9
                )
        column_names = list(map(_format_name, test_names))
        axes.set_xticks(range(len(test_names)), column_names, rotation=30, ha="right")
        axes.set_yticks(range(len(scores)), list(map(_format_name, scores)))
        field = _format_name(field)
        axes.set(xlabel=f"test {field}", ylabel=f"training {field}")
        figure.colorbar(image, label="one-to-one F1")


def _format_name(name: str) -> str:
    return escape_control_characters(name[:_MAX_NAME_LENGTH])
