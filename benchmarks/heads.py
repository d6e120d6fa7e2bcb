"""Table I of Chatziagapi et al. (2022), on 3 s segments of the English data; then the two ways
to aggregate over a longer utterance, and the CNN on Croatian.

Heads train on the recordings of english-train whose transcripts keep the most fillers. english-dev
selects checkpoints and fusion weights, and english-test is only scored.
The words are those of facebook/wav2vec2-base-960h.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import common

import fpdetect
from fpdetect import Clip
from fpdetect.corpus.segmentation import segment_at_pauses, split_clip
from fpdetect.utils.tables import format_with_interval

RECOGNIZER = "facebook/wav2vec2-base-960h"
EMBEDDINGS = "sentence-transformers/all-MiniLM-L6-v2"  # The paper uses GloVe.
RNN_RECIPES = ("word-rnn", "temporal-rnn", "word-temporal-rnn")


def transcribe_if_missing(args: argparse.Namespace, name: str) -> Path:
    """Return a manifest of the recordings that have the most fillers, with their words."""
    path = args.work / f"{name}.jsonl"
    if not path.exists():
        clips = fpdetect.read_manifest(args.data / path.name)
        clips.sort(key=lambda clip: -len(clip.spans))
        transcribed = list(fpdetect.transcribe(clips[: args.recordings], RECOGNIZER))
        fpdetect.write_manifest(transcribed, path)
    return path


def read_segments(path: Path) -> list[Clip]:
    """Return the clips of a manifest as consecutive 3 s segments."""
    return [
        segment
        for clip in fpdetect.read_manifest(path)
        for segment in split_clip(clip, list(range(0, int(clip.duration) + 1, 3)))
    ]


def format_cells(report) -> list[str]:
    total = report.total
    f1_cells = [
        format_with_interval(total[key], total["intervals"][key]) for key in ("f1", "macro_f1")
    ]
    return [f"{total['recall']:.3f}", f"{total['precision']:.3f}", *f1_cells]


def print_scores(title: str, clips: list[Clip], models: dict[str, tuple[object, str]]) -> None:
    """Print a row for each name in `models`, which maps it to a model and an aggregate."""
    positives = [replace(clip, spans=None, fields={"filled_pause": True}) for clip in clips]
    baseline = fpdetect.evaluate(clips, positives)
    rows = [
        [f"{title} ({baseline.total['lines']})", "recall", "precision", "F1", "macro F1"],
        ["always yes", *format_cells(baseline)],
    ]
    for name, (model, aggregate) in models.items():
        report = fpdetect.evaluate(clips, model=model, rule="utterance", aggregate=aggregate)
        rows.append([name, *format_cells(report)])
    common.print_table(rows)


def main() -> None:
    parser = common.create_parser(__doc__)
    parser.add_argument(
        "--frames", nargs="*", default=["default", "large"], help="frame models to compare with"
    )
    parser.add_argument(
        "--recordings", type=int, default=6, help="how many to transcribe and train on"
    )
    args = common.parse_arguments(parser)
    train = transcribe_if_missing(args, "english-train")
    dev = transcribe_if_missing(args, "english-dev")
    test = transcribe_if_missing(args, "english-test")

    def train_head(name: str, recipe_name: str, *overrides: str, train=train, dev=dev) -> Path:
        return common.train_if_missing(
            args.work / name, recipe_name, train=train, dev=dev, overrides=overrides
        )

    rate_model = train_head("speaking-rate", "cnn-speaking-rate")
    activity_model = train_head(
        "voice-activity", "cnn-voice-activity", train=[train, args.data / "sounds-train.jsonl"]
    )
    cnns = {
        "CNN": train_head("cnn", "cnn"),
        "CNN from speaking rate": train_head("cnn-from-rate", "cnn", f"base={rate_model}"),
        "CNN from voice activity": train_head("cnn-from-activity", "cnn", f"base={activity_model}"),
    }
    # On english-dev, pretrained embeddings improve only the word RNN.
    rnns = {"word-rnn": train_head("word-rnn", "word-rnn", f"embeddings={EMBEDDINGS}")}
    rnns |= {name: train_head(name, name) for name in RNN_RECIPES[1:]}
    dev_segments = read_segments(dev)
    best_cnn = max(cnns, key=lambda name: fpdetect.evaluate(dev_segments, model=cnns[name]).f1)
    fusions = {}
    for name, rnn in rnns.items():
        directory = args.work / f"fused-{name}"
        if not directory.exists():
            fpdetect.fuse(cnns[best_cnn], rnn, dev_segments, directory)
        fusions[f"{best_cnn} + {name}"] = directory
    models = cnns | rnns | fusions | {name: name for name in args.frames}
    print_scores(
        "english-test, 3 s segments",
        read_segments(test),
        {name: (model, "max") for name, model in models.items()},
    )
    utterances = [
        part for clip in fpdetect.read_manifest(test) for part in segment_at_pauses(clip, 4, 12)
    ]
    print_scores(
        "english-test, utterances of 4 to 12 s",
        utterances,
        {f"{best_cnn}, {aggregate}": (cnns[best_cnn], aggregate) for aggregate in ("max", "vote")},
    )
    croatian = train_head("cnn-croatian", "cnn", train=args.data / "croatian-train.jsonl", dev=())
    print_scores(
        "croatian-dev, 3 s segments",
        read_segments(args.data / "croatian-dev.jsonl"),
        {"CNN": (croatian, "max")},
    )


if __name__ == "__main__":
    main()
