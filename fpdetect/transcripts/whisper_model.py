"""Greedy recognition of timed words with a Whisper model."""

from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from fpdetect.audio import Samples
from fpdetect.audio.spectrogram import build_mel_filters
from fpdetect.checkpoints.directory import CONFIG_FILE, read_json
from fpdetect.core import grid
from fpdetect.core.types import Word
from fpdetect.errors import FpdetectError, summarize_exception
from fpdetect.models.devices import choose_device
from fpdetect.transcripts.model_files import fetch_model_files
from fpdetect.transcripts.whisper_network import DecoderState, WhisperNetwork
from fpdetect.transcripts.whisper_timing import find_start_frames, group_tokens

GENERATION_FILE = "generation_config.json"
WEIGHT_PATTERNS = ("model.safetensors", "model-*-of-*.safetensors")
VOCABULARY_FILES = ("vocab.json", "tokenizer.json")
WINDOW_SAMPLES = 30 * grid.SAMPLE_RATE
FFT_SIZE = 400
HOP_SIZE = 160
MAX_TOKENS_PER_SECOND = 12
"""Ends the repetition loops into which Whisper sometimes falls."""


class WhisperModel:
    """A Whisper model.

    Args:
        name: A Hub id or a directory in the transformers layout.
        device: "auto", "cpu", "cuda" or "mps".

    Attributes:
        max_seconds: The longest audio that is given to it at once.
        max_threads: The number of concurrent calls. One call uses every core.

    Raises:
        FpdetectError: The model cannot be read, or names no alignment heads.
    """

    max_seconds = 28.0
    max_threads: int | None = 1

    def __init__(self, name: str, device: str = "auto") -> None:
        directory = fetch_model_files(name, [WEIGHT_PATTERNS, VOCABULARY_FILES, [GENERATION_FILE]])
        self._name = name
        self._config = read_json(directory / CONFIG_FILE)
        self._generation = read_json(directory / GENERATION_FILE)
        if not self._generation.get("alignment_heads"):
            raise FpdetectError(f"{name}: it names no alignment heads, so it gives no word times")
        self._device = choose_device(device)
        self._network = WhisperNetwork(self._config, _read_weights(directory, self._device))
        self._tokens = _read_tokens(directory)
        self._language_ids = {
            token.strip("<|>"): token_id
            for token, token_id in (self._generation.get("lang_to_id") or {}).items()
        }

    def supports_language(self, language: str) -> bool:
        """Return whether the model has the language with this code."""
        return language in (self._language_ids or ["en"])

    @torch.inference_mode()
    def recognize_words(self, samples: Samples, language: str | None) -> list[Word]:
        """Transcribe up to 30 s. A word ends where the next token starts.

        Args:
            samples: The audio at 16 kHz.
            language: Its language code. If the model lacks it, the language is detected.

        Returns:
            The words, in seconds from the start of `samples`.

        Raises:
            FpdetectError: The model's files are inconsistent.
        """
        try:
            state = self._network.encode(self.compute_features(samples))
            language = self._decode_prompt(state, language)
            token_ids, attention = self._generate(state, len(samples) / grid.SAMPLE_RATE)
            tokens = [self._tokens[token_id] for token_id in token_ids]
        except LookupError as error:
            raise FpdetectError(f"{self._name}: not a complete Whisper model ({error})") from error
        frames = find_start_frames(attention[:, :, : len(samples) // grid.HOP].cpu().numpy())
        return group_tokens(tokens, list(map(grid.frame_to_seconds, frames)), language)

    def compute_features(self, samples: Samples) -> Tensor:
        """Return the log-mel spectrogram of `samples`, padded to 30 s, shaped `(bands, 3000)`."""
        padded = torch.from_numpy(np.pad(samples, (0, WINDOW_SAMPLES - len(samples))))
        window = torch.hann_window(FFT_SIZE)
        spectrum = torch.stft(padded, FFT_SIZE, HOP_SIZE, window=window, return_complex=True)
        filters = torch.tensor(build_mel_filters(len(spectrum), self._config["num_mel_bins"]))
        levels = (filters.T @ spectrum[:, :-1].abs() ** 2).clamp(min=1e-10).log10()
        return (torch.maximum(levels, levels.max() - 8) / 4 + 1).to(self._device)

    def _decode_prompt(self, state: DecoderState, language: str | None) -> str | None:
        """Feed the start, language and task tokens, and return the language."""
        output, _ = self._network.decode(self._generation["decoder_start_token_id"], state)
        if not self._language_ids:
            return "en"
        if language is None or language not in self._language_ids:
            logits = self._network.compute_logits(output)[list(self._language_ids.values())]
            language = list(self._language_ids)[int(logits.argmax())]
        self._network.decode(self._language_ids[language], state)
        self._network.decode(self._generation["task_to_id"]["transcribe"], state)
        return language

    def _generate(self, state: DecoderState, seconds: float) -> tuple[list[int], Tensor]:
        """Return the text tokens, and the attention that predicted each and then the end token."""
        end_id = self._generation["eos_token_id"]
        layers, heads = map(list, zip(*self._generation["alignment_heads"], strict=True))
        max_count = min(
            16 + int(MAX_TOKENS_PER_SECOND * seconds),
            self._config["max_target_positions"] - state.token_count - 1,
        )
        token_id = self._generation["no_timestamps_token_id"]
        token_ids: list[int] = []
        attention_rows = []
        while True:
            output, attention = self._network.decode(token_id, state)
            attention_rows.append(attention[layers, heads])
            logits = self._network.compute_logits(output)
            # The ids after the end token are all control and timestamp tokens.
            logits[end_id + 1 :] = -torch.inf
            logits[self._generation.get("suppress_tokens") or []] = -torch.inf
            if not token_ids:
                logits[self._generation.get("begin_suppress_tokens") or []] = -torch.inf
            token_id = int(logits.argmax())
            if token_id == end_id or len(token_ids) == max_count:
                return token_ids, torch.stack(attention_rows, dim=1)
            token_ids.append(token_id)


def _read_weights(directory: Path, device: torch.device) -> dict[str, Tensor]:
    weights = {}
    try:
        for path in (path for pattern in WEIGHT_PATTERNS for path in directory.glob(pattern)):
            weights.update(load_file(path))
    except (OSError, SafetensorError) as error:
        cause = summarize_exception(error)
        raise FpdetectError(f"{directory}: the weights cannot be read ({cause})") from error
    return {name: value.to(device, torch.float32) for name, value in weights.items()}


def _read_tokens(directory: Path) -> dict[int, str]:
    if (directory / "vocab.json").exists():
        vocabulary = read_json(directory / "vocab.json")
    else:
        vocabulary = read_json(directory / "tokenizer.json").get("model", {}).get("vocab", {})
    return {token_id: token for token, token_id in vocabulary.items()}
