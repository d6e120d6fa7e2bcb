"""A table of speakers or recordings, and the choice of its key columns."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from fpdetect import formats
from fpdetect.core.types import Clip
from fpdetect.corpus.identity import get_speaker_names, normalize_name
from fpdetect.corpus.recordings import is_recording
from fpdetect.errors import FpdetectError
from fpdetect.formats import tables

TableRow = dict[str, str]

COLUMN_SYNONYMS = {"sex": "gender", "lang": "language", "participant": "speaker"}
_SPEAKER_HEADERS = ("speaker", r"(speaker|participant|spk)[ _-]?(id|name|code)?")
_RECORDING_HEADERS = ("file", r"(file|recording|audio|wav|path)[ _-]?(id|name|file|path)?")
# Speakers called F, M or 25 must not make a key of the gender, the age or the row number.
_NON_KEY_HEADER = re.compile(r"gender|sex|age|lang(uage)?|#|n[or]?\.?|row|index|unnamed: 0")


@dataclass(frozen=True)
class _KeyKind:
    """Speakers or recordings, as the target of a join.

    Attributes:
        noun: "speakers" or "recordings".
        header_patterns: The column names that mark the key, in order of precedence.
        normalize: Converts a cell to a key.
        keys: The keys of the clips.
    """

    noun: str
    header_patterns: tuple[str, ...]
    normalize: Callable[[str], str]
    keys: set[str]


class MetadataTable:
    """A table whose rows describe the speakers or the recordings of some clips.

    A key column is one whose values name them. A column called `speaker` or `file` takes
    precedence over others, and any other tie is an error.

    Args:
        path: A CSV or TSV file.
        clips: The clips.
        sources: The annotation file of each clip, whose name the table may use for it.
        key_columns: The key columns, if the caller chooses them.
        encoding: The file's encoding, if it is not Unicode.

    Attributes:
        speaker_column: The column that names speakers, if any.
        recording_column: The column that names recordings, if any.

    Raises:
        FpdetectError: The table is unreadable, or its key column is missing or ambiguous.
    """

    def __init__(
        self,
        path: Path,
        clips: Sequence[Clip],
        sources: Sequence[Path] = (),
        key_columns: Sequence[str] = (),
        encoding: str | None = None,
    ) -> None:
        self.path = path
        self.rows = tables.read_table(path, encoding)
        self._clip_keys = [_get_path_keys(clip.audio) for clip in clips]
        for keys, source in zip(self._clip_keys, sources, strict=False):
            keys += _get_path_keys(source)
        speaker_keys = {normalize_name(name) for clip in clips for name in get_speaker_names(clip)}
        recording_keys = {key for keys in self._clip_keys for key in keys}
        speakers = _KeyKind("speakers", _SPEAKER_HEADERS, normalize_name, speaker_keys)
        recordings = _KeyKind("recordings", _RECORDING_HEADERS, _normalize_path, recording_keys)
        columns = list(dict.fromkeys(column for row in self.rows for column in row))
        chosen_columns = [
            column for column in map(normalize_name, key_columns) if column in columns
        ]
        if key_columns and not chosen_columns:
            raise FpdetectError(
                f"{path}: `metadata_keys` names none of its columns, which are {', '.join(columns)}"
            )
        self.speaker_column, self.recording_column = self._choose_key_columns(
            speakers, recordings, chosen_columns, columns
        )
        if not self.speaker_column and not self.recording_column:
            examples = [*get_speaker_names(clips[0]), clips[0].audio.stem]
            raise FpdetectError(
                f"{path}: no column names a speaker or a recording, such as {examples[0]!r}"
            )
        self._rows_by_speaker = self._index_rows(self.speaker_column, speakers)
        self._rows_by_recording = self._index_rows(self.recording_column, recordings)

    def describe_join(self) -> str:
        """Return a sentence that names the key columns."""
        keys = {"speakers": self.speaker_column, "recordings": self.recording_column}
        parts = [f"column {column!r} names the {noun}" for noun, column in keys.items() if column]
        return f"{self.path}: {' and '.join(parts)}"

    def find_recording_rows(self, clip_index: int) -> list[TableRow]:
        """Return the rows that name the recording of a clip, by the longest matching path."""
        for key in self._clip_keys[clip_index]:
            if key in self._rows_by_recording:
                return self._rows_by_recording[key]
        return []

    def find_speaker_rows(self, clip_index: int, speaker: str) -> list[TableRow]:
        """Return the rows of a speaker, restricted to a clip's recording if that has any."""
        key = normalize_name(speaker)
        recording_rows = self.find_recording_rows(clip_index)
        if not recording_rows:
            return self._rows_by_speaker.get(key, [])
        column = self.speaker_column or ""
        return [row for row in recording_rows if normalize_name(row.get(column, "")) == key]

    def _choose_key_columns(
        self, speakers: _KeyKind, recordings: _KeyKind, chosen: list[str], columns: list[str]
    ) -> tuple[str | None, str | None]:
        candidates = chosen or [name for name in columns if not _NON_KEY_HEADER.fullmatch(name)]
        speaker_counts = self._count_matches(candidates, speakers)
        recording_counts = self._count_matches(candidates, recordings)
        speaker_column = _find_header(speaker_counts, speakers)
        recording_column = _find_header(recording_counts, recordings)
        if not speaker_column and not recording_column:
            # Recordings are often named after their speakers.
            recording_column = _find_header(recording_counts, speakers)
        named_column = speaker_column or recording_column
        # A second key is inferred from values only where the first does not identify a row.
        if chosen or not named_column or self._has_repeated_values(named_column):
            speaker_counts.pop(recording_column or "", None)
            speaker_column = speaker_column or self._find_best_match(speaker_counts, speakers)
            recording_counts.pop(speaker_column or "", None)
            recording_column = recording_column or self._find_best_match(
                recording_counts, recordings
            )
        return speaker_column, recording_column

    def _get_keys(self, column: str, kind: _KeyKind) -> list[str]:
        return [kind.normalize(row.get(column, "")) for row in self.rows]

    def _count_matches(self, columns: list[str], kind: _KeyKind) -> dict[str, int]:
        counts = {name: len(kind.keys.intersection(self._get_keys(name, kind))) for name in columns}
        return {name: count for name, count in counts.items() if count}

    def _has_repeated_values(self, column: str) -> bool:
        values = [normalize_name(row[column]) for row in self.rows if column in row]
        return len(set(values)) < len(values)

    def _find_best_match(self, match_counts: dict[str, int], kind: _KeyKind) -> str | None:
        if not match_counts:
            return None
        best_column = max(match_counts, key=match_counts.__getitem__)
        best_keys = self._get_keys(best_column, kind)
        for column, count in match_counts.items():
            if 2 * count >= match_counts[best_column] and self._get_keys(column, kind) != best_keys:
                raise FpdetectError(
                    f"{self.path}: both {best_column!r} and {column!r} could name the {kind.noun}; "
                    "choose the column with `metadata_keys`"
                )
        return best_column

    def _index_rows(self, column: str | None, kind: _KeyKind) -> dict[str, list[TableRow]]:
        index = defaultdict(list)
        for row in self.rows:
            if column and column in row:
                index[kind.normalize(row[column])].append(row)
        return index


def _find_header(match_counts: dict[str, int], kind: _KeyKind) -> str | None:
    """Return the one matching column whose name marks it as the key, if there is one."""
    for pattern in kind.header_patterns:
        columns = [column for column in match_counts if re.fullmatch(pattern, column)]
        if len(columns) == 1:
            return columns[0]
    return None


def _normalize_path(cell: str) -> str:
    """Return the last three components of a path, without a known suffix."""
    path = PurePosixPath(cell.replace("\\", "/"))
    file_name = Path(path.name)
    has_suffix = is_recording(file_name) or formats.get_annotation_format(file_name)
    stem = formats.get_stem(file_name) if has_suffix else path.name
    return normalize_name("/".join([*path.parts[-3:-1], stem]))


def _get_path_keys(path: Path) -> list[str]:
    """Return `a/b/c`, `b/c` and `c` for `a/b/c.wav`, since a table may give some directories."""
    parts = PurePosixPath(_normalize_path(path.absolute().as_posix())).parts
    return ["/".join(parts[index:]) for index in range(len(parts))]
