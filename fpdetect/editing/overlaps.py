"""Finding the fillers during which another speaker talks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fpdetect.audio import Samples, count_channels, get_clip_duration
from fpdetect.audio.channels import is_same_sound
from fpdetect.audio.levels import LevelMeter
from fpdetect.audio.reader import AudioReader
from fpdetect.core.grid import HOP, SAMPLE_RATE
from fpdetect.core.intervals import IntervalIndex
from fpdetect.core.types import Clip, Span
from fpdetect.corpus.speakers import SpeakerResolver
from fpdetect.editing.levels import to_decibels
from fpdetect.editing.sample_buffer import SampleBuffer
from fpdetect.utils.progress import create_audio_progress_bar

MIN_OVERLAP_SECONDS = 0.06

# Two speakers who bleed into each other's microphones at -14 dB already correlate at 0.4.
_MIN_COPY_CORRELATION = 0.6
_MIN_SPEECH_ABOVE_FLOOR_DB = 15.0
_MAX_SPEECH_BELOW_PEAK_DB = 20.0


@dataclass(frozen=True)
class RecordingScan:
    """What one pass over a recording measures.

    Attributes:
        levels: The level of each 20 ms frame in dB, in the channel where it is highest.
        duration: The length of the audio in seconds.
        overlapped: The spans during which another channel holds a different, loud sound.
    """

    levels: Samples
    duration: float
    overlapped: set[Span]


def find_annotated_overlaps(clips: Sequence[Clip], spans: Sequence[Span]) -> set[Span]:
    """Return the `spans` that overlap a word, turn or event of another speaker in `clips`.

    A speaker's turns count only if that speaker has no timed words, since turns include pauses.
    """
    speech = []
    for clip in clips:
        resolver = SpeakerResolver(clip)
        words = [(word.start, word.end, resolver.find_speaker(word)) for word in clip.words or ()]
        transcribed_speakers = {speaker for _, _, speaker in words}
        speech += words
        speech += [turn for turn in clip.turns if turn.speaker not in transcribed_speakers]
    index = IntervalIndex([*speech, *((span.start, span.end, span.speaker) for span in spans)])
    return {
        span
        for span in spans
        for start, end, speaker in index.find_overlapping(span.start, span.end)
        if span.speaker
        and speaker not in (None, span.speaker)
        and min(end, span.end) - max(start, span.start) >= MIN_OVERLAP_SECONDS
    }


def scan_recording(path: Path, spans: Sequence[Span]) -> RecordingScan:
    """Measure a recording's levels, and compare its channels during each of `spans`.

    Args:
        path: The recording.
        spans: The fillers, in time order.

    Raises:
        FpdetectError: The audio is unreadable, or part of it is lost.
    """
    clip = Clip(path)
    reader = AudioReader(clip)
    meters = [LevelMeter() for _ in range(count_channels(clip))]

    def measure_blocks() -> Iterator[Samples]:
        with create_audio_progress_bar(get_clip_duration(clip), "measuring") as bar:
            for samples in reader.stream(mix=False):
                for index, meter in enumerate(meters):
                    meter.add(samples[index : index + 1])
                bar.update(samples.shape[1] / SAMPLE_RATE)
                yield samples.T

    blocks = measure_blocks()
    buffer = SampleBuffer(blocks, len(meters))
    candidates = []
    for span in spans if len(meters) > 1 else ():
        start_index = round(span.start * SAMPLE_RATE)
        buffer.discard_before(start_index)
        excerpt = buffer.read(start_index, round(span.end * SAMPLE_RATE)).T
        candidates += [(span, channel) for channel in _find_distinct_channels(excerpt)]
    for _ in blocks:
        pass
    reader.check_losses()
    levels = to_decibels(np.stack([meter.get_levels() for meter in meters]))
    overlapped = _select_speech(candidates, levels) if levels.size else set()
    return RecordingScan(levels.max(axis=0), reader.end_time, overlapped)


def _find_distinct_channels(excerpt: Samples) -> list[int]:
    """Return the channels that hold another sound than the loudest one does."""
    if excerpt.shape[1] < HOP:
        return []
    loudest = excerpt.var(axis=1).argmax()
    return [
        channel
        for channel, samples in enumerate(excerpt)
        if channel != loudest
        and not is_same_sound(excerpt[loudest], samples, _MIN_COPY_CORRELATION)
    ]


def _select_speech(candidates: Sequence[tuple[Span, int]], levels: Samples) -> set[Span]:
    """Return each span during which the paired channel is at its own speech level."""
    floors, peaks = np.percentile(levels, (10, 99), axis=1)
    thresholds = np.maximum(floors + _MIN_SPEECH_ABOVE_FLOOR_DB, peaks - _MAX_SPEECH_BELOW_PEAK_DB)
    frame_rate = SAMPLE_RATE / HOP
    overlapped = set()
    for span, channel in candidates:
        frames = levels[channel, round(span.start * frame_rate) : round(span.end * frame_rate)]
        if (frames > thresholds[channel]).sum() >= round(MIN_OVERLAP_SECONDS * frame_rate):
            overlapped.add(span)
    return overlapped
