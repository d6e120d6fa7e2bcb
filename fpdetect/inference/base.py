"""Audio to spans, given a model that is already open.

Exported pipelines copy this module with its imports, so it must not import a runtime or the Hub.
"""

import itertools
import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from fpdetect.audio.durations import get_clip_duration
from fpdetect.audio.errors import AudioLossError
from fpdetect.audio.filterbank import Array
from fpdetect.audio.levels import LevelMeter
from fpdetect.audio.reader import DURATION_TOLERANCE_SECONDS, AudioReader
from fpdetect.audio.sources import Source, create_reader
from fpdetect.checkpoints.settings import Settings
from fpdetect.core.decoding import Decoding, decode_spans
from fpdetect.core.grid import SAMPLE_RATE
from fpdetect.core.types import Clip, Span
from fpdetect.errors import FpdetectError
from fpdetect.inference.channel_merging import LayeredFrames, score_channels
from fpdetect.inference.live import LiveStream
from fpdetect.inference.results import DetectionResult, create_prediction
from fpdetect.inference.window_scorer import WindowScorer
from fpdetect.utils.concurrency import limit_blas_threads, map_ordered, resolve_job_count

if TYPE_CHECKING:
    from fpdetect.inference.backends import Backend

Progress = Callable[[float], object]

_MAX_PENDING_WINDOWS = 4  # More would outrun the recording's decoder, and only cost memory.
_PENDING_CLIPS_PER_THREAD = 8
# With more channels than this, windows are shortened to bound memory.
_MAX_LONG_WINDOW_CHANNELS = 4
_SHORT_WINDOW_FRAMES = 1600

log = logging.getLogger(__name__)


class BaseDetector:
    """Finds events with one model. Several threads may share it.

    Args:
        backend: The model.
        settings: Its labels, features and decoding.
        screening_backend: The cheaper model that `settings.screen` applies to.
        jobs: The number of cores to use; None is all of them.

    Attributes:
        settings: The model's settings, with any options applied.
    """

    def __init__(
        self,
        backend: "Backend",
        settings: Settings,
        screening_backend: "Backend | None" = None,
        jobs: int | None = None,
    ) -> None:
        self.settings = settings
        self._scorer = WindowScorer(backend, settings, screening_backend)
        # A backend that computes in batches needs two of them in flight.
        min_pending = 2 * getattr(backend, "batch", 1) - 1
        self._thread_count = max(resolve_job_count(jobs), min_pending)
        self._pending_windows = max(min(self._thread_count, _MAX_PENDING_WINDOWS), min_pending)

    def __call__(
        self, source: Source, sampling_rate: int | None = None, *, channel: int | None = None
    ) -> list[Span]:
        """Detect the events in one recording.

        Args:
            source: A path, a `Clip`, an encoded file as bytes or a file object, a cell of a
                `datasets` audio column, Gradio's `(sampling_rate, samples)`, or samples: floats or
                integer PCM, with any channels along the shorter axis.
            sampling_rate: In Hz, for bare samples.
            channel: The only channel to analyze, counted from 1.

        Returns:
            The events in time order.

        Raises:
            FpdetectError: The audio is unreadable, or part of it is lost. `run` returns the events
                in the readable part of such a recording.
        """
        reader = create_reader(source, sampling_rate, channel)
        return self._score_intact(reader).decode(self.settings, reader.clip.time_range[0])

    def frames(
        self, source: Source, sampling_rate: int | None = None, *, channel: int | None = None
    ) -> Array:
        """Compute frame probabilities.

        Args:
            source: As for a call of the detector.
            sampling_rate: In Hz, for bare samples.
            channel: The only channel to analyze, counted from 1.

        Returns:
            A row for each 20 ms and a column for each of `settings.labels`. For distinct channels
            it is their maximum.

        Raises:
            FpdetectError: The audio is unreadable, or part of it is lost.
        """
        frames = self._score_intact(create_reader(source, sampling_rate, channel)).merge_layers()
        return frames[:, : len(self.settings.labels)]

    def decode(
        self, frames: Array, offset: float = 0.0, decoding: Decoding | None = None
    ) -> list[Span]:
        """Convert frame probabilities to events.

        Args:
            frames: From `frames`, or from a result of `run`.
            offset: The time of the first frame, in seconds.
            decoding: Replaces `settings.decoding`.

        Returns:
            The events in time order.
        """
        settings = self.settings
        decoding = decoding or settings.decoding
        return decode_spans(frames, settings.labels, decoding, offset, settings.types)

    def stream(self, sampling_rate: int) -> LiveStream:
        """Start detecting in audio that arrives in chunks.

        Args:
            sampling_rate: The rate of the samples that will be pushed, in Hz.

        Returns:
            A stream whose times count from its first sample.

        Raises:
            FpdetectError: The rate is unsupported, or the model is not a compact one.
        """
        return LiveStream(self._scorer, sampling_rate)

    def run(
        self, clips: Iterable[Clip], progress: Progress | None = None, keep_levels: bool = False
    ) -> Iterator[DetectionResult]:
        """Detect in many clips concurrently. A clip that fails does not stop the others.

        Args:
            clips: The inputs, which are consumed lazily.
            progress: Called with the seconds of audio that were read since the last call.
            keep_levels: Set each result's `levels`.

        Yields:
            A result for each clip, in order.
        """
        cancelled = threading.Event()

        def process_clip(clip: Clip) -> DetectionResult:
            meter = LevelMeter() if keep_levels else None

            def observe_block(samples: Array) -> None:
                if cancelled.is_set():
                    raise CancelledError
                if progress:
                    progress(samples.shape[1] / SAMPLE_RATE)
                if meter:
                    meter.add(samples)

            try:
                reader = AudioReader(clip)
                result = self._create_result(
                    reader, self._score(reader, window_pool, observe_block)
                )
            except FpdetectError as error:
                return DetectionResult(clip, self._scorer.create_zero_frames(0), error=error)
            return replace(result, levels=meter.get_levels()) if meter else result

        max_pending = _PENDING_CLIPS_PER_THREAD * self._thread_count
        with (
            limit_blas_threads(),
            ThreadPoolExecutor(self._thread_count) as window_pool,
            ThreadPoolExecutor(self._thread_count + 1) as reader_pool,
        ):
            try:
                yield from map_ordered(reader_pool, process_clip, clips, max_pending)
            finally:
                cancelled.set()

    def results(self, clips: Sequence[Clip]) -> Iterator[DetectionResult]:
        """`run` with a progress bar, for work that needs every clip.

        Args:
            clips: The inputs.

        Yields:
            A result for each clip, in order. Lost audio is logged as a warning.

        Raises:
            FpdetectError: A clip failed.
        """
        from fpdetect.utils.progress import create_audio_progress_bar

        with create_audio_progress_bar(sum(map(get_clip_duration, clips))) as bar:
            for result in self.run(clips, bar.update):
                if result.error:
                    raise result.error
                if result.loss:
                    log.warning("%s", result.loss)
                yield result

    def _score_intact(self, reader: AudioReader) -> LayeredFrames:
        with limit_blas_threads(), ThreadPoolExecutor(self._pending_windows) as pool:
            layers = self._score(reader, pool)
        reader.check_losses()
        return layers

    def _score(
        self,
        reader: AudioReader,
        pool: ThreadPoolExecutor,
        observe_block: Callable[[Array], None] | None = None,
    ) -> LayeredFrames:
        def transpose_block(samples: Array) -> Array:
            if observe_block:
                observe_block(samples)
            return samples.T

        parts = [LayeredFrames.from_frames(self._scorer.create_zero_frames(0))]
        with closing(reader.stream(mix=False, prefetch=self._thread_count > 1)) as blocks:
            first_block = next(blocks, None)
            if first_block is not None:
                windowing = self.settings.windowing
                if len(first_block) > _MAX_LONG_WINDOW_CHANNELS:
                    length = min(windowing.length, _SHORT_WINDOW_FRAMES)
                    windowing = replace(windowing, length=length)
                all_blocks = map(transpose_block, itertools.chain([first_block], blocks))
                windows = windowing.over_samples(all_blocks)
                score_window = partial(score_channels, self._scorer)
                parts += map_ordered(pool, score_window, windows, self._pending_windows + 1)
        return LayeredFrames.concatenate(parts)

    def _create_result(self, reader: AudioReader, layers: LayeredFrames) -> DetectionResult:
        clip = reader.clip
        lost = reader.get_lost_intervals()
        duration = round(max([reader.end_time, *(end for _, end in lost)]), 3)
        if clip.duration and duration > clip.duration + DURATION_TOLERANCE_SECONDS:
            log.warning(
                '%s: the audio reaches %g s, but its "duration" in the manifest is %g s',
                clip.name,
                duration,
                clip.duration,
            )
        elif clip.end and not clip.duration and clip.end > duration + DURATION_TOLERANCE_SECONDS:
            lost += ((duration, clip.end),)
        spans = tuple(layers.decode(self.settings, clip.time_range[0]))
        return DetectionResult(
            create_prediction(clip, spans, duration, lost),
            layers.merge_layers(),
            loss=AudioLossError.from_intervals(clip.name, lost) if lost else None,
        )
