"""Time `fpdetect formants` to its first output and to its end, beside another checkout.

python benchmarks/formants.py DATA WORK --baseline OLD_CHECKOUT
"""

import subprocess
import sys
import time
from pathlib import Path

from common import ROOT, create_parser, parse_arguments, print_table

EVENT_COUNT = 20
REPEAT_COUNT = 3


def time_formants(checkout: Path, manifest: Path, output_directory: Path) -> tuple[float, float]:
    """Return the seconds to the first line of standard output, and to the exit."""
    command = [sys.executable, "-u", "-m", "fpdetect", "formants", str(manifest)]
    command += ["--limit", str(EVENT_COUNT), "--out", str(output_directory), "--overwrite"]
    start_time = time.perf_counter()
    with subprocess.Popen(command, cwd=checkout, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        first_output_seconds = time.perf_counter() - start_time
        process.stdout.read()
    if process.returncode:
        sys.exit(f"formants failed in {checkout}")
    return first_output_seconds, time.perf_counter() - start_time


def main() -> None:
    """Print the best of several runs for each checkout."""
    parser = create_parser(__doc__)
    parser.add_argument("--baseline", type=Path, required=True, help="the checkout to compare with")
    args = parse_arguments(parser)
    manifest = args.data / "croatian-dev.jsonl"
    timings = {}
    for name, checkout in (("baseline", args.baseline), ("this checkout", ROOT)):
        runs = [
            time_formants(checkout, manifest, args.work / "formants") for _ in range(REPEAT_COUNT)
        ]
        timings[name] = [min(column) for column in zip(*runs, strict=True)]
    timings["ratio"] = [
        new / old for new, old in zip(timings["this checkout"], timings["baseline"], strict=True)
    ]
    rows = [[name, *(f"{value:.2f}" for value in values)] for name, values in timings.items()]
    print_table([["", "first result, s", "all files, s"], *rows])


if __name__ == "__main__":
    main()
