"""The time of the pipeline and of the waveform ONNX graph, relative to `fpdetect.load`.

    python benchmarks/interfaces.py [--model default] [--minutes 10]

Each pair runs the same weights on the same runtime and one core. A time is the best of three calls.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
from common import ROOT, SAMPLE_RATE, print_table, time_call

import fpdetect


def compare(name: str, interface: Callable, detector: Callable, source: object) -> list[str]:
    """Return a row with the seconds of both callables, and their ratio."""
    pairs = [(time_call(interface, source), time_call(detector, source)) for _ in range(3)]
    seconds, baseline = np.min(pairs, axis=0)
    return [name, f"{seconds:.2f}", f"{baseline:.2f}", f"{seconds / baseline:.2f}"]


def time_pipeline(model: str, recording: Path, directory: Path) -> list[str]:
    from transformers import pipeline

    exported = fpdetect.export(model, directory, format="transformers")
    (exported / "model.onnx").unlink(missing_ok=True)
    detector = fpdetect.load(exported, jobs=1, screen=0, device="cpu:0")  # "cpu:0" selects torch.
    detect = pipeline(
        "filled-pause-detection", model=exported, trust_remote_code=True, device="cpu", jobs=1
    )
    return compare("pipeline (torch)", detect, detector, str(recording))


def time_waveform_graph(model: str, samples: np.ndarray, directory: Path) -> list[str]:
    import onnxruntime

    exported = fpdetect.export(model, directory, waveform=True, int8=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported / "model.onnx", options)
    detector = fpdetect.load(model, jobs=1, screen=0, device="cpu")
    return compare(
        "waveform graph (onnxruntime, 8 bits)",
        lambda waveform: session.run(None, {"waveform": waveform[None]}),
        lambda waveform: detector.frames(waveform, SAMPLE_RATE),
        samples,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    parser.add_argument("--minutes", type=float, default=10)
    args = parser.parse_args()
    example = soundfile.read(ROOT / "examples/library.flac", dtype="float32")[0]
    samples = np.resize(example, round(args.minutes * 60 * SAMPLE_RATE))
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        soundfile.write(work / "talk.wav", samples, SAMPLE_RATE)
        rows = [
            ["interface", "seconds", "fpdetect.load", "ratio"],
            time_pipeline(args.model, work / "talk.wav", work / "transformers"),
            time_waveform_graph(args.model, samples, work / "onnx"),
        ]
    print_table(rows)


if __name__ == "__main__":
    main()
