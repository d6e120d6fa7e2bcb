"""Audio errors that callers handle separately."""

from collections.abc import Sequence

from fpdetect.core.types import Interval
from fpdetect.errors import FpdetectError

_MAX_LISTED_INTERVALS = 3


class NoAudioTrackError(FpdetectError):
    """The file is valid, but has only video or other streams."""


class AudioLossError(FpdetectError):
    """Part of a recording is missing or cannot be decoded."""

    @classmethod
    def from_intervals(cls, name: str, intervals: Sequence[Interval]) -> "AudioLossError":
        """Describe the lost `intervals` of the recording `name`."""
        total_seconds = sum(end - start for start, end in intervals)
        listed = [f"{start:.2f}-{end:.2f} s" for start, end in intervals[:_MAX_LISTED_INTERVALS]]
        if len(intervals) > len(listed):
            listed.append(f"and {len(intervals) - len(listed)} more")
        return cls(
            f"{name}: {total_seconds:.2f} s of audio are lost ({', '.join(listed)}); "
            "the file is damaged or cut short"
        )
