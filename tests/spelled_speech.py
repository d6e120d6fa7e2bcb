"""Synthetic speech in which each letter is a tone, and an aligner that recognizes it."""

import string

import numpy as np
import soundfile

from tests.support import SAMPLE_RATE, synthesize_audio

LETTER_SECONDS = 0.08
FILLER_SECONDS = 0.3
PAUSE_SECONDS = 0.06
LOWEST_FREQUENCY = 4500
FREQUENCY_STEP = 100


def write_speech(path, text, start=0.5):
    """Write `text` as audio, and return the `(start, end, word)` of each word.

    "uh" and "um" are the tone models' events, and "..." is a second of silence.
    """
    words = []
    for word in text.split():
        seconds = {"uh": FILLER_SECONDS, "um": FILLER_SECONDS, "...": 1.0}.get(word)
        end = round(start + (seconds or LETTER_SECONDS * len(word)), 2)
        if word != "...":
            words.append((start, end, word))
        start = round(end + PAUSE_SECONDS, 2)
    samples = synthesize_audio([word for word in words if word[2] in ("uh", "um")], start + 1.5)
    times = np.arange(round(LETTER_SECONDS * SAMPLE_RATE)) / SAMPLE_RATE
    for word_start, _, word in remove_fillers(words):
        for index, letter in enumerate(word):
            frequency = LOWEST_FREQUENCY + FREQUENCY_STEP * string.ascii_lowercase.index(letter)
            offset = round((word_start + index * LETTER_SECONDS) * SAMPLE_RATE)
            tone = np.sin(2 * np.pi * frequency * times) * np.hanning(len(times)) ** 0.5
            samples[offset : offset + len(times)] += 0.2 * tone
    soundfile.write(path, samples, SAMPLE_RATE)
    return words


def remove_fillers(words):
    """Return the `(start, end, word)` tuples that are not fillers."""
    return [word for word in words if word[2] not in ("uh", "um")]


class ToneAligner:
    """A CTC model for `write_speech`, which counts the seconds that it is given."""

    blank_indices = (0,)

    def __init__(self):
        self.vocabulary = {letter: index for index, letter in enumerate(string.ascii_uppercase, 1)}
        self.seconds = 0.0

    def compute_logits(self, samples):
        self.seconds += len(samples) / SAMPLE_RATE
        magnitudes = abs(np.fft.rfft(samples.reshape(-1, 320)))
        first_bin = LOWEST_FREQUENCY // 50
        letters = magnitudes[:, first_bin :: FREQUENCY_STEP // 50][:, :26]
        return np.column_stack([np.full(len(letters), 10.0), letters]).astype(np.float32)
