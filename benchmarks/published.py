"""The recipe of Ljubešić et al. (2025): transformers in fp32, 30 s chunks, an argmax per frame.

    python published.py MODEL WAV...

It prints JSON: the seconds of audio, the seconds of work after loading, and each file's events.
"""

import json
import sys
import time

import numpy as np
import soundfile
import torch
from transformers import AutoFeatureExtractor, Wav2Vec2BertForAudioFrameClassification

SAMPLE_RATE = 16_000
FRAME_RATE = 50
CHUNK_SAMPLES = 30 * SAMPLE_RATE
MIN_CHUNK_SAMPLES = 560  # The extractor fails on less than one frame.
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@torch.no_grad()
def detect_events(model, extractor, samples):
    """Return `[start, end]` in seconds for each run of positive frames."""
    events = []
    for offset in range(0, len(samples) - MIN_CHUNK_SAMPLES, CHUNK_SAMPLES):
        chunk = samples[offset : offset + CHUNK_SAMPLES]
        inputs = extractor(chunk, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        is_positive = model(**inputs.to(DEVICE)).logits[0].argmax(-1).cpu().numpy() == 1
        boundaries = np.flatnonzero(np.diff(is_positive, prepend=False, append=False))
        events += (offset / SAMPLE_RATE + boundaries.reshape(-1, 2) / FRAME_RATE).tolist()
    return events


def main():
    """Time the recipe on the files of the command line."""
    model_directory = sys.argv[1]
    model = Wav2Vec2BertForAudioFrameClassification.from_pretrained(model_directory)
    model = model.eval().to(DEVICE)
    extractor = AutoFeatureExtractor.from_pretrained(model_directory)
    recordings = [soundfile.read(path, dtype="float32")[0] for path in sys.argv[2:]]
    detect_events(model, extractor, recordings[0][:SAMPLE_RATE])  # Pages the weights in.
    start_time = time.perf_counter()
    events = [detect_events(model, extractor, samples) for samples in recordings]
    seconds = time.perf_counter() - start_time
    audio_seconds = sum(map(len, recordings)) / SAMPLE_RATE
    print(json.dumps({"audio": audio_seconds, "seconds": seconds, "events": events}))


if __name__ == "__main__":
    main()
