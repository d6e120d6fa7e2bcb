"""Scoring the distinct channels of a window, so that one sound on several of them is one event."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fpdetect.audio.channels import group_channels, is_same_sound, mix_channels
from fpdetect.audio.filterbank import Array
from fpdetect.checkpoints.settings import Settings
from fpdetect.core import grid
from fpdetect.core.decoding import Decoding, decode_spans
from fpdetect.core.types import Span
from fpdetect.core.windowing import Window
from fpdetect.inference.window_scorer import WindowScorer


@dataclass(frozen=True)
class LayeredFrames:
    """Frame probabilities in layers. A layer after the first holds sounds that overlap another.

    Attributes:
        probabilities: Shaped `(layers, frames, columns)`.
        channels: For the frames of events, the channel in which the event is strongest, counted
            from 1. It is shaped `(layers, frames)`.
        has_distinct_channels: False if all channels were near copies.
    """

    probabilities: Array
    channels: NDArray[np.uint8]
    has_distinct_channels: bool = False

    @classmethod
    def from_frames(cls, frames: Array) -> "LayeredFrames":
        """Wrap the probabilities of one signal."""
        return cls(frames[None], np.zeros((1, len(frames)), np.uint8))

    @classmethod
    def concatenate(cls, parts: Sequence["LayeredFrames"]) -> "LayeredFrames":
        """Join consecutive parts, of which there is at least one."""
        layer_count = max(len(part.channels) for part in parts)
        shape = (layer_count, sum(part.channels.shape[1] for part in parts))
        probabilities = np.zeros((*shape, parts[0].probabilities.shape[2]), np.float32)
        channels = np.zeros(shape, np.uint8)
        start_frame = 0
        for part in parts:
            end_frame = start_frame + part.channels.shape[1]
            probabilities[: len(part.channels), start_frame:end_frame] = part.probabilities
            channels[: len(part.channels), start_frame:end_frame] = part.channels
            start_frame = end_frame
        return cls(probabilities, channels, any(part.has_distinct_channels for part in parts))

    def merge_layers(self) -> Array:
        """Return the largest probability of any layer, shaped `(frames, columns)`."""
        merged: Array = self.probabilities.max(axis=0)
        return merged

    def decode(self, settings: Settings, offset: float) -> list[Span]:
        """Return the events of all layers in time order. The first frame is at `offset` seconds."""
        spans = []
        for frames, channels in zip(self.probabilities, self.channels, strict=True):
            for span in decode_spans(
                frames, settings.labels, settings.decoding, offset, settings.types
            ):
                if self.has_distinct_channels:
                    event = slice(*grid.get_frame_range(span.start - offset, span.end - offset))
                    span = replace(span, channel=int(np.bincount(channels[event]).argmax()))
                spans.append(span)
        return sorted(spans, key=lambda span: (span.start, span.channel or 0))


def score_channels(scorer: WindowScorer, window: Window) -> LayeredFrames:
    """Score a window whose data is shaped `(samples, channels)`.

    Each group of near copies is mixed and costs one pass of the model.
    """
    samples = window.data.T
    groups = group_channels(samples) if len(samples) > 1 else []
    if not groups:
        return LayeredFrames.from_frames(scorer(Window(mix_channels(samples[:1]), window.keep)))
    has_distinct_channels = len(groups[0]) < len(samples)
    signals = [
        mix_channels(samples[group] if has_distinct_channels else samples) for group in groups
    ]
    frames = np.stack([scorer(Window(signal, window.keep)) for signal in signals])
    probabilities = np.zeros_like(frames)
    probabilities[0] = frames.max(axis=0)
    channels = np.zeros(frames.shape[:2], np.uint8)
    layer_count = 1
    decoding = scorer.settings.decoding
    active_mask = frames.max(axis=2) > decoding.threshold
    for start_frame, end_frame in _find_joint_runs(active_mask, decoding):
        run = slice(start_frame, end_frame)
        first_sample = (window.keep.start + start_frame) * grid.HOP
        excerpt = slice(first_sample, first_sample + (end_frame - start_frame) * grid.HOP)
        powers = samples[:, excerpt].var(axis=1)
        strongest_channels = [group[powers[group].argmax()] for group in groups]
        sounds = _find_sounds(
            [signal[excerpt] for signal in signals],
            powers[strongest_channels],
            active_mask[:, run],
        )
        for layer, (strongest_group, scored_group) in enumerate(sounds):
            probabilities[layer, run] = frames[scored_group, run]
            channels[layer, run] = strongest_channels[strongest_group] + 1
        layer_count = max(layer_count, len(sounds))
    return LayeredFrames(
        probabilities[:layer_count].copy(), channels[:layer_count].copy(), has_distinct_channels
    )


def _find_joint_runs(active_mask: NDArray[np.bool_], decoding: Decoding) -> list[list[int]]:
    """Return the frame ranges in which any signal is active, joined as decoding would join them."""
    max_gap_frames = grid.seconds_to_frames_floor(decoding.max_gap)
    runs: list[list[int]] = []
    for start_frame, end_frame in grid.find_runs(active_mask.max(axis=0)).tolist():
        if runs and start_frame - runs[-1][1] <= max_gap_frames:
            runs[-1][1] = end_frame
        else:
            runs.append([start_frame, end_frame])
    return runs


def _find_sounds(
    signals: list[Array], powers: Array, active_mask: NDArray[np.bool_]
) -> list[tuple[int, int]]:
    """Cluster the detections of one run by the sound that caused them.

    Args:
        signals: The samples of each group of channels during the run.
        powers: The power of each group.
        active_mask: The frames in which each group is above the threshold.

    Returns:
        For each sound, the group in which it is strongest and the group whose probabilities to use.
    """
    by_power = np.argsort(-powers, kind="stable").tolist()
    frame_counts = active_mask.sum(axis=1)
    sources: dict[int, int] = {}
    members: dict[int, list[int]] = {}
    for rank, group in enumerate(by_power):
        if not frame_counts[group]:
            continue
        active_frames = np.flatnonzero(active_mask[group])
        event = slice(active_frames[0] * grid.HOP, (active_frames[-1] + 1) * grid.HOP)
        sources[group] = group
        for stronger in by_power[:rank]:
            if is_same_sound(signals[stronger][event], signals[group][event]):
                sources[group] = sources.get(stronger, stronger)
                break
        members.setdefault(sources[group], []).append(group)
    sounds = []
    for source, groups in members.items():
        # The strongest copy has the best boundaries, unless the model all but missed it there.
        longest_count = frame_counts[groups].max()
        scored_group = next(group for group in groups if 2 * frame_counts[group] > longest_count)
        sounds.append((source, scored_group))
    return sounds
