"""lhotse cuts, recordings and supervisions as clips."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from fpdetect.core.types import Clip, Row
from fpdetect.formats.json_lines import iterate_records
from fpdetect.formats.records import (
    CLIP_KEYS,
    drop_missing,
    parse_record,
    parse_seconds,
)

ANNOTATED = "fpdetect_annotated"
"""The custom field of a cut whose event supervisions are complete, even if there are none."""
SPEECH_KEYS = ("text", "speaker", "language", "gender")
_TOLERANCE_SECONDS = 0.001


def is_lhotse_record(record: Row) -> bool:
    """Return whether `record` is a lhotse cut, recording or supervision."""
    if "audio" in record or "id" not in record:
        return False
    return "sources" in record or "recording_id" in record or "Cut" in str(record.get("type"))


class LhotseReader:
    """Converts the records of one lhotse manifest.

    Args:
        path: The manifest. Supervisions need the recordings manifest that lies beside it.
        resolve_path: Maps the text of a recording's path to the path.
    """

    def __init__(self, path: Path, resolve_path: Callable[[str], Path]) -> None:
        self._path = path
        self._resolve_path = resolve_path

    def parse_record(self, record: Row) -> Clip:
        """Convert a cut, a recording or a supervision to a clip.

        Raises:
            ValueError: The record is invalid, or its audio is not a plain file.
        """
        try:
            cut = self._to_cut(record)
            paths, channel = _find_sources(cut["recording"], cut.get("channel"))
            converted = _convert_cut(cut) | {"audio": paths[0], "channel": channel}
            clip = parse_record(converted, self._resolve_path)
            if len(paths) == 1:
                return clip
            from fpdetect.audio import link_recordings

            return link_recordings(clip, [(self._resolve_path(path), 0.0) for path in paths[1:]])
        except KeyError as error:
            raise ValueError(f"the lhotse record has no {error}") from error
        except (TypeError, AttributeError, IndexError) as error:
            raise ValueError(f"invalid lhotse record ({error})") from error

    def _to_cut(self, record: Row) -> Row:
        if "sources" in record:
            return {"start": 0, "duration": record["duration"], "recording": record}
        if "recording_id" in record:
            if record["recording_id"] not in self._recordings:
                raise ValueError(f"the recordings manifest has no {record['recording_id']!r}")
            return {
                "id": record["id"],
                "start": record["start"],
                "duration": record["duration"],
                "channel": record.get("channel", 0),
                "recording": self._recordings[record["recording_id"]],
                "supervisions": [{**record, "start": 0}],
            }
        if "recording" not in record:
            raise ValueError(f"a {record['type']} without a recording has no audio file to analyze")
        return record

    @cached_property
    def _recordings(self) -> dict[str, Row]:
        path = self._path.with_name(self._path.name.replace("supervisions", "recordings"))
        if path == self._path or not path.is_file():
            raise ValueError(
                'lhotse supervisions need a manifest beside them with "recordings" for '
                '"supervisions" in its name; alternatively, give a manifest of cuts'
            )
        return {record["id"]: record for _, record in iterate_records(path)}


def _convert_cut(cut: Row) -> Row:
    """Return the manifest record of a cut, without "audio" and "channel"."""
    recording = cut["recording"]
    start = parse_seconds(cut["start"], "start")
    end = round(start + parse_seconds(cut["duration"], "duration"), 6)
    custom = dict(cut.get("custom") or {})
    is_annotated = custom.pop(ANNOTATED, None)
    events: list[Row] = []
    speech: list[Row] = []
    for supervision in cut.get("supervisions") or ():
        is_event = is_annotated and "label" in (supervision.get("custom") or {})
        (events if is_event else speech).append(supervision)
    record = drop_missing({"id": cut.get("id")}) | _convert_speech(speech, start, end)
    record |= {key: value for key, value in custom.items() if key not in CLIP_KEYS}
    record["duration"] = round(recording["duration"], 6)
    if start > 0 or end < recording["duration"] - _TOLERANCE_SECONDS:
        record.update(start=start, end=end)
    if is_annotated:
        record["spans"] = [_convert_supervision(event, start, ("speaker",)) for event in events]
        record["ignore"] = custom.get("ignore")
    return record


def _find_sources(
    recording: Row, cut_channels: int | list[int] | None
) -> tuple[list[str], int | None]:
    """Return the files that hold the channels of a cut, and its channel if it is part of a file."""
    transforms = {transform["name"] for transform in recording.get("transforms") or ()}
    if transforms - {"Resample", "Volume"}:
        raise ValueError(f"the recording has transforms ({', '.join(sorted(transforms))})")
    if cut_channels is None:
        cut_channels = [number for source in recording["sources"] for number in source["channels"]]
    channels = {cut_channels} if isinstance(cut_channels, int) else set(cut_channels)
    sources = [source for source in recording["sources"] if channels & set(source["channels"])]
    if not sources:
        raise ValueError(f"the recording has no channel {cut_channels}")
    for source in sources:
        if source["type"] != "file":
            raise ValueError(f"the audio source is of type {source['type']!r}; only files are read")
    paths = [source["source"] for source in sources]
    if len(channels) == 1 and len(sources[0]["channels"]) > 1:
        return paths, sources[0]["channels"].index(channels.pop()) + 1
    if not all(channels >= set(source["channels"]) for source in sources):
        raise ValueError("the cut must have one channel of a file, or all of them")
    return paths, None


def _convert_speech(supervisions: list[Row], start: float, end: float) -> Row:
    """Return the fields that the speech supervisions of a cut provide."""
    turns = [_convert_supervision(item, start, SPEECH_KEYS) for item in supervisions]
    fields: Row = {}
    covers_cut = len(turns) == 1 and (
        turns[0]["start"] <= start + _TOLERANCE_SECONDS
        and turns[0]["end"] >= end - _TOLERANCE_SECONDS
    )
    if covers_cut:
        fields = {key: value for key, value in turns[0].items() if key not in CLIP_KEYS}
    elif turns:
        turns.sort(key=lambda turn: turn["start"])
        for key in ("speaker", "language"):
            if len({turn.get(key) for turn in turns}) == 1:
                fields[key] = turns[0].get(key)
        fields["text"] = " ".join(turn["text"] for turn in turns if turn.get("text")) or None
        fields["turns"] = turns
    words = [
        _convert_word(item, None if covers_cut else supervision.get("speaker"))
        for supervision in supervisions
        for item in (supervision.get("alignment") or {}).get("word", ())
    ]
    fields["words"] = [word for word in words if word["text"]] or None
    return drop_missing(fields)


def _convert_supervision(supervision: Row, cut_start: float, keys: tuple[str, ...]) -> Row:
    start = cut_start + supervision["start"]
    return {
        "start": max(round(start, 6), 0.0),
        "end": round(start + supervision["duration"], 6),
        **drop_missing({key: supervision.get(key) for key in keys}),
        **{
            key: value
            for key, value in (supervision.get("custom") or {}).items()
            if key not in ("start", "end")
        },
    }


def _convert_word(item: Any, speaker: str | None) -> Row:
    """An alignment item is a list; before lhotse 1.8 it was an object with the same order."""
    text, start, duration = list(item.values() if isinstance(item, dict) else item)[:3]
    word = {"start": start, "end": round(start + duration, 6), "text": text, "speaker": speaker}
    return drop_missing(word)
