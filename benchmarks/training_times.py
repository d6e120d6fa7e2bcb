"""The time that training takes, as whole commands that start with an empty cache.

The rounds are those of active_learning.py, on the short records that `review` writes. The second
round finds the first one's encoder states in the cache. The peer is `detect` with the first round's
model, scaled to the same amount of audio: one pass of the encoder.
"""

import tempfile
from pathlib import Path

import active_learning
import common
import new_language
from speed_inputs import SpeedInputs

import fpdetect
from fpdetect import audio

EXCERPT_COUNT = 150
CROSSVAL_MINUTES = 20
PEER_SECONDS = 120


def measure_rounds(args, directory):
    """Yield the name, clips, measurement and dev F1 of two rounds, and of `--base default`."""
    ((pool, dev_clips),) = active_learning.read_folds(args.data, "croatian")
    base = model = new_language.train_english_model(args)
    excerpts = []
    for name in "first round", "second round":
        excerpts += active_learning.select_excerpts(model, pool, EXCERPT_COUNT, excerpts)
        clips = active_learning.label_excerpts(pool, excerpts)
        manifest = directory / f"{name}.jsonl"
        fpdetect.write_manifest(clips, manifest)
        model = directory / name
        arguments = ("train", "--train", manifest, "--base", base, "--out", model)
        measurement = common.measure_command(*arguments, cache=directory / "cache")
        yield name, clips, measurement, f"{active_learning.score_model(model, dev_clips).f1:.3f}"
    arguments = ("train", "--train", manifest, "--base", "default", "--out", directory / "compact")
    yield "--base default", clips, common.measure_command(*arguments, cache=directory / "cache"), ""


def measure_crossval(args, directory):
    """Return the same for `crossval` on two languages."""
    clips = []
    for name in "croatian", "bank":
        source_clips = fpdetect.read_manifest(args.data / f"{name}-train.jsonl")
        clips += new_language.sample_minutes(source_clips, CROSSVAL_MINUTES, seed=0)
    fpdetect.write_manifest(clips, directory / "all.jsonl")
    arguments = ("crossval", directory / "all.jsonl", "--out", directory / "matrix")
    return "crossval", clips, common.measure_command(*arguments, cache=directory / "empty"), ""


def main():
    """Print a row for each command."""
    args = common.parse_arguments(common.create_parser(__doc__))
    rows = [["command", "minutes of audio", "seconds", "peak MB", "time / peer", "F1"]]
    with tempfile.TemporaryDirectory(dir=args.work) as name:
        directory = Path(name)
        results = [*measure_rounds(args, directory), measure_crossval(args, directory)]
        recording = SpeedInputs(args.data, args.work).get_recording(PEER_SECONDS)
        arguments = ("detect", recording, "--model", directory / "first round")
        peer = min(common.measure_command(*arguments) for _ in range(2))  # One converts the heads.
    for name, clips, (seconds, megabytes, _), f1 in results:
        audio_seconds = sum(map(audio.get_clip_duration, clips))
        ratio = seconds / audio_seconds / (peer.seconds / PEER_SECONDS)
        sizes = (f"{value:.0f}" for value in (audio_seconds / 60, seconds, megabytes))
        rows.append([name, *sizes, f"{ratio:.1f}", f1])
    common.print_table(rows)


if __name__ == "__main__":
    main()
