"""File discovery and atomic output.

One rule covers every result: an existing file is replaced only with `overwrite`, and an input is
never an output.
"""

import glob
import os
import secrets
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import TextIO

from fpdetect.errors import FpdetectError, summarize_exception
from fpdetect.utils.hashing import hash_values

Inputs = Iterable[object]
"""What an operation reads. Items that are not paths, such as clips in memory, are skipped."""


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that is renamed to `path` if the block succeeds.

    The block creates a file or a directory there. The permissions, owner and group of a replaced
    file are kept. A pipe or a device, such as `/dev/stdout`, is yielded unchanged.

    Raises:
        FpdetectError: `path` is read-only or cannot be written.
    """
    if path.exists() and not (path.is_file() or path.is_dir()):
        yield path
        return
    if path.is_file() and not os.access(path, os.W_OK):
        raise FpdetectError(f"{path}: the file is read-only")
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with _reserve_temporary_path(target) as temporary:
            yield temporary
            _replace_target(temporary, target)
    except OSError as error:
        raise FpdetectError(f"{path}: cannot be written ({summarize_exception(error)})") from error


@contextmanager
def _reserve_temporary_path(target: Path) -> Iterator[Path]:
    prefix = f".{hash_values(target.name)[:12]}"
    temporary = target.with_name(f"{prefix}-{secrets.token_hex(6)}.part")
    try:
        yield temporary
    finally:
        if temporary.is_dir():
            shutil.rmtree(temporary)
        else:
            temporary.unlink(missing_ok=True)


def _replace_target(temporary: Path, target: Path) -> None:
    if temporary.is_file():
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
    if target.exists():
        if hasattr(os, "chown"):
            status = target.stat()
            # Any member may set the group, but only root may set the owner.
            for owner in (-1, status.st_uid):
                with suppress(OSError):
                    os.chown(temporary, owner, status.st_gid)
        shutil.copymode(target, temporary)
    if target.is_dir():
        target.rmdir()  # Windows cannot rename over a directory, even an empty one.
    temporary.replace(target)


def get_cache_directory() -> Path:
    """Return the directory of cached features and converted models. All of it may be deleted."""
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("FPDETECT_CACHE") or base / "fpdetect")


def check_output_path(path: Path, overwrite: bool, inputs: Inputs = ()) -> None:
    """Check that a result may be written to `path`.

    Args:
        path: The output file.
        overwrite: Whether an existing file may be replaced.
        inputs: The files that the operation reads, which are never replaced.

    Raises:
        FpdetectError: `path` is a directory or an input, or exists and `overwrite` is false.
    """
    if path.is_dir():
        raise FpdetectError(f"{path}: expected an output file, but it is a directory")
    if not path.is_file():
        return
    for source in inputs:
        if isinstance(source, str | os.PathLike):
            with suppress(OSError, ValueError):
                if path.samefile(source):
                    raise FpdetectError(f"{path}: the output is also an input; choose another path")
    # An empty file holds nothing to lose, and is what `mktemp` and shell redirection create.
    if not overwrite and path.stat().st_size:
        raise FpdetectError(f"{path}: the file exists; `overwrite` replaces it")


@contextmanager
def open_output_path(path: Path, overwrite: bool, inputs: Inputs = ()) -> Iterator[Path]:
    """`write_atomically` for a result, with `check_output_path` before and after the block."""
    check_output_path(path, overwrite, inputs)
    with write_atomically(path) as temporary:
        yield temporary
        if temporary != path:
            check_output_path(path, overwrite)


@contextmanager
def open_output_paths(
    paths: Sequence[Path], overwrite: bool, inputs: Inputs = ()
) -> Iterator[list[Path]]:
    """`open_output_path` for several files, none of which appears until all are written."""
    inputs = list(inputs)
    with ExitStack() as stack:
        yield [stack.enter_context(open_output_path(path, overwrite, inputs)) for path in paths]


def write_output_bytes(path: Path, data: bytes, overwrite: bool, inputs: Inputs = ()) -> None:
    """Write `data` through `open_output_path`."""
    with open_output_path(path, overwrite, inputs) as temporary:
        temporary.write_bytes(data)


def open_text_file(path: Path) -> TextIO:
    """Open `path` for UTF-8 output, with no newline translation."""
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


@contextmanager
def open_text_output(path: Path | None, overwrite: bool, inputs: Inputs = ()) -> Iterator[TextIO]:
    """Open a UTF-8 file through `open_output_path`, or standard output if `path` is None."""
    if path is None:
        yield sys.stdout
        return
    with open_output_path(path, overwrite, inputs) as temporary, open_text_file(temporary) as file:
        yield file


@contextmanager
def create_output_directory(path: Path) -> Iterator[Path]:
    """Yield a temporary directory that is renamed to `path` if the block succeeds.

    What a killed process left of an earlier attempt at the same `path` is removed.

    Raises:
        FpdetectError: `path` exists and is not an empty directory.
    """
    check_output_directory(path)
    target = path.resolve()
    with lock_file(target, timeout=0):
        for stale in target.parent.glob(f".{hash_values(target.name)[:12]}-*.part"):
            shutil.rmtree(stale, ignore_errors=True)
        with write_atomically(path) as temporary:
            temporary.mkdir()
            yield temporary


def check_output_directory(path: Path) -> None:
    """Raise `FpdetectError` unless `path` is absent or an empty directory."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise FpdetectError(f"{path}: the output directory exists and is not empty")


@contextmanager
def lock_directory(directory: Path, busy_message: str) -> Iterator[None]:
    """Create `directory` and lock it against other processes.

    Raises:
        FpdetectError: With `busy_message`, if another process holds the lock.
    """
    with _hold_lock(directory / ".lock", 0, directory, busy_message):
        yield


@contextmanager
def lock_file(path: Path, timeout: float = 600) -> Iterator[None]:
    """Lock `path` against other fpdetect processes, for a read-modify-write.

    Raises:
        FpdetectError: The lock was not acquired within `timeout` seconds.
    """
    target = path.resolve()
    lock_path = target.with_name(f".{hash_values(target.name)[:12]}.lock")
    with _hold_lock(lock_path, timeout, path, f"{path}: another process is writing it"):
        yield


@contextmanager
def _hold_lock(lock_path: Path, timeout: float, path: Path, busy_message: str) -> Iterator[None]:
    from filelock import FileLock, Timeout

    try:
        lock_path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(lock_path).acquire(timeout=timeout)
    except Timeout as error:
        raise FpdetectError(busy_message) from error
    except OSError as error:
        raise FpdetectError(f"{path}: cannot be written ({summarize_exception(error)})") from error
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):
                lock_path.unlink()


def walk_files(
    directory: Path,
    predicate: Callable[[Path], object],
    on_error: Callable[[FpdetectError], object] | None = None,
) -> Iterator[Path]:
    """Yield the files under `directory` in name order, skipping hidden entries.

    Symbolic links are followed, and each directory is visited once.

    Args:
        directory: The root of the search.
        predicate: Selects the files to yield.
        on_error: Receives the error of an unreadable directory, after which the search continues.

    Raises:
        FpdetectError: A directory is unreadable and `on_error` is None.
    """
    visited = set()

    def report_error(error: OSError) -> None:
        failure = FpdetectError(f"{error.filename}: {summarize_exception(error)}")
        if on_error is None:
            raise failure from error
        on_error(failure)

    for parent, subdirectories, names in os.walk(directory, onerror=report_error, followlinks=True):
        resolved = Path(parent).resolve()
        if resolved in visited:
            subdirectories.clear()
            continue
        visited.add(resolved)
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from filter(predicate, paths)


def expand_wildcards(argument: str) -> list[str]:
    """Return the paths that match `argument`, or `argument` itself if it exists or none match."""
    if not ("*" in argument or "?" in argument) or os.path.lexists(argument):
        return [argument]
    return sorted(glob.glob(argument)) or [argument]  # noqa: PTH207


def to_path_list(paths: str | Path | Iterable[str | Path]) -> list[Path]:
    """Normalize one path or several to a list."""
    return [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]


def canonicalize_path(path: Path) -> Path:
    """Return the absolute `path` with its directory resolved.

    The last component is kept even if it is a link, since it names the recording for the user.
    """
    return resolve_directory(path.parent) / path.name


def resolve_directory(directory: Path) -> Path:
    """`Path.resolve` with a cache, since a corpus has many files in few directories."""
    return _resolve_cached(directory.absolute())


@lru_cache(maxsize=4096)
def _resolve_cached(directory: Path) -> Path:
    return directory.resolve()
