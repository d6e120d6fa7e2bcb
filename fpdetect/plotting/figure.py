"""The style, colors and atomic output that all plots share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from fpdetect.errors import FpdetectError
from fpdetect.utils.files import Inputs, check_output_path, open_output_paths

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a5195", "#555555")
_DOTS_PER_INCH = 130
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A dollar sign in a name is literal.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 10,
    "svg.fonttype": "none",
}


def get_color(index: int) -> str:
    """Return the color of the series at `index`."""
    return COLORS[index % len(COLORS)]


def check_plot_path(path: Path, overwrite: bool, inputs: Inputs = ()) -> None:
    """Apply `check_output_path`, and raise `FpdetectError` if the suffix is not a plot's."""
    if path.suffix.lower() not in PLOT_SUFFIXES:
        raise FpdetectError(f"{path}: a plot's name must end in {', '.join(PLOT_SUFFIXES)}")
    check_output_path(path, overwrite, inputs)


@contextmanager
def open_figure(
    size: tuple[float, float],
    *paths: Path,
    overwrite: bool = False,
    inputs: Inputs = (),
    constrained: bool = True,
) -> Iterator[Figure]:
    """Yield a figure, and save it at each path if the block succeeds.

    Users' text must pass through `escape_control_characters`, since SVG cannot hold them.

    Args:
        size: The width and the height in inches.
        *paths: The output files, whose suffixes give their formats.
        overwrite: Whether existing files may be replaced.
        inputs: Files that must not be replaced.
        constrained: Fit the margins to the labels, at the cost of a second rendering pass.

    Raises:
        FpdetectError: A suffix is unknown, or a file may not be replaced.
    """
    inputs = list(inputs)
    for path in paths:
        check_plot_path(path, overwrite, inputs)
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(size, layout="constrained" if constrained else None)
        yield figure
        with open_output_paths(paths, overwrite) as temporary_paths:
            for path, temporary_path in zip(paths, temporary_paths, strict=True):
                figure.savefig(temporary_path, format=path.suffix[1:].lower(), dpi=_DOTS_PER_INCH)
