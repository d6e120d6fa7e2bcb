"""Train the first pass: a tiny network that predicts where the default model will find anything.

    python recipes/first_pass.py DATA WORK

Its targets are the default model's probabilities on the same clean or distorted audio, so it needs
no labels. WORK gets the cached examples and `model.onnx`, which belongs in `bundled/first_pass/`.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import soxr
import torch
from torch import Tensor, nn
from torch.nn import functional

import fpdetect
from fpdetect import audio
from fpdetect.audio import filterbank
from fpdetect.audio.filterbank import BANDS, FRAME_SIZE, Array
from fpdetect.checkpoints.directory import ONNX_FILE
from fpdetect.checkpoints.download import resolve_model_directory
from fpdetect.core.grid import HOP, OVERHANG, SAMPLE_RATE
from fpdetect.inference.backends import open_backend
from fpdetect.models.onnx import trace_network
from fpdetect.training.data.waveform_augmentation import augment_waveform
from fpdetect.training.optimizer import MuonWithAdamW
from fpdetect.utils.files import write_atomically
from fpdetect.utils.process import configure_process

MAX_CLIP_SECONDS = {
    "croatian-train": 60,
    "earnings-train": 240,
    "bank-train": 60,
    "english-train": 200,
    "unlabelled": 180,
    "read-train": 5,
    "sounds-train": 20,
}
CHUNK_FRAMES = 400
CROP_FRAMES = 120
BATCH_SIZE = 64
EVENT_CROP_COUNT = 24
EVENT_PROBABILITY = 0.5
EVENT_COPY_COUNT = 3  # The distorted copies of a chunk that has an event.
EVENT_WEIGHT = 40  # In frames of background.
LEARNING_RATE = 4e-3
WIDTH = 64
DILATIONS = (1, 2, 4, 1)


class FirstPassNetwork(nn.Module):
    """Residual convolutions at 25 frames a second, as matrix products."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(2 * FRAME_SIZE, WIDTH)
        self.layers = nn.ModuleList(nn.Linear(3 * WIDTH, WIDTH) for _ in DILATIONS)
        self.classifier = nn.Linear(WIDTH, 2)

    def compute_logits(self, features: Tensor) -> Tensor:
        """Map `(batch, frames, 160)` to logits for the background and for an event."""
        batch_size, frame_count, _ = features.shape
        padded = torch.cat([features, features[:, -1:]], 1)[:, : (frame_count + 1) // 2 * 2]
        states = self.project(padded.reshape(batch_size, -1, 2 * FRAME_SIZE)).relu()
        for layer, dilation in zip(self.layers, DILATIONS, strict=True):
            shifted = functional.pad(states, (0, 0, dilation, dilation))
            neighbors = [shifted[:, : -2 * dilation], states, shifted[:, 2 * dilation :]]
            states = states + layer(torch.cat(neighbors, 2)).relu()
        return self.classifier(states).repeat_interleave(2, 1)[:, :frame_count]

    def forward(self, features: Tensor) -> Tensor:
        """Return the probabilities."""
        return self.compute_logits(features).softmax(-1)


def read_chunks(data_directory: Path, name: str) -> Iterator[Array]:
    """Yield up to `CHUNK_FRAMES` of samples at a time from the start of a manifest's clips."""
    for clip in fpdetect.read_manifest(data_directory / f"{name}.jsonl"):
        samples = audio.read(replace(clip, end=min(clip.duration, MAX_CLIP_SECONDS[name])))
        for start in range(0, len(samples) - 3 * SAMPLE_RATE, CHUNK_FRAMES * HOP):
            yield samples[start : start + CHUNK_FRAMES * HOP + OVERHANG]


def generate_rows(data_directory: Path) -> Iterator[Array]:
    """Yield rows of features, each followed by the default model's probability of an event."""
    teacher = open_backend(resolve_model_directory(None), "cpu")
    rng = np.random.default_rng(0)
    sounds = read_chunks(data_directory, "sounds-train")
    noises = [chunk[: len(chunk) // HOP * HOP].reshape(-1, HOP) for chunk in sounds]

    def label_chunk(samples: Array, is_distorted: bool) -> Array:
        if is_distorted:
            samples = soxr.resample(samples, rng.uniform(0.85, 1.18), 1, "LQ")
            samples = augment_waveform(samples, rng, noises).astype(np.float32)
        features = filterbank.compute_features(samples, "sliding")
        return np.hstack([features, 1 - teacher(features)[:, :1]])

    for name in MAX_CLIP_SECONDS:
        for chunk in read_chunks(data_directory, name):
            rows = label_chunk(chunk, is_distorted=rng.random() < 0.25)
            yield rows
            if rows[:, -1].max() > EVENT_PROBABILITY:
                center = int(rows[:, -1].argmax()) * HOP
                excerpt = chunk[max(center - 2 * SAMPLE_RATE, 0) : center + 2 * SAMPLE_RATE]
                yield from (label_chunk(excerpt, True) for _ in range(EVENT_COPY_COUNT))


def perturb_features(features: Tensor) -> Tensor:
    """Shift a batch by up to two bands, and give each crop another contrast and spectral offset."""
    crop_count = len(features)
    bands = (torch.arange(BANDS) + torch.randint(-2, 3, ())).clamp(0, BANDS - 1)
    rows = features.reshape(crop_count, -1, BANDS) @ torch.eye(BANDS)[:, bands]
    offsets = functional.interpolate(0.12 * torch.randn(crop_count, 1, 6), BANDS, mode="linear")
    rows = torch.addcmul(offsets, rows, 1 + 0.1 * torch.randn(crop_count, 1, 1))
    return rows.reshape(features.shape)


def compute_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Return a cross-entropy in which a short event weighs as much as a long one."""
    nearby_sums = functional.avg_pool1d(targets, 31, 1, 15) * 31
    weights = torch.stack([1 - targets, EVENT_WEIGHT * targets / nearby_sums.clamp(min=4)], -1)
    return -(weights * logits.log_softmax(-1)).sum(-1).mean()


def train_network(rows: Tensor, step_count: int) -> FirstPassNetwork:
    """Train on random crops of `rows`, of which `EVENT_CROP_COUNT` a batch hold an event."""
    torch.manual_seed(0)
    network = FirstPassNetwork()
    optimizer = MuonWithAdamW(network, LEARNING_RATE, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, step_count)
    is_event = rows[:, -1] > EVENT_PROBABILITY
    onsets = (is_event[1:] & ~is_event[:-1]).nonzero()[:, 0]
    for _ in range(step_count):
        centers = torch.randint(len(rows), (BATCH_SIZE,))
        centers[:EVENT_CROP_COUNT] = onsets[torch.randint(len(onsets), (EVENT_CROP_COUNT,))]
        starts = (centers - torch.randint(CROP_FRAMES, centers.shape)).clamp(min=0)
        indices = (starts[:, None] + torch.arange(CROP_FRAMES)).clamp(max=len(rows) - 1)
        crops = rows[indices].float()
        logits = network.compute_logits(perturb_features(crops[..., :-1]))
        optimizer.zero_grad()
        compute_loss(logits, crops[..., -1]).backward()
        optimizer.step()
        schedule.step()
    return network


def main() -> None:
    """Write the examples, unless WORK has them, and then the trained network."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--steps", type=int, default=6000)
    args = parser.parse_args()
    configure_process()
    rows_path = args.work / "examples.float16"
    if not rows_path.exists():
        with write_atomically(rows_path) as temporary, temporary.open("wb") as file:
            file.writelines(rows.astype(np.float16).tobytes() for rows in generate_rows(args.data))
    rows = torch.from_numpy(np.fromfile(rows_path, (np.float16, FRAME_SIZE + 1)))
    graph = trace_network(train_network(rows, args.steps), FRAME_SIZE, "probabilities")
    (args.work / ONNX_FILE).write_bytes(graph.SerializeToString())


if __name__ == "__main__":
    main()
