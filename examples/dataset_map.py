"""Add filled pauses to a `datasets` dataset with an audio column, such as ParlaSpeech.

python examples/dataset_map.py 'data/train-*.parquet' with-fillers.parquet
"""

import argparse
from pathlib import Path

from datasets import Audio, List, Value, load_dataset

import fpdetect

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("files", help="Parquet files with a column `audio`")
parser.add_argument("out", type=Path)
parser.add_argument("--model", default="default")
args = parser.parse_args()

detector = fpdetect.load(args.model, drop_edges=True)  # These are sentences, cut by an aligner.
dataset = load_dataset("parquet", data_files=args.files, split="train")
# fpdetect decodes the bytes itself, so `datasets` needs neither torchcodec nor FFmpeg.
dataset = dataset.cast_column("audio", Audio(decode=False))


def add_events(row):
    spans = detector(row["audio"])
    events = [{"start": span.start, "end": span.end, "score": span.score} for span in spans]
    return {"filled_pauses": events}


# The type is given, since it cannot be inferred from leading rows that have no events.
event_type = List(dict.fromkeys(["start", "end", "score"], Value("float64")))
features = dataset.features.copy()
features["filled_pauses"] = event_type
with args.out.open("xb") as file:
    dataset.map(add_events, features=features).to_parquet(file)
