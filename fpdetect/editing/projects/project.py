"""A timeline that refers to the source recording, independent of any file format."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from fpdetect.core.types import Span
from fpdetect.editing.media import MediaInfo
from fpdetect.editing.time_map import Edit, TimeMap
from fpdetect.utils.process import escape_control_characters

_TIMECODE_RATES = [
    *map(Fraction, (24, 25, 30, 48, 50, 60)),
    *(Fraction(1000 * rate, 1001) for rate in (24, 30, 60)),
]
_AUDIO_FRAME_RATE = 30
_MIN_ROOM_TONE_SECONDS = 0.06  # A shorter remainder is not worth a clip.


class Segment(NamedTuple):
    """An interval of the source at a position on the timeline, in seconds or in frames."""

    source_start: float
    source_end: float
    position: float

    @property
    def duration(self) -> float:
        """The length, in the unit of the fields."""
        return self.source_end - self.source_start


@dataclass(frozen=True)
class Project:
    """A timeline.

    Attributes:
        media: The source.
        duration: Its length in seconds.
        picture: The segments of the video track, in time order.
        sound: The segments of the audio track, including room tone. A gap is silence.
        markers: Fillers to mark, on a timeline that is not cut.
    """

    media: MediaInfo
    duration: float
    picture: Sequence[Segment]
    sound: Sequence[Segment]
    markers: Sequence[Span] = ()

    @property
    def name(self) -> str:
        """The source's file name, with no control characters."""
        return escape_control_characters(self.media.path.name)

    @property
    def frame_rate(self) -> Fraction:
        """The timeline's frame rate."""
        return get_timeline_rate(self.media)

    def to_frame(self, time: float) -> int:
        """Return the nearest frame boundary. Ties round up, whatever their rounding error."""
        return math.floor(time * self.frame_rate + 0.501)

    def to_frame_segments(self, segments: Sequence[Segment]) -> list[Segment]:
        """Convert `segments` to frames. Rounding each position avoids accumulated error."""
        converted = []
        for segment in segments:
            position = self.to_frame(segment.position)
            frame_count = self.to_frame(segment.position + segment.duration) - position
            source_start = self.to_frame(segment.source_start)
            if frame_count > 0:
                converted.append(Segment(source_start, source_start + frame_count, position))
        return converted


def get_timeline_rate(media: MediaInfo) -> Fraction:
    """Return the standard frame rate that is nearest to that of `media`."""
    rate = (media.video and media.video.frame_rate) or _AUDIO_FRAME_RATE
    return min(_TIMECODE_RATES, key=lambda standard_rate: abs(standard_rate - rate))


def get_marker_name(span: Span) -> str:
    """Return the text of a filler's marker."""
    return escape_control_characters(span.type or "filler")


def create_marker_project(media: MediaInfo, duration: float, spans: Sequence[Span]) -> Project:
    """Return the whole recording, with a marker on each of `spans`."""
    segments = [Segment(0.0, duration, 0.0)]
    return Project(media, duration, segments, segments, spans)


def create_cut_project(media: MediaInfo, edits: Sequence[Edit], time_map: TimeMap) -> Project:
    """Return the timeline that has the same times as the edited recording."""
    picture = [
        Segment(start, end, time_map.map_time(start))
        for start, end in time_map.get_kept_intervals()
    ]
    sound = []
    source_start = 0.0
    for edit in edits:
        removed_start, removed_end = edit.removed
        has_room_tone = removed_start - edit.start >= _MIN_ROOM_TONE_SECONDS
        if removed_start == removed_end:
            has_room_tone = True
        source_end = edit.start if has_room_tone else removed_start
        sound.append(Segment(source_start, source_end, time_map.map_time(source_start)))
        if has_room_tone and edit.room_tone:
            tone_start, tone_end = edit.room_tone
            for index in range(math.ceil((removed_start - edit.start) / (tone_end - tone_start))):
                time = edit.start + index * (tone_end - tone_start)
                segment_end = min(tone_end, tone_start + removed_start - time)
                sound.append(Segment(tone_start, segment_end, time_map.map_time(time)))
        source_start = removed_end
    duration = time_map.source_duration
    sound.append(Segment(source_start, duration, time_map.map_time(source_start)))
    return Project(media, duration, picture, [item for item in sound if item.duration > 1e-6])
