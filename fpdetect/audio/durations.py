"""The length of recordings and clips."""

import math
from contextlib import suppress
from pathlib import Path

from fpdetect.audio.decoders import open_decoder, probe_audio
from fpdetect.audio.errors import NoAudioTrackError
from fpdetect.audio.links import get_clip_recordings
from fpdetect.audio.reader import AudioReader
from fpdetect.core.grid import SAMPLE_RATE, count_frames
from fpdetect.core.types import Clip
from fpdetect.errors import FpdetectError


def get_recording_duration(path: Path) -> float:
    """Return a recording's length in seconds, from its header or else by counting its samples.

    A lost end is included if the header gives its length.

    Raises:
        FpdetectError: The file is unreadable or not audio.
    """
    info = probe_audio(path)
    if info.duration is not None and info.exact:
        return round(info.duration, 3)
    end_times = [0.0]
    with open_decoder(path) as decoder:
        for track_index in range(len(info.track_channels)):
            blocks = decoder.decode(track_index, math.inf, lambda _, end: end_times.append(end))
            end_times.append(max((block.end_time for block in blocks), default=0.0))
    return round(max(end_times), 3)


def get_clip_duration(clip: Clip, default: float | None = None, *, probe: bool = True) -> float:
    """Return a clip's length in seconds. The recording is opened only if the clip omits it.

    Args:
        clip: The clip.
        default: Returned instead of raising when the length cannot be determined.
        probe: Whether the recording may be opened.

    Raises:
        FpdetectError: The length cannot be determined and `default` is None.
    """
    start, end = clip.time_range
    if clip.duration:
        end = min(end, clip.duration)
    elif clip.end is None:
        try:
            if not probe:
                raise FpdetectError(f'{clip.name}: the record has no "duration" or "end"')
            end = get_recording_duration(clip.audio)
        except FpdetectError:
            if default is None:
                raise
            return default
    return max(end - start, 0.0)


def get_clip_extent(clip: Clip) -> tuple[float, int]:
    """Return a clip's length in seconds and in frames.

    If the recording exists its samples are counted, since a duration that is rounded or comes from
    a header can be off by a frame.

    Raises:
        FpdetectError: The length cannot be determined.
    """
    if clip.audio.exists() or (clip.duration is None and clip.end is None):
        reader = AudioReader(clip)
        sample_count = sum(samples.shape[1] for samples in reader.stream())
        reader.check_losses()
    else:
        sample_count = round(get_clip_duration(clip) * SAMPLE_RATE)
    return sample_count / SAMPLE_RATE, count_frames(sample_count)


def count_channels(clip: Clip) -> int:
    """Return the number of channels in all tracks of all of a clip's recordings.

    Raises:
        FpdetectError: A recording is unreadable, or none has an audio track.
    """
    channel_count = 0
    for path, _ in get_clip_recordings(clip):
        with suppress(NoAudioTrackError):
            channel_count += probe_audio(path).channels
    return channel_count or probe_audio(clip.audio).channels
