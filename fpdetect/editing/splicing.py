"""Applying edits to a stream of samples. Arrays are shaped `(samples, channels)`."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from fpdetect.editing.levels import CONTEXT_SECONDS
from fpdetect.editing.sample_buffer import SampleBuffer
from fpdetect.editing.time_map import CROSSFADE_SECONDS, Edit, TimeMap

Block = NDArray[np.float64]
"""Double precision holds every PCM format exactly, up to 32-bit integers."""

BLOCK_SAMPLES = 8192


def splice_samples(
    buffer: SampleBuffer, rate: int, edits: Sequence[Edit], time_map: TimeMap
) -> Iterator[Block]:
    """Yield the edited track in blocks of at most `BLOCK_SAMPLES`.

    Args:
        buffer: The source track.
        rate: Its sampling rate in Hz.
        edits: The edits in time order.
        time_map: Their time map. Each edit ends within a sample of its mapped time.
    """
    history_samples = round((CONTEXT_SECONDS + 1) * rate)
    position = 0
    removed_count = 0

    def copy_until(end_index: int | None) -> Iterator[Block]:
        nonlocal position
        while end_index is None or position < end_index:
            buffer.discard_before(position - history_samples)
            block_end = position + BLOCK_SAMPLES
            block = buffer.read(
                position, block_end if end_index is None else min(block_end, end_index)
            )
            if not len(block):
                return
            position += len(block)
            yield block

    for edit in edits:
        start_index = round(edit.start * rate)
        end_index = round(edit.end * rate)
        yield from copy_until(start_index)
        source = buffer.read(start_index, end_index)
        total_removed = round((edit.end - time_map.map_time(edit.end)) * rate)
        output_count = end_index - start_index - (total_removed - removed_count)
        tone_start, tone_end = edit.room_tone or (0.0, 0.0)
        room_tone = buffer.read(round(tone_start * rate), round(tone_end * rate))
        # A track that is shorter than the others may end inside the edit.
        replacement = _create_replacement(source, room_tone, min(output_count, len(source)), rate)
        for offset in range(0, len(replacement), BLOCK_SAMPLES):
            yield replacement[offset : offset + BLOCK_SAMPLES]
        position = end_index
        removed_count = total_removed
    yield from copy_until(None)


def _create_replacement(source: Block, room_tone: Block, sample_count: int, rate: int) -> Block:
    """Fade from the start of `source`, through room tone, to its end, at constant power."""
    fade_count = min(round(CROSSFADE_SECONDS * rate), sample_count)
    fade_in = np.sin(np.pi / 2 * (np.arange(fade_count)[:, None] + 0.5) / max(fade_count, 1))
    head = slice(0, fade_count)
    tail = slice(sample_count - fade_count, sample_count)
    replacement = np.zeros((sample_count, source.shape[1]))
    if len(room_tone):
        tone_power = np.ones((sample_count, 1))
        tone_power[head] -= fade_in[::-1] ** 2
        tone_power[tail] -= fade_in**2
        # Reflection repeats the room tone with no discontinuity.
        padding = max(sample_count - len(room_tone), 0)
        repeated = np.pad(room_tone, ((0, padding), (0, 0)), "reflect")[:sample_count]
        replacement += repeated * np.sqrt(np.maximum(tone_power, 0))
    replacement[head] += source[:fade_count] * fade_in[::-1]
    replacement[tail] += source[len(source) - fade_count :] * fade_in
    return replacement
