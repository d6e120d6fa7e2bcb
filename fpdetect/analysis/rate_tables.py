"""Output of the rows of `stats`, as CSV, TSV, JSON or a text table."""

import json
from collections.abc import Sequence
from pathlib import Path

from fpdetect.core.types import Row
from fpdetect.errors import FpdetectError
from fpdetect.evaluation.tables import format_cells
from fpdetect.formats import tables
from fpdetect.utils.files import Inputs, open_text_output
from fpdetect.utils.tables import format_with_interval

_STYLE_BY_SUFFIX = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".json": "json",
    ".md": "markdown",
    ".tex": "latex",
}
_NEUTRAL_SUFFIXES = ("", ".txt")


def resolve_table_style(output_path: Path | None, style: str | None = None) -> str:
    """Return the style in which to write rates.

    Args:
        output_path: The file, or None for standard output.
        style: The requested style. By default it follows the suffix, and is "csv" for a file
            with no suffix and "table" for standard output.

    Raises:
        FpdetectError: The suffix is unknown, or contradicts `style`.
    """
    if output_path is None:
        return style or "table"
    suffix = output_path.suffix.lower()
    if suffix in _NEUTRAL_SUFFIXES:
        return style or "csv"
    if suffix not in _STYLE_BY_SUFFIX:
        formats = ", ".join(f"{name} ({key})" for key, name in _STYLE_BY_SUFFIX.items())
        raise FpdetectError(
            f"{output_path}: cannot write the suffix {suffix}; the formats are {formats}"
        )
    if style not in (None, _STYLE_BY_SUFFIX[suffix]):
        raise FpdetectError(f"{output_path}: the suffix contradicts the format {style}")
    return _STYLE_BY_SUFFIX[suffix]


def write_rates(
    rows: Sequence[Row],
    out: str | Path | None = None,
    style: str | None = None,
    overwrite: bool = False,
    inputs: Inputs = (),
) -> None:
    """Write the rows of `stats`.

    Args:
        rows: The rows.
        out: The file, or None for standard output.
        style: "csv", "tsv", "json", "table", "markdown" or "latex", by default that of the suffix.
        overwrite: Whether an existing file may be replaced.
        inputs: Files that must not be replaced.

    Raises:
        FpdetectError: The style is unknown, or the file may not be replaced.
    """
    output_path = None if out is None else Path(out)
    style = resolve_table_style(output_path, style)
    with open_text_output(output_path, overwrite, inputs) as file:
        if style in ("csv", "tsv"):
            tables.write_records(file, rows, delimiter="," if style == "csv" else "\t")
        elif style == "json":
            print(json.dumps(rows, indent=2, ensure_ascii=False), file=file)
        else:
            has_words = any(row["words"] for row in rows)
            file.write(format_cells([_get_cells(row, has_words) for row in rows], style))


def _get_cells(row: Row, has_words: bool) -> Row:
    def format_value(key: str, *interval_keys: str) -> str:
        return format_with_interval(row[key], [row[name] for name in interval_keys], ".2f")

    keys = list(row)
    cells = {key: row[key] for key in keys[: keys.index("count") + 1]}
    cells["seconds [quartiles]"] = format_value("duration_median", "duration_q1", "duration_q3")
    cells["minutes"] = format_value("minutes")
    cells["per minute [95%]"] = format_value("per_minute", "per_minute_low", "per_minute_high")
    if has_words:
        cells["words"] = "-" if row["words"] is None else row["words"]
        cells["per 100 words [95%]"] = format_value(
            "per_100_words", "per_100_words_low", "per_100_words_high"
        )
    return cells
