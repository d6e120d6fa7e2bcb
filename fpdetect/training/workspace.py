"""The output directory during a run: its lock, its checkpoints and the finished model."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fpdetect.checkpoints.directory import (
    CONFIG_FILE,
    MODEL_FILE_PATTERNS,
    SETTINGS_FILE,
    read_json,
)
from fpdetect.errors import FpdetectError
from fpdetect.utils.files import lock_directory

_MARKER_FILE = "unfinished-run"
_STAGING_DIRECTORY = ".finished"


def check_available(directory: Path) -> None:
    """Raise `FpdetectError` if `directory` has model files that are not an unfinished run's."""
    if directory.exists() and not directory.is_dir():
        raise FpdetectError(f"{directory}: not a directory")
    if (directory / _MARKER_FILE).exists():
        return
    if (directory / CONFIG_FILE).exists() or (directory / SETTINGS_FILE).exists():
        raise FpdetectError(f"{directory}: a model is already there; choose another directory")
    has_model_files = any(any(directory.glob(pattern)) for pattern in MODEL_FILE_PATTERNS)
    if has_model_files or _list_checkpoints(directory):
        raise FpdetectError(f"{directory}: it has files of another model; choose another directory")


@contextmanager
def claim_directory(directory: Path, fingerprint: str) -> Iterator[None]:
    """Lock `directory` for the run that `fingerprint` identifies.

    Raises:
        FpdetectError: It is locked, or has checkpoints from another recipe or other data.
    """
    with lock_directory(directory, f"{directory}: another run is training there now"):
        check_available(directory)
        if not _list_checkpoints(directory):
            (directory / _MARKER_FILE).write_text(fingerprint)
        elif (directory / _MARKER_FILE).read_text() != fingerprint:
            raise FpdetectError(
                f"{directory}: it has an unfinished run with another recipe or other data; "
                "repeat that command, or choose another directory"
            )
        yield


def find_last_checkpoint(directory: Path) -> Path | None:
    """Return the latest complete checkpoint. `Trainer` writes `trainer_state.json` last."""
    for checkpoint in reversed(_list_checkpoints(directory)):
        try:
            read_json(checkpoint / "trainer_state.json")
        except FpdetectError:
            continue
        return checkpoint
    return None


def finalize_run(directory: Path, write_model: Callable[[Path], None]) -> None:
    """Write the model, move it into `directory`, and delete the checkpoints."""
    staging = directory / _STAGING_DIRECTORY
    shutil.rmtree(staging, ignore_errors=True)
    write_model(staging)
    move_order = {CONFIG_FILE: 2, SETTINGS_FILE: 1}  # these make the directory loadable
    for path in sorted(staging.iterdir(), key=lambda path: move_order.get(path.name, 0)):
        path.replace(directory / path.name)
    (directory / _MARKER_FILE).unlink()
    for subdirectory in [staging, *_list_checkpoints(directory)]:
        shutil.rmtree(subdirectory)


def _list_checkpoints(directory: Path) -> list[Path]:
    paths = [p for p in directory.glob("checkpoint-*") if re.fullmatch(r"checkpoint-\d+", p.name)]
    return sorted(paths, key=lambda path: int(path.name.partition("-")[2]))
