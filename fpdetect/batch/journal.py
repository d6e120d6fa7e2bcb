"""The run directory, `OUT.unfinished`: the results so far, so that an interruption loses none."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from fpdetect.audio.links import LINKED_RECORDINGS, get_clip_recordings
from fpdetect.batch import migration
from fpdetect.batch.worker import DetectorSpec
from fpdetect.core.types import Clip, Span
from fpdetect.corpus.inputs import RUN_DIRECTORY_SUFFIX
from fpdetect.errors import FpdetectError, summarize_exception
from fpdetect.inference.results import create_prediction
from fpdetect.utils.files import canonicalize_path, lock_directory
from fpdetect.utils.hashing import hash_bytes

FORMAT_VERSION = 2
FAILURES_FILE = "failed.txt"

_DATABASE_FILE = "results.sqlite"
_COMMIT_INTERVAL_SECONDS = 0.25
_READ_BYTES = 1 << 20
_MIGRATIONS = (
    "CREATE TABLE results (detector, line, stamp, duration, spans, PRIMARY KEY (detector, line))"
    " WITHOUT ROWID",
    # `output` and `output_clips` describe the output file that this run has already written.
    "ALTER TABLE results ADD COLUMN lost; CREATE TABLE output (detector, digest);"
    " CREATE TABLE output_clips (line PRIMARY KEY) WITHOUT ROWID",
)


class Journal:
    """Stored results. One is valid only for the same detector and an unchanged recording.

    Attributes:
        directory: The run directory.
        is_finished: Set this once the output is complete, and the directory is removed.
    """

    def __init__(
        self, directory: Path, output_path: Path, database: sqlite3.Connection, spec: DetectorSpec
    ) -> None:
        self.directory = directory
        self.is_finished = False
        self._output_path = output_path
        self._database = database
        self._fingerprint = spec.fingerprint
        self._legacy_fingerprint = migration.compute_legacy_fingerprint(spec)
        self._last_commit_time = 0.0

    def is_complete(self, clip: Clip, stamp: int) -> bool:
        """Return whether `clip` has a result with no lost audio, so that it need not run again."""
        row = self._find_row(self._fingerprint, clip, stamp)
        if row is None:
            row = self._find_row(self._legacy_fingerprint, clip, stamp)
            if row is None or not migration.is_legacy_result_valid(clip, row[0]):
                return False
            self._insert_row(clip, stamp, row)
        return not row[2]

    def get_prediction(self, clip: Clip, stamp: int) -> Clip | None:
        """Return `clip` with its stored detections, if it has any."""
        row = self._find_row(self._fingerprint, clip, stamp)
        if row is None:
            return None
        duration, spans_json, lost_json = row
        spans = tuple(
            Span(*values[:4], **dict(zip(("type", "channel"), values[4:], strict=False)))
            for values in json.loads(spans_json)
        )
        lost = tuple((start, end) for start, end in json.loads(lost_json or "[]"))
        return create_prediction(clip, spans, duration, lost)

    def add_prediction(self, clip: Clip, stamp: int) -> None:
        """Store the detections in `clip`. `stamp` is from before the recording was read."""
        spans = [
            (span.start, span.end, span.label, span.score, span.type, span.channel)
            for span in clip.spans or ()
        ]
        lost_json = json.dumps(clip.ignore) if clip.ignore else None
        self._insert_row(clip, stamp, (clip.duration, json.dumps(spans), lost_json))
        if time.monotonic() - self._last_commit_time > _COMMIT_INTERVAL_SECONDS:
            self.commit()

    def commit(self) -> None:
        """Write the stored results to disk."""
        self._database.commit()
        self._last_commit_time = time.monotonic()

    def record_output(self, clips: Iterable[Clip]) -> None:
        """Remember that the output now holds `clips`, so that a later attempt may extend it."""
        self._database.execute("DELETE FROM output")
        self._database.execute("DELETE FROM output_clips")
        keys = ((_get_key(clip),) for clip in clips)
        self._database.executemany("REPLACE INTO output_clips VALUES (?)", keys)
        values = (self._fingerprint, _hash_output(self._output_path))
        self._database.execute("INSERT INTO output VALUES (?, ?)", values)
        self.commit()

    def can_extend_output(self, clips: Iterable[Clip]) -> bool:
        """Return whether replacing the output with the results of `clips` would lose nothing.

        That is so if this run wrote it with this detector, nobody has changed it since, and
        `clips` include all that it holds.
        """
        row = self._database.execute("SELECT detector, digest FROM output").fetchone()
        if row is None or row[0] not in (None, self._fingerprint):
            return False
        missing_keys = {key for (key,) in self._database.execute("SELECT line FROM output_clips")}
        missing_keys.difference_update(map(_get_key, clips))
        return not missing_keys and row[1] == _hash_output(self._output_path)

    def _find_row(
        self, fingerprint: str, clip: Clip, stamp: int
    ) -> tuple[float | None, str, str | None] | None:
        query = "SELECT duration, spans, lost FROM results WHERE detector=? AND line=? AND stamp=?"
        row = self._database.execute(query, (fingerprint, _get_key(clip), stamp)).fetchone()
        return row and (row[0], row[1], row[2])

    def _insert_row(self, clip: Clip, stamp: int, row: tuple[object, ...]) -> None:
        values = (self._fingerprint, _get_key(clip), stamp, *row)
        self._database.execute("REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?)", values)


def compute_stamp(clip: Clip) -> int:
    """Return a number that changes when a recording does, or 0 if one is missing.

    It includes the inode's change time, so setting the modification time back does not hide it.
    """
    try:
        statuses = [path.stat() for path, _ in get_clip_recordings(clip)]
    except (OSError, FpdetectError):
        return 0
    total = sum(
        status.st_size * 1_000_003 + status.st_mtime_ns * 31 + status.st_ctime_ns
        for status in statuses
    )
    return total % (1 << 63)


def _get_key(clip: Clip) -> str:
    parts: list[object] = [str(canonicalize_path(clip.audio)), clip.start, clip.end, clip.channel]
    if clip.fields.get(LINKED_RECORDINGS):
        parts.append(clip.fields[LINKED_RECORDINGS])
    return json.dumps(parts)


def _hash_output(path: Path) -> str:
    """Return the digest of an output file, or of the files in an output directory."""

    def read_chunks() -> Iterator[bytes]:
        for member in sorted(path.iterdir()) if path.is_dir() else [path]:
            if member.is_file():
                with member.open("rb") as file:
                    yield from iter(partial(file.read, _READ_BYTES), b"")

    return hash_bytes(read_chunks())


@contextmanager
def open_journal(output_path: Path, spec: DetectorSpec) -> Iterator[Journal]:
    """Lock and open the run directory of `output_path`. It is removed if it is empty or finished.

    Raises:
        FpdetectError: Another run holds the lock, or the database cannot be read or written.
    """
    output_path = output_path if output_path.name else output_path.resolve()
    directory = output_path.with_name(output_path.name + RUN_DIRECTORY_SUFFIX)
    path = directory / _DATABASE_FILE
    try:
        with (
            lock_directory(directory, f"{output_path}: another run is writing it now"),
            closing(sqlite3.connect(path)) as database,
        ):
            _upgrade_database(database, path, output_path)
            journal = Journal(directory, output_path, database, spec)
            try:
                yield journal
            finally:
                is_empty = False
                with suppress(sqlite3.Error):
                    database.commit()
                    is_empty = not database.execute("SELECT 1 FROM results LIMIT 1").fetchone()
                if is_empty or journal.is_finished:
                    database.close()
                    path.unlink()
                    (directory / FAILURES_FILE).unlink(missing_ok=True)
    except sqlite3.Error as error:
        is_transient = isinstance(error, sqlite3.OperationalError)
        hint = "the same command resumes" if is_transient else "delete it to start again"
        raise FpdetectError(f"{path}: {summarize_exception(error)}; {hint}") from error
    finally:
        with suppress(OSError):
            directory.rmdir()


def _upgrade_database(database: sqlite3.Connection, path: Path, output_path: Path) -> None:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise FpdetectError(f"{path}: format {version} is from a later fpdetect; upgrade")
    if version == FORMAT_VERSION:
        return
    database.executescript(f"BEGIN; {'; '.join(_MIGRATIONS[version:])}")
    if version == 1 and migration.is_legacy_output(output_path, path.with_name(FAILURES_FILE)):
        database.execute("INSERT INTO output VALUES (NULL, ?)", (_hash_output(output_path),))
        database.execute("INSERT INTO output_clips SELECT DISTINCT line FROM results")
    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    database.commit()
