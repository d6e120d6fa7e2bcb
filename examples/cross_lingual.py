"""Score one model on several languages, and write Table 3 of Ljubešić et al. (2025).

    python examples/cross_lingual.py sl.jsonl hr.jsonl pl/ --model large --out table.md

Each gold set is a manifest, or a directory of annotation files that have one tier.
"""

import argparse
from pathlib import Path

import fpdetect

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("gold", nargs="+")
parser.add_argument("--model", default="default")
parser.add_argument("--out", type=Path, default="table.md")
args = parser.parse_args()

report = fpdetect.evaluate(args.gold, model=args.model, rule="paper", drop_edges=True)
with args.out.open("x", encoding="utf-8") as file:
    file.write(report.table("markdown"))
print(report.table())
