"""One module per file format, and the table from suffix to reader and writer.

A *clip list* holds many recordings, as a manifest does; `clip_lists` reads and writes those. An
*annotation file* holds the tiers of one recording; its module has `parse` and `create`, and
`add_tiers` if the format has tiers. Modules are imported on first use.
"""

import importlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from fpdetect.errors import FpdetectError


@dataclass(frozen=True)
class FileFormat:
    """A row of `FORMATS`.

    Attributes:
        container: "stream" for a clip list that can go to standard output, "file" or "directory"
            for one that cannot, and "annotation" for a file per recording.
        suffixes: The suffixes that it is saved with, in lower case. A suffix that several formats
            share implies the first of them.
        reader: The function that reads it, as "module.function" in this package. The
            aligned table is for display only, and has none.
        writer: The function that writes it.
    """

    container: Literal["stream", "file", "directory", "annotation"]
    suffixes: tuple[str, ...]
    reader: str | None
    writer: str


_JSON_LINES = (".jsonl", ".ndjson", ".json", ".jsonl.gz", ".json.gz")
FORMATS = {
    "table": FileFormat("stream", (), None, "events.dump_aligned_table"),
    "jsonl": FileFormat("stream", _JSON_LINES, "manifest.read_clips", "manifest.dump_manifest"),
    "csv": FileFormat("stream", (".csv",), "events.read_clips", "events.dump_csv"),
    "tsv": FileFormat("stream", (".tsv",), "events.read_clips", "events.dump_tsv"),
    "parquet": FileFormat("file", (".parquet",), "parquet.read_clips", "parquet.write_file"),
    "ctm": FileFormat("stream", (".ctm",), "ctm.read_clips", "ctm.dump_clips"),
    "lhotse": FileFormat("stream", _JSON_LINES, "manifest.read_clips", "lhotse.dump_clips"),
    "nemo": FileFormat(
        "stream", (*_JSON_LINES, ".manifest"), "manifest.read_clips", "nemo.dump_clips"
    ),
    "kaldi": FileFormat("directory", (), "kaldi.read_clips", "kaldi.format_files"),
    "eaf": FileFormat("annotation", (".eaf",), "eaf.parse", "eaf.create"),
    "textgrid": FileFormat("annotation", (".textgrid",), "textgrid.parse", "textgrid.create"),
    "exb": FileFormat("annotation", (".exb", ".exb.xml"), "exb.parse", "exb.create"),
    "audacity": FileFormat("annotation", (".txt",), "audacity.parse", "audacity.create"),
}
OUTPUT_FORMATS = tuple(FORMATS)
ANNOTATION_FORMATS = tuple(name for name in FORMATS if FORMATS[name].container == "annotation")
CLIP_LIST_FORMATS = tuple(name for name in FORMATS if name not in ("table", *ANNOTATION_FORMATS))
TIERED_FORMATS = ("eaf", "textgrid", "exb")
ANNOTATION_SUFFIX_LIST = ".eaf, .TextGrid, .exb or Audacity's .txt"
"""The annotation suffixes, for messages."""


def get_format_by_suffix(path: Path) -> str | None:
    """Return the name of the format that the suffix of `path` implies, if any."""
    file_name = path.name.lower()
    return next((name for name in FORMATS if file_name.endswith(FORMATS[name].suffixes)), None)


def get_annotation_format(path: Path) -> str | None:
    """Return the name of the annotation format that the suffix of `path` implies, if any."""
    name = get_format_by_suffix(path)
    return name if name in ANNOTATION_FORMATS else None


def get_clip_list_format(path: Path) -> str | None:
    """Return the format of the clip list at `path`: by its suffix, or "kaldi" for a directory."""
    if os.path.isdir(path):  # noqa: PTH112 (`Path.is_dir` raises on a permission error)
        return "kaldi" if os.path.isfile(path / "wav.scp") else None  # noqa: PTH113
    if path.name == "wav.scp":
        return "kaldi"
    name = get_format_by_suffix(path)
    return name if name in CLIP_LIST_FORMATS else None


def is_clip_list(path: Path) -> bool:
    """Return whether `path` is a manifest, an event table or a Kaldi data directory."""
    return get_clip_list_format(path) is not None


def resolve_output_format(
    output_path: Path | None, format: str | None = None, allowed: Sequence[str] = OUTPUT_FORMATS
) -> str:
    """Return the format in which to write `output_path`.

    Args:
        output_path: The output file or directory, or None for standard output.
        format: The requested format. By default the suffix decides, and no suffix means "jsonl".
        allowed: The formats that the caller can write.

    Raises:
        FpdetectError: The format is not allowed, or the suffix is unknown or contradicts `format`.
    """
    if format is not None and format not in allowed:
        raise FpdetectError(f"unknown `format` {format!r}; the formats are {', '.join(allowed)}")
    if output_path is None or not output_path.suffix or output_path.is_dir():
        return format or "jsonl"
    implied = get_format_by_suffix(output_path)
    if format is None:
        if implied is None or implied not in allowed:
            raise FpdetectError(
                f"{output_path}: cannot write the suffix {output_path.suffix}; the formats are "
                + ", ".join(map(_describe_format, allowed))
            )
        return implied
    # Plain text suits any stream format, and a directory may have a dot in its name.
    is_text = implied == "audacity" and FORMATS[format].container == "stream"
    is_directory = implied is None and FORMATS[format].container in ("directory", "annotation")
    matches = output_path.name.lower().endswith(FORMATS[format].suffixes)
    if not (matches or is_text or is_directory):
        raise FpdetectError(
            f"{output_path}: the suffix does not match `format` {_describe_format(format)}"
        )
    return format


def load_reader(format_name: str) -> Callable[..., Any]:
    """Import and return the function that reads a format."""
    reader = FORMATS[format_name].reader
    if reader is None:
        raise FpdetectError(f"the format {format_name!r} is for display, and cannot be read")
    return _load_function(reader)


def load_writer(format_name: str) -> Callable[..., Any]:
    """Import and return the function that writes a format."""
    return _load_function(FORMATS[format_name].writer)


def get_format_module(format_name: str) -> ModuleType:
    """Import and return the module of an annotation format."""
    return importlib.import_module(f"{__name__}.{format_name}")


def get_stem(path: Path) -> str:
    """Return the file name without its suffix, which for ROG is the double `.exb.xml`."""
    return path.name[: -len(".exb.xml")] if path.name.lower().endswith(".exb.xml") else path.stem


def _load_function(qualified_name: str) -> Callable[..., Any]:
    module_name, _, function_name = qualified_name.partition(".")
    function: Callable[..., Any] = getattr(get_format_module(module_name), function_name)
    return function


def _describe_format(name: str) -> str:
    suffixes = FORMATS[name].suffixes
    return f"{name} ({suffixes[0]})" if suffixes else name
