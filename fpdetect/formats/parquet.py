"""A manifest as a Parquet table: a row per clip, with its spans as a list."""

import itertools
import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from fpdetect.core.types import Clip, Row
from fpdetect.errors import FpdetectError, summarize_exception
from fpdetect.formats.json_lines import format_record
from fpdetect.formats.paths import PathResolver, ReadOptions
from fpdetect.formats.records import drop_missing, parse_record, to_record
from fpdetect.formats.text import report_errors_at

_SPAN_COLUMNS = {
    "start": pa.float64(),
    "end": pa.float64(),
    "label": pa.string(),
    "score": pa.float64(),
    "type": pa.string(),
    "speaker": pa.string(),
    "channel": pa.int32(),
    "fields": pa.string(),  # The span's other keys, as JSON.
}
_CLIP_COLUMNS = {
    "audio": pa.string(),
    "duration": pa.float64(),
    "start": pa.float64(),
    "end": pa.float64(),
    "channel": pa.int32(),
    "spans": pa.list_(pa.struct(_SPAN_COLUMNS)),
    "ignore": pa.list_(pa.list_(pa.float64())),
}
_SCALAR_TYPES: list[tuple[set[type], pa.DataType]] = [
    ({bool}, pa.bool_()),
    ({int}, pa.int64()),
    ({int, float}, pa.float64()),
    ({str}, pa.string()),
]
_JSON_COLUMNS_KEY = b"fpdetect.json_columns"
_NESTED_FIELDS = '["words", "turns", "speakers"]'
"""The columns that hold JSON text in a file whose metadata does not list them."""
_BATCH_SIZE = 2000


def read_clips(path: Path, options: ReadOptions) -> list[Clip]:
    """Read a table with the columns of a manifest.

    Raises:
        FpdetectError: The file is not Parquet, or a row is invalid.
    """
    resolve_path = partial(PathResolver().resolve, path.parent)
    clips: list[Clip] = []
    try:
        with path.open("rb") as file:
            table = pq.ParquetFile(file)
            json_columns = (table.schema_arrow.metadata or {}).get(_JSON_COLUMNS_KEY)
            column_names = json.loads(json_columns or _NESTED_FIELDS)
            for batch in table.iter_batches(_BATCH_SIZE):
                for row in batch.to_pylist():
                    with report_errors_at(path, f"row {len(clips) + 1}"):
                        clips.append(parse_record(_decode_row(row, column_names), resolve_path))
    except (OSError, ValueError, pa.ArrowException) as error:
        raise FpdetectError(f"{path}: {summarize_exception(error)}") from error
    return clips


def write_file(get_clips: Callable[[], Iterable[Clip]], path: Path, directory: Path) -> None:
    """Write a table. A field that is nested, or of mixed types, becomes JSON text.

    Args:
        get_clips: Returns the clips. It is called twice: for the schema, and for the rows.
        path: The file to write.
        directory: The directory that relative paths of recordings start from.
    """
    field_types = _infer_field_types(get_clips())
    json_columns = [key for key, column_type in field_types.items() if column_type is None]
    field_columns = {key: column_type or pa.string() for key, column_type in field_types.items()}
    schema = pa.schema(_CLIP_COLUMNS | field_columns, {_JSON_COLUMNS_KEY: json.dumps(json_columns)})
    rows = (_encode_row(clip, directory, json_columns) for clip in get_clips())
    with pq.ParquetWriter(path, schema) as writer:
        while batch := list(itertools.islice(rows, _BATCH_SIZE)):
            writer.write_table(pa.Table.from_pylist(batch, schema))


def _infer_field_types(clips: Iterable[Clip]) -> dict[str, pa.DataType | None]:
    """Return the scalar type that holds every value of each field, or None if none does."""
    value_types: dict[str, set[type]] = defaultdict(set)
    for clip in clips:
        for key, value in clip.fields.items():
            is_exact = not isinstance(value, int) or abs(value) < 1 << 53
            value_types[key] |= set() if value is None else {type(value) if is_exact else object}
    return {
        key: next((scalar for accepted, scalar in _SCALAR_TYPES if types <= accepted), None)
        for key, types in value_types.items()
    }


def _encode_row(clip: Clip, directory: Path, json_columns: list[str]) -> Row:
    row = to_record(clip, directory)
    row["audio"] = row["audio"].encode(errors="backslashreplace").decode()
    for key in row.keys() & json_columns:
        row[key] = format_record(row[key])
    for span, record in zip(clip.spans or (), row["spans"] or (), strict=True):
        record.update(type=span.type, channel=span.channel)
        record["fields"] = format_record(dict(span.fields)) if span.fields else None
    return row


def _decode_row(row: Row, json_columns: list[str]) -> Row:
    for key in json_columns:
        if isinstance(row.get(key), str):
            row[key] = json.loads(row[key])
    if isinstance(row.get("spans"), list):
        row["spans"] = [
            _decode_span(span) if isinstance(span, dict) else span for span in row["spans"]
        ]
    return drop_missing(row)


def _decode_span(span: Row) -> Row:
    fields = json.loads(span.pop("fields")) if isinstance(span.get("fields"), str) else {}
    return drop_missing(span) | dict(fields)
