"""CSV and TSV: read as spreadsheets save them, and written so that text stays text."""

import csv
import io
import itertools
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TextIO

from fpdetect.errors import FpdetectError
from fpdetect.formats.text import decode_text, read_bytes
from fpdetect.utils.files import Inputs, open_text_output

_DELIMITER_BY_SUFFIX = {"": ",", ".csv": ",", ".tsv": "\t"}
_WORKBOOK_MAGIC = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
_SAMPLE_ROW_COUNT = 1000
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def read_table(path: Path, encoding: str | None = None) -> list[dict[str, str]]:
    """Return the rows of `read_header_and_rows`.

    Raises:
        FpdetectError: The file is not a table, or has no data row.
    """
    rows = read_header_and_rows(path, encoding)[1]
    if not rows:
        raise FpdetectError(f"{path}: not a table with a header, two columns and a row of data")
    return rows


def read_header_and_rows(
    path: Path, encoding: str | None = None
) -> tuple[list[str], list[dict[str, str]]]:
    """Read a delimited table.

    The delimiter is the one that gives the most rows of one width. The header is the first row
    that reaches that width, so a title may precede it.

    Args:
        path: The file.
        encoding: The encoding to use if the file is not Unicode.

    Returns:
        The column names in lower case, and the non-empty cells of each row by column name.

    Raises:
        FpdetectError: The file is not a table with a header and at least two columns.
    """
    data = read_bytes(path)
    if data.startswith(_WORKBOOK_MAGIC):
        raise FpdetectError(f"{path}: a workbook is not a text table; save it as CSV")
    text = decode_text(data, path, encoding)[0]
    if "\0" in text:
        raise FpdetectError(f"{path}: not a text table; save it as CSV")
    delimiter = max("\t;,|", key=lambda delimiter: _score_delimiter(text, delimiter, path))
    rows = list(_iterate_rows(text, delimiter, path))
    width = _get_most_common_width(rows)[1]
    header_indices = (
        index for index, row in enumerate(rows) if len(row) >= width and sum(map(bool, row)) > 1
    )
    header_index = next(header_indices, None)
    if header_index is None:
        raise FpdetectError(f"{path}: not a table with a header, two columns and a row of data")
    header = [" ".join(name.casefold().split()) for name in rows[header_index]]
    for name, count in Counter(header).items():
        if name and count > 1:
            raise FpdetectError(f"{path}: two columns are named {name!r}")
    records = []
    for row in rows[header_index + 1 :]:
        if len(row) > len(header):
            raise FpdetectError(f"{path}: the row of {row[0]!r} has more cells than the header")
        if row != rows[header_index]:  # Concatenated tables repeat the header.
            cells = zip(header, row, strict=False)
            records.append({name: cell for name, cell in cells if name and cell})
    return header, records


def get_table_delimiter(output_path: Path | None) -> str:
    """Return the delimiter that the suffix of `output_path` implies; a comma if it has none.

    Raises:
        FpdetectError: The suffix is neither `.csv` nor `.tsv`.
    """
    suffix = output_path.suffix.lower() if output_path else ""
    if suffix not in _DELIMITER_BY_SUFFIX:
        raise FpdetectError(
            f"{output_path}: cannot write the suffix {suffix}; "
            "the formats are csv (.csv), tsv (.tsv)"
        )
    return _DELIMITER_BY_SUFFIX[suffix]


def write_table(
    output_path: Path | None,
    records: Sequence[Mapping[str, object]],
    first_columns: Sequence[str] = (),
    *,
    overwrite: bool = False,
    inputs: Inputs = (),
) -> None:
    """Write `records` atomically, as CSV or TSV by the suffix.

    Args:
        output_path: The file, or None for standard output.
        records: The rows.
        first_columns: The columns that precede every other key of any record.
        overwrite: Whether an existing file may be replaced.
        inputs: Files that must not be replaced, even with `overwrite`.

    Raises:
        FpdetectError: The suffix is unknown, or the file cannot be written or may not be replaced.
    """
    delimiter = get_table_delimiter(output_path)
    with open_text_output(output_path, overwrite, inputs) as file:
        write_records(file, records, first_columns, delimiter)


def write_records(
    file: TextIO,
    records: Sequence[Mapping[str, object]],
    first_columns: Sequence[str] = (),
    delimiter: str = ",",
) -> None:
    """Write a header of `first_columns` and every other key of any record, and then the rows."""
    columns = list(dict.fromkeys([*first_columns, *(key for record in records for key in record)]))
    rows = ([record.get(key) for key in columns] for record in records)
    write_rows(file, itertools.chain([columns], rows), delimiter)


def write_rows(file: TextIO, rows: Iterable[Sequence[object]], delimiter: str = ",") -> None:
    """Write rows. Text that a spreadsheet would evaluate as a formula gets a leading apostrophe."""
    if file is sys.stdout and isinstance(file, io.TextIOWrapper):
        file.reconfigure(newline="")  # Windows would otherwise expand CR LF to CR CR LF.
    # Unix tools, which TSV is for, would keep a CR as part of the last cell.
    terminator = "\n" if delimiter == "\t" else "\r\n"
    writer = csv.writer(file, delimiter=delimiter, lineterminator=terminator)
    writer.writerows([_escape_formula(cell) for cell in row] for row in rows)


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that `write_rows` puts before a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _escape_formula(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    text = f"'{cell}" if _FORMULA.match(cell) else cell
    return re.sub(r"\r\n?", "\n", text)  # `csv` quotes a CR only if the terminator has one.


def _iterate_rows(text: str, delimiter: str, path: Path) -> Iterator[list[str]]:
    """Yield the rows that are not blank, without their trailing empty cells."""
    reader = csv.reader(io.StringIO(text, None), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            row = [cell.strip() for cell in cells]
            while row and not row[-1]:
                row.pop()
            if row:
                yield row
    except csv.Error as error:
        raise FpdetectError(f"{path}: not a table ({error})") from error


def _score_delimiter(text: str, delimiter: str, path: Path) -> tuple[int, tuple[int, int]]:
    rows = list(itertools.islice(_iterate_rows(text, delimiter, path), _SAMPLE_ROW_COUNT))
    return sum(len(row) > 1 for row in rows), _get_most_common_width(rows)


def _get_most_common_width(rows: Sequence[list[str]]) -> tuple[int, int]:
    """Return the row count of the most common width above one cell, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))
