"""Process-wide settings: log output and memory management."""

import atexit
import gc
import logging
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


class _MessageHandler(logging.Handler):
    """Prints records to standard error, with each backticked parameter replaced by its flag."""

    def __init__(self, flags: Mapping[str, str]) -> None:
        super().__init__()
        self._flags = flags

    def emit(self, record: logging.LogRecord) -> None:
        from fpdetect.utils.progress import print_message

        text = re.sub(r"`(\w+)`", self._get_flag, record.getMessage())
        lines = map(escape_control_characters, text.split("\n"))
        if record.levelno >= logging.ERROR:
            print_message("fpdetect: " + "\\n".join(lines))
        else:
            print_message("\n".join(lines))

    def _get_flag(self, match: re.Match[str]) -> str:
        return self._flags.get(match[1], match[0])


def escape_control_characters(text: str) -> str:
    """Escape unprintable characters, so that user text cannot send terminal control sequences."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def configure_process(flags: Mapping[str, str] | None = None) -> None:
    """Configure logging and memory for the command line and its workers.

    Args:
        flags: The command's flag for each parameter name that a message may mention.
    """
    log = logging.getLogger("fpdetect")
    log.handlers = [_MessageHandler(flags or {})]
    log.propagate = False
    log.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads compete with ours
    _raise_malloc_thresholds()
    # Collections during imports and at exit would take a tenth of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def _raise_malloc_thresholds() -> None:
    """glibc unmaps each large array when it is freed. The page faults for the next window can then
    take as long as the arithmetic."""
    if sys.platform == "linux":
        import ctypes

        mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
        if mallopt:
            mallopt(-1, 256 << 20)  # M_TRIM_THRESHOLD
            mallopt(-3, 32 << 20)  # M_MMAP_THRESHOLD


@contextmanager
def disable_garbage_collection() -> Iterator[None]:
    """Pause the cyclic garbage collector, which halves the time to build millions of spans."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
