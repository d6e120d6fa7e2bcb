"""Inputs that the fixture generator and the tests both create."""

import shutil
from pathlib import Path

from tests.support import read_jsonl, write_jsonl, write_recording

FIXTURES = Path(__file__).with_name("fixtures")
MODELS = FIXTURES / "models"

DIRECTORY_PLACEHOLDER = "/DIRECTORY"
"""Stands for the working directory in fixtures whose format stores absolute paths."""

BACKBONE_REPOSITORY = "example/backbone"
BACKBONE_REVISION = "0123456789" * 4

CORPUS_EVENTS = {
    "a.wav": [(1.0, 1.4), (2.5, 2.8), (4.2, 4.7)],
    "b.wav": [(3.0, 3.5)],
    "c.wav": [],
    "d.wav": [],
}


def write_corpus(directory):
    """Write the recordings of `CORPUS_EVENTS`, 7 s each, to `directory`/corpus."""
    for seed, (name, events) in enumerate(CORPUS_EVENTS.items()):
        write_recording(directory / "corpus" / name, events, duration=7.0, seed=seed)


def cache_backbone(hub_cache, model_directory):
    """Put a model in a Hugging Face cache as the pinned backbone of the head-only fixture."""
    repository = hub_cache / f"models--{BACKBONE_REPOSITORY.replace('/', '--')}"
    shutil.copytree(model_directory, repository / "snapshots" / BACKBONE_REVISION)


def write_utterances(manifest, output_path):
    """Cut a `write_training_corpus` manifest into 1.1 s utterances with words.

    An utterance with a filled pause has a gap between its two words.
    """
    utterances = []
    for record in read_jsonl(manifest):
        for slot in range(5):
            start = round(0.3 + 1.1 * slot, 2)
            end = round(start + 1.1, 2)
            labels = [span["label"] for span in record["spans"] if start <= span["start"] < end]
            if labels == ["filled_pause"]:
                offsets = [(0, 0.2, "so"), (0.8, 1, "well")]
            else:
                offsets = [(0, 0.5, "so"), (0.5, 1, "then")]
            words = [
                {"start": round(start + onset, 2), "end": round(start + offset, 2), "text": text}
                for onset, offset, text in offsets
            ]
            utterances.append(record | {"start": start, "end": end, "words": words})
    return write_jsonl(output_path, utterances)
