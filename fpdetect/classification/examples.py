"""The input of a head for each segment of a clip."""

from collections.abc import Iterator, Mapping

import numpy as np

from fpdetect import audio
from fpdetect.audio import spectrogram
from fpdetect.classification import tokens
from fpdetect.classification.segments import (
    MAX_UTTERANCE_SECONDS,
    STEP_SECONDS,
    TOLERANCE_SECONDS,
    get_segment_source_duration,
    list_segments,
)
from fpdetect.core.types import Clip

Example = dict[str, np.ndarray]
"""The arguments of a head's `forward` for one segment, without the batch dimension."""


def iterate_text_examples(
    clip: Clip, vocabulary: Mapping[str, int], excluded_pattern: str
) -> Iterator[Example]:
    """Yield the token sequences of each segment.

    Args:
        clip: A clip with words.
        vocabulary: The head's token ids.
        excluded_pattern: Matches the filler words, which are removed.

    Raises:
        FpdetectError: The clip has no words.
    """
    words = tokens.get_required_words(clip, excluded_pattern)
    clip_start = clip.time_range[0]
    clip_end = clip_start + get_segment_source_duration(clip)
    for start, end in list_segments(clip_start, clip_end, MAX_UTTERANCE_SECONDS):
        yield tokens.encode_words(words, start, end, vocabulary)


def iterate_audio_examples(clip: Clip) -> Iterator[Example]:
    """Yield the spectrogram of each segment of `list_segments`, in constant memory.

    Raises:
        FpdetectError: The audio cannot be read.
    """
    segment_rows = spectrogram.FRAMES
    step_rows = round(STEP_SECONDS * spectrogram.RATE)
    tolerance_rows = round(TOLERANCE_SECONDS * spectrogram.RATE)
    buffer = np.zeros((0, spectrogram.SPECTROGRAM_BANDS), np.float32)
    next_index = 0
    for rows in spectrogram.compute_spectrogram(audio.stream_clip(clip)):
        buffer = np.concatenate([buffer, rows])
        while next_index + segment_rows + tolerance_rows < len(buffer):
            yield {"spectrogram": buffer[next_index : next_index + segment_rows]}
            next_index += step_rows
        consumed_count = max(0, min(next_index, len(buffer) - segment_rows))
        buffer = buffer[consumed_count:]
        next_index -= consumed_count
    yield {"spectrogram": spectrogram.pad_spectrogram(buffer[-segment_rows:])}
