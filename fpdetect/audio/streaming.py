"""A clip's samples as 16 kHz mono."""

from collections.abc import Iterator

import numpy as np

from fpdetect.audio.blocks import Samples
from fpdetect.audio.reader import AudioReader
from fpdetect.core.types import Clip


def stream_clip(clip: Clip) -> Iterator[Samples]:
    """Yield a clip's samples as 16 kHz mono blocks: its channel, or the mix of all channels.

    A hole that `clip.ignore` covers is silence, and a lost end that it covers is left out.

    Raises:
        AudioLossError: After the last block, if audio was lost outside `clip.ignore`.
        FpdetectError: The audio is unreadable, or lacks the clip's channel or time range.
    """
    reader = AudioReader(clip)
    for samples in reader.stream():
        yield samples[0]
    reader.check_losses()


def read(clip: Clip) -> Samples:
    """Return all of a clip's samples as 16 kHz mono.

    Args:
        clip: A recording, or a time range or a channel of one.

    Returns:
        A vector of floats, with full scale at 1.

    Raises:
        FpdetectError: The audio is unreadable, or part of it is lost outside `clip.ignore`.
    """
    return np.concatenate([np.zeros(0, np.float32), *stream_clip(clip)])
