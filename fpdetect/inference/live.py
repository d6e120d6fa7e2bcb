"""Detection in audio that is still arriving.

The newest frames have little right context, so their probabilities are provisional, and each step
scores them again. An event is final once `_LOOKAHEAD_FRAMES` follow its end. Steps are short while
an event may be open, for latency, and long otherwise, to save CPU time.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from fpdetect.audio.channels import group_channels, is_same_sound
from fpdetect.audio.filterbank import Array, RollingNormalizer, compute_mel_energies
from fpdetect.audio.resampling import LiveResampler, check_sampling_rate
from fpdetect.audio.sources import scale_pcm, to_sample_array
from fpdetect.core import grid
from fpdetect.core.decoding import decode_spans
from fpdetect.core.types import Span
from fpdetect.errors import FpdetectError
from fpdetect.inference.window_scorer import WindowScorer, align_frame
from fpdetect.utils.concurrency import limit_blas_threads

MAX_LIVE_CHANNELS = 8

_LOOKAHEAD_FRAMES = 16
_CANDIDATE_STEP_FRAMES = 4
_IDLE_STEP_FRAMES = 16
_CANDIDATE_FRACTION = 0.3
"""A probability above this fraction of the threshold may become an event when it is rescored."""
_MAX_RESCORED_FRAMES = 48
_LEFT_CONTEXT_FRAMES = 24
_HISTORY_SAMPLES = 4 * grid.SAMPLE_RATE


class LiveStream:
    """Takes samples in chunks of any size, and returns each event soon after it has ended.

    `Detector.stream` creates one. It is for one thread, and its memory is constant.

    Args:
        scorer: The model.
        sampling_rate: The rate of the samples that will be pushed, in Hz.

    Raises:
        FpdetectError: The rate is unsupported, or the model is not a compact one.
    """

    def __init__(self, scorer: WindowScorer, sampling_rate: int) -> None:
        if not scorer.settings.is_compact:
            raise FpdetectError(
                "live detection needs a compact model, such as the default; this one has "
                f'"{scorer.settings.features}" features'
            )
        check_sampling_rate(sampling_rate, "`sampling_rate`")
        self._scorer = scorer
        self._resampler = LiveResampler(int(sampling_rate))
        self._channels: list[_LiveChannel] = []
        self._pending = np.zeros((0, 0), np.float32)
        self._history = self._pending
        self._consumed_count = 0
        self._last_event_ends: dict[tuple[int, str], float] = {}
        self._is_flushed = False

    def push(self, samples: ArrayLike) -> list[Span]:
        """Add samples.

        Args:
            samples: Floats or integer PCM, as a vector or shaped `(samples, channels)`.

        Returns:
            The events that have ended since the last call, with times from the first sample.

        Raises:
            FpdetectError: `samples` is not audio or has another channel count than before, or the
                stream has been flushed.
        """
        if self._is_flushed:
            raise FpdetectError("the stream has been flushed; start another with detector.stream")
        array = _to_float_array(samples)
        if not len(array):
            return []
        if not self._channels:
            self._channels = [_LiveChannel(self._scorer) for _ in range(array.shape[1])]
            self._pending = np.zeros((array.shape[1], 0), np.float32)
            self._history = self._pending
        if array.shape[1] != len(self._channels):
            raise FpdetectError(
                f"samples: expected {len(self._channels)} channel(s) as in the first chunk, "
                f"got shape {array.shape}"
            )
        return self._process(self._resampler.resample(array))

    def flush(self) -> list[Span]:
        """End the stream.

        Returns:
            The events that `push` has not returned.
        """
        was_open = bool(self._channels) and not self._is_flushed
        self._is_flushed = True
        if not was_open:
            return []
        spans = self._process(self._resampler.flush())
        return spans + self._advance(self._pending.shape[1], is_last=True)

    def _process(self, samples: Array) -> list[Span]:
        self._pending = np.concatenate([self._pending, samples.T], axis=1)
        spans: list[Span] = []
        while self._pending.shape[1] >= self._get_step_samples() + grid.OVERHANG:
            spans += self._advance(self._get_step_samples(), is_last=False)
        return spans

    def _get_step_samples(self) -> int:
        has_candidate = any(channel.has_candidate for channel in self._channels)
        return grid.HOP * (_CANDIDATE_STEP_FRAMES if has_candidate else _IDLE_STEP_FRAMES)

    def _advance(self, sample_count: int, is_last: bool) -> list[Span]:
        """Consume `sample_count` pending samples, and return the events that have ended."""
        samples = np.ascontiguousarray(self._pending[:, : sample_count + grid.OVERHANG])
        self._pending = self._pending[:, sample_count:]
        self._consumed_count += sample_count
        groups = [[0]]
        if len(samples) > 1:
            history = np.concatenate([self._history, samples[:, :sample_count]], axis=1)
            self._history = history[:, -_HISTORY_SAMPLES:]
            groups = group_channels(self._history)
        scored_indices = {group[0] for group in groups}
        spans = []
        with limit_blas_threads():
            for index, channel in enumerate(self._channels):
                for span in channel.advance(samples[index], index in scored_indices, is_last):
                    spans += [span] if len(samples) == 1 else self._merge_event(span, index, groups)
        return sorted(spans, key=lambda span: span.start)

    def _merge_event(self, span: Span, index: int, groups: list[list[int]]) -> list[Span]:
        """Attribute an event to the channel where it is strongest, unless it is a duplicate."""
        offset = self._consumed_count - self._history.shape[1]
        start_index = max(round(span.start * grid.SAMPLE_RATE) - offset, 0)
        end_index = max(round(span.end * grid.SAMPLE_RATE) - offset, grid.HOP)
        excerpt = self._history[:, start_index:end_index]
        for candidate in np.argsort(-excerpt.var(axis=1), kind="stable").tolist():
            if candidate == index or is_same_sound(excerpt[candidate], excerpt[index]):
                break
        if span.start < self._last_event_ends.get((candidate, span.label), 0.0):
            return []
        self._last_event_ends[candidate, span.label] = span.end
        are_copies = bool(groups) and len(groups[0]) == len(self._channels)
        return [span if are_copies else replace(span, channel=candidate + 1)]


class _LiveChannel:
    """The features, provisional probabilities and open events of one channel.

    Attributes:
        has_candidate: Whether the provisional probabilities may hold an event.
    """

    def __init__(self, scorer: WindowScorer) -> None:
        self.has_candidate = False
        self._scorer = scorer
        self._normalizer = RollingNormalizer()
        # After this many inactive frames, an event can no longer be merged with the next.
        self._closing_count = grid.seconds_to_frames_floor(scorer.settings.decoding.max_gap) + 1
        self._start_frame = 0
        self._final_count = 0
        self._frames = scorer.create_zero_frames(0)
        self._last_event_ends: dict[str, float] = {}

    def advance(self, samples: Array, run_model: bool, is_last: bool) -> list[Span]:
        """Add the frames of `samples`, rescore the recent ones, and return the ended events."""
        energies = compute_mel_energies(samples)
        self._normalizer.add(energies)
        self._frames = np.concatenate(
            [self._frames, self._scorer.create_zero_frames(len(energies))]
        )
        if not len(self._frames):
            return []
        previous_horizon = self._horizon
        previous_frames = self._frames[: self._final_count].copy()
        if run_model:
            self._rescore_frames()
        spans = self._find_ended_events(is_last)
        if any(span.end <= previous_horizon for span in spans):
            # Rescoring moved an event's end into frames that were final, so it would arrive late.
            self._frames[: len(previous_frames)] = previous_frames
            spans = self._find_ended_events(is_last)
        self._last_event_ends.update((span.label, span.end) for span in spans)
        self._discard_final_frames()
        return spans

    @property
    def _horizon(self) -> float:
        """The time up to which events are final."""
        return grid.frame_to_seconds(self._start_frame + self._final_count)

    def _rescore_frames(self) -> None:
        count = min(len(self._frames), _MAX_RESCORED_FRAMES)
        end_frame = self._start_frame + len(self._frames)
        offset = align_frame(end_frame - count - _LEFT_CONTEXT_FRAMES)
        features, non_silent_mask = self._normalizer.get_features(end_frame - offset)
        if non_silent_mask[-count:].any():
            frames = self._scorer.convert_classes(self._scorer.backend(features)[-count:])
            self._frames[-count:] = frames * non_silent_mask[-count:, None]

    def _find_ended_events(self, is_last: bool) -> list[Span]:
        """Advance the horizon, and return the events before it that have not been returned."""
        settings = self._scorer.settings
        lookahead = 0 if is_last else max(_LOOKAHEAD_FRAMES, self._closing_count)
        self._final_count = max(len(self._frames) - lookahead, 0)
        if not (self._frames[: self._final_count] > settings.decoding.threshold).any():
            return []
        offset = grid.frame_to_seconds(self._start_frame)
        spans = decode_spans(
            self._frames, settings.labels, settings.decoding, offset, settings.types
        )
        return [
            span
            for span in spans
            if self._last_event_ends.get(span.label, 0) <= span.start and span.end <= self._horizon
        ]

    def _discard_final_frames(self) -> None:
        """Discard up to an inactive frame that no event can span, which stays as a boundary."""
        threshold = self._scorer.settings.decoding.threshold
        active_mask = self._frames.max(axis=1) > threshold
        index = max(self._final_count - 1, 0)
        while index and active_mask[max(index + 1 - self._closing_count, 0) : index + 1].any():
            index -= 1
        self._start_frame += index
        self._final_count -= index
        self._frames = self._frames[index:]
        self.has_candidate = bool(self._frames.max() > _CANDIDATE_FRACTION * threshold)


def _to_float_array(samples: ArrayLike) -> Array:
    array = to_sample_array(samples)
    if not 0 < array.shape[1] <= MAX_LIVE_CHANNELS:
        raise FpdetectError(
            f"samples: expected a vector, or (samples, channels) with 1 to {MAX_LIVE_CHANNELS} "
            f"channels, got shape {array.shape}"
        )
    # Python's integers become 64-bit, and usually hold 16-bit samples. Extra gain has no effect.
    scaled = scale_pcm(array, 16 if array.itemsize == 8 else 8 * array.itemsize)
    if not np.isfinite(scaled).all():
        raise FpdetectError("samples: some samples are not finite numbers")
    return scaled
