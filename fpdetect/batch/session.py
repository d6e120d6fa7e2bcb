"""One call of `detect` or `add_tier`: how it runs, and its running totals."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from fpdetect.batch.scheduler import IndexedResult, schedule_clips
from fpdetect.batch.worker import DetectorSpec
from fpdetect.core.intervals import get_annotated_seconds
from fpdetect.corpus.inputs import InputList
from fpdetect.errors import FpdetectError
from fpdetect.inference.results import DetectionResult

ResultHandler = Callable[[DetectionResult], object]

log = logging.getLogger(__name__)


@dataclass
class Summary:
    """What one call did, without what an interrupted earlier run had done.

    Attributes:
        clips: The number of clips that were analyzed.
        seconds: Their duration, without lost audio.
        events: The number of events in them.
        damaged: The number of those clips of which only a part could be decoded.
        skipped: The number of files in directories that are not recordings.
        errors: An error for each input that failed or is damaged.
    """

    clips: int = 0
    seconds: float = 0.0
    events: int = 0
    damaged: int = 0
    skipped: int = 0
    errors: list[FpdetectError] = field(default_factory=list)

    def describe(self) -> str:
        """Return the totals as one line."""
        seconds = self.seconds
        duration = f"{seconds:.1f} s" if seconds < 3600 else f"{seconds / 3600:.2f} h"
        parts = [f"{self.events} event{'' if self.events == 1 else 's'} in {duration} of audio"]
        if self.damaged:
            parts.append(f"{self.damaged} damaged")
        if len(self.errors) > self.damaged:
            parts.append(f"{len(self.errors) - self.damaged} failed")
        return "; ".join(parts)


@dataclass
class Session:
    """Runs a detector on clips, and reports and counts the outcomes.

    Attributes:
        spec: The detector.
        jobs: The number of local cores to use; None is all of them.
        scheduler: The address of a Dask scheduler to use instead.
        handlers: Called with each result that has no error.
        summary: The totals so far.
    """

    spec: DetectorSpec
    jobs: int | None = None
    scheduler: str | None = None
    handlers: list[ResultHandler] = field(default_factory=list)
    summary: Summary = field(default_factory=Summary)

    def fail(self, *errors: FpdetectError) -> None:
        """Log `errors`, and add them to the summary."""
        for error in errors:
            log.error("%s", error)
            self.summary.errors.append(type(error)(*error.args))  # A traceback would hold arrays.

    def run(self, inputs: InputList, indices: Sequence[int]) -> Iterator[IndexedResult]:
        """Detect in the clips at `indices`, and yield each index with its result as it finishes."""
        for index, result in schedule_clips(self.spec, inputs, indices, self.jobs, self.scheduler):
            if result.error:
                self.fail(result.error)
            else:
                self._record_result(result)
            yield index, result

    def _record_result(self, result: DetectionResult) -> None:
        self.summary.clips += 1
        self.summary.events += len(result.clip.spans or ())
        self.summary.seconds += get_annotated_seconds(result.clip) or 0
        if result.loss:
            self.summary.damaged += 1
            self.fail(result.loss)
        for handler in self.handlers:
            handler(result)
