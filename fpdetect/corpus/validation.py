"""Times that lie past the end of their recording."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from fpdetect import audio
from fpdetect.core.types import Clip, Span
from fpdetect.errors import FpdetectError

END_TOLERANCE_SECONDS = 0.5
"""How far a span that starts inside a recording may extend past its end."""
BOUNDARY_TOLERANCE_SECONDS = 0.002
"""The difference up to which two times are equal. ELAN rounds to milliseconds."""

log = logging.getLogger(__name__)


def is_past_end(span: Span, duration: float) -> bool:
    """Return whether `span` lies past the end of a recording of `duration` seconds."""
    starts_late = span.start > duration + BOUNDARY_TOLERANCE_SECONDS
    return starts_late or span.end > duration + END_TOLERANCE_SECONDS


def check_times(clips: Iterable[Clip], name: str) -> None:
    """Check that every span and time range lies inside its recording.

    The recording is opened only for a clip that has no `duration`. If it is missing too, the clip
    is not checked.

    Args:
        clips: The clips to check.
        name: Where they came from, for the error message.

    Raises:
        FpdetectError: A time is past the end, as when times are in milliseconds.
    """
    durations: dict[Path, float | None] = {}
    for clip in clips:
        duration = _get_duration(clip, durations)
        if duration is None:
            continue
        if clip.start and clip.start > duration:
            raise FpdetectError(
                f"{name}: {clip.name} starts past the end of the recording at {duration:g} s"
            )
        late_spans = [span for span in clip.spans or () if is_past_end(span, duration)]
        if late_spans:
            raise FpdetectError(f"{name}: {_describe_late_spans(clip, late_spans, duration)}")


def drop_late_spans(clips: Iterable[Clip], name: str) -> list[Clip]:
    """Remove the spans that `check_times` refuses, with a warning for each affected clip.

    Args:
        clips: The clips to filter.
        name: Where they came from, for the warning.

    Returns:
        A clip for each of `clips`.
    """
    durations: dict[Path, float | None] = {}
    valid_clips = []
    for clip in clips:
        duration = _get_duration(clip, durations)
        if duration is not None and clip.spans:
            late_spans = [span for span in clip.spans if is_past_end(span, duration)]
            if late_spans:
                log.warning(
                    "%s: left out: %s", name, _describe_late_spans(clip, late_spans, duration)
                )
                spans = tuple(span for span in clip.spans if not is_past_end(span, duration))
                clip = replace(clip, spans=spans)
        valid_clips.append(clip)
    return valid_clips


def _get_duration(clip: Clip, durations: dict[Path, float | None]) -> float | None:
    if clip.duration is not None or not (clip.spans or clip.start):
        return clip.duration
    if clip.audio not in durations:
        exists = clip.audio.is_file()
        durations[clip.audio] = audio.get_recording_duration(clip.audio) if exists else None
    return durations[clip.audio]


def _describe_late_spans(clip: Clip, late_spans: Sequence[Span], duration: float) -> str:
    spans = clip.spans or ()
    span = late_spans[0]
    hint = "check that it is the right recording"
    if 2 * len(late_spans) > len(spans) and all(
        other.duration >= 10 and other.end / 1000 <= duration for other in late_spans
    ):
        hint = "times must be in seconds, and these look like milliseconds"
    return (
        f"{clip.audio} has {len(late_spans)} of {len(spans)} spans past the end of the recording "
        f"at {duration:g} s, the first at {span.start:g}-{span.end:g} s; {hint}"
    )
