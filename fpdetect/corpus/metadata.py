"""The join of a table of speakers or recordings to clips."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fpdetect.core.types import Clip, Row
from fpdetect.corpus.identity import PARTICIPANTS, get_speaker_names, normalize_name
from fpdetect.corpus.metadata_table import COLUMN_SYNONYMS, MetadataTable, TableRow
from fpdetect.errors import FpdetectError
from fpdetect.formats.records import CLIP_KEYS

_RESERVED_FIELDS = (*CLIP_KEYS, "words", "turns", "speakers", PARTICIPANTS)
_CATEGORICAL_FIELDS = ("gender", "language")
_MISSING_VALUE = re.compile(r"#?n/?a|nan|null|-", re.IGNORECASE)  # as R, pandas or Excel write it


@dataclass(frozen=True)
class JoinResult:
    """Clips with a table's fields.

    Attributes:
        clips: A clip for each input clip.
        missing_names: The speakers or recordings for which the table has no row.
    """

    clips: list[Clip]
    missing_names: list[str]


def join_metadata(table: MetadataTable, clips: Sequence[Clip]) -> JoinResult:
    """Add a table's columns to clips as fields.

    A clip gets the values that all its speakers share, and `speakers` has those of each.

    Args:
        table: The table, built for `clips`.
        clips: The clips.

    Returns:
        The joined clips, and the names that the table lacks.

    Raises:
        FpdetectError: Two rows give one speaker or recording different values.
    """
    _unify_spellings(table.rows)
    joined_clips = []
    missing_names = []
    for index, clip in enumerate(clips):
        fields = dict(clip.fields)
        speakers = get_speaker_names(clip)
        speaker_fields = {}
        for speaker in speakers if table.speaker_column else ():
            rows = table.find_speaker_rows(index, speaker)
            speaker_fields[speaker] = _convert_rows(rows, table, speaker)
            if not rows:
                missing_names.append(speaker)
        if len(speaker_fields) > 1 or (speaker_fields and "speakers" in fields):
            previous = fields.get("speakers") or {}
            fields["speakers"] = {
                speaker: previous.get(speaker, {}) | values
                for speaker, values in speaker_fields.items()
            }
        clip_fields = _get_common_values(list(speaker_fields.values()))
        rows = table.find_recording_rows(index)
        if rows:
            clip_fields = _get_recording_fields(rows, table, clip, speakers) | clip_fields
        elif not speaker_fields:
            missing_names.append(clip.audio.stem)
        if speakers:
            clip_fields.pop("speaker", None)
        joined_clips.append(replace(clip, fields=fields | clip_fields))
    return JoinResult(joined_clips, list(dict.fromkeys(missing_names)))


def _get_recording_fields(
    rows: Sequence[TableRow], table: MetadataTable, clip: Clip, known_speakers: Sequence[str]
) -> Row:
    """Return the values that a recording's rows share, and the speakers that only they name."""
    column = table.speaker_column or "speaker"
    row_speakers = list(dict.fromkeys(row.get(column) for row in rows))
    if len(row_speakers) == 1:
        return _convert_rows(rows, table, clip.audio.stem)
    fields = _convert_rows([_get_common_values(rows)], table, clip.audio.stem)
    participants = [name for name in row_speakers if name and name not in known_speakers]
    if participants:
        fields[PARTICIPANTS] = sorted({*clip.fields.get(PARTICIPANTS, ()), *participants})
    return fields


def _convert_rows(rows: Sequence[TableRow], table: MetadataTable, key: str) -> Row:
    """Merge the rows of the speaker or recording called `key` into manifest fields."""
    has_two_keys = table.speaker_column and table.recording_column
    fields: Row = {}
    for row in rows:
        for column, cell in row.items():
            name = COLUMN_SYNONYMS.get(column, column)
            name = column if name in row else name
            if column == table.speaker_column:
                continue
            if column == table.recording_column and name != "speaker":
                continue
            if name in ("age", "gender") and _MISSING_VALUE.fullmatch(cell):
                continue
            value = _parse_age(cell) if name == "age" else unicodedata.normalize("NFC", cell)
            name = f"metadata_{name}" if name in _RESERVED_FIELDS else name
            if fields.setdefault(name, value) != value and not has_two_keys:
                raise FpdetectError(
                    f"{table.path}: {key!r} has two values of {column!r}: "
                    f"{fields[name]!r} and {value!r}"
                )
    return fields


def _parse_age(cell: str) -> int | str:
    """Parse 30, and a spreadsheet's 30.0 or 30,00. A range such as 30-39 stays text."""
    match = re.fullmatch(r"(\d{1,3})([.,]0+)?", cell)
    return int(match[1]) if match else cell


def _unify_spellings(rows: Sequence[TableRow]) -> None:
    """Give values that differ only in case, such as F and f, their most frequent spelling."""
    cells = [
        (row, column)
        for row in rows
        for column in row
        if COLUMN_SYNONYMS.get(column, column) in _CATEGORICAL_FIELDS
    ]
    counts = Counter((column, row[column]) for row, column in cells)
    spellings: dict[tuple[str, str], str] = {}
    for (column, value), _ in counts.most_common():
        spellings.setdefault((column, normalize_name(value)), value)
    for row, column in cells:
        row[column] = spellings[column, normalize_name(row[column])]


def _get_common_values(rows: Sequence[Row]) -> Row:
    first_row = rows[0] if rows else {}
    return {
        key: value for key, value in first_row.items() if all(row.get(key) == value for row in rows)
    }
