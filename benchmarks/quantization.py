"""What `export --int8` gains in speed and changes in events, for a standard checkpoint.

    python benchmarks/quantization.py MODEL WORK WAV...

The export in WORK is reused. An event is unchanged if both of its boundaries move by at most a
frame. Both runtimes use one core, and torch uses bf16 if the CPU has it.
"""

import argparse
import time
from pathlib import Path

from common import print_table

import fpdetect

TOLERANCE_SECONDS = 0.021


def detect_all(model: str | Path, recordings: list[Path]) -> tuple[list[list], float]:
    """Return the spans of each recording, and the CPU seconds after loading."""
    detector = fpdetect.load(model, jobs=1, device="cpu")
    start_time = time.process_time()
    spans = [detector(recording) for recording in recordings]
    return spans, time.process_time() - start_time


def is_unchanged(span: fpdetect.Span, candidates: list[fpdetect.Span]) -> bool:
    return any(
        max(abs(span.start - other.start), abs(span.end - other.end)) < TOLERANCE_SECONDS
        for other in candidates
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("work", type=Path)
    parser.add_argument("recordings", type=Path, nargs="+")
    args = parser.parse_args()
    if not (args.work / "model.onnx").exists():
        fpdetect.export(args.model, args.work, int8=True)
    reference, reference_seconds = detect_all(args.model, args.recordings)
    quantized, seconds = detect_all(args.work, args.recordings)
    unchanged = [
        is_unchanged(span, candidates)
        for spans, candidates in zip(reference, quantized, strict=True)
        for span in spans
    ]
    counts = [len(unchanged), sum(map(len, quantized)), sum(unchanged)]
    header = ["speed-up", "events", "events in 8 bits", "unchanged"]
    print_table([header, [f"{reference_seconds / seconds:.2f}", *counts]])


if __name__ == "__main__":
    main()
