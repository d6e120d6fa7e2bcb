"""Annotation files for the default recording of `tests.support`."""

from tests import annotation_files
from tests.support import DEFAULT_EVENTS, write_recording

DURATION = 7.0
FILLERS = [(*times, text) for times, text in zip(DEFAULT_EVENTS, ["uh", "um", "uh"], strict=True)]
WORDS = [(0.2, 0.9, "so"), (1.6, 2.3, "we"), (3.0, 4.0, "went"), (5.0, 6.5, "home")]


def write_textgrid(path, tiers, duration=DURATION):
    """Write a TextGrid. `tiers` maps a name to its `(start, end, text)` intervals."""
    annotation_files.write_textgrid(path, tiers, end=duration)


def write_eaf(path, recording_name, tiers):
    """Write an ELAN file that links the recording beside it."""
    annotation_files.write_eaf(path, tiers, media=[recording_name])


def write_annotated_corpus(directory, recording_count):
    """Write `corpus/talk{n}.wav` with a TextGrid each, and `people.csv` about speakers `s{n}`.

    Each recording has the three `FILLERS` and the four `WORDS`.
    """
    rows = ["speaker,gender,language"]
    for index in range(recording_count):
        path = directory / "corpus" / f"talk{index}.wav"
        write_recording(path, duration=DURATION, seed=index)
        tiers = {"fillers": FILLERS, "words": WORDS, "turns": [(0, DURATION, f"s{index}")]}
        write_textgrid(path.with_suffix(".TextGrid"), tiers)
        rows.append(f"s{index},{'FM'[index % 2]},en")
    (directory / "people.csv").write_text("\n".join(rows) + "\n")
