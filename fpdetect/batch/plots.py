"""A plot of each result of a run."""

import logging
from collections import Counter
from pathlib import Path

from fpdetect.batch.session import Session
from fpdetect.errors import FpdetectError, require_extra
from fpdetect.inference.results import DetectionResult

log = logging.getLogger(__name__)


class ResultPlotter:
    """A result handler that draws the waveform, probabilities and events. Failures go to `session`.

    Args:
        session: The run.
        output_path: An image file, or a directory for a PNG per recording. A name that is used
            again gets a number.
        overwrite: Whether an existing image may be replaced.

    Raises:
        FpdetectError: matplotlib is missing, or the suffix is not that of an image format.
    """

    def __init__(self, session: Session, output_path: Path, overwrite: bool) -> None:
        require_extra("phonetics", "`plot`", "matplotlib")
        from fpdetect.plotting.figure import PLOT_SUFFIXES

        self._session = session
        self._output_path = output_path
        self._overwrite = overwrite
        self._is_file = output_path.suffix.lower() in PLOT_SUFFIXES
        self._name_counts: Counter[str] = Counter()
        if output_path.suffix[1:].isalpha() and not (self._is_file or output_path.is_dir()):
            raise FpdetectError(
                f"{output_path}: `plot` takes a directory, or one of {', '.join(PLOT_SUFFIXES)}"
            )

    def __call__(self, result: DetectionResult) -> None:
        """Draw `result`."""
        from fpdetect.plotting.track import draw_track

        path = self._reserve_path(result.clip.audio.stem)
        try:
            draw_track(result, self._session.spec.settings, path, self._overwrite)
        except FpdetectError as error:
            self._session.fail(error)
        else:
            log.info("Wrote %s", path)

    def _reserve_path(self, stem: str) -> Path:
        path = self._output_path if self._is_file else self._output_path / f"{stem}.png"
        while True:
            name = path.name.casefold()
            self._name_counts[name] += 1
            if self._name_counts[name] == 1:
                return path
            path = path.with_stem(f"{path.stem}-{self._name_counts[name]}")
