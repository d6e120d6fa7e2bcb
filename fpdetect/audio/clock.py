"""The position of decoded audio on the clock that a player shows."""

from dataclasses import dataclass
from typing import NamedTuple

MAX_EXCESS_GAP_SECONDS = 2 * 3600
"""How much longer than its audio the gaps in a track's timestamps may be in total."""

_MAX_JITTER_SECONDS = 0.05
_MIN_DROPOUT_SECONDS = 0.5  # Opus sends a packet every 0.4 s even in a pause.
_MIN_RESTART_SECONDS = 0.5


class Gap(NamedTuple):
    """Silence that keeps later audio at its time. `is_lost` is false for a late start or pause."""

    sample_count: int
    is_lost: bool


@dataclass(slots=True)
class TrackClock:
    """Counts a track's samples, and compares the count with its timestamps.

    Attributes:
        rate: The current sampling rate in Hz, or 0 before the first frame.
        position: The index of the next sample, at `rate`.
        origin: The timestamp, in seconds, that corresponds to position 0.
        gap_seconds: The total length of the gaps so far.
        frame_samples: The sample count of the last frame.
        regular_duration: The duration of the last packet, in the stream's time base, if it decoded
            to exactly that long.
        junk_bytes: The bytes that could not be decoded since the last frame.
    """

    rate: int = 0
    position: int = 0
    origin: float = 0.0
    gap_seconds: float = 0.0
    frame_samples: int = 0
    regular_duration: int | None = None
    junk_bytes: int = 0

    @property
    def time(self) -> float:
        """The time of the next sample, in seconds."""
        return self.position / (self.rate or 1)

    @property
    def exceeds_gap_limit(self) -> bool:
        """Whether the gaps exceed the audio by more than `MAX_EXCESS_GAP_SECONDS`."""
        return 2 * self.gap_seconds - self.time > MAX_EXCESS_GAP_SECONDS

    def set_rate(self, rate: int) -> None:
        """Convert `position` to a new sampling rate."""
        self.position = round(self.time * rate)
        self.rate = rate

    def follow_timestamp(self, timestamp: float) -> Gap | None:
        """Advance to a frame's timestamp, and return the gap before it if there is one.

        Timestamps that jump back, as in joined broadcast streams, start a new origin.
        """
        seconds = timestamp - self.origin - self.position / self.rate
        is_first = not self.frame_samples
        if seconds < -_MIN_RESTART_SECONDS:
            self.origin += seconds
        elif seconds > _MAX_JITTER_SECONDS or (is_first and seconds > 0):
            is_dropout = seconds > _MIN_DROPOUT_SECONDS and not is_first
            return self.skip(round(seconds * self.rate), is_dropout or self.junk_bytes > 0)
        return None

    def skip(self, sample_count: int, is_lost: bool) -> Gap:
        """Advance by a gap, and return it."""
        self.position += sample_count
        self.gap_seconds += sample_count / self.rate
        return Gap(sample_count, is_lost)
