"""Where tasks run: in local processes, or on a Dask cluster. Both survive a worker's crash."""

import logging
import multiprocessing
import os
import pkgutil
import signal
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from multiprocessing.context import SpawnContext, SpawnProcess
from types import ModuleType
from typing import Any

from fpdetect import __version__
from fpdetect.batch.worker import DetectorSpec, process_clips
from fpdetect.core.types import Clip
from fpdetect.errors import FpdetectError, require_extra, summarize_exception
from fpdetect.inference.results import DetectionResult
from fpdetect.utils.process import configure_process

_MAX_WINDOWS_WORKERS = 61  # The limit of `ProcessPoolExecutor` on Windows.
_VERSION_ATTRIBUTE = "fpdetect:__version__"

_shared_seconds: Any = None
"""In a worker, the progress counter that it shares with its parent."""

log = logging.getLogger(__name__)


class _IsolatedProcess(SpawnProcess):
    """A spawned process that does not import the caller's script.

    Workers need nothing from it, and one with no `__main__` guard would run again in each worker.
    """

    _lock = threading.Lock()

    def start(self) -> None:
        with self._lock:
            main_module = sys.modules["__main__"]
            sys.modules["__main__"] = ModuleType("__main__")
            try:
                super().start()
            finally:
                sys.modules["__main__"] = main_module


class _IsolatedContext(SpawnContext):
    Process = _IsolatedProcess


class ProcessExecutor:
    """A process per core for a small model; for a large one, one process with a thread per core.

    Args:
        spec: The detector.
        jobs: The number of cores to use.
        task_count: The number of tasks that will be submitted.

    Attributes:
        worker_count: The number of processes.
        crash_errors: The exceptions by which a task reports that its worker died.
    """

    crash_errors: tuple[type[Exception], ...] = (BrokenExecutor,)

    def __init__(self, spec: DetectorSpec, jobs: int, task_count: int) -> None:
        self.worker_count = min(jobs, task_count) if spec.is_small else 1
        if sys.platform == "win32":
            self.worker_count = min(self.worker_count, _MAX_WINDOWS_WORKERS)
        self._spec = spec
        # A spare thread lets the last long recordings use the cores that have become idle.
        self._thread_count = max(min(jobs, 2), jobs // self.worker_count)
        is_fork_safe = threading.active_count() == 1 and "torch" not in sys.modules
        self._context: Any = _IsolatedContext()
        if sys.platform == "linux" and is_fork_safe:
            self._context = multiprocessing.get_context("fork")
        self._seconds_read = self._context.RawValue("d")
        self._pool: ProcessPoolExecutor | None = None

    def submit(self, clips: Sequence[Clip]) -> "Future[list[DetectionResult]]":
        """Start a task, in a new pool if a crash broke the last one."""
        if self._pool is None:
            self._pool = ProcessPoolExecutor(
                self.worker_count, self._context, _initialize_worker, (self._seconds_read,)
            )
        try:
            return self._pool.submit(_run_task, self._spec, clips, self._thread_count)
        except BrokenExecutor:
            self.close()
            return self.submit(clips)

    def get_seconds_read(self) -> float:
        """Return the audio read so far. It is approximate: a lock could die with its holder."""
        return float(self._seconds_read.value)

    def check_workers(self) -> None:
        """Do nothing, since local workers run this installation."""

    def close(self) -> None:
        """Kill the workers."""
        if self._pool:
            for process in list((self._pool._processes or {}).values()):
                process.kill()
            self._pool.shutdown(cancel_futures=True)
            self._pool = None


def _initialize_worker(shared_seconds: Any) -> None:
    global _shared_seconds
    _shared_seconds = shared_seconds
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    configure_process()
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    if parent:
        parent.join()
    os._exit(1)


def _run_task(
    spec: DetectorSpec, clips: Sequence[Clip], thread_count: int
) -> list[DetectionResult]:
    def add_progress(seconds: float) -> None:
        _shared_seconds.value += seconds

    return process_clips(spec, clips, thread_count, add_progress)


class ClusterExecutor:
    """A Dask cluster, whose workers must see the recordings and the model at the same paths.

    Args:
        spec: The detector.
        address: The scheduler's address.

    Attributes:
        worker_count: The number of worker threads at the last `check_workers`, and at least 1.
        crash_errors: The exceptions by which a task reports that its worker died.

    Raises:
        FpdetectError: There is no scheduler, or it or a worker lacks this version of fpdetect.
    """

    def __init__(self, spec: DetectorSpec, address: str) -> None:
        require_extra("cluster", "`scheduler`", "distributed")
        from distributed import Client, KilledWorker

        try:
            self._client = Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            cause = summarize_exception(error)
            raise FpdetectError(f"{address}: no Dask scheduler ({cause})") from error
        self.worker_count = 1
        self.crash_errors: tuple[type[Exception], ...] = (KilledWorker,)
        self._spec = spec
        self._address = address
        self._checked_workers: set[str] = set()
        self._executor = self._client.get_executor(pure=False)
        try:
            self._check_scheduler()
            self.check_workers()
        except BaseException:
            self.close()
            raise
        if not self._checked_workers:
            log.info("%s: waiting for the first worker", address)

    def submit(self, clips: Sequence[Clip]) -> "Future[list[DetectionResult]]":
        """Start a task."""
        future: Future[list[DetectionResult]] = self._executor.submit(
            process_clips, self._spec, clips, 1
        )
        return future

    def get_seconds_read(self) -> float:
        """Return 0, since remote workers report only finished tasks."""
        return 0.0

    def check_workers(self) -> None:
        """Count the workers, and check those that have joined since the last call.

        Raises:
            FpdetectError: The connection is lost, or a worker lacks this version of fpdetect.
        """
        if self._client.status != "running":
            raise FpdetectError(f"{self._address}: the connection to the scheduler was lost")
        thread_counts = self._client.nthreads()
        self.worker_count = max(1, sum(thread_counts.values()))
        new_workers = sorted(thread_counts.keys() - self._checked_workers)
        if new_workers:
            versions = self._client.run(
                pkgutil.resolve_name, _VERSION_ATTRIBUTE, workers=new_workers, on_error="return"
            )
            for worker, version in versions.items():
                if not isinstance(version, OSError):  # A worker that has just died is no error.
                    self._check_version(f"the worker {worker}", version)
            self._checked_workers.update(new_workers)

    def close(self) -> None:
        """Cancel the tasks, and disconnect."""
        self._executor.shutdown(wait=False)
        self._client.close()

    def _check_scheduler(self) -> None:
        try:
            version = self._client.run_on_scheduler(pkgutil.resolve_name, _VERSION_ATTRIBUTE)
        except (ImportError, AttributeError) as error:
            version = error
        self._check_version("the scheduler", version)

    def _check_version(self, node: str, version: object) -> None:
        if version != __version__:
            installed = f"has fpdetect {version}" if isinstance(version, str) else "lacks fpdetect"
            raise FpdetectError(
                f"{self._address}: {node} {installed}; install fpdetect {__version__} on every node"
            )
