"""A CTC model from the Hub, for recognition and for alignment.

On a CPU, a wav2vec 2.0 or HuBERT model is converted once to 8-bit ONNX and cached. That makes
it faster, and later runs import neither torch nor transformers.
"""

import itertools
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpdetect.audio import Samples
from fpdetect.checkpoints.directory import hash_weights, read_json, write_json
from fpdetect.core.grid import SAMPLE_RATE
from fpdetect.core.types import Word
from fpdetect.errors import FpdetectError, require_extra, summarize_exception
from fpdetect.inference.backends.onnx import OnnxBackend
from fpdetect.transcripts.model_files import find_local_model
from fpdetect.utils.files import get_cache_directory, write_atomically
from fpdetect.utils.hashing import hash_file, hash_values

CONVERSION_VERSION = 2
"""Part of the cache key. Increment it when the conversion gives other numbers."""
CONVERTIBLE_MODEL_TYPES = ("wav2vec2", "hubert")
MAX_CONVERTIBLE_PARAMETERS = 450_000_000
"""An ONNX file holds at most 2 GB."""

Logits = NDArray[np.float32]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CtcSettings:
    """What is needed of a model's tokenizer and feature extractor.

    Attributes:
        vocabulary: The index of each token.
        blank_index: The index of the CTC blank.
        delimiter_index: The index of the token between words, if there is one.
        is_lower_case: Whether recognized words are converted to lower case.
        is_normalized: Whether the input is scaled to zero mean and unit variance.
    """

    vocabulary: dict[str, int]
    blank_index: int
    delimiter_index: int | None
    is_lower_case: bool
    is_normalized: bool


class CtcModel:
    """A loaded CTC model, which may be called from several threads.

    Args:
        settings: Its vocabulary.
        run_network: Maps 16 kHz samples to logits.

    Attributes:
        vocabulary: The index of each token.
        blank_indices: The indices of the blank and of the word delimiter.
        max_seconds: The longest audio that is given to it at once.
        max_threads: The number of concurrent calls that it allows; None is any number.
    """

    max_seconds = 15.0
    max_threads: int | None = None

    def __init__(self, settings: CtcSettings, run_network: Callable[[Samples], Logits]) -> None:
        indices = (settings.blank_index, settings.delimiter_index)
        self.vocabulary: Mapping[str, int] = settings.vocabulary
        self.blank_indices: Sequence[int] = [index for index in indices if index is not None]
        self._settings = settings
        self._run_network = run_network
        self._tokens = {index: token for token, index in settings.vocabulary.items()}

    def compute_logits(self, samples: Samples) -> Logits:
        """Return the logits of 16 kHz `samples`, with shape `(frames, vocabulary)`."""
        return self._run_network(samples)

    def recognize_words(self, samples: Samples, language: str | None) -> list[Word]:
        """Decode greedily. A word runs from its first letter's frame to its last letter's.

        Args:
            samples: The audio at 16 kHz.
            language: Unused, since a CTC model has one language.

        Returns:
            The words, in seconds from the start of `samples`.
        """
        best_indices = self.compute_logits(samples).argmax(axis=1).tolist()
        # Strides are multiples of 10 ms, and not every config states its own. An adapter pads its
        # input, so the measured ratio may be just under the stride.
        frame_seconds = max(1, round(100 * len(samples) / SAMPLE_RATE / len(best_indices))) / 100
        words: list[Word] = []
        is_in_word = False
        end_frame = 0
        for index, run in itertools.groupby(best_indices):
            start = end_frame * frame_seconds
            end_frame += len(list(run))
            if index == self._settings.delimiter_index:
                is_in_word = False
            elif index != self._settings.blank_index:
                token = self._tokens.get(index, "")
                word = words.pop() if is_in_word else Word(start, start, "")
                text = word.text + (token.lower() if self._settings.is_lower_case else token)
                words.append(Word(word.start, end_frame * frame_seconds, text))
                is_in_word = True
        return words


def load_ctc_model(name: str, device: str = "auto") -> CtcModel:
    """Load a CTC model.

    Args:
        name: A Hub id or a directory, with safetensors weights and a character vocabulary.
        device: "auto", "cpu", "cuda" or "mps". With "auto", a cached conversion is used if there
            is one.

    Returns:
        The model.

    Raises:
        FpdetectError: It cannot be downloaded or is not such a model, or torch is not installed.
    """
    path = _get_conversion_path(name)
    if path and path.exists() and device in ("auto", "cpu"):
        return _open_conversion(path)
    require_extra("train", "a CTC model", "torch", "transformers", "onnx")
    import transformers

    from fpdetect.models.devices import choose_device, get_inference_dtype

    torch_device = choose_device(device)
    model, extractor, settings = _load_pretrained(name)
    is_convertible = (
        torch_device.type == "cpu"
        and model.config.model_type in CONVERTIBLE_MODEL_TYPES
        and model.num_parameters() <= MAX_CONVERTIBLE_PARAMETERS
        and isinstance(extractor, transformers.Wav2Vec2FeatureExtractor)
    )
    path = _get_conversion_path(name)
    if path and is_convertible:
        from fpdetect.transcripts.ctc_conversion import write_quantized_model

        log.info("Converting %s for this CPU, once: about a minute", name)
        with write_atomically(path.with_suffix(".json")) as temporary:
            write_json(temporary, asdict(settings))
        with write_atomically(path) as temporary:
            write_quantized_model(model, temporary)
        return _open_conversion(path)
    model.to(torch_device, get_inference_dtype(torch_device))
    return CtcModel(settings, lambda samples: _run_torch_model(model, extractor, samples))


def _get_conversion_path(name: str) -> Path | None:
    directory = find_local_model(name)
    if directory is None:
        return None
    tokenizer_paths = sorted([*directory.glob("*token*.json"), *directory.glob("vocab.json")])
    key = hash_values(CONVERSION_VERSION, hash_weights(directory), *map(hash_file, tokenizer_paths))
    return get_cache_directory() / "converted" / f"ctc-{key}.onnx"


def _open_conversion(path: Path) -> CtcModel:
    settings = CtcSettings(**read_json(path.with_suffix(".json")))
    backend = OnnxBackend(path)

    def run_network(samples: Samples) -> Logits:
        if settings.is_normalized:
            samples = (samples - samples.mean()) / np.sqrt(samples.var() + 1e-7)
        return backend(samples)

    return CtcModel(settings, run_network)


def _load_pretrained(name: str) -> tuple[Any, Any, CtcSettings]:
    import torch
    import transformers

    from fpdetect.models.serialization import suppress_transformers_logging

    try:
        with suppress_transformers_logging():
            extractor = transformers.AutoFeatureExtractor.from_pretrained(
                name, trust_remote_code=False
            )
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            if not isinstance(tokenizer, transformers.Wav2Vec2CTCTokenizer):
                raise ValueError(f"its tokenizer is a {type(tokenizer).__name__}")
            model = transformers.AutoModelForCTC.from_pretrained(
                name,
                dtype=torch.float32,
                use_safetensors=True,
                trust_remote_code=False,
                attn_implementation="eager",
            )
    except (OSError, ValueError, TypeError) as error:
        cause = summarize_exception(error)
        raise FpdetectError(f"{name}: not usable as a CTC model ({cause})") from error
    vocabulary = tokenizer.get_vocab()
    settings = CtcSettings(
        vocabulary,
        tokenizer.pad_token_id,
        vocabulary.get(tokenizer.word_delimiter_token),
        tokenizer.do_lower_case,
        getattr(extractor, "do_normalize", False),
    )
    return model.eval(), extractor, settings


def _run_torch_model(model: Any, extractor: Any, samples: Samples) -> Logits:
    import torch

    from fpdetect.models.devices import limit_torch_threads

    inputs = extractor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt")
    with torch.inference_mode(), limit_torch_threads():
        output = model(**inputs.to(model.device, dtype=model.dtype))
    logits: Logits = output.logits[0].float().cpu().numpy()
    return logits
