"""Sources that list clips: manifests, Parquet files and `datasets` datasets."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fpdetect import formats
from fpdetect.core.types import Clip, Row
from fpdetect.corpus.dataset_rows import convert_row
from fpdetect.corpus.recordings import read_clip_list
from fpdetect.errors import FpdetectError, require_extra, summarize_exception
from fpdetect.utils.files import walk_files

DATASET_NAME = "dataset"
"""What messages call a dataset in memory."""
_BATCH_SIZE = 32
_SPLIT_NAME = re.compile(r"\b(train|dev|validation|test)\b")


def is_dataset(source: object) -> bool:
    """Return whether `source` is a dataset of the `datasets` library, without importing it."""
    datasets = sys.modules.get("datasets")
    names = ("Dataset", "IterableDataset", "DatasetDict", "IterableDatasetDict")
    return isinstance(source, tuple(getattr(datasets, name, ()) for name in names))


def is_parquet_file(path: Path) -> bool:
    """Return whether `path` is named like a Parquet file."""
    return path.suffix.lower() == ".parquet"


def find_parquet_files(directory: Path) -> list[Path]:
    """Return the Parquet files under `directory`, in name order.

    Raises:
        FpdetectError: They are of several splits, so that reading all would mix train and test.
    """
    paths = list(walk_files(directory, is_parquet_file))
    split_names = {
        name for path in paths for name in _SPLIT_NAME.findall(str(path.relative_to(directory)))
    }
    if len(split_names) > 1:
        raise FpdetectError(
            f"{directory}: it has the splits {', '.join(sorted(split_names))}; name the Parquet "
            "files to read"
        )
    return paths


def is_record_source(source: object) -> bool:
    """Return whether `iterate_records` reads `source`."""
    if not isinstance(source, str | os.PathLike):
        return is_dataset(source)
    return formats.is_clip_list(Path(source))


def iterate_records(
    source: Any, audio_dir: str | Path | None = None, encoding: str | None = None
) -> Iterator[Clip]:
    """Yield the clips that a source lists.

    Audio that a row embeds is extracted to the cache when the row is reached.

    Args:
        source: A `Dataset`, an `IterableDataset`, or the path of a manifest, a Parquet file or
            another list of clips.
        audio_dir: Where else to search for recordings that the source names only by an id.
        encoding: The encoding of a text file that is not Unicode.

    Raises:
        FpdetectError: The source cannot be read, has an invalid record, or has none.
    """
    name = DATASET_NAME if is_dataset(source) else str(source)
    if is_dataset(source):
        clips = _convert_rows(_iterate_dataset_rows(source), name, Path())
    elif _is_parquet_dataset(Path(source)):
        clips = _convert_rows(_iterate_parquet_rows(Path(source)), name, Path(source).parent)
    else:
        clips = iter(read_clip_list(Path(source), audio_dir, encoding))
    first_clip = next(clips, None)
    if first_clip is None:
        raise FpdetectError(f"{name}: it has no records")
    yield first_clip
    yield from clips


def _convert_rows(rows: Iterable[Row], name: str, directory: Path) -> Iterator[Clip]:
    for index, row in enumerate(rows):
        try:
            clip = convert_row(row, directory)
        except ValueError as error:
            raise FpdetectError(f"{name}, row {index}: {summarize_exception(error)}") from error
        yield clip


def _iterate_dataset_rows(dataset: Any) -> Iterator[Row]:
    """Yield the stored cells. The `Audio` feature would need torchcodec to decode them."""
    if isinstance(dataset, dict):
        raise FpdetectError(
            f"{DATASET_NAME}: expected one split, got a dict of {', '.join(map(str, dataset))}"
        )
    if hasattr(dataset, "decode"):
        rows = dataset.with_format(None)
        yield from rows.decode(False) if rows.features else rows
        return
    for table in dataset.with_format("arrow").iter(_BATCH_SIZE):
        yield from table.to_pylist()


def _is_parquet_dataset(path: Path) -> bool:
    """Return whether `path` is a Parquet file other than a manifest in that format."""
    if not is_parquet_file(path):
        return False
    with _open_parquet_file(path) as file:
        column_types = {column.name: str(column.type) for column in file.schema_arrow}
    return not ("spans" in column_types and column_types.get("audio") == "string")


def _iterate_parquet_rows(path: Path) -> Iterator[Row]:
    with _open_parquet_file(path) as file:
        for batch in file.iter_batches(_BATCH_SIZE):
            yield from batch.to_pylist()


@contextmanager
def _open_parquet_file(path: Path) -> Iterator[Any]:
    require_extra("parquet", f"{path}: reading Parquet", "pyarrow")
    import pyarrow
    import pyarrow.parquet

    try:
        with path.open("rb") as file:
            yield pyarrow.parquet.ParquetFile(file)
    except (OSError, pyarrow.ArrowException) as error:
        raise FpdetectError(f"{path}: {summarize_exception(error)}") from error
