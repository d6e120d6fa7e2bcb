"""NeMo manifests: JSON Lines with "audio_filepath", and a time range as "offset" and "duration".

NeMo ignores keys that it does not know, so spans and fields are stored as in fpdetect's manifest,
on the recording's clock.
"""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TextIO

from fpdetect.core.types import Clip, Row
from fpdetect.errors import FpdetectError
from fpdetect.formats.json_lines import format_record
from fpdetect.formats.records import drop_missing, parse_record, parse_seconds, to_record

_DURATION_TOLERANCE_SECONDS = 0.1


def is_nemo_record(record: Row) -> bool:
    """Return whether `record` is from a NeMo manifest."""
    return "audio_filepath" in record and "audio" not in record


def parse_nemo_record(record: Row, resolve_path: Callable[[str], Path]) -> Clip:
    """Convert a NeMo record, which is modified, to a clip.

    Raises:
        ValueError: A value is invalid.
    """
    audio = record.pop("audio_filepath")
    if not isinstance(audio, str) or not audio or "\0" in audio:
        raise ValueError('"audio_filepath" must be the path of one recording')
    for key in ("start", "end", "channel"):  # These mean nothing to NeMo, but would to fpdetect.
        if key in record:
            record[f"nemo_{key}"] = record.pop(key)
    offset = record.pop("offset", None)
    duration = record.pop("duration", None) or None  # NeMo reads 0 as "to the end".
    recording_duration = record.pop("recording_duration", None)
    start = None if offset is None else parse_seconds(offset, "offset")
    end = None
    if duration is not None:
        end = round((start or 0) + parse_seconds(duration, "duration"), 6)
        if start is None and not _is_longer_than(resolve_path(audio), end):
            recording_duration = end
            end = None
    if type(record.get("channel_selector")) is int:
        record["channel"] = record.pop("channel_selector") + 1
    if record.get("text") == "":
        del record["text"]
    record.update(audio=audio, duration=recording_duration, start=start, end=end)
    return parse_record(record, resolve_path)


def dump_clips(clips: Iterable[Clip], file: TextIO, directory: Path | None) -> None:
    """Write a NeMo record for each clip. Paths are absolute, which every NeMo tool accepts."""
    from fpdetect.audio import get_clip_duration

    for clip in clips:
        record = to_record(clip, None)
        is_whole = clip.start is None and clip.end is None
        header = {
            "audio_filepath": record["audio"],
            "offset": None if is_whole else clip.time_range[0],
            "duration": round(get_clip_duration(clip), 6),
            "recording_duration": None if is_whole else clip.duration,
            "channel_selector": clip.channel and clip.channel - 1,
            "text": get_transcript(clip) or "",
        }
        for key in ("audio", "start", "end", "channel", *header):
            record.pop(key, None)
        file.write(format_record(drop_missing(header | record)) + "\n")


def get_transcript(clip: Clip) -> str | None:
    """Return the clip's `text` field, or else its words in `time_range`, joined by spaces."""
    if clip.fields.get("text") is not None:
        return str(clip.fields["text"])
    start, end = clip.time_range
    words = [word.text for word in clip.words or () if start <= (word.start + word.end) / 2 < end]
    return " ".join(words) or None


def _is_longer_than(recording: Path, seconds: float) -> bool:
    """Without an offset, "duration" is either the whole recording or its first segment."""
    from fpdetect.audio import probe_audio

    try:
        info = probe_audio(recording)
    except FpdetectError:
        return False
    return info.exact and (info.duration or 0) > seconds + _DURATION_TOLERANCE_SECONDS
