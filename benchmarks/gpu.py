"""Detection on a CUDA GPU beside the published recipe on the same card, all timed after loading.

The standard checkpoint has the published model's shape and random weights, which cost the same.
"""

import sys

import common
import numpy as np
import soundfile
import torch
from common import SAMPLE_RATE
from transformers import (
    SeamlessM4TFeatureExtractor,
    Wav2Vec2BertConfig,
    Wav2Vec2BertForAudioFrameClassification,
)

import fpdetect
from fpdetect import audio

SECONDS = 4800


def main():
    """Print the speed and the GPU memory of each model."""
    args = common.parse_arguments(common.create_parser(__doc__))
    if not torch.cuda.is_available():
        sys.exit("there is no CUDA GPU")
    standard = args.work / "random-standard"
    long_path = args.work / "80min.wav"
    short_path = args.work / "10min.wav"
    if not (standard / "config.json").exists():
        with torch.device("cuda"):
            Wav2Vec2BertForAudioFrameClassification(Wav2Vec2BertConfig()).save_pretrained(standard)
        SeamlessM4TFeatureExtractor(padding_value=1).save_pretrained(standard)
    clips = fpdetect.read_manifest(args.data / "croatian-dev.jsonl")[:50]
    samples = np.resize(np.concatenate(list(map(audio.read, clips))), SECONDS * SAMPLE_RATE).clip(
        -1, 1
    )
    soundfile.write(long_path, samples, SAMPLE_RATE)
    soundfile.write(short_path, samples[: 600 * SAMPLE_RATE], SAMPLE_RATE)

    recipe = common.run_published_recipe(standard, short_path)
    recipe_speed = recipe["audio"] / recipe["seconds"]
    rows = [[torch.cuda.get_device_name(), "x real time", "x the recipe", "GPU memory, MB"]]
    rows.append(["published recipe", f"{recipe_speed:,.0f}", "1", "-"])
    for name, model in (
        ("standard checkpoint", standard),
        ("large", "large"),
        ("default, CPU", "default"),
    ):
        torch.cuda.reset_peak_memory_stats()
        detector = fpdetect.load(model)
        detector(short_path)
        speed = SECONDS / common.time_call(detector, long_path)
        memory = f"{torch.cuda.max_memory_allocated() / 1e6:,.0f}" if model != "default" else "-"
        rows.append([name, f"{speed:,.0f}", f"{speed / recipe_speed:.1f}", memory])
        del detector
    common.print_table(rows)


if __name__ == "__main__":
    main()
