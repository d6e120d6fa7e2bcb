"""Writing classified clips as a table, a manifest, CSV or TSV."""

from collections.abc import Sequence
from pathlib import Path

from fpdetect import formats
from fpdetect.core.types import Clip
from fpdetect.formats import tables
from fpdetect.formats.clip_lists import write_clips
from fpdetect.utils.files import Inputs, check_output_path, open_text_output
from fpdetect.utils.tables import format_table

OUTPUT_FORMATS = ("table", "jsonl", "csv", "tsv")


def check_classification_output(
    path: Path | None, format: str | None, overwrite: bool, inputs: Inputs = ()
) -> str:
    """Check an output before the work starts.

    Args:
        path: The output file, or None for standard output.
        format: One of `OUTPUT_FORMATS`. The default is by the suffix of `path`, or a table.
        overwrite: Whether an existing file may be replaced.
        inputs: The files that are read, which are never replaced.

    Returns:
        The format.

    Raises:
        FpdetectError: The format is unknown, or `path` may not be written.
    """
    if path is None:
        return formats.resolve_output_format(None, format or "table", OUTPUT_FORMATS)
    check_output_path(path, overwrite, inputs)
    return formats.resolve_output_format(path, format, OUTPUT_FORMATS)


def write_classifications(
    clips: Sequence[Clip],
    target: str,
    path: Path | None = None,
    format: str | None = None,
    overwrite: bool = False,
    inputs: Inputs = (),
) -> None:
    """Write the clips of `Classifier.run`.

    Args:
        clips: The classified clips.
        target: The field that holds the predicted class: `Classifier.settings.target`.
        path: See `check_classification_output`.
        format: Likewise.
        overwrite: Likewise.
        inputs: Likewise.

    Raises:
        FpdetectError: The format is unknown, or `path` may not be written.
    """
    format = check_classification_output(path, format, overwrite, inputs)
    if format == "jsonl":
        write_clips(clips, path, format, overwrite=overwrite)
        return
    keys = ["probability", target]
    with open_text_output(path, overwrite) as file:
        if format == "table":
            table_rows = [
                [f"{clip.fields['probability']:.3f}", clip.fields[target], clip.name]
                for clip in clips
            ]
            file.write(format_table([[*keys, "audio"], *table_rows]))
            return
        rows = [
            [str(clip.audio), clip.channel, clip.start, clip.end, *map(clip.fields.get, keys)]
            for clip in clips
        ]
        header = ["audio", "channel", "start", "end", *keys]
        tables.write_rows(file, [header, *rows], delimiter="\t" if format == "tsv" else ",")
