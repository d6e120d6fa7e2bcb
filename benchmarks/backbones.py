"""The same heads on four frozen layers of two backbones, trained on `croatian-train`.

    python benchmarks/backbones.py DATA WORK

It prints one-to-one scores on `croatian-dev`, which also chose each run's checkpoint.
"""

import json

from common import create_parser, parse_arguments, print_table, train_if_missing

OVERRIDES = {
    "wav2vec2-base-960h": [],
    "w2v-bert-2.0": [
        "base=facebook/w2v-bert-2.0@da985ba0987f70aaeb84a80f2851cfac8c697a7b",
        "features=window",
    ],
}


def main() -> None:
    args = parse_arguments(create_parser(__doc__))
    rows = [["backbone", "recall", "precision", "F1"]]
    for name, overrides in OVERRIDES.items():
        model = train_if_missing(
            args.work / name, "wav2vec2-base", data=args.data, overrides=overrides
        )
        score = json.loads((model / "training.json").read_bytes())["dev"][0]["score"]
        rows.append([name, *(f"{score[key]:.3f}" for key in ("recall", "precision", "f1"))])
    print_table(rows)


if __name__ == "__main__":
    main()
