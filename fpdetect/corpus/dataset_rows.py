"""A row of a `datasets` dataset or a Parquet file as a clip.

Columns are named like the keys of a manifest record. ParlaSpeech's names are translated, following
the schema at https://clarinsi.github.io/parlaspeech.
"""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fpdetect import audio
from fpdetect.core.types import Clip, Row, is_number
from fpdetect.corpus.embedded_audio import extract_audio, is_embedded
from fpdetect.corpus.identity import SPEAKER_ID_FIELDS
from fpdetect.formats.records import parse_record

_COLUMN_ALIASES = {
    "duration": ("audio_length",),
    "spans": ("filled_pauses",),
    "speaker": SPEAKER_ID_FIELDS,
    "gender": ("speaker_gender",),
}
_TIME_ALIASES = {"time_s": "start", "time_e": "end"}
_EXCERPT_TOLERANCE_SECONDS = 0.1


def convert_row(row: Row, directory: Path) -> Clip:
    """Convert one row, extracting its audio to the cache if it is embedded.

    Args:
        row: The cells by column name, with the audio not decoded.
        directory: The base of relative audio paths.

    Returns:
        The clip.

    Raises:
        ValueError: The row has no audio, or is not a valid manifest record.
        FpdetectError: The audio cannot be extracted.
    """
    audio_column = _find_audio_column(row)
    cell = row[audio_column]
    record = {
        key: _convert_value(value)
        for key, value in row.items()
        if key != audio_column and value is not None and not _is_binary(value)
    }
    if isinstance(record.get("labels"), list):
        del record["labels"]  # `load_dataset` derives this vector from the spans
    _apply_aliases(record)
    for key in ("spans", "words", "turns"):
        if key in record:
            record[key] = _convert_timed_records(record[key])
    _convert_words(record)
    if is_embedded(cell):
        path = extract_audio(cell, default_name=str(record.get("id", "audio")))
        _rename_source_times(record, path)
        record["audio"] = str(path)
    else:
        record["audio"] = cell.get("path") if isinstance(cell, Mapping) else cell
    return parse_record(record, directory.joinpath)


def _find_audio_column(row: Row) -> str:
    if "audio" in row:
        return "audio"
    columns = [
        key
        for key, cell in row.items()
        if isinstance(cell, Mapping) and (cell.keys() >= {"bytes", "path"} or "array" in cell)
    ]
    if len(columns) != 1:
        raise ValueError(
            f"expected one audio column, found {len(columns)} among {', '.join(row)}; "
            'rename the column to "audio"'
        )
    return columns[0]


def _is_binary(value: object) -> bool:
    return isinstance(value, bytes) or is_embedded(value)


def _convert_value(value: Any) -> Any:
    """Return `value` in JSON's types. Arrow fills the keys that a struct lacks with nulls."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {key: _convert_value(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_convert_value(item) for item in value]
    return str(value)


def _apply_aliases(record: Row) -> None:
    speaker_info = record.get("speaker_info")
    if isinstance(speaker_info, dict):
        for key, value in speaker_info.items():
            if key.startswith(("Speaker_", "Party_")):
                record.setdefault(key.lower(), value)
    for key, aliases in _COLUMN_ALIASES.items():
        alias = next((alias for alias in aliases if alias in record), None)
        if key not in record and alias is not None:
            # The spans are moved, not copied, so that no label stays behind in a prediction.
            record[key] = record.pop(alias) if key == "spans" else record[alias]


def _convert_timed_records(value: Any) -> Any:
    """Return a list of objects with "start" and "end". Other values are left to the validation."""
    if isinstance(value, dict) and all(isinstance(column, list) for column in value.values()):
        # `datasets.Sequence` stores a list of objects as an object of lists.
        rows = zip(*value.values(), strict=True)
        value = [dict(zip(value, cells, strict=True)) for cells in rows]
    if not isinstance(value, list):
        return value
    return [
        {_TIME_ALIASES.get(key, key): cell for key, cell in item.items()}
        if isinstance(item, dict)
        else item
        for item in value
    ]


def _convert_words(record: Row) -> None:
    """Fill in the words' text from character offsets, and set aside words that have no times."""
    words = record.get("words")
    if words is None:
        return
    if not isinstance(words, list) or not all(_has_times(word) for word in words):
        record["untimed_words"] = record.pop("words")
        return
    text = record.get("text")
    for word in words:
        offsets = [word.get("char_s"), word.get("char_e")]
        if isinstance(text, str) and all(isinstance(offset, int) for offset in offsets):
            word.setdefault("text", text[slice(*offsets)])
        elif "word" in word:
            word.setdefault("text", word.pop("word"))


def _has_times(item: object) -> bool:
    return isinstance(item, dict) and is_number(item.get("start")) and is_number(item.get("end"))


def _rename_source_times(record: Row, path: Path) -> None:
    """Keep `start` and `end` from narrowing an excerpt whose position in its source they give."""
    if not (_has_times(record) and record["start"] > 0):
        return
    length = record["end"] - record["start"]
    if abs(length - audio.get_recording_duration(path)) <= _EXCERPT_TOLERANCE_SECONDS:
        record["source_start"] = record.pop("start")
        record["source_end"] = record.pop("end")
