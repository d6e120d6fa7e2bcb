"""Reading and writing any clip list: manifests, event tables and Kaldi data directories."""

import gzip
import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TextIO

from fpdetect import formats
from fpdetect.core.types import Clip
from fpdetect.errors import FpdetectError, require_extra
from fpdetect.formats import kaldi
from fpdetect.formats.paths import ReadOptions
from fpdetect.utils.files import (
    Inputs,
    check_output_path,
    open_output_path,
    open_output_paths,
    open_text_file,
    open_text_output,
)

EVENT_LIST_FORMATS = ("csv", "tsv", "ctm")
"""The formats with a row per event, which cannot hold a recording that has none."""

_WRITABLE_FORMATS = ("table", *formats.CLIP_LIST_FORMATS)

log = logging.getLogger(__name__)


def read_clips(path: Path, options: ReadOptions | None = None) -> list[Clip]:
    """Read a clip list in the format that its suffix implies, or else as a manifest.

    Args:
        path: A file, or a Kaldi data directory.
        options: The encoding, and how to find a recording by its identifier.

    Raises:
        FpdetectError: The file is unreadable or invalid.
    """
    format_name = formats.get_clip_list_format(path) or "jsonl"
    if format_name == "parquet":
        require_extra("parquet", "Parquet", "pyarrow")
    clips: list[Clip] = formats.load_reader(format_name)(path, options or ReadOptions())
    if format_name in EVENT_LIST_FORMATS and any(clip.spans for clip in clips):
        log.warning(
            "%s: the format lists events only, so each recording in it is taken whole, and "
            "recordings without an event are absent",
            path,
        )
    return clips


def check_clip_list_output(
    output_path: Path | None,
    format: str | None = None,
    *,
    overwrite: bool = False,
    inputs: Inputs = (),
) -> str:
    """Check that `write_clips` can be called with these arguments, before any slow work.

    Returns:
        The name of the format.

    Raises:
        FpdetectError: The format is unknown or needs a path or an extra, or the output may not be
            replaced.
    """
    format_name = formats.resolve_output_format(output_path, format, _WRITABLE_FORMATS)
    if format_name == "parquet":
        require_extra("parquet", "Parquet", "pyarrow")
    if output_path is None:
        _check_streamable(format_name)
    elif format_name == "kaldi":
        inputs = list(inputs)
        _check_kaldi_directory(output_path, inputs)
        for name in kaldi.FILE_NAMES:
            check_output_path(output_path / name, overwrite, inputs)
    else:
        check_output_path(output_path, overwrite, inputs)
    return format_name


def write_clips(
    clips: Iterable[Clip] | Callable[[], Iterable[Clip]],
    output_path: Path | None,
    format: str | None = None,
    *,
    overwrite: bool = False,
    inputs: Inputs = (),
) -> None:
    """Write a clip list atomically.

    Args:
        clips: The clips, or a function that returns them each time that it is called. With a
            function, Parquet is written without holding them all in memory.
        output_path: The file, the directory for Kaldi, or None for standard output.
        format: "table" or one of `CLIP_LIST_FORMATS`. By default the suffix decides.
        overwrite: Whether an existing file may be replaced.
        inputs: Files that must not be replaced, even with `overwrite`.

    Raises:
        FpdetectError: See `check_clip_list_output`; or the output cannot be written.
    """
    format_name = check_clip_list_output(output_path, format, overwrite=overwrite, inputs=inputs)
    writer = formats.load_writer(format_name)
    if output_path is not None and format_name == "parquet":
        get_clips = clips if callable(clips) else list(clips).__iter__
        with open_output_path(output_path, overwrite) as temporary:
            writer(get_clips, temporary, output_path.parent)
        return
    iterable = clips() if callable(clips) else clips
    if output_path is not None and format_name == "kaldi":
        _write_directory(writer(iterable), output_path, overwrite)
    elif output_path is not None and output_path.suffix.lower() == ".gz":
        with (
            open_output_path(output_path, overwrite) as temporary,
            gzip.open(temporary, "wt", encoding="utf-8", errors="backslashreplace") as file,
        ):
            writer(iterable, file, output_path.parent)
    else:
        with open_text_output(output_path, overwrite) as stream:
            writer(iterable, stream, _get_base_directory(output_path))


def dump_clips(
    clips: Iterable[Clip], file: TextIO, format: str, directory: Path | None = None
) -> None:
    """Write a clip list to an open file that lies in `directory`; with None, paths are absolute.

    Raises:
        FpdetectError: `format` cannot be written to a stream.
    """
    _check_streamable(format)
    formats.load_writer(format)(clips, file, directory)


def warn_of_omissions(clips: Sequence[Clip], format_name: str) -> None:
    """Log what a format that holds only events cannot represent of `clips`."""
    counts = {}
    if format_name in (*EVENT_LIST_FORMATS, "table"):
        counts["without events"] = sum(not clip.get_spans_in_range() for clip in clips)
        counts["with ignored intervals"] = sum(bool(clip.ignore) for clip in clips)
    if format_name in (*EVENT_LIST_FORMATS, "audacity"):
        counts["with a transcript"] = sum(
            bool({"words", "text"} & clip.fields.keys()) for clip in clips
        )
    details = [f"{count} {description}" for description, count in counts.items() if count]
    if details:
        log.warning(
            "%s holds events only; of %d clips, it cannot fully represent %s",
            format_name,
            len(clips),
            ", ".join(details),
        )


def _check_streamable(format_name: str) -> None:
    if formats.FORMATS[format_name].container != "stream":
        raise FpdetectError(f"{format_name} cannot go to standard output; give a path in `out`")


def _check_kaldi_directory(directory: Path, inputs: Inputs) -> None:
    if directory.is_file():
        raise FpdetectError(f"{directory}: Kaldi data is a directory, but this is a file")
    paths = (Path(source).resolve() for source in inputs if isinstance(source, str | Path))
    if formats.is_clip_list(directory) and directory.resolve() in paths:
        raise FpdetectError(f"{directory}: the output is also an input; choose another path")


def _get_base_directory(output_path: Path | None) -> Path | None:
    """Return the directory that paths are relative to. A pipe or a device has none."""
    if output_path is None or output_path.parent == Path("/dev"):
        return None
    return None if output_path.exists() and not output_path.is_file() else output_path.parent


def _write_directory(texts: dict[str, str], directory: Path, overwrite: bool) -> None:
    with open_output_paths([directory / name for name in texts], overwrite) as temporaries:
        for temporary, text in zip(temporaries, texts.values(), strict=True):
            with open_text_file(temporary) as file:
                file.write(text)
