"""The command line. Each command is a module with `configure(parser)` and `run(args)`.

A command imports the library inside `run`, so that `--help` is fast. Modules whose name starts
with an underscore are not commands.
"""

import argparse
import importlib
import io
import logging
import os
import pkgutil
import sys
from collections.abc import Sequence
from typing import NoReturn

from fpdetect import __version__
from fpdetect.errors import FpdetectError, summarize_exception
from fpdetect.utils.process import configure_process, escape_control_characters

COMMANDS = [
    module.name
    for module in pkgutil.iter_modules(__path__)
    if module.name != "options" and not module.name.startswith("_")
]

EXIT_FAILURE = 1
EXIT_USAGE = 2
EXIT_INTERRUPTED = 130

log = logging.getLogger("fpdetect")


class _ArgumentParser(argparse.ArgumentParser):
    """Reports a usage error on one line."""

    def error(self, message: str) -> NoReturn:
        message = escape_control_characters(message)
        self.exit(EXIT_USAGE, f"{self.prog}: {message} (see {self.prog} --help)\n")


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of all commands."""
    parser = _ArgumentParser(prog="fpdetect", description="Find filled pauses in speech.")
    parser.add_argument("--version", action="version", version=f"fpdetect {__version__}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = importlib.import_module(f"fpdetect.cli.{name}")
        subparser = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.configure(subparser)
        subparser.set_defaults(run=module.run, subparser=subparser)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command.

    Args:
        argv: The arguments after the program name. None is `sys.argv[1:]`.

    Returns:
        The exit code: 0, 1 after bad input or a failed item, or 130 after an interrupt.

    Raises:
        SystemExit: With code 2 after a usage error, and 0 after `--help` or `--version`.
    """
    args = build_parser().parse_args(argv)
    configure_process(_get_flags(args.subparser))
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Output is the same bytes as a file gets: UTF-8 in any locale, and no newline translation,
        # which on Windows would turn the "\r\n" of CSV into "\r\r\n".
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    try:
        _expand_path_lists(args)
        exit_code = args.run(args) or 0
        sys.stdout.flush()
        return exit_code
    except FpdetectError as error:
        log.error("%s", error)
    except BrokenPipeError:  # The reader, such as `head`, closed the pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        prefix = f"{error.filename}: " if error.filename else ""
        log.error("%s%s", prefix, summarize_exception(error))
    except KeyboardInterrupt:
        log.error("interrupted")
        return EXIT_INTERRUPTED
    return EXIT_FAILURE


def _get_flags(parser: argparse.ArgumentParser) -> dict[str, str]:
    """Map each option's `dest`, and its flag written as an identifier, to the flag."""
    flags: dict[str, str] = {}
    for action in parser._actions:
        for flag in action.option_strings[:1]:
            flags.setdefault(action.dest, flag)
            flags[flag.lstrip("-").replace("-", "_")] = flag
    return flags


def _expand_path_lists(args: argparse.Namespace) -> None:
    """Expand wildcards in each argument that takes several paths, which Windows shells do not.

    Options that take a pattern of their own, such as `--tier`, take one value and are unchanged.
    """
    from fpdetect.utils.files import expand_wildcards

    for action in args.subparser._actions:
        values = getattr(args, action.dest, None)
        if action.nargs in ("+", "*") and not action.choices and values:
            expanded: list[object] = []
            for value in values:
                if isinstance(value, str | os.PathLike):
                    expanded += map(type(value), expand_wildcards(os.fspath(value)))
                else:
                    expanded.append(value)
            setattr(args, action.dest, expanded)
