"""Arguments, process measurement and output that the benchmarks share."""

import argparse
import json
import logging
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from fpdetect.utils.process import configure_process
from fpdetect.utils.tables import format_table

ROOT = Path(__file__).resolve().parents[1]
RECIPES = ROOT / "recipes"
SAMPLE_RATE = 16_000

# A child's peak memory starts at that of its parent, so a small launcher runs the command.
LAUNCHER = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
seconds = time.perf_counter() - start_time
print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


class Measurement(NamedTuple):
    """The wall-clock time of a command, the peak memory of its largest process, and its output."""

    seconds: float
    peak_megabytes: float
    stdout: str


def create_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the arguments `data` and `work`."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the directory of the manifests (docs/models.md)")
    parser.add_argument("work", type=Path, help="a directory for generated files, which are reused")
    return parser


def parse_arguments(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Parse the command line, create the work directory, and log only warnings."""
    configure_process()
    logging.getLogger("fpdetect").setLevel(logging.WARNING)
    args = parser.parse_args()
    args.data = args.data.resolve()
    args.work = args.work.resolve()
    args.work.mkdir(parents=True, exist_ok=True)
    return args


def train_if_missing(model_directory: Path, recipe_name: str | None, **options: Any) -> Path:
    """Train a recipe of `recipes/` unless `model_directory` has a model, and return that path."""
    import fpdetect

    if not (model_directory / "config.json").exists():
        recipe = RECIPES / f"{recipe_name}.toml" if recipe_name else None
        fpdetect.train(recipe, out=model_directory, **options)
    return model_directory


def print_table(rows: list[list]) -> None:
    """Print rows as Markdown. The first row is the header."""
    print(format_table(rows, "markdown"), flush=True)


def write_mp3(path: Path, blocks: Iterable, sample_rate: int, bit_rate: int) -> None:
    """Encode blocks of 16 kHz mono samples as an MP3 at `sample_rate`."""
    import av

    with av.open(path, "w") as container:
        stream = container.add_stream("libmp3lame", sample_rate, layout="mono")
        stream.codec_context.bit_rate = bit_rate
        for block in filter(len, blocks):
            frame = av.AudioFrame.from_ndarray(block[None], "fltp", "mono")
            frame.sample_rate = SAMPLE_RATE
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def measure_process(
    *command: object, cwd: Path | None = None, cache: Path | None = None
) -> Measurement:
    """Run a command, or exit with its error output if it fails. `cache` replaces fpdetect's."""
    completed = subprocess.run(
        [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env=cache and os.environ | {"FPDETECT_CACHE": str(cache)},
    )
    if completed.returncode:
        sys.exit(completed.stderr)
    seconds, max_rss = map(float, completed.stderr.split()[-2:])
    units_per_megabyte = 1e6 if sys.platform == "darwin" else 1e3
    return Measurement(seconds, max_rss / units_per_megabyte, completed.stdout)


def measure_command(
    *arguments: object, checkout: Path | None = None, cache: Path | None = None
) -> Measurement:
    """Run `fpdetect` as a process. With `checkout`, run the code there; paths must be absolute."""
    return measure_process(sys.executable, "-m", "fpdetect", *arguments, cwd=checkout, cache=cache)


def run_published_recipe(model_directory: Path, *paths: Path) -> dict:
    """Return the report of `published.py`, with its memory in megabytes as `peak`."""
    script = Path(__file__).with_name("published.py")
    measurement = measure_process(sys.executable, script, model_directory, *paths)
    return json.loads(measurement.stdout) | {"peak": measurement.peak_megabytes}


def time_call(function: Callable, *arguments: object) -> float:
    """Return the wall-clock seconds of one call."""
    start_time = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start_time
