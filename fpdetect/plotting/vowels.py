"""Events in the vowel space: Figure 2 of Ljubešić et al."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.mlab import GaussianKDE

from fpdetect.core.types import Row
from fpdetect.plotting.figure import get_color, open_figure
from fpdetect.utils.process import escape_control_characters

CONTOUR_LEVEL = 0.8
"""The fraction of a group's peak density at which its contour is drawn."""
_MIN_POINT_COUNT = 5
_MAX_POINT_COUNT = 5000
_MAX_LEGEND_ENTRIES = 16
_GRID_SIZE = 120
_MIN_AXIS_RANGES = [[900, 300], [2100, 800]]  # F2 and F1 in Hz
_AXIS_MARGINS = np.array([100, 40])


def draw_vowels(
    events: Sequence[Row], vowels: Sequence[Row], *paths: Path, overwrite: bool = False
) -> None:
    """Plot each group's F2 and F1 with its median and, if it has enough events, a contour.

    Args:
        events: The rows of `formants`.
        vowels: Such rows for reference vowels, which are drawn in gray.
        *paths: The output files.
        overwrite: Whether existing files may be replaced.
    """
    event_points = _group_points(events)
    vowel_points = _group_points(vowels)
    with open_figure((6.4, 5), *paths, overwrite=overwrite, constrained=False) as figure:
        axes = figure.add_axes((0.11, 0.1, 0.86, 0.83))
        for name, points in vowel_points.items():
            _draw_contour(axes, points, "#999999", "--")
            f2, f1 = np.median(points, axis=0)
            axes.text(f2, f1, name, color="#555555", fontsize=14, ha="center", va="center")
        markers = []
        for index, points in enumerate(event_points.values()):
            color = get_color(index)
            f2, f1 = points[:_MAX_POINT_COUNT].T
            axes.scatter(f2, f1, s=5, color=color, alpha=0.18, linewidths=0, rasterized=True)
            _draw_contour(axes, points, color, "-")
            center = np.median(points, axis=0)
            markers += axes.plot(*center, "+", color=color, markersize=9, markeredgewidth=2)
        _set_limits(axes, [*event_points.values(), *vowel_points.values()])
        axes.set_title(f"Medians, and contours at {CONTOUR_LEVEL:.0%} of peak density")
        axes.grid(alpha=0.2)
        # matplotlib hides a label that starts with an underscore.
        names = [f" {name} ({len(points)})" for name, points in event_points.items()]
        if names:
            axes.legend(
                markers[:_MAX_LEGEND_ENTRIES], names[:_MAX_LEGEND_ENTRIES], loc="lower left"
            )


def estimate_density(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Return grids of F2, F1 and density relative to its peak, or None for degenerate `points`."""
    if len(points) < _MIN_POINT_COUNT or np.linalg.matrix_rank(points - points.mean(axis=0)) < 2:
        return None
    low, high = np.quantile(points, [0.02, 0.98], axis=0)
    margin = points.std(axis=0)
    f2, f1 = np.meshgrid(*np.linspace(low - margin, high + margin, _GRID_SIZE).T)
    kernel = GaussianKDE(points[:: len(points) // _MAX_POINT_COUNT + 1].T)
    density = kernel([f2.ravel(), f1.ravel()])
    return f2, f1, (density / density.max()).reshape(f2.shape)


def _draw_contour(axes: Axes, points: np.ndarray, color: str, style: str) -> None:
    grids = estimate_density(points)
    if grids:
        axes.contour(
            *grids, levels=[CONTOUR_LEVEL], colors=[color], linestyles=style, linewidths=1.8
        )


def _set_limits(axes: Axes, point_sets: Sequence[np.ndarray]) -> None:
    """Orient the axes as a vowel chart: front on the left, and close at the top."""
    ranges = [np.quantile(points, [0.1, 0.9], axis=0) for points in point_sets]
    corners = np.concatenate([_MIN_AXIS_RANGES, *ranges])
    low = corners.min(axis=0) - _AXIS_MARGINS
    high = corners.max(axis=0) + _AXIS_MARGINS
    axes.set(xlim=(high[0], low[0]), ylim=(high[1], low[1]), xlabel="F2 (Hz)", ylabel="F1 (Hz)")


def _group_points(rows: Sequence[Row]) -> dict[str, np.ndarray]:
    points_by_group = defaultdict(list)
    for row in rows:
        if row["f1"] and row["f2"]:
            points_by_group[escape_control_characters(row["group"])].append((row["f2"], row["f1"]))
    return {name: np.array(points) for name, points in sorted(points_by_group.items())}
