"""The learning curve for a new language: a model that has seen no Croatian, adapted to it.

The initial model is recipes/large.toml from random heads, on the English calls and the sounds.
Each run gets some minutes of croatian-train, and holds its dev data out of those minutes.
Scores are on croatian-dev, against the published model's labels.
"""

import itertools
import random
import statistics

import common

import fpdetect
from fpdetect.training.cached_detection import detect_from_cache


def sample_minutes(clips, minutes, seed):
    """Return random clips that last at most `minutes` in total."""
    shuffled = random.Random(seed).sample(clips, len(clips))
    totals = itertools.accumulate(clip.duration for clip in shuffled)
    return [clip for clip, total in zip(shuffled, totals, strict=True) if total <= 60 * minutes]


def train_english_model(args):
    """Return the directory of the initial model."""
    return common.train_if_missing(
        args.work / "english",
        "large",
        base="facebook/w2v-bert-2.0@da985ba0987f70aaeb84a80f2851cfac8c697a7b",
        train=[args.data / f"{name}-train.jsonl" for name in ("earnings", "bank", "sounds")],
        dev=args.data / "bank-dev.jsonl",
        overrides=[
            *("layers=4", "frozen_layers=4", "head_width=96", "head_count=3", "features=window"),
            *("learning_rate=2e-3", "per_device_train_batch_size=16"),
        ],
    )


def main():
    """Print F1 for each amount of training audio."""
    parser = common.create_parser(__doc__)
    parser.add_argument("--minutes", type=int, nargs="+", default=[5, 10, 20, 53])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--rule", default="one-to-one", help="as for `fpdetect evaluate`")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = common.parse_arguments(parser)
    initial_model = train_english_model(args)
    train = fpdetect.read_manifest(args.data / "croatian-train.jsonl")
    dev = fpdetect.read_manifest(args.data / "croatian-dev.jsonl")

    def score_model(model):
        ((_, predictions),) = detect_from_cache(model, {"dev": dev})
        return fpdetect.evaluate(dev, predictions, rule=args.rule).f1

    rows = [["minutes", "events", "F1 by seed", "mean F1"]]
    rows.append([0, 0, "", f"{score_model(initial_model):.3f}"])
    for minutes in args.minutes:
        scores = []
        event_counts = []
        for seed in args.seeds:
            clips = sample_minutes(train, minutes, seed)
            directory = args.work / "-".join([f"{minutes}min", str(seed), *args.set])
            overrides = [f"seed={seed}", *args.set]
            common.train_if_missing(
                directory, None, train=clips, base=initial_model, overrides=overrides
            )
            scores.append(score_model(directory))
            event_counts.append(sum(len(clip.spans) for clip in clips))
        by_seed = " ".join(f"{score:.3f}" for score in scores)
        mean_f1 = f"{statistics.mean(scores):.3f}"
        rows.append([minutes, round(statistics.mean(event_counts)), by_seed, mean_f1])
    common.print_table(rows)


if __name__ == "__main__":
    main()
