"""The data collator with which a plain transformers `Trainer` trains a frame model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fpdetect.audio.sources import create_reader
from fpdetect.core.grid import IGNORE, SAMPLE_RATE
from fpdetect.core.types import Clip
from fpdetect.errors import FpdetectError

# Extractors and decoders differ by this many frames over how a recording ends.
_LENGTH_TOLERANCE_FRAMES = 2


@dataclass(frozen=True)
class FrameCollator:
    """Turns rows of `fpdetect.load_dataset` into a padded batch.

    A row has `labels`, and either `input_features` or `audio`: a path, which `start`, `end` and
    `channel` narrow, or a cell of a `datasets` audio column.

    Attributes:
        feature_extractor: The model's feature extractor.
    """

    feature_extractor: Any

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, torch.Tensor]:
        """Return `input_features`, `attention_mask`, and `labels` with -100 for padding.

        Raises:
            FpdetectError: A row has no audio, or its labels do not fit the length of its audio.
        """
        features = [self._get_features(row) for row in rows]
        batch = dict(self.feature_extractor.pad({"input_features": features}, return_tensors="pt"))
        if "labels" not in rows[0]:
            return batch
        batch["labels"] = torch.full(batch["attention_mask"].shape, IGNORE)
        for index, row in enumerate(rows):
            frame_count = len(features[index])
            if abs(len(row["labels"]) - frame_count) > _LENGTH_TOLERANCE_FRAMES:
                raise FpdetectError(
                    f"a row has {len(row['labels'])} labels for {frame_count} frames of 20 ms"
                )
            labels = torch.as_tensor(row["labels"][:frame_count])
            batch["labels"][index, : len(labels)] = labels
        return batch

    def _get_features(self, row: Mapping[str, Any]) -> np.ndarray:
        if "input_features" in row:
            return np.asarray(row["input_features"], np.float32)
        if "audio" not in row:
            raise FpdetectError(
                "a row has neither audio nor input_features; "
                "set remove_unused_columns=False in TrainingArguments"
            )
        outputs = self.feature_extractor(
            _read_samples(row), sampling_rate=SAMPLE_RATE, return_tensors="np"
        )
        return np.asarray(outputs["input_features"][0])


def _read_samples(row: Mapping[str, Any]) -> np.ndarray:
    source = row["audio"]
    if isinstance(source, str | Path):
        source = Clip(Path(source), start=row.get("start"), end=row.get("end"))
    reader = create_reader(source, channel=row.get("channel"))
    return np.concatenate([np.zeros(0, np.float32), *(block[0] for block in reader.stream())])
