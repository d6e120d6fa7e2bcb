"""Detections as one clip list: a table, a manifest, CSV, Parquet and so on."""

import itertools
import logging
from array import array
from collections.abc import Iterator
from pathlib import Path

from fpdetect.batch.scheduler import reorder_results
from fpdetect.batch.session import Session
from fpdetect.core.types import Clip
from fpdetect.corpus.inputs import InputList
from fpdetect.formats.clip_lists import check_clip_list_output, write_clips
from fpdetect.utils.files import open_text_output

log = logging.getLogger(__name__)


def write_clip_list(
    session: Session, inputs: InputList, format_name: str, output_path: Path | None, overwrite: bool
) -> None:
    """Detect, and write all the results in the order of `inputs`. Failures go to `session`.

    Args:
        session: Runs the detector.
        inputs: The clips.
        format_name: "table" or one of `formats.CLIP_LIST_FORMATS`.
        output_path: A file, which appears only at the end; a pipe or a device; or None for
            standard output.
        overwrite: Whether an existing file may be replaced.

    Raises:
        FpdetectError: The output cannot or may not be written.
    """
    input_paths = inputs.iterate_input_paths()
    check_clip_list_output(output_path, format_name, overwrite=True, inputs=input_paths)
    if output_path is None or _is_stream(output_path):
        results = reorder_results(session.run(inputs, range(len(inputs))))
        write_clips(
            (result.clip for result in results if not result.error), output_path, format_name
        )
    else:
        _write_resumably(session, inputs, format_name, output_path, overwrite)


def _is_stream(path: Path) -> bool:
    return path.exists() and not (path.is_file() or path.is_dir())


def _write_resumably(
    session: Session, inputs: InputList, format_name: str, output_path: Path, overwrite: bool
) -> None:
    from fpdetect.batch.journal import FAILURES_FILE, compute_stamp, open_journal

    with open_journal(output_path, session.spec) as journal:
        stamps = array("q", map(compute_stamp, inputs))
        may_replace = overwrite or journal.can_extend_output(itertools.compress(inputs, stamps))
        check_clip_list_output(output_path, format_name, overwrite=may_replace)
        is_complete = map(journal.is_complete, inputs, stamps)
        indices = array("q", (index for index, done in enumerate(is_complete) if not done))
        if len(indices) < len(inputs):
            done_count = len(inputs) - len(indices)
            log.info("Resuming: %d of %d were done in an earlier run", done_count, len(inputs))
        for index, result in session.run(inputs, indices):
            if not result.error:
                journal.add_prediction(result.clip, stamps[index])
        journal.commit()

        def iterate_predictions() -> Iterator[Clip]:
            return filter(None, map(journal.get_prediction, inputs, stamps))

        if next(iterate_predictions(), None) is None:
            return
        may_replace = overwrite or journal.can_extend_output(iterate_predictions())
        write_clips(iterate_predictions, output_path, format_name, overwrite=may_replace)
        journal.is_finished = not session.summary.errors
        if session.summary.errors:
            journal.record_output(iterate_predictions())
            failures_path = journal.directory / FAILURES_FILE
            with open_text_output(failures_path, overwrite=True) as file:
                file.writelines(f"{error}\n" for error in session.summary.errors)
            log.info("%s lists what failed; the same command retries those", failures_path)
