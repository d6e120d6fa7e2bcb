"""Average the weights of compact models that descend from one model, and quantize the result.

    python recipes/average.py first-round second-round --calibration DATA/*-train.jsonl --out mean

The result keeps the last model's settings and `training.json`.
"""

import argparse
import shutil
from dataclasses import replace
from pathlib import Path

import torch

import fpdetect
from fpdetect import audio
from fpdetect.audio import filterbank
from fpdetect.checkpoints.directory import ONNX_FILE, RUN_RECORD_FILE
from fpdetect.checkpoints.settings import read_settings
from fpdetect.models.onnx import write_int8
from fpdetect.models.serialization import load_model, save_model
from fpdetect.utils.files import create_output_directory

CLIPS_PER_MANIFEST = 16
CLIP_SECONDS = 4.0


def main() -> None:
    """Write the averaged model directory."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--calibration", nargs="+", required=True, metavar="MANIFEST")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    models = [load_model(directory) for directory in args.models]
    states = [model.state_dict() for model in models]
    model = models[-1]
    model.load_state_dict({key: torch.stack([s[key] for s in states]).mean(0) for key in states[0]})
    settings = read_settings(args.models[-1])
    examples = []
    for manifest in args.calibration:
        clips = fpdetect.read_manifest(manifest)
        for clip in clips[:: len(clips) // CLIPS_PER_MANIFEST + 1]:
            samples = audio.read(replace(clip, end=clip.time_range[0] + CLIP_SECONDS))
            energies = filterbank.compute_mel_energies(samples)
            examples.append(filterbank.normalize_energies(energies, settings.features))
    with create_output_directory(args.out) as directory:
        save_model(model, settings, directory)
        shutil.copyfile(args.models[-1] / RUN_RECORD_FILE, directory / RUN_RECORD_FILE)
        write_int8(model, examples, directory / ONNX_FILE)


if __name__ == "__main__":
    main()
