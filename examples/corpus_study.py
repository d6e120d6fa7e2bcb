"""From a directory of recordings to a table of rates, its plot, and the vowel diagram.

    python examples/corpus_study.py recordings/ --out study

Each subdirectory is a group, such as a speaker, a task or a language.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import fpdetect


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory")
    parser.add_argument("--model", default="default")
    parser.add_argument("--out", type=Path, default="study")
    args = parser.parse_args()

    manifest = args.out / "detections.jsonl"
    summary = fpdetect.detect(args.directory, manifest, model=args.model)
    if summary.errors:
        raise SystemExit(f"{len(summary.errors)} recordings could not be read")
    clips = [
        replace(clip, fields={"subdirectory": clip.audio.parent.name})
        for clip in fpdetect.read_manifest(manifest)
    ]

    rows = fpdetect.stats(clips, by="subdirectory")
    for row in rows:
        print(f"{row['subdirectory']}: {row['count']} in {row['minutes']:.1f} min")
    fpdetect.draw_rates(rows, args.out / "rates.png")
    fpdetect.write_formants(fpdetect.formants(clips, by="subdirectory", limit=1000), [], args.out)


if __name__ == "__main__":  # Detection starts worker processes, which import this file.
    main()
