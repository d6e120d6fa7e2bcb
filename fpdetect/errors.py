"""The exception that reports bad input, and helpers that build its message."""

from importlib.util import find_spec


class FpdetectError(Exception):
    """Bad input or a missing prerequisite.

    The message is one line: the file, then the cause. A parameter that resolves the error is
    named in backticks, such as `overwrite`. The command line prints its flag instead.
    """


def summarize_exception(error: BaseException) -> str:
    """Return the first line of an exception's message, or its type name if it has no message."""
    text = getattr(error, "strerror", None) or str(error)
    return text.strip().partition("\n")[0] or type(error).__name__


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Check that the modules of an optional dependency group are installed.

    Args:
        extra: Name of the extra in `pyproject.toml`.
        purpose: The feature that needs it, for the error message.
        *modules: Top-level modules to look for. They are not imported.

    Raises:
        FpdetectError: A module is missing.
    """
    for module in modules:
        if find_spec(module) is None:
            raise FpdetectError(
                f"{purpose} needs {module}: install the '{extra}' extra, as in "
                f'pip install ".[{extra}]" from fpdetect\'s directory'
            )
