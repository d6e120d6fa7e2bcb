"""Run the paper's grid of 3 learning rates, 2 durations and 2 accumulations; print dev F1.

    python recipes/grid.py --train train.jsonl --dev dev.jsonl --out grid

With 4 chunks a batch, the accumulations give 4 and 16 chunks a step. Finished runs are kept, so the
same command resumes after an interruption.
"""

import argparse
import itertools
import json
import logging
from pathlib import Path

import fpdetect

GRID = {
    "learning_rate": (3e-5, 8e-6, 1e-6),
    "num_train_epochs": (10, 20),
    "gradient_accumulation_steps": (1, 4),
}


def main() -> None:
    """Train each point of the grid, and list them by dev F1."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipe", default=Path(__file__).with_name("wav2vec2bert-paper.toml"))
    for name in "train", "dev", "out":
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("fpdetect").setLevel(logging.INFO)
    scores = {}
    for values in itertools.product(*GRID.values()):
        directory = args.out / "lr{}-epochs{}-accumulation{}".format(*values)
        if not (directory / "config.json").exists():
            overrides = [f"{key}={value}" for key, value in zip(GRID, values, strict=True)]
            fpdetect.train(
                args.recipe,
                train=args.train,
                dev=args.dev,
                out=directory,
                overrides=args.set + overrides,
            )
        scores[directory] = fpdetect.Score(
            *json.loads((directory / "training.json").read_bytes())["after"]
        ).f1
    for directory in sorted(scores, key=lambda directory: -scores[directory]):
        print(f"{scores[directory]:.3f}  {directory}")


if __name__ == "__main__":
    main()
