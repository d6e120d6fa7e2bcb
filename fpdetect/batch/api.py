"""`detect` and `add_tier`: detection in a corpus, written to files."""

import os
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any, Unpack

from fpdetect import formats
from fpdetect.batch.outputs import write_clip_list
from fpdetect.batch.session import ResultHandler, Session, Summary
from fpdetect.batch.worker import DetectorSpec
from fpdetect.corpus.inputs import Channel, InputList, collect_inputs
from fpdetect.corpus.recordings import AudioLocator, is_recording
from fpdetect.corpus.records import is_dataset
from fpdetect.errors import FpdetectError
from fpdetect.inference.options import DetectorKeywords, DetectorOptions
from fpdetect.utils.files import to_path_list


def detect(
    paths: str | Path | Iterable[Any],
    out: str | Path | None = None,
    *,
    model: str | Path | None = None,
    format: str | None = None,
    channel: Channel = None,
    audio_dir: str | Path | None = None,
    encoding: str | None = None,
    plot: str | Path | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    on_result: ResultHandler | None = None,
    **options: Unpack[DetectorKeywords],
) -> Summary:
    """Detect in many recordings on all cores, and write the events.

    A recording that fails or is damaged is in the summary's `errors`, and does not stop the others.
    If the run is interrupted, the same call resumes it.

    Args:
        paths: One or several recordings, directories, manifests, Parquet files with an audio
            column, `datasets` datasets, or annotation files, which stand for their recordings.
        out: The output file. For an annotation format it is a directory. None is standard output,
            or for an annotation format the directory of each recording.
        model: "default", "large", a model directory or a Hub id. None is "default".
        format: The output format. By default the suffix of `out` decides, or else it is a table.
        channel: The only channel to analyze, counted from 1, or "each" for a record per channel.
        audio_dir: Where else to look for the recordings of annotation files.
        encoding: The encoding of input text files that are not Unicode.
        plot: An image file, or a directory for an image of each recording.
        overwrite: Whether existing output files may be replaced.
        scheduler: The address of a Dask scheduler, to run on its cluster.
        on_result: Called with each result, including its frames, as it finishes.
        **options: The fields of `DetectorOptions`.

    Returns:
        The totals and errors of this call.

    Raises:
        FpdetectError: The model, an option or the output is invalid.
    """
    output_path = _to_optional_path(out)
    format_name = _resolve_format(output_path, format)
    keep_frames = on_result is not None or plot is not None
    session = _create_session(model, DetectorOptions(**options), scheduler, keep_frames)
    if plot is not None:
        from fpdetect.batch.plots import ResultPlotter

        session.handlers.append(ResultPlotter(session, Path(plot), overwrite))
    if on_result is not None:
        session.handlers.append(on_result)
    is_single = isinstance(paths, str | os.PathLike) or is_dataset(paths)
    sources: Any = [paths] if is_single else paths
    with closing(
        collect_inputs(sources, channel, _to_optional_path(audio_dir), encoding)
    ) as inputs:
        session.fail(*inputs.errors)
        session.summary.skipped = inputs.skipped_count
        if format_name in formats.ANNOTATION_FORMATS:
            from fpdetect.batch.annotation_outputs import write_annotation_files

            write_annotation_files(
                session, inputs, format_name, output_path, overwrite, inputs.iterate_input_paths()
            )
        else:
            write_clip_list(session, inputs, format_name, output_path, overwrite)
    return session.summary


def add_tier(
    paths: str | Path | Iterable[str | Path],
    name: str,
    out: str | Path | None = None,
    *,
    model: str | Path | None = None,
    replace: bool = False,
    channel: Channel = None,
    audio_dir: str | Path | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    **options: Unpack[DetectorKeywords],
) -> Summary:
    """Detect in the recordings of annotation files, and add the events to each file as a tier.

    Args:
        paths: ELAN, Praat or EXMARaLDA files, or directories of them.
        name: The name of the new tier.
        out: A file or directory for copies. None edits the files in place.
        model: "default", "large", a model directory or a Hub id. None is "default".
        replace: Whether a tier of that name may be replaced.
        channel: The only channel to analyze, counted from 1, or "each" for a tier per channel.
        audio_dir: Where else to look for the recordings.
        encoding: The encoding of TextGrids that are not Unicode.
        overwrite: Whether a copy may replace an existing file.
        scheduler: The address of a Dask scheduler, to run on its cluster.
        **options: The fields of `DetectorOptions`.

    Returns:
        The totals, and an error for each file that failed.

    Raises:
        FpdetectError: The model, an option, `name` or `out` is invalid.
    """
    from fpdetect.batch.annotation_outputs import add_tiers_to_files

    session = _create_session(model, DetectorOptions(**options), scheduler)
    with closing(InputList(channel)) as inputs:
        add_tiers_to_files(
            session,
            to_path_list(paths),
            inputs,
            AudioLocator(_to_optional_path(audio_dir)),
            name,
            replace=replace,
            output_path=_to_optional_path(out),
            overwrite=overwrite,
            encoding=encoding,
        )
    return session.summary


def _create_session(
    model: str | Path | None,
    options: DetectorOptions,
    scheduler: str | None,
    keep_frames: bool = False,
) -> Session:
    return Session(DetectorSpec.from_model(model, options, keep_frames), options.jobs, scheduler)


def _resolve_format(output_path: Path | None, format: str | None) -> str:
    if output_path is None:
        return formats.resolve_output_format(None, format or "table")
    if is_recording(output_path) and not output_path.is_dir():
        raise FpdetectError(f"{output_path}: `out` has the suffix of a recording, not of a result")
    return formats.resolve_output_format(output_path, format)


def _to_optional_path(path: str | Path | None) -> Path | None:
    return Path(path) if path else None
