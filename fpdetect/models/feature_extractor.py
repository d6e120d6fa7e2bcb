"""The transformers feature extractors of the frame models and the CNN."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from transformers import BatchFeature, SequenceFeatureExtractor

from fpdetect.audio import filterbank
from fpdetect.audio.filterbank import Array, Normalization
from fpdetect.audio.spectrogram import SPECTROGRAM_BANDS, compute_spectrogram, pad_spectrogram
from fpdetect.checkpoints.settings import derive_settings
from fpdetect.core.grid import HOP, OVERHANG, SAMPLE_RATE

RawSpeech = ArrayLike | Sequence[ArrayLike]


class FrameFeatureExtractor(SequenceFeatureExtractor):
    """Computes a frame model's input exactly as `fpdetect.load` does for one window.

    Args:
        features: The model's `features` setting: "stock", "window", "sliding" or "waveform".
        **kwargs: Other keys of `preprocessor_config.json`.
    """

    model_input_names = ["input_features", "attention_mask"]  # noqa: RUF012

    def __init__(self, features: Normalization = "sliding", **kwargs: Any) -> None:
        feature_size = HOP + OVERHANG if features == "waveform" else filterbank.FRAME_SIZE
        fixed = {"feature_size": feature_size, "sampling_rate": SAMPLE_RATE, "padding_value": 0.0}
        super().__init__(**(kwargs | fixed | {"return_attention_mask": True}))
        self.features = features

    @classmethod
    def from_config(cls, config: Any) -> "FrameFeatureExtractor":
        """Return the extractor for the model that has the transformers config `config`."""
        return cls(derive_settings(config.to_dict(), config.name_or_path).features)

    def __call__(
        self,
        raw_speech: RawSpeech,
        sampling_rate: int | None = None,
        return_tensors: str | None = None,
        padding: bool | str = True,
        **padding_options: Any,
    ) -> BatchFeature:
        """Compute the features of one mono recording or a batch.

        Args:
            raw_speech: Floating-point samples at 16 kHz, or a list of such sequences.
            sampling_rate: Checked against 16000.
            return_tensors: "pt" or "np".
            padding: The padding strategy of transformers. The default pads to the longest.
            **padding_options: Passed to `pad`, such as `max_length` in frames.

        Returns:
            `input_features` shaped `(batch, frames, feature_size)`, with a frame for each 20 ms,
            and `attention_mask`.

        Raises:
            ValueError: The rate is not 16 kHz, or a recording is not mono or is under 560 samples.
        """
        recordings = _split_batch(raw_speech, sampling_rate)
        shortest = min(map(len, recordings))
        if shortest < HOP + OVERHANG:
            raise ValueError(f"a recording needs at least {HOP + OVERHANG} samples, got {shortest}")
        features = [filterbank.compute_features(samples, self.features) for samples in recordings]
        return self.pad(
            {"input_features": features}, padding, return_tensors=return_tensors, **padding_options
        )


class SpectrogramFeatureExtractor(SequenceFeatureExtractor):
    """Computes the CNN's input for segments of up to 3 s."""

    model_input_names = ["spectrogram"]  # noqa: RUF012

    def __init__(self, **kwargs: Any) -> None:
        fixed = {"feature_size": SPECTROGRAM_BANDS, "sampling_rate": SAMPLE_RATE}
        super().__init__(**({"padding_value": 0.0} | kwargs | fixed))

    def __call__(
        self,
        raw_speech: RawSpeech,
        sampling_rate: int | None = None,
        return_tensors: str | None = None,
    ) -> BatchFeature:
        """Return `spectrogram`, shaped `(batch, 121, 128)`, for one mono segment or a list.

        Raises:
            ValueError: The rate is not 16 kHz, or a segment is not mono or is over 3 s.
        """
        spectrograms = []
        for samples in _split_batch(raw_speech, sampling_rate):
            if len(samples) > 3 * SAMPLE_RATE:
                raise ValueError(f"a segment is at most 3 s, got {len(samples) / SAMPLE_RATE} s")
            rows = np.concatenate(list(compute_spectrogram([samples])))
            spectrograms.append(pad_spectrogram(rows))
        return BatchFeature({"spectrogram": np.stack(spectrograms)}, tensor_type=return_tensors)


def _split_batch(raw_speech: Any, sampling_rate: int | None) -> list[Array]:
    if sampling_rate not in (None, SAMPLE_RATE):
        raise ValueError(f"sampling_rate must be {SAMPLE_RATE}, got {sampling_rate}")
    is_batch = len(raw_speech) > 0 and np.ndim(raw_speech[0]) > 0
    recordings = [
        np.asarray(item, np.float32) for item in (raw_speech if is_batch else [raw_speech])
    ]
    for samples in recordings:
        if samples.ndim != 1:
            raise ValueError(f"expected mono samples, got an array of shape {samples.shape}")
    return recordings
