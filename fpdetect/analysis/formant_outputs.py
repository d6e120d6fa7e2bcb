"""The tables and the vowel plot of `formants`."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from fpdetect.core.types import Row
from fpdetect.errors import FpdetectError
from fpdetect.formats import tables
from fpdetect.utils.files import Inputs, check_output_path

_EVENT_TABLE = "formants.csv"
_VOWEL_TABLE = "vowels.csv"
_PLOTS = ("vowel-plot.png", "vowel-plot.svg")


def check_formant_outputs(
    directory: Path, has_vowels: bool, overwrite: bool, inputs: Inputs = ()
) -> list[Path]:
    """Return the paths that `write_formants` writes.

    Raises:
        FpdetectError: `directory` is a file, or one of the paths may not be replaced.
    """
    if directory.is_file():
        raise FpdetectError(f"{directory}: expected an output directory, but it is a file")
    names = [_EVENT_TABLE, *([_VOWEL_TABLE] if has_vowels else []), *_PLOTS]
    paths = [directory / name for name in names]
    inputs = list(inputs)
    for path in paths:
        check_output_path(path, overwrite, inputs)
    return paths


def write_formants(
    events: Sequence[Row],
    vowels: Sequence[Row],
    out: str | Path,
    overwrite: bool = False,
    inputs: Inputs = (),
) -> list[Path]:
    """Write the measurements as CSV, and the vowel plot as PNG and SVG.

    Args:
        events: The rows of `formants`.
        vowels: The rows of `formants(..., vowels=True)`, which may be empty.
        out: The output directory.
        overwrite: Whether existing files may be replaced.
        inputs: Files that must not be replaced.

    Returns:
        The paths that were written.

    Raises:
        FpdetectError: A file may not be replaced, in which case none is written.
    """
    directory = Path(out)
    paths = check_formant_outputs(directory, bool(vowels), overwrite, inputs)
    tables.write_table(directory / _EVENT_TABLE, events, overwrite=overwrite)
    if vowels:
        tables.write_table(directory / _VOWEL_TABLE, vowels, overwrite=overwrite)
    # Importing matplotlib takes longer than measuring a hundred events, so the tables come first.
    from fpdetect.plotting.vowels import draw_vowels

    draw_vowels(events, vowels, *(directory / name for name in _PLOTS), overwrite=overwrite)
    return paths


def summarize_formants(rows: Sequence[Row]) -> list[Row]:
    """Return each group's event count and median F0, F1 and F2, keyed by column title."""
    rows_by_group = defaultdict(list)
    for row in rows:
        rows_by_group[row["group"]].append(row)
    summaries = []
    for group, group_rows in sorted(rows_by_group.items()):
        summary = {"group": group, "events": len(group_rows)}
        for key in ("f0", "f1", "f2"):
            values = [row[key] for row in group_rows if row[key]]
            summary[f"median {key.upper()}"] = round(median(values)) if values else "-"
        summaries.append(summary)
    return summaries
