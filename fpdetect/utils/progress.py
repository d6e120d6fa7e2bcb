"""Progress on standard error, for work that takes more than a moment."""

import sys
import threading
import time
from typing import Any

from tqdm import tqdm


class _ProgressBar(tqdm):
    delay: float
    last_print_t: float
    monitor_interval = 0  # no thread, so that workers can be forked safely

    @property
    def format_dict(self) -> Any:
        """The total is an estimate, so it is raised when the count exceeds it."""
        values = super().format_dict
        return {**values, "total": values["total"] and max(values["total"], values["n"])}

    def refresh(self, *arguments: Any, **options: Any) -> None:
        """Skip redraws before `delay` has passed, since tqdm would never clear such a bar."""
        if not self.disable and time.time() >= self.start_t + self.delay:
            self.last_print_t = max(self.last_print_t, self.start_t + self.delay)
            super().refresh(*arguments, **options)

    @classmethod
    def get_lock(cls) -> Any:
        """The default lock is interprocess, and costs an import and a helper process."""
        return _LOCK


_LOCK = _ProgressBar._lock = threading.RLock()  # type: ignore[attr-defined]


def create_progress_bar(
    title: str, total: float | None, amount: str = "", **options: Any
) -> "tqdm[Any]":
    """Create a progress bar. `amount` formats the work done, in terms of `n` and `total`.

    In a log file the bar is redrawn twice a minute, so that it does not fill the log.
    """
    is_terminal = sys.stderr.isatty()
    return _ProgressBar(
        desc=title,
        total=total,
        bar_format="{desc}: {percentage:3.0f}%|{bar}| " + amount + "{elapsed}<{remaining}{postfix}",
        delay=1 if is_terminal else 30,
        mininterval=0.2 if is_terminal else 30,
        miniters=0,
        smoothing=0.02,
        leave=not is_terminal,
        **options,
    )


def create_audio_progress_bar(seconds: float, title: str = "detecting") -> "tqdm[Any]":
    """Create a progress bar that is updated in seconds of audio and displays hours."""
    return create_progress_bar(
        title, max(seconds, 1), "{n:.2f} of {total:.2f} h, ", unit_scale=1 / 3600
    )


def print_message(text: str) -> None:
    """Print a line to standard error without corrupting a progress bar."""
    _ProgressBar.write(text, sys.stderr)
