"""Ordered, bounded work on threads. NumPy, onnxruntime and torch all release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from fpdetect.errors import FpdetectError

T = TypeVar("T")
R = TypeVar("R")


def get_core_count() -> int:
    """Return the number of cores in this process's affinity mask."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def resolve_job_count(jobs: int | None) -> int:
    """Return `jobs`, or the core count if it is None.

    Raises:
        FpdetectError: `jobs` is less than 1.
    """
    if jobs is not None and jobs < 1:
        raise FpdetectError(f"`jobs` must be at least 1, got {jobs}")
    return jobs or get_core_count()


def map_ordered(
    pool: Executor, function: Callable[[T], R], items: Iterable[T], max_pending: int
) -> Iterator[R]:
    """`Executor.map` that consumes `items` lazily, with at most `max_pending` tasks in flight."""
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= max_pending:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


class _BlasThreadLimit(AbstractContextManager[None]):
    """The limit is process-wide, so it is reference-counted: the last user restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._user_count = 0
        self._limiter: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._user_count:
                self._limiter = _get_blas_controller().limit(limits=1)
            self._user_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._user_count -= 1
            if not self._user_count:
                self._limiter.restore_original_limits()


_BLAS_THREAD_LIMIT = _BlasThreadLimit()


def limit_blas_threads() -> AbstractContextManager[None]:
    """Limit OpenBLAS to one thread inside the block, since its threads compete with ours."""
    return _BLAS_THREAD_LIMIT


@cache
def _get_blas_controller() -> ThreadpoolController:
    import numpy  # noqa: F401  (threadpoolctl finds only libraries that are loaded)

    return ThreadpoolController().select(internal_api="openblas")
