"""The other commands as whole processes, at a usual size and at ten times that.

Some have a peer in the same run: pympi's ELAN reader, mir_eval's matching, or `detect`. `classify`
uses the CNN that heads.py trained, if --heads names its work directory.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import common
import numpy as np
from speed_inputs import SpeedInputs

import fpdetect
from fpdetect import formats
from fpdetect.formats.document import Annotation, Recording, Tier

PYMPI_SCRIPT = "import pympi, sys; pympi.Eaf(sys.argv[1]).get_annotation_data_for_tier('t')"
MIR_EVAL_SCRIPT = """
import json, sys, mir_eval, numpy as np
for lines in zip(open(sys.argv[1]), open(sys.argv[2])):
    a, b = (np.array([(s["start"], s["end"]) for s in json.loads(line)["spans"]]) for line in lines)
    mir_eval.transcription.match_notes(a, np.ones(len(a)), b, np.ones(len(b)), 0.2)
"""
DETECT_SCRIPT = "import sys, fpdetect.cli; fpdetect.cli.main(['detect', sys.argv[1]])"
EVENTS_PER_CLIP = 100
SPEAKER_COUNT = 200
ASR_MODEL = "facebook/wav2vec2-base-960h"


@dataclass(frozen=True)
class Case:
    """A command at a size. The callables take a size and return the command's arguments."""

    name: str
    unit: str
    size: int
    build_arguments: Callable[[int], tuple]
    build_peer_arguments: Callable[[int], tuple] | None = None


def write_annotation_file(directory: Path, format_name: str, count: int) -> Path:
    """Write one tier of `count` annotations, unless the file exists."""
    module = formats.get_format_module(format_name)
    path = directory / f"{count}{module.SUFFIX}"
    if not path.exists():
        tier = Tier("t", [Annotation(start, start + 0.5, "uh") for start in range(count)])
        path.write_bytes(module.create(path, Recording(directory / "none.wav", count), [tier]))
    return path


def write_random_manifest(directory: Path, seed: int, event_count: int) -> Path:
    """Write a manifest of events at random times, unless the file exists."""
    path = directory / f"random-{seed}-{event_count}.jsonl"
    if path.exists():
        return path
    rng = np.random.default_rng(seed)
    clips = []
    for index in range(event_count // EVENTS_PER_CLIP):
        starts = 2 * np.arange(EVENTS_PER_CLIP) + rng.uniform(0, 1, EVENTS_PER_CLIP)
        spans = [fpdetect.Span(round(start, 2), round(start + 0.6, 2)) for start in starts.tolist()]
        fields = {"speaker": index % SPEAKER_COUNT}
        clips.append(fpdetect.Clip(directory / f"{index}.wav", tuple(spans), 201.0, fields=fields))
    fpdetect.write_manifest(clips, path)
    return path


def write_speech_manifest(args: argparse.Namespace, clip_count: int) -> Path:
    """Write Croatian clips with one event each, unless the file exists.

    Every clip has a separate copy of its recording, so that no command merges two of them.
    """
    path = args.work / f"speech-{clip_count}.jsonl"
    if path.exists():
        return path
    sources = fpdetect.read_manifest(args.data / "croatian-train.jsonl")
    sources = [replace(clip, spans=(span,)) for clip in sources for span in clip.spans]
    directory = Path(tempfile.mkdtemp(dir=args.work))
    clips = []
    for index in range(clip_count):
        source = sources[index % len(sources)]
        copy = directory / f"{index}{source.audio.suffix}"
        copy.write_bytes(source.audio.read_bytes())
        clips.append(replace(source, audio=copy))
    fpdetect.write_manifest(clips, path)
    return path


def list_cases(args: argparse.Namespace) -> list[Case]:
    """Return a case for each command."""
    work = args.work
    inputs = SpeedInputs(args.data, work)

    def get_output_path(name):
        return Path(tempfile.mkdtemp(dir=work), name)

    def get_manifest_pair(size):
        return write_random_manifest(work, 0, size), write_random_manifest(work, 1, size)

    def build_evaluate_arguments(size):
        references, predictions = get_manifest_pair(size)
        return "evaluate", references, "--pred", predictions

    def build_train_arguments(step_count):
        data = [f"--{name}={args.data}/croatian-{name}.jsonl" for name in ("train", "dev")]
        steps = [f"--set={key}={step_count}" for key in ("max_steps", "eval_steps")]
        return "train", common.RECIPES / "cnn.toml", *data, *steps, "--out", get_output_path("cnn")

    def bind_speech_command(command, *options, output_name=None):
        def build_arguments(size):
            output = ("--out", get_output_path(output_name)) if output_name else ()
            return command, write_speech_manifest(args, size), *options, *output

        return build_arguments

    def create_recording_case(command_line, output_name):
        def build_arguments(minutes):
            command, *options = command_line.split()
            recording = inputs.get_call_recording(60 * minutes)
            return command, recording, *options, "--out", get_output_path(output_name)

        def build_peer_arguments(minutes):
            return DETECT_SCRIPT, inputs.get_call_recording(60 * minutes)

        return Case(command_line, "minutes", 8, build_arguments, build_peer_arguments)

    def build_convert_arguments(size):
        return "convert", write_random_manifest(work, 0, size), "--out", get_output_path("all.ctm")

    cases = [
        create_recording_case("cut", "clean.wav"),
        create_recording_case("review --for-training", "review.html"),
        Case("convert, to CTM", "events", 100_000, build_convert_arguments),
        Case(
            "prepare, eaf",
            "annotations",
            100_000,
            lambda size: ("prepare", write_annotation_file(work, "eaf", size)),
            lambda size: (PYMPI_SCRIPT, write_annotation_file(work, "eaf", size)),
        ),
        Case(
            "prepare, textgrid",
            "annotations",
            100_000,
            lambda size: ("prepare", write_annotation_file(work, "textgrid", size)),
        ),
        Case(
            "evaluate",
            "events",
            100_000,
            build_evaluate_arguments,
            lambda size: (MIR_EVAL_SCRIPT, *get_manifest_pair(size)),
        ),
        Case(
            "stats",
            "events",
            100_000,
            lambda size: ("stats", write_random_manifest(work, 0, size), "--by", "speaker"),
        ),
        Case("formants", "events", 100, bind_speech_command("formants", output_name="formants")),
        Case("review", "events", 100, bind_speech_command("review", output_name="review.html")),
        Case(
            "transcribe, CTC", "clips", 2, bind_speech_command("transcribe", "--model", ASR_MODEL)
        ),
        Case("train, CNN", "steps", 10, build_train_arguments),
    ]
    if args.heads:
        model = args.heads.resolve() / "cnn"
        cases.append(
            Case("classify, CNN", "clips", 20, bind_speech_command("classify", "--model", model))
        )
    return cases


def measure_case(case: Case) -> list[str]:
    """Return the row of a case."""
    if case.name.startswith("train"):
        common.measure_command(*case.build_arguments(1))  # Fills the feature cache.
    usual = common.measure_command(*case.build_arguments(case.size))
    large = common.measure_command(*case.build_arguments(10 * case.size))
    ratio = "-"
    if case.build_peer_arguments:
        peer = common.measure_process(sys.executable, "-c", *case.build_peer_arguments(case.size))
        ratio = f"{peer.seconds / usual.seconds:.1f}"
    return [
        case.name,
        f"{case.size:,} {case.unit}",
        f"{usual.seconds:.1f}",
        f"{large.seconds:.1f}",
        f"{large.peak_megabytes:,.0f}",
        ratio,
    ]


def main() -> None:
    """Run the selected commands and print their table."""
    parser = common.create_parser(__doc__)
    parser.add_argument("--heads", type=Path, help="the work directory of heads.py")
    parser.add_argument("--only", nargs="+", default=[""], metavar="COMMAND", help="these alone")
    args = common.parse_arguments(parser)
    cases = [case for case in list_cases(args) if case.name.startswith(tuple(args.only))]
    header = ["command", "usual size", "seconds", "at ten times", "peak MB there", "x the peer"]
    common.print_table([header, *map(measure_case, cases)])


if __name__ == "__main__":
    main()
