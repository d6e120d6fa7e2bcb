"""What the two placement methods share: their result, and how a filler joins a neighbor."""

from dataclasses import dataclass

from fpdetect.core.types import Interval, Span
from fpdetect.errors import FpdetectError
from fpdetect.transcripts.document import Token
from fpdetect.transcripts.tracks import TrackEntry

MAX_DISTANCE_SECONDS = 5.0
"""A detection farther than this from any word is in a part that has not been transcribed."""


class TranscriptMismatchError(FpdetectError):
    """A transcript does not fit its audio. The message is the evidence."""


@dataclass(frozen=True)
class InsertionCounts:
    """What became of the detected filled pauses. Counts add up over transcripts.

    Attributes:
        inserted: Written into the transcript.
        already_written: Already in the transcript.
        skipped: Left out, since they coincide with a word or are outside the transcribed speech.
    """

    inserted: int = 0
    already_written: int = 0
    skipped: int = 0

    def __add__(self, other: "InsertionCounts") -> "InsertionCounts":
        return InsertionCounts(
            self.inserted + other.inserted,
            self.already_written + other.already_written,
            self.skipped + other.skipped,
        )


def measure_distance(event: Span, interval: Interval) -> float:
    """Return the seconds between `event` and `interval`, or 0 if they overlap."""
    return max(interval[0] - event.end, event.start - interval[1], 0.0)


def attach_filler(
    filler: Token, previous: TrackEntry | None, following: TrackEntry | None
) -> TrackEntry:
    """Attach `filler` to the nearer of its two neighbors, and return that neighbor.

    This decides the filler's segment and speaker when the neighbors differ in them. The fillers
    of a gap must be attached in time order.
    """
    start, end = filler.get_interval()
    if following and (
        previous is None
        or following.token.fillers_before
        or following.start - end <= start - previous.end
    ):
        following.token.fillers_before += (filler,)
        return following
    assert previous is not None
    previous.token.fillers_after += (filler,)
    return previous
