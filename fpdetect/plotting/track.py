"""A recording's waveform, frame probabilities and events."""

from pathlib import Path

import numpy as np

from fpdetect import audio
from fpdetect.checkpoints.settings import Settings
from fpdetect.core import grid
from fpdetect.core.types import Clip
from fpdetect.inference.results import DetectionResult
from fpdetect.plotting.figure import get_color, open_figure
from fpdetect.utils.files import Inputs
from fpdetect.utils.process import escape_control_characters

_COLUMN_COUNT = 3000  # more than the plot's width in pixels


def draw_track(
    result: DetectionResult,
    settings: Settings,
    path: Path,
    overwrite: bool = False,
    inputs: Inputs = (),
) -> None:
    """Plot a clip's waveform above each label's probability, with the events shaded.

    Args:
        result: The detection to plot.
        settings: The model's settings, for its labels and its threshold.
        path: A file that ends in .png, .svg or .pdf.
        overwrite: Whether an existing file may be replaced.
        inputs: Files that must not be replaced.

    Raises:
        FpdetectError: The suffix is unknown, or the file may not be replaced.
    """
    clip = result.clip
    frames = result.frames[:, : len(settings.labels)]  # The other columns are types.
    start = clip.time_range[0]
    end = grid.frame_to_seconds(max(len(frames), 1), start)
    step = len(frames) // _COLUMN_COUNT + 1
    peaks = np.maximum.reduceat(frames, range(0, len(frames), step)) if len(frames) else frames
    peak_times = start + (np.arange(len(peaks)) + 0.5) * step / grid.FRAME_RATE
    envelope_times, minima, maxima = _compute_envelope(clip, len(frames))
    title = escape_control_characters(clip.name.removeprefix(f"{clip.audio.parent}/"))
    with open_figure((10, 3.4), path, overwrite=overwrite, inputs=inputs) as figure:
        waveform_axes, probability_axes = figure.subplots(2, sharex=True, height_ratios=(3, 2))
        waveform_axes.fill_between(
            start + envelope_times, minima, maxima, color="#444444", linewidth=0.3
        )
        waveform_axes.set(title=title, yticks=[], ylabel="waveform")
        curves = []
        for column, label in enumerate(settings.labels):
            color = get_color(column + 1)
            curves += probability_axes.plot(
                peak_times, peaks[:, column], color=color, linewidth=1.2
            )
            bars = [(span.start, span.duration) for span in clip.spans or () if span.label == label]
            for axes in (waveform_axes, probability_axes):
                transform = axes.get_xaxis_transform()
                axes.broken_barh(bars, (0, 1), transform=transform, color=color, alpha=0.22)
        threshold = settings.decoding.threshold
        probability_axes.axhline(threshold, color="#888888", linestyle=":", linewidth=1)
        probability_axes.set(
            xlim=(start, end), ylim=(0, 1.03), xlabel="seconds", ylabel="probability"
        )
        if len(curves) > 1:
            names = [escape_control_characters(label) for label in settings.labels]
            probability_axes.legend(curves, names, loc="upper right")


def _compute_envelope(clip: Clip, frame_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each column's time from the start of the clip, and its lowest and highest sample."""
    step = frame_count * grid.HOP // _COLUMN_COUNT + 1
    minima = np.zeros(_COLUMN_COUNT, np.float32)
    maxima = np.zeros(_COLUMN_COUNT, np.float32)
    sample_count = 0
    for block in filter(len, audio.stream_clip(clip)):
        boundaries = np.unique(np.r_[0, np.arange(-sample_count % step, len(block), step)])
        columns = np.minimum((sample_count + boundaries) // step, _COLUMN_COUNT - 1)
        np.minimum.at(minima, columns, np.minimum.reduceat(block, boundaries))
        np.maximum.at(maxima, columns, np.maximum.reduceat(block, boundaries))
        sample_count += len(block)
    return (np.arange(_COLUMN_COUNT) + 0.5) * step / grid.SAMPLE_RATE, minima, maxima
