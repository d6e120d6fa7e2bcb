"""Clips as lhotse cuts."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from fpdetect.core.types import Clip, Row
from fpdetect.errors import FpdetectError
from fpdetect.formats.json_lines import format_record
from fpdetect.formats.lhotse.reading import ANNOTATED, SPEECH_KEYS
from fpdetect.formats.nemo import get_transcript
from fpdetect.formats.paths import create_recording_ids, format_audio_path, make_unique
from fpdetect.formats.records import drop_missing, to_span_record

_MIN_SUPERVISION_SECONDS = 0.001
"""lhotse rejects a supervision of no length."""


def dump_clips(clips: Iterable[Clip], file: TextIO, directory: Path | None) -> None:
    """Write a cut for each clip, with absolute paths.

    Raises:
        FpdetectError: A recording is unreadable. A cut states its sample rate and channels.
    """
    clips = list(clips)
    recording_ids = create_recording_ids(clip.audio for clip in clips)
    recordings: dict[Path, Row] = {}
    use_counts: Counter[str] = Counter()
    for clip in clips:
        if clip.audio not in recordings:
            recordings[clip.audio] = _describe_recording(clip.audio, recording_ids[clip.audio])
        cut_id = make_unique(str(clip.fields.get("id") or recording_ids[clip.audio]), use_counts)
        file.write(format_record(_create_cut(clip, cut_id, recordings[clip.audio])) + "\n")


def _describe_recording(path: Path, recording_id: str) -> Row:
    from fpdetect.audio import get_recording_duration, probe_audio

    info = probe_audio(path)
    duration = info.duration if info.exact and info.duration else get_recording_duration(path)
    sample_count = round(duration * info.sample_rate)
    channels = list(range(info.channels))
    return {
        "id": recording_id,
        "sources": [
            {"type": "file", "channels": channels, "source": format_audio_path(path, None)}
        ],
        "sampling_rate": info.sample_rate,
        "num_samples": sample_count,
        "duration": sample_count / info.sample_rate,
        "channel_ids": channels,
    }


def _create_cut(clip: Clip, cut_id: str, recording: Row) -> Row:
    start, end = clip.time_range
    end = min(end, recording["duration"])
    if end <= start:
        raise FpdetectError(f"{clip.name}: the time range is empty, which lhotse rejects")
    channels = [clip.channel - 1] if clip.channel else recording["channel_ids"]
    channel = channels[0] if len(channels) == 1 else channels
    custom = {key: value for key, value in clip.fields.items() if key not in ("id", "turns")}
    supervisions = _create_speech_supervisions(clip, custom, end)
    for span in clip.get_spans_in_range():
        supervision = _create_supervision(to_span_record(span), ("speaker",), start)
        supervisions.append(supervision | {"text": span.type or span.label})
    if clip.spans is not None:
        custom |= drop_missing({ANNOTATED: True, "ignore": clip.ignore or None})
    cut = {
        "id": cut_id,
        "start": start,
        "duration": round(end - start, 8),
        "channel": channel,
        "supervisions": [
            {"id": f"{cut_id}-{index}", "recording_id": recording["id"], "channel": channel, **item}
            for index, item in enumerate(supervisions)
        ],
        "recording": recording,
        "custom": custom or None,
        "type": "MonoCut" if len(channels) == 1 else "MultiCut",
    }
    return drop_missing(cut)


def _create_speech_supervisions(clip: Clip, custom: Row, end: float) -> list[Row]:
    """Return a supervision per turn, or one for the clip. What it holds leaves `custom`."""
    start = clip.time_range[0]
    turns = clip.get_timed_records("turns")
    if turns:
        return [
            _create_supervision(turn, SPEECH_KEYS, start)
            for turn in turns
            if turn["start"] < end and start < turn["end"]
        ]
    speech = drop_missing({key: custom.pop(key, None) for key in SPEECH_KEYS})
    speech |= drop_missing({"text": get_transcript(clip)})
    if not speech:
        return []
    supervision = _create_supervision({"start": start, "end": end, **speech}, SPEECH_KEYS, start)
    words = clip.words
    if words:
        items = [[word.text, word.start, round(word.end - word.start, 6), None] for word in words]
        supervision["alignment"] = {"word": items}
        if all(word.keys() <= {"start", "end", "text"} for word in custom["words"]):
            del custom["words"]
    return [supervision]


def _create_supervision(record: Row, keys: tuple[str, ...], cut_start: float) -> Row:
    """Convert a timed record. `keys` become attributes, and its other keys are custom."""
    custom = {key: value for key, value in record.items() if key not in ("start", "end", *keys)}
    return {
        "start": round(record["start"] - cut_start, 8),
        "duration": max(round(record["end"] - record["start"], 8), _MIN_SUPERVISION_SECONDS),
        **{key: str(record[key]) for key in keys if record.get(key) is not None},
        **({"custom": custom} if custom else {}),
    }
