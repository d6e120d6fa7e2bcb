"""The precision-recall curve."""

from collections.abc import Mapping
from pathlib import Path

from fpdetect.core.types import Score
from fpdetect.plotting.figure import get_color, open_figure


def draw_curve(curve: Mapping[float, Score], chosen_threshold: float, path: Path) -> None:
    """Plot the score at each threshold of `curve` to `path`, and mark the chosen threshold."""
    scores = [score for score in curve.values() if score.tp + score.fp]
    chosen = curve[chosen_threshold]
    with open_figure((5, 4.5), path) as figure:
        axes = figure.subplots()
        axes.plot(
            [score.recall for score in scores],
            [score.precision for score in scores],
            ".-",
            color=get_color(0),
            label=f"thresholds {min(curve):g} to {max(curve):g}",
        )
        label = f"chosen: {chosen_threshold:g}, F1 {chosen.f1:.3f}"
        axes.plot(chosen.recall, chosen.precision, "o", color=get_color(1), ms=9, label=label)
        axes.set(xlabel="recall", ylabel="precision", title="Events on dev, one-to-one")
        axes.grid(alpha=0.25)
        axes.legend(loc="lower left")
