"""The manifest: JSON Lines that hold reference labels, predictions and training data alike."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TextIO

from fpdetect.core.types import Clip
from fpdetect.formats import lhotse, nemo
from fpdetect.formats.json_lines import format_record, iterate_records
from fpdetect.formats.paths import PathResolver, ReadOptions
from fpdetect.formats.records import parse_record, to_record, to_span_record
from fpdetect.formats.text import report_errors_at
from fpdetect.utils.files import Inputs

_SPAN_BATCH_SIZE = 10_000


def read_manifest(path: str | Path) -> list[Clip]:
    """Read a manifest of fpdetect, NeMo or lhotse; the keys of a record tell which it is.

    Args:
        path: A JSON Lines file, which may be compressed with gzip.

    Returns:
        The clips, with each relative `audio` resolved against the manifest's directory.

    Raises:
        FpdetectError: The file is unreadable, or a record is invalid.
    """
    return list(iterate_manifest(Path(path)))


def read_clips(path: Path, options: ReadOptions) -> list[Clip]:
    """`read_manifest` for the table of formats. JSON is always Unicode, so no option applies."""
    return read_manifest(path)


def iterate_manifest(path: Path) -> Iterator[Clip]:
    """Yield the clips that `read_manifest` returns, one at a time."""
    directory = path.parent if path.is_file() else Path()  # A pipe has no directory.
    resolver = PathResolver()
    resolve_path = partial(resolver.resolve, directory)
    search_path = partial(resolver.search_upward, directory)
    lhotse_reader = lhotse.LhotseReader(path, search_path)
    for line_number, record in iterate_records(path):
        with report_errors_at(path, f"line {line_number}"):
            if nemo.is_nemo_record(record):
                clip = nemo.parse_nemo_record(record, search_path)
            elif lhotse.is_lhotse_record(record):
                clip = lhotse_reader.parse_record(record)
            else:
                clip = parse_record(record, resolve_path)
        yield clip


def write_manifest(
    clips: Iterable[Clip], path: str | Path, overwrite: bool = False, inputs: Inputs = ()
) -> None:
    """Write a manifest atomically.

    Args:
        clips: The records.
        path: The output file. A suffix such as `.csv` or `.parquet` selects that format instead.
        overwrite: Whether an existing file may be replaced.
        inputs: Files that must not be replaced, even with `overwrite`.

    Raises:
        FpdetectError: The suffix is unknown, or `path` cannot be written or may not be replaced.
    """
    from fpdetect.formats.clip_lists import write_clips

    write_clips(clips, Path(path), overwrite=overwrite, inputs=inputs)


def dump_manifest(clips: Iterable[Clip], file: TextIO, directory: Path | None) -> None:
    """Write records to `file`, which lies in `directory`. With None, paths are absolute."""
    for clip in clips:
        if len(clip.spans or ()) > _SPAN_BATCH_SIZE:
            _dump_large_clip(clip, file, directory)
        else:
            file.write(format_record(to_record(clip, directory)) + "\n")


def _dump_large_clip(clip: Clip, file: TextIO, directory: Path | None) -> None:
    """Write the spans in batches, so that their records are never all in memory."""
    record = to_record(replace(clip, spans=None), directory)
    del record["spans"]
    file.write(format_record(record).removesuffix("}") + ', "spans": [')
    spans = clip.spans or ()
    for index in range(0, len(spans), _SPAN_BATCH_SIZE):
        batch = [to_span_record(span) for span in spans[index : index + _SPAN_BATCH_SIZE]]
        file.write((", " if index else "") + format_record(batch)[1:-1])
    file.write("]}\n")
