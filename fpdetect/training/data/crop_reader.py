"""Reads one crop of a frame classifier's training data: inputs, augmentation and targets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from fpdetect.audio import filterbank
from fpdetect.audio.filterbank import Array, Normalization
from fpdetect.checkpoints.settings import Settings
from fpdetect.core import grid
from fpdetect.core.decoding import merge_type_classes
from fpdetect.training.data import augmentation
from fpdetect.training.data.cache import CachedArray
from fpdetect.training.data.crops import Example, TrainingClip
from fpdetect.training.data.waveform_augmentation import augment_waveform

_EDGE_PROBABILITY = 0.06


@dataclass(frozen=True)
class CropReader:
    """Turns a crop position into an example.

    Attributes:
        crop_frames: The length of a crop.
        settings: The labels and types of the model.
        normalization: How samples become features, or None if the inputs are cached states.
        noises: Samples to mix in as noise, or None to turn augmentation off.
        state_size: The width of the teacher's projected hidden states, or 0 if they are unused.
        augment_probability: The fraction of crops that are augmented, if augmentation is on.
    """

    crop_frames: int
    settings: Settings
    normalization: Normalization | None
    noises: Sequence[CachedArray] | None = None
    state_size: int = 0
    augment_probability: float = 1.0

    def __call__(self, clip: TrainingClip, start: int, rng: Generator) -> Example:
        """Return the example that starts at frame `start` of `clip`."""
        is_skipped = self.augment_probability < 1 and rng.random() >= self.augment_probability
        if self.normalization is None or self.noises is None or is_skipped:
            frames = slice(start, start + self.crop_frames)
            inputs = self.compute_inputs(clip.inputs[frames])
            return {"inputs": inputs, **self._read_targets(clip, [frames], None)}
        if self.normalization == "waveform":  # The other augmentations work on a filterbank.
            frames = slice(start, start + self.crop_frames)
            samples = augment_waveform(clip.inputs[frames].ravel(), rng, self.noises)
            inputs = self.compute_inputs(samples)
            return {"inputs": inputs, **self._read_targets(clip, [frames], None)}
        positions = augmentation.draw_row_positions(rng, len(clip.labels) - start, self.crop_frames)
        frames = slice(start, start + int(positions[-1] / 2) + 2)
        ranges = augmentation.draw_splice(frames, len(clip.labels), clip.event_runs, rng)
        samples = augmentation.concatenate_with_fades([clip.inputs[r].ravel() for r in ranges])
        samples = _append_overhang(augment_waveform(samples, rng, self.noises))
        energies = filterbank.compute_mel_energies(samples)
        log_energies = np.log(np.maximum(energies, 1e-12)).reshape(-1, filterbank.BANDS)
        log_energies = augmentation.resample_rows(log_energies, positions, rng)
        log_energies = augmentation.warp_frequency_axis(log_energies, rng)
        energies = np.exp(log_energies).reshape(-1, filterbank.FRAME_SIZE)
        targets = self._read_targets(clip, ranges, (positions[::2] + positions[1::2] - 1) / 4)
        kept = _draw_edge_trim(targets["labels"], rng)
        inputs = filterbank.normalize_energies(energies[kept], self.normalization)
        augmentation.mask_bands(inputs, rng)
        return {"inputs": inputs, **{key: rows[kept] for key, rows in targets.items()}}

    def compute_inputs(self, rows: np.ndarray) -> np.ndarray:
        """Return the network's inputs for rows of a cached array, with no augmentation."""
        if self.normalization is None:
            return rows
        return filterbank.compute_features(_append_overhang(rows.ravel()), self.normalization)

    def _read_targets(
        self, clip: TrainingClip, ranges: list[slice], positions: np.ndarray | None
    ) -> Example:
        """`positions` is each crop frame's position in `ranges`, if the tempo was changed."""
        labels = _concatenate_ranges(clip.labels, ranges)
        types = _concatenate_ranges(clip.types, ranges)
        if positions is not None:
            nearest = np.clip(np.rint(positions).astype(np.intp), 0, len(labels) - 1)
            labels = labels[nearest]
            types = types[nearest]
        label_count = len(self.settings.labels)
        type_count = len(self.settings.types)
        targets = (labels[:, None] == np.arange(1 + label_count)).astype(np.float32)
        type_targets = (types[:, None] == np.arange(type_count)).astype(np.float32)
        states = np.zeros((len(labels), self.state_size), np.float32)
        if clip.teacher is not None:
            teacher = _concatenate_ranges(clip.teacher, ranges).astype(np.float32)
            if positions is not None:
                teacher = augmentation.interpolate_rows(teacher, positions)
            class_count = len(self.settings.classes)
            merged = merge_type_classes(teacher[:, :class_count], type_count)
            fraction = np.where(labels == grid.IGNORE, 1, clip.teacher_share)[:, None]
            teacher_targets = np.hstack([teacher[:, :1], merged[:, :label_count]])
            targets = (fraction * teacher_targets + (1 - fraction) * targets).astype(np.float32)
            type_targets = np.where(types[:, None] < 0, merged[:, label_count:], type_targets)
            labels = targets.argmax(1)
            states = teacher[:, class_count : class_count + self.state_size]
        return {
            "labels": labels,
            "targets": targets,
            "type_targets": type_targets,
            "states": states,
            "has_states": np.full(len(labels), clip.teacher is not None),
        }


def _draw_edge_trim(labels: np.ndarray, rng: Generator) -> slice:
    """Occasionally start or end the crop at an event's boundary, as a clip with no margin does."""
    if rng.random() > _EDGE_PROBABILITY or len(labels) < 100:
        return slice(None)
    runs = grid.find_runs(labels > 0)
    # Crops with no event are trimmed too, so that a short crop is not a cue.
    start, end = runs[rng.integers(len(runs))] if len(runs) else rng.integers(25, 75, size=2)
    if rng.random() < 0.5:
        return slice(min(start, len(labels) - 25), None)
    return slice(max(end, 25))


def _append_overhang(samples: Array) -> Array:
    """Fill the last frame's overhang by reflection, so that each `HOP` samples give a frame."""
    return np.concatenate([samples, samples[: -grid.OVERHANG - 1 : -1]])


def _concatenate_ranges(rows: CachedArray | np.ndarray, ranges: list[slice]) -> np.ndarray:
    return np.concatenate([rows[frames] for frames in ranges])
