"""Detection in many clips, divided among workers, with a progress bar."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import closing, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fpdetect import audio
from fpdetect.batch.worker import DetectorSpec, process_clips
from fpdetect.core.types import Clip
from fpdetect.corpus.inputs import STANDARD_INPUT, InputList
from fpdetect.errors import FpdetectError
from fpdetect.inference.results import DetectionResult
from fpdetect.utils.concurrency import resolve_job_count
from fpdetect.utils.progress import create_audio_progress_bar

if TYPE_CHECKING:
    from fpdetect.batch.executors import ClusterExecutor, ProcessExecutor

IndexedResult = tuple[int, DetectionResult]

# A task is the most that a killed worker loses.
_MAX_TASK_CLIPS = 32
_MAX_TASK_SECONDS = 300
_TASKS_PER_WORKER = 2
_POLL_SECONDS = 1
_PROBED_FILE_COUNT = 8
_DEFAULT_SECONDS_PER_BYTE = 1 / 32_000


def schedule_clips(
    spec: DetectorSpec,
    inputs: InputList,
    indices: Sequence[int],
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Iterator[IndexedResult]:
    """Detect in some of `inputs`, and yield each index with its result as it finishes.

    Args:
        spec: The detector.
        inputs: The clips.
        indices: Those to process.
        jobs: The number of local cores to use; None is all of them.
        scheduler: The address of a Dask scheduler to use instead.
    """
    jobs = resolve_job_count(jobs)
    if not indices:
        return
    estimator = _DurationEstimator(inputs, indices)
    if len(indices) == 1 and not scheduler:
        clip = inputs[indices[0]]
        with create_audio_progress_bar(estimator.total_seconds) as bar:
            (result,) = process_clips(spec, [inputs.get_readable_clip(clip)], jobs, bar.update)
        yield indices[0], _restore_path(result, clip)
        return
    from fpdetect.batch.executors import ClusterExecutor, ProcessExecutor

    tasks = deque(estimator.create_tasks())
    executor: ClusterExecutor | ProcessExecutor
    if scheduler:
        executor = ClusterExecutor(spec, scheduler)
    else:
        executor = ProcessExecutor(spec, jobs, len(tasks))
    with closing(executor), create_audio_progress_bar(estimator.total_seconds) as bar:
        for finished in _run_tasks(executor, inputs, tasks):
            for index, result in finished:
                estimator.mark_finished(index, result.clip)
                yield index, result
            bar.total = max(estimator.total_seconds, 1)
            seconds = max(estimator.finished_seconds, executor.get_seconds_read())
            bar.update(min(seconds, bar.total) - bar.n)


def _run_tasks(
    executor: "ProcessExecutor | ClusterExecutor", inputs: InputList, tasks: deque[list[int]]
) -> Iterator[list[IndexedResult]]:
    """Yield the results that have finished, at least once a second.

    After a worker crash, each in-flight clip is retried in isolation to identify the failing input.
    """
    running: dict[Future[list[DetectionResult]], list[int]] = {}
    retry_queue: deque[int] = deque()
    is_isolated = False
    crash_errors: tuple[type[BaseException], ...] = (*executor.crash_errors, CancelledError)

    def submit_task(task: list[int]) -> None:
        clips = [inputs.get_readable_clip(inputs[index]) for index in task]
        running[executor.submit(clips)] = task

    while tasks or running or retry_queue:
        if not running:
            is_isolated = bool(retry_queue)
            if is_isolated:
                submit_task([retry_queue.popleft()])
        if not is_isolated and not retry_queue:
            while tasks and len(running) < _TASKS_PER_WORKER * executor.worker_count:
                submit_task(tasks.popleft())
        done_futures = wait(running, _POLL_SECONDS, FIRST_COMPLETED).done
        executor.check_workers()
        finished = []
        for future in done_futures:
            task = running.pop(future)
            try:
                for index, result in zip(task, future.result(), strict=True):
                    finished.append((index, _restore_path(result, inputs[index])))
            except crash_errors:
                if is_isolated:
                    finished.append((task[0], _create_crash_result(inputs[task[0]])))
                else:
                    retry_queue += task
        yield finished


def _create_crash_result(clip: Clip) -> DetectionResult:
    cause = "its worker died: a crash, or the system ran out of memory"
    return DetectionResult(clip, error=FpdetectError(f"{clip.name}: {cause}"))


def _restore_path(result: DetectionResult, clip: Clip) -> DetectionResult:
    """Undo `InputList.get_readable_clip` in the result and its messages."""
    for error in result.error, result.loss:
        if error:
            error.args = (str(error).replace(str(result.clip.audio), str(clip.audio)),)
    return replace(result, clip=replace(result.clip, audio=clip.audio))


class _DurationEstimator:
    """Estimates durations from file sizes, since opening every file would delay the start."""

    def __init__(self, inputs: InputList, indices: Sequence[int]) -> None:
        self._indices = indices
        step = len(indices) // _PROBED_FILE_COUNT + 1
        self._seconds_per_byte = _measure_seconds_per_byte(
            inputs[index] for index in indices[::step]
        )
        self._estimates = np.zeros(len(inputs), np.float32)
        for index in indices:
            self._estimates[index] = self._estimate_seconds(inputs[index])
        self.total_seconds = float(self._estimates.sum(dtype=float))
        self.finished_seconds = 0.0

    def mark_finished(self, index: int, clip: Clip) -> None:
        seconds = self._estimate_seconds(clip)
        self.finished_seconds += seconds
        self.total_seconds += seconds - float(self._estimates[index])

    def create_tasks(self) -> Iterator[list[int]]:
        task: list[int] = []
        seconds = 0.0
        for index in self._indices:
            task.append(index)
            seconds += self._estimates[index]
            if len(task) == _MAX_TASK_CLIPS or seconds >= _MAX_TASK_SECONDS:
                yield task
                task = []
                seconds = 0.0
        if task:
            yield task

    def _estimate_seconds(self, clip: Clip) -> float:
        if clip.duration is None and clip.end is None:
            with suppress(OSError):
                clip = replace(clip, duration=clip.audio.stat().st_size * self._seconds_per_byte)
        return audio.get_clip_duration(clip, 0.0, probe=False)


def _measure_seconds_per_byte(clips: Iterable[Clip]) -> float:
    seconds = 0.0
    byte_count = 0
    for clip in clips:
        with suppress(FpdetectError, OSError):
            if clip.audio.is_file() and clip.audio != STANDARD_INPUT:
                seconds += audio.probe_audio(clip.audio).duration or 0
                byte_count += clip.audio.stat().st_size
    return seconds / byte_count if seconds and byte_count else _DEFAULT_SECONDS_PER_BYTE


def reorder_results(results: Iterable[IndexedResult]) -> Iterator[DetectionResult]:
    """Yield the results of clips 0, 1, 2 and so on, each as soon as those before it are out."""
    buffer: dict[int, DetectionResult] = {}
    next_index = 0
    for index, result in results:
        buffer[index] = result
        while next_index in buffer:
            yield buffer.pop(next_index)
            next_index += 1
