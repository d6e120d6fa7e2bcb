"""Conversion between a `Clip` and its manifest record, on which every clip list builds."""

import json
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fpdetect.core.types import (
    FILLED_PAUSE,
    MAX_SECONDS,
    Clip,
    Interval,
    Row,
    Span,
    is_number,
)
from fpdetect.formats.paths import format_audio_path

CLIP_KEYS = ("audio", "duration", "start", "end", "channel", "spans", "ignore")
"""The keys of a record that are attributes of `Clip`, and so never among its `fields`."""


def to_record(clip: Clip, directory: Path | None) -> Row:
    """Return the manifest record of `clip`, with paths as `format_audio_path` gives them."""
    attributes = {
        "audio": format_audio_path(clip.audio, directory),
        "duration": clip.duration,
        "start": clip.start,
        "end": clip.end,
        "channel": clip.channel,
    }
    record = {**drop_missing(attributes), **clip.fields}
    record["spans"] = None if clip.spans is None else [to_span_record(span) for span in clip.spans]
    if clip.ignore:
        record["ignore"] = clip.ignore
    return record


def to_span_record(span: Span) -> Row:
    """Return the record of `span`, without the attributes that are None."""
    attributes = {
        "start": span.start,
        "end": span.end,
        "label": span.label,
        "type": span.type,
        "score": span.score,
        "speaker": span.speaker,
        "channel": span.channel,
    }
    return {**drop_missing(attributes), **(span.fields or {})}


def drop_missing(record: Mapping[str, Any]) -> Row:
    """Return `record` without the keys whose value is None."""
    return {key: value for key, value in record.items() if value is not None}


def parse_record(record: Row, resolve_path: Callable[[str], Path]) -> Clip:
    """Validate a manifest record, and convert it to a clip.

    Args:
        record: The record. It is modified, and becomes the clip's `fields`.
        resolve_path: Maps the text of a recording's path to the path.

    Raises:
        ValueError: A value is invalid.
    """
    audio = resolve_path(_check_path(record.pop("audio", None)))
    duration = _pop_seconds(record, "duration")
    start = _pop_seconds(record, "start")
    end = _pop_seconds(record, "end")
    if end is not None:
        parse_interval(start or 0, end, "the record")
    channel = record.pop("channel", None)
    if channel is not None and (type(channel) is not int or channel < 1):
        raise ValueError(f'"channel" is {json.dumps(channel)}; channels are counted from 1')
    spans = _pop_list(record, "spans")
    ignore = _pop_list(record, "ignore") or []
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in ignore):
        raise ValueError('"ignore" must be a list of [start, end] pairs')
    _check_fields(record)
    return Clip(
        audio=audio,
        spans=None if spans is None else tuple(map(parse_span, spans)),
        duration=duration,
        ignore=tuple(parse_interval(pair[0], pair[1], "an ignore interval") for pair in ignore),
        start=start,
        end=end,
        channel=channel,
        fields=record,
    )


def parse_span(record: Any) -> Span:
    """Validate the record of a span, and convert it. The record becomes the span's `fields`.

    Raises:
        ValueError: A value is invalid.
    """
    if not isinstance(record, dict) or "start" not in record or "end" not in record:
        raise ValueError('each span must be an object with "start" and "end"')
    start, end = parse_interval(record.pop("start"), record.pop("end"), "a span")
    label = record.pop("label", None) or FILLED_PAUSE
    if not isinstance(label, str):
        raise ValueError(f"a span's label is {json.dumps(label)}, which is not text")
    score = record.pop("score", None)
    if score is not None and not (is_number(score) and math.isfinite(score)):
        raise ValueError(f"a span's score is {json.dumps(score)}, which is not a number")
    speaker = record.pop("speaker", None)
    # A "type" or "channel" of another JSON type is a user-defined key, and stays in `fields`.
    span_type = record.pop("type") if isinstance(record.get("type"), str) else None
    channel = record.pop("channel") if type(record.get("channel")) is int else None
    return Span(
        start,
        end,
        label.strip(),
        score,
        speaker=None if speaker is None else str(speaker),
        fields=record or None,
        type=span_type,
        channel=channel,
    )


def parse_interval(start: Any, end: Any, description: str) -> Interval:
    """Validate a pair of times.

    Raises:
        ValueError: A time is out of range, or `end` is before `start`.
    """
    interval = parse_seconds(start, "start"), parse_seconds(end, "end")
    if end < start:
        raise ValueError(f"{description} ends at {end} s, before its start at {start} s")
    return interval


def parse_seconds(value: Any, key: str) -> float:
    """Validate a time.

    Raises:
        ValueError: `value` is not a number from 0 to `MAX_SECONDS`.
    """
    if not (is_number(value) and 0 <= value <= MAX_SECONDS):
        shown = json.dumps(value, default=str)[:40]
        raise ValueError(f'"{key}" is {shown}; times are seconds, from 0 to {MAX_SECONDS:.0f}')
    return float(value)


def _check_path(value: Any) -> str:
    if not isinstance(value, str) or not value or "\0" in value:
        raise ValueError('"audio" must be the path of a recording')
    return value


def _check_fields(record: Row) -> None:
    for key in ("words", "turns"):
        items = record.get(key)
        is_valid = isinstance(items, list) and all(isinstance(item, dict) for item in items)
        if items is not None and not is_valid:
            shown = json.dumps(items, default=str)[:40]
            raise ValueError(f'"{key}" must be a list of objects, got {shown}')
    speakers = record.get("speakers")
    if speakers is not None and not isinstance(speakers, dict | list):
        raise ValueError('"speakers" must be an object with a key for each speaker')


def _pop_seconds(record: Row, key: str) -> float | None:
    value = record.pop(key, None)
    return None if value is None else parse_seconds(value, key)


def _pop_list(record: Row, key: str) -> list[Any] | None:
    value = record.pop(key, None)
    if value is not None and not isinstance(value, list):
        raise ValueError(f'"{key}" must be a list')
    return value
