"""From a directory of annotated recordings to a model for their language.

python examples/new_language.py corpus/ --tier fillers --out my-model [--push owner/name]
"""

import argparse
from pathlib import Path

import fpdetect

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("directory")
parser.add_argument("--tier", action="append", default=[])
parser.add_argument("--out", type=Path, default="my-model")
parser.add_argument("--recipe", help="by default, `large` is adapted")
parser.add_argument("--push", metavar="REPO", help="upload it, privately")
args = parser.parse_args()

prepared = fpdetect.prepare(args.directory, fpdetect.Selection(tiers=args.tier))
if prepared.errors:
    raise SystemExit(prepared.errors[0])
print(*prepared.summary(), sep="\n")

splits = fpdetect.split(prepared.clips, shares=(70, 15, 15)).sets
fpdetect.train(args.recipe, train=splits["train"], dev=splits["dev"], out=args.out)

# The test set took no part in training, so this is the figure to report.
print(fpdetect.evaluate(splits["test"], model=[args.out, "default"]).table())
if args.push:
    print(fpdetect.push(args.out, args.push))
