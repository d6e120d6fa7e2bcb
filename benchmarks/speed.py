"""Detection speed beside the published recipe, and beside another checkout, in one run.

    python benchmarks/speed.py DATA WORK
    python benchmarks/speed.py DATA WORK --quick --baseline ../released

A command is timed as a whole process, with its start-up. The recipe and the Python rows are timed
after loading. Each figure is the fastest of its repeats, which alternate between the checkouts.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import common
from speed_inputs import CLIP_SECONDS, SpeedInputs

import fpdetect

PARTS = ("default", "large", "standard", "events")
DECODE_SCRIPT = "import av, sys\nfor frame in av.open(sys.argv[1]).decode(audio=0): pass"
API_SCRIPT = """
import pathlib, sys, time
import fpdetect
detector = fpdetect.load()
path = pathlib.Path(sys.argv[1])
clips = [fpdetect.Clip(file) for file in sorted(path.glob("*.wav"))]
start_time = time.perf_counter()
{statement}
print(time.perf_counter() - start_time)
"""


@dataclass(frozen=True)
class Case:
    """One row of the table.

    Attributes:
        model: The first column.
        description: The second column.
        audio_seconds: The duration of the input.
        arguments: For the Python interpreter.
        repeat_count: How many times each checkout runs it.
        prints_seconds: Whether the process times itself, and prints the result.
    """

    model: str
    description: str
    audio_seconds: float
    arguments: tuple
    repeat_count: int = 1
    prints_seconds: bool = False


def build_detect_arguments(path: Path, model: str | Path) -> tuple:
    """Return the interpreter arguments that detect in `path` and write a manifest beside it."""
    output = ("--out", path.with_name("detections.jsonl"), "--overwrite")
    return ("-m", "fpdetect", "detect", path, "--model", model, *output)


def list_quick_cases(inputs: SpeedInputs, parts: list[str]) -> Iterator[Case]:
    """Yield one short case for each main path."""
    if "default" in parts:
        for description, seconds, path in [
            ("30 min, WAV", 1800, inputs.get_recording(1800)),
            ("150 clips of 12 s", 1800, inputs.get_clip_directory(150)),
            ("10 min, MP3", 600, inputs.get_recording(600, ".mp3")),
            ("one clip of 12 s", 12, inputs.get_recording(12)),
        ]:
            yield Case("default", description, seconds, build_detect_arguments(path, "default"), 3)
    if "large" in parts:
        arguments = build_detect_arguments(inputs.get_recording(30), "large")
        yield Case("large", "30 s, WAV", 30, arguments, 2)


def list_cases(inputs: SpeedInputs, parts: list[str]) -> Iterator[Case]:
    """Yield the cases of docs/speed.md."""
    if "default" in parts:
        yield from list_default_cases(inputs)
    if "large" in parts:
        for description, seconds, path in [
            ("20 min, WAV", 1200, inputs.get_recording(1200)),
            ("10 min of calls, WAV", 600, inputs.get_call_recording(600)),
            ("one clip of 12 s", 12, inputs.get_recording(12)),
        ]:
            yield Case("large", description, seconds, build_detect_arguments(path, "large"))
    if "standard" in parts:
        model = inputs.get_standard_checkpoint()
        arguments = build_detect_arguments(inputs.get_recording(120), model)
        yield Case("standard", "2 min, WAV", 120, arguments)


def list_default_cases(inputs: SpeedInputs) -> Iterator[Case]:
    """Yield the cases of the default model, from the command line and from Python."""
    wav = inputs.get_recording(4800)
    mp3 = inputs.get_recording(4800, ".mp3")
    clip_directory = inputs.get_clip_directory(400)
    for description, seconds, path, repeat_count in [
        ("80 min, WAV", 4800, wav, 3),
        ("80 min of calls, WAV", 4800, inputs.get_call_recording(4800), 2),
        ("10 h, WAV", 36_000, inputs.get_recording(36_000), 1),
        ("400 clips of 12 s", 400 * CLIP_SECONDS, clip_directory, 3),
        ("4,000 clips of 12 s", 4000 * CLIP_SECONDS, inputs.get_clip_directory(4000), 1),
        ("80 min, MP3", 4800, mp3, 2),
        ("one clip of 12 s", 12, inputs.get_recording(12), 5),
    ]:
        arguments = build_detect_arguments(path, "default")
        yield Case("default", description, seconds, arguments, repeat_count)
    yield Case("-", "that MP3, only decoded by PyAV", 4800, ("-c", DECODE_SCRIPT, mp3))
    for description, statement, path in [
        ("Python: 80 min, WAV", "detector(path)", wav),
        ("Python: run() on 400 clips", "list(detector.run(clips))", clip_directory),
        ("Python: a call for each clip", "list(map(detector, clips))", clip_directory),
    ]:
        arguments = ("-c", API_SCRIPT.format(statement=statement), path)
        yield Case("default", description, 4800, arguments, prints_seconds=True)


def measure_case(case: Case, checkouts: list[Path]) -> list[common.Measurement]:
    """Return the fastest run in each checkout. The interpreter imports its working directory."""
    measurements = [[] for _ in checkouts]
    for _ in range(case.repeat_count):
        for checkout, runs in zip(checkouts, measurements, strict=True):
            measurement = common.measure_process(sys.executable, *case.arguments, cwd=checkout)
            if case.prints_seconds:
                measurement = measurement._replace(seconds=float(measurement.stdout))
            runs.append(measurement)
    return [min(runs) for runs in measurements]


def compare_events(inputs: SpeedInputs) -> None:
    """Print how many of the recipe's raw events fpdetect finds with the same checkpoint."""
    model = inputs.get_standard_checkpoint()
    paths = sorted(inputs.get_event_directory().iterdir())
    events_by_path = common.run_published_recipe(model, *paths)["events"]
    references = [
        fpdetect.Clip(path, tuple(fpdetect.Span(*times) for times in events))
        for path, events in zip(paths, events_by_path, strict=True)
    ]
    predictions = inputs.get_event_directory().with_suffix(".jsonl")
    options = ("--model", model, "--min-duration", 0, "--out", predictions, "--overwrite")
    common.measure_command("detect", *paths, *options)
    score = fpdetect.evaluate(references, predictions, rule="one-to-one").score
    print(
        f"Standard checkpoint: {score.tp} of the recipe's {score.tp + score.fn} events "
        f"unchanged, {score.fp} new.\n"
    )


def format_ratio(value: float) -> str:
    """Format with one decimal below 20, and none from there."""
    return f"{value:,.0f}" if value >= 20 else f"{value:.1f}"


def build_row(case: Case, measurements: list[common.Measurement], recipe_speed: float | None):
    """Return the cells of a case by column name. The second measurement is the baseline's."""
    current = measurements[0]
    speed = case.audio_seconds / current.seconds
    row = {
        "model": case.model,
        "input": case.description,
        "seconds": f"{current.seconds:.2f}",
        "x real time": format_ratio(speed),
    }
    if recipe_speed:
        row["x the recipe"] = format_ratio(speed / recipe_speed)
    row["peak MB"] = f"{current.peak_megabytes:,.0f}"
    for baseline in measurements[1:]:
        row["baseline seconds"] = f"{baseline.seconds:.2f}"
        row["baseline MB"] = f"{baseline.peak_megabytes:,.0f}"
        row["x the baseline"] = f"{baseline.seconds / current.seconds:.2f}"
    return row


def main() -> None:
    """Run the selected cases and print their table."""
    parser = common.create_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="parts to run")
    parser.add_argument("--quick", action="store_true", help="short inputs, and no recipe")
    parser.add_argument("--baseline", type=Path, metavar="DIR", help="a checkout to time as well")
    args = common.parse_arguments(parser)
    if args.baseline and not (args.baseline / "fpdetect" / "__main__.py").is_file():
        parser.error(f"--baseline: {args.baseline} is not a checkout of fpdetect")
    checkouts = [common.ROOT, args.baseline] if args.baseline else [common.ROOT]
    inputs = SpeedInputs(args.data, args.work)

    # Compile the bytecode, and download and convert `large`, before anything is timed.
    for model in sorted({"default", "large"} & set(args.only)):
        arguments = build_detect_arguments(inputs.get_recording(6), model)
        measure_case(Case(model, "warm-up", 6, arguments), checkouts)

    recipe_speed = None
    if not args.quick:
        if "events" in args.only:
            compare_events(inputs)
        model = inputs.get_standard_checkpoint()
        recipe = common.run_published_recipe(model, inputs.get_recording(60))
        recipe_speed = recipe["audio"] / recipe["seconds"]
        print(
            f"The published recipe: 1 min in {recipe['seconds']:.1f} s after loading, "
            f"{recipe_speed:.1f} x real time, {recipe['peak']:,.0f} MB.\n"
        )

    cases = (list_quick_cases if args.quick else list_cases)(inputs, args.only)
    rows = [build_row(case, measure_case(case, checkouts), recipe_speed) for case in cases]
    if rows:
        common.print_table([list(rows[0]), *(list(row.values()) for row in rows)])
    help_runs = measure_case(Case("-", "--help", 0, ("-m", "fpdetect", "--help"), 5), checkouts)
    times = "; in the baseline, ".join(f"{run.seconds:.2f} s" for run in help_runs)
    print(f"`fpdetect --help` takes {times}.")


if __name__ == "__main__":
    main()
