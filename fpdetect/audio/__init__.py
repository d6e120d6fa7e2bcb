"""Any recording as streamed 16 kHz blocks."""

from fpdetect.audio.blocks import Samples
from fpdetect.audio.decoders import SUFFIXES, probe_audio
from fpdetect.audio.durations import (
    count_channels,
    get_clip_duration,
    get_clip_extent,
    get_recording_duration,
)
from fpdetect.audio.errors import AudioLossError
from fpdetect.audio.levels import compute_frame_levels
from fpdetect.audio.links import LINKED_RECORDINGS, link_recordings
from fpdetect.audio.streaming import read, stream_clip

__all__ = [
    "LINKED_RECORDINGS",
    "SUFFIXES",
    "AudioLossError",
    "Samples",
    "compute_frame_levels",
    "count_channels",
    "get_clip_duration",
    "get_clip_extent",
    "get_recording_duration",
    "link_recordings",
    "probe_audio",
    "read",
    "stream_clip",
]
