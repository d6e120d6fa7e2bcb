"""Time detection on a `datasets.Dataset` against the plain call on the same files.

python benchmarks/dataset_input.py [--model M] [--rows 200]
"""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

import common
import datasets
import numpy as np
import soundfile

import fpdetect
from fpdetect.corpus.records import iterate_records

REPEAT_COUNT = 3


def write_recordings(directory: Path, count: int) -> list[Path]:
    """Write distinct FLAC files of 12 s, the mean length of a ParlaSpeech sentence."""
    samples, sample_rate = soundfile.read(common.ROOT / "examples" / "library.flac")
    paths = [directory / f"{index}.flac" for index in range(count)]
    for index, path in enumerate(paths):
        soundfile.write(path, np.roll(samples, 100 * index), sample_rate)
    return paths


def main() -> None:
    """Print the median time of each interface, and its ratio to the plain call."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    parser.add_argument("--rows", type=int, default=200)
    args = parser.parse_args()
    detector = fpdetect.load(args.model, jobs=1)
    with tempfile.TemporaryDirectory() as directory:
        paths = write_recordings(Path(directory), args.rows)
        cells = [{"bytes": path.read_bytes(), "path": path.name} for path in paths]
        dataset = datasets.Dataset.from_dict({"audio": cells}).cast_column(
            "audio", datasets.Audio()
        )
        interfaces = {
            "plain call on files": lambda: paths,
            "Dataset": lambda: iterate_records(dataset),
            "IterableDataset": lambda: iterate_records(dataset.to_iterable_dataset()),
        }
        detector(paths[0])
        timings: dict[str, list[float]] = {name: [] for name in interfaces}
        for _ in range(REPEAT_COUNT):
            for name, get_sources in interfaces.items():
                # An empty cache, so that each run pays for extracting the audio.
                os.environ["FPDETECT_CACHE"] = tempfile.mkdtemp(dir=directory)
                timings[name].append(common.time_call(list, map(detector, get_sources())))
    medians = {name: statistics.median(seconds) for name, seconds in timings.items()}
    baseline = medians["plain call on files"]
    rows = [[name, f"{value:.2f}", f"{value / baseline:.2f}"] for name, value in medians.items()]
    common.print_table([["input", "seconds", "ratio"], *rows])


if __name__ == "__main__":
    main()
