"""Running the command line, and assertions on its result."""

import os
import subprocess
import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class CliResult:
    """The exit code and output of one command."""

    exit_code: int
    stdout: str
    stderr: str


def build_command(*args):
    """Return the argument list that runs `fpdetect` with `args` in a subprocess."""
    return [sys.executable, "-m", "fpdetect", *map(str, args)]


def run_subprocess(*args, env=None, **options):
    """Run `fpdetect` in a subprocess, with `env` added to the environment."""
    completed = subprocess.run(
        build_command(*args),
        capture_output=True,
        encoding="utf-8",
        env=os.environ | (env or {}),
        **options,
    )
    return CliResult(completed.returncode, completed.stdout, completed.stderr)


def assert_cli_success(result):
    """Assert exit code 0, and return `result`."""
    assert result.exit_code == 0, f"exit code {result.exit_code}: {result.stderr}"
    return result


def assert_cli_error(result, *message_parts, exit_code=1):
    """Assert the exact exit code, no traceback, and exactly one message with all `message_parts`.

    An input error exits with 1, and a usage error from argparse with 2.
    """
    assert message_parts, "give at least one part of the expected message"
    assert result.exit_code == exit_code, f"exit code {result.exit_code}: {result.stderr}"
    assert "Traceback" not in result.stderr, result.stderr
    matches = [
        line
        for line in result.stderr.splitlines()
        if line.startswith("fpdetect") and all(str(part) in line for part in message_parts)
    ]
    assert len(matches) == 1, f"expected one message with {message_parts}, got: {result.stderr}"
