"""Write the excerpts on which `large` runs when the default model screens for it, as a manifest.

    python recipes/excerpts.py DATA

The encoder's states differ with so little context, so large.toml trains on these excerpts as well
as on whole clips. The manifest is `excerpts-train.jsonl` in DATA, unless --out names another.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import fpdetect
from fpdetect import audio
from fpdetect.checkpoints.download import resolve_model_directory
from fpdetect.checkpoints.settings import read_settings
from fpdetect.core import grid
from fpdetect.corpus.segmentation import split_clip
from fpdetect.inference.detector import DetectionResult
from fpdetect.inference.screening import BACKBONE_CONTEXT

# The seconds of each clip to use. large.toml has the first 150 s of the calls whole.
TIME_RANGES = {
    "croatian-train": (0, 60),
    "earnings-train": (150, 290),
    "bank-train": (0, 20),
    "read-train": (0, 5),
}


def split_excerpts(
    clip: fpdetect.Clip, result: DetectionResult, screen: float
) -> Iterator[fpdetect.Clip]:
    """Yield a clip for each range of frames that is read, with its labels."""
    context = BACKBONE_CONTEXT
    for start, end in context.expand_runs(grid.find_runs(result.frames[:, 0] > screen)):
        frames = max(start - context.left, 0), min(end + context.right, len(result.frames))
        yield from split_clip(clip, [grid.frame_to_seconds(f, clip.time_range[0]) for f in frames])


def main() -> None:
    """Write the manifest."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path)
    args = parser.parse_args()
    screen = read_settings(resolve_model_directory("large")).screen
    detector = fpdetect.load(screen=0)
    excerpts = []
    for name, (start, end) in TIME_RANGES.items():
        clips = [
            replace(clip, start=start, end=min(end, clip.duration))
            for clip in fpdetect.read_manifest(args.data / f"{name}.jsonl")
            if audio.get_clip_duration(clip) > start
        ]
        for clip, result in zip(clips, detector.results(clips), strict=True):
            excerpts += split_excerpts(clip, result, screen)
    fpdetect.write_manifest(excerpts, args.out or args.data / "excerpts-train.jsonl")


if __name__ == "__main__":
    main()
