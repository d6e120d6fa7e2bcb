"""Training examples: a `datasets` table of crop positions, whose frames are read on demand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from numpy.typing import NDArray

from fpdetect.core import grid
from fpdetect.errors import FpdetectError
from fpdetect.training.data.cache import CachedArray

Example = dict[str, NDArray[Any]]
"""Arrays with a row per frame: `inputs`, `labels`, and the other targets of the loss."""


@dataclass(frozen=True)
class TrainingClip:
    """A clip's inputs and targets, from which crops are cut.

    Attributes:
        inputs: Samples or cached encoder states.
        labels: Per frame: 0 for background, `1 + i` for label `i`, or `grid.IGNORE`.
        types: Per frame, the index of the event's type, or -1 if it is unknown.
        usable_runs: The `[start, end)` frames that have a target.
        event_runs: The `[start, end)` frames of the events and of the teacher's candidates.
        teacher: The teacher's class probabilities, followed by its projected hidden states.
        teacher_share: The weight of the teacher in a frame that has a label.
    """

    inputs: CachedArray
    labels: NDArray[np.int8]
    types: NDArray[np.int8]
    usable_runs: NDArray[np.intp]
    event_runs: NDArray[np.intp]
    teacher: CachedArray | None = None
    teacher_share: float = 0.0


@dataclass(frozen=True)
class CropSource:
    """The clips of one manifest, with its sampling `weight` and fraction of crops `on_event`."""

    clips: Sequence[TrainingClip]
    weight: float | None
    on_event: float


ReadCrop = Callable[[TrainingClip, int, np.random.Generator], Example]


def draw_random_crops(
    sources: Sequence[CropSource], crop_frames: int, crop_count: int, seed: int
) -> NDArray[np.int32]:
    """Return `crop_count` rows of (clip index, start frame).

    A source with no weight is sampled in proportion to its length.

    Raises:
        FpdetectError: No frame has a target.
    """
    rng = np.random.default_rng(seed)
    sizes = [sum(int(np.diff(clip.usable_runs).sum()) for clip in s.clips) for s in sources]
    if not any(sizes):
        raise FpdetectError("the training data has no annotated frame: all of it is ignored")
    length_weights = np.array(sizes) / sum(sizes) * len(sources)
    weights = np.array([s.weight or w for s, w in zip(sources, length_weights, strict=True)])
    weights *= length_weights > 0
    counts = rng.multinomial(crop_count, weights / weights.sum())
    rows = []
    index_offset = 0
    for source, count in zip(sources, counts, strict=True):
        has_events = any(len(clip.event_runs) for clip in source.clips)
        event_count = round(count * source.on_event) if has_events else 0
        for on_event, requested in (True, event_count), (False, count - event_count):
            if requested:
                crops = _draw_crops(source.clips, on_event, crop_frames, requested, rng)
                crops[:, 0] += index_offset
                rows.append(crops)
        index_offset += len(source.clips)
    return np.concatenate(rows).astype(np.int32)


def _draw_crops(
    clips: Sequence[TrainingClip],
    on_event: bool,
    crop_frames: int,
    crop_count: int,
    rng: np.random.Generator,
) -> NDArray[np.intp]:
    """Anchor each crop on a uniformly drawn event, or on a uniformly drawn usable frame."""
    runs = [clip.event_runs if on_event else clip.usable_runs for clip in clips]
    clip_indices = np.repeat(np.arange(len(runs)), [len(clip_runs) for clip_runs in runs])
    run_starts, run_ends = np.concatenate(runs).T
    lengths = run_ends - run_starts
    chosen = rng.choice(len(lengths), crop_count, p=None if on_event else lengths / lengths.sum())
    anchors = rng.integers(run_starts[chosen], run_ends[chosen])
    starts = anchors - rng.integers(crop_frames // 8, crop_frames * 3 // 4, crop_count)
    frame_counts = np.array([len(clip.labels) for clip in clips])[clip_indices[chosen]]
    starts = np.maximum(0, np.minimum(starts, frame_counts - crop_frames))
    return np.stack([clip_indices[chosen], starts], axis=1)


def list_chunks(
    sources: Sequence[CropSource], crop_frames: int, overlap: float
) -> NDArray[np.int32]:
    """Return rows of (clip index, start frame) that cover every annotated frame."""
    step = max(1, round(crop_frames * (1 - overlap)))
    rows = []
    for index, clip in enumerate(clip for source in sources for clip in source.clips):
        last_start = max(0, len(clip.labels) - crop_frames)
        for start in [*range(0, last_start, step), last_start]:
            if (clip.labels[start : start + crop_frames] != grid.IGNORE).any():
                rows.append((index, start))
    return np.array(rows, np.int32).reshape(-1, 2)


def build_dataset(
    clips: Sequence[TrainingClip], rows: NDArray[np.int32], read_crop: ReadCrop, seed: int
) -> Dataset:
    """Return a dataset that reads the crops in `rows` lazily.

    Each row has its own seed, so that a resumed run sees the same examples as an uninterrupted one.
    """
    columns = {"clip": rows[:, 0], "start": rows[:, 1], "row": np.arange(len(rows))}
    return Dataset.from_dict(columns).with_transform(_CropLoader(clips, read_crop, seed))


@dataclass(frozen=True)
class _CropLoader:
    clips: Sequence[TrainingClip]
    read_crop: ReadCrop
    seed: int

    def __call__(self, batch: dict[str, list[int]]) -> dict[str, list[Example]]:
        examples = [
            self.read_crop(self.clips[index], start, np.random.default_rng([self.seed, row]))
            for index, start, row in zip(batch["clip"], batch["start"], batch["row"], strict=True)
        ]
        return {"example": examples}


def collate_crops(rows: Sequence[dict[str, Example]]) -> dict[str, torch.Tensor]:
    """Pad to the longest crop. Padding is False in `mask` and `grid.IGNORE` in `labels`."""
    examples = [row["example"] for row in rows]
    lengths = np.array([len(example["labels"]) for example in examples])
    batch = {"mask": torch.from_numpy(np.arange(lengths.max()) < lengths[:, None])}
    for key, array in examples[0].items():
        shape = (len(examples), lengths.max(), *array.shape[1:])
        if key == "labels":
            batch[key] = torch.full(shape, grid.IGNORE, dtype=torch.long)
        else:
            batch[key] = torch.zeros(shape)
        for index, example in enumerate(examples):
            batch[key][index, : lengths[index]] = torch.from_numpy(example[key])
    return batch
