"""One window of mono samples to the probabilities of its frames."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fpdetect.audio import filterbank
from fpdetect.audio.filterbank import Array
from fpdetect.checkpoints.directory import SETTINGS_FILE
from fpdetect.checkpoints.settings import Settings
from fpdetect.core import grid
from fpdetect.core.decoding import merge_type_classes
from fpdetect.core.windowing import Window, Windowing
from fpdetect.errors import FpdetectError
from fpdetect.inference.screening import BACKBONE_CONTEXT, COMPACT_CONTEXT

if TYPE_CHECKING:
    from fpdetect.inference.backends import Backend

RECEPTIVE_FIELD_FRAMES = 60
"""The most frames on either side that a compact model's output depends on."""
FRAME_ALIGNMENT = 2
"""A network may halve the frame rate internally, so every input starts on an even frame."""

_CHUNKS = Windowing(1200, RECEPTIVE_FIELD_FRAMES)  # The activations then fit in the CPU's cache.


@dataclass(frozen=True)
class WindowScorer:
    """Runs a model on windows.

    Attributes:
        backend: The model.
        settings: Its features and labels.
        screening_backend: A cheaper model, on `sliding` features, that selects the frames on which
            `backend` runs.
    """

    backend: "Backend"
    settings: Settings
    screening_backend: "Backend | None" = None

    def __call__(self, window: Window) -> Array:
        """Return a row for each frame that `window` keeps. Digital silence gets zeros."""
        energies = filterbank.compute_mel_energies(window.data)
        non_silent_mask = filterbank.find_non_silent_frames(energies)[window.keep, None]
        if not non_silent_mask.any():
            return self.create_zero_frames(len(non_silent_mask))
        if self.screening_backend:
            frames = self._score_candidates(self.screening_backend, window, energies)
            return frames * non_silent_mask
        features = filterbank.compute_features(window.data, self.settings.features, energies)
        if self.settings.is_compact:
            classes = _run_in_chunks(self.backend, features, window.keep)
        else:
            classes = self.backend(features)[window.keep]
        return self.convert_classes(classes) * non_silent_mask

    def create_zero_frames(self, frame_count: int) -> Array:
        """Return zero probabilities, with a column for each label and type."""
        column_count = len(self.settings.labels) + len(self.settings.types)
        return np.zeros((frame_count, column_count), np.float32)

    def convert_classes(self, classes: Array) -> Array:
        """Convert the network's output to a column for each label and type.

        Raises:
            FpdetectError: The network's classes do not match the settings.
        """
        if classes.shape[1] != len(self.settings.classes):
            raise FpdetectError(
                f"the model has {classes.shape[1] - 1} labels, and its {SETTINGS_FILE} "
                f"names {len(self.settings.classes) - 1}"
            )
        return merge_type_classes(classes, len(self.settings.types))

    def _score_candidates(
        self, screening_backend: "Backend", window: Window, energies: Array
    ) -> Array:
        """Score the frames that screening selects. A backbone gets each range as a clip."""
        settings = self.settings
        sliding_features = filterbank.normalize_energies(energies, "sliding")
        background = _run_in_chunks(screening_backend, sliding_features, window.keep)[:, 0]
        runs = grid.find_runs(1 - background > settings.screen) + window.keep.start
        context = COMPACT_CONTEXT if settings.is_compact else BACKBONE_CONTEXT
        frames = self.create_zero_frames(len(energies))
        for start_frame, end_frame in context.expand_runs(runs):
            offset = align_frame(start_frame - context.left)
            inputs = slice(offset, end_frame + context.right)
            features = sliding_features[inputs]
            if not settings.is_compact:
                samples = window.data[offset * grid.HOP : inputs.stop * grid.HOP + grid.OVERHANG]
                features = filterbank.compute_features(samples, settings.features, energies[inputs])
            scored = self.convert_classes(self.backend(features))
            frames[start_frame:end_frame] = scored[start_frame - offset : end_frame - offset]
        return frames[window.keep]


def align_frame(frame: int) -> int:
    """Return the last frame at or before `frame` on which a network's input may start."""
    return max(frame - frame % FRAME_ALIGNMENT, 0)


def _run_in_chunks(backend: "Backend", features: Array, keep: slice) -> Array:
    """Return the kept frames from a compact model, whose output does not depend on the chunks."""
    start_frame, end_frame, _ = keep.indices(len(features))
    offset = align_frame(start_frame - RECEPTIVE_FIELD_FRAMES)
    chunks = _CHUNKS.over_frames([features[offset : end_frame + RECEPTIVE_FIELD_FRAMES]])
    classes = np.concatenate([backend(chunk.data)[chunk.keep] for chunk in chunks])
    return classes[start_frame - offset : end_frame - offset]
