"""Pretrained word vectors for a text head: a GloVe or fastText text file, or a Hub model's."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import torch
import transformers

from fpdetect.audio.filterbank import Array
from fpdetect.core.words import normalize_token
from fpdetect.errors import FpdetectError, summarize_exception
from fpdetect.models.serialization import suppress_transformers_logging

MAX_COMMON_WORDS = 30_000
"""The number of frequent words that are kept for inference, beside those of the training data."""


def load_word_vectors(source: str, training_words: Collection[str]) -> dict[str, Array]:
    """Load the vectors of the training words and of the most frequent other words.

    Args:
        source: A GloVe or fastText text file, or the Hub id or directory of a text model.
        training_words: The normalized words of the training data.

    Returns:
        A vector for each word that `source` covers.

    Raises:
        FpdetectError: `source` cannot be read, or covers no training word.
    """
    path = Path(source).expanduser()
    if path.is_file():
        return _read_vector_file(path, training_words)
    if path.suffix in (".txt", ".vec"):
        raise FpdetectError(f"{source}: no such file")
    return _extract_model_vectors(source, training_words)


def _read_vector_file(path: Path, training_words: Collection[str]) -> dict[str, Array]:
    """Each line has a word and its vector, in order of frequency. fastText has a header line."""
    vectors: dict[str, Array] = {}
    dimension = 0
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line_number, line in enumerate(file, 1):
            columns = line.split(None, 1)
            is_header = not dimension and all(column.strip().isdecimal() for column in columns)
            if len(columns) < 2 or is_header:
                continue
            word = columns[0].lower()
            dimension = dimension or len(columns[1].split())
            is_needed = len(vectors) < MAX_COMMON_WORDS or word in training_words
            if not is_needed or word in vectors or word != normalize_token(word):
                continue
            values = columns[1].split()
            if len(values) > dimension:  # GloVe has a few entries that contain spaces.
                continue
            try:
                vectors[word] = np.asarray_chkfinite(values, np.float32).reshape(dimension)
            except ValueError as error:
                raise FpdetectError(
                    f"{path}, line {line_number}: expected a word and {dimension} numbers"
                ) from error
    if vectors.keys().isdisjoint(training_words):
        raise FpdetectError(f"{path}: it has a vector for none of the training words")
    return vectors


@torch.no_grad()
def _extract_model_vectors(name: str, training_words: Collection[str]) -> dict[str, Array]:
    """A word's vector is the mean of the input embeddings of its subword tokens."""
    try:
        with suppress_transformers_logging():
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            model = transformers.AutoModel.from_pretrained(
                name, use_safetensors=True, trust_remote_code=False
            )
    except (OSError, ValueError) as error:
        raise FpdetectError(
            f"{name}: neither a file of vectors nor a text model ({summarize_exception(error)})"
        ) from error
    table = model.get_input_embeddings().weight.float().numpy()
    token_ids = sorted(tokenizer.get_vocab().values())
    subwords = (tokenizer.decode([token_id]).strip() for token_id in token_ids)
    common_words = [subword.lower() for subword in subwords if subword.isalpha()]
    words = list(dict.fromkeys([*sorted(training_words), *common_words[:MAX_COMMON_WORDS]]))
    encoded = tokenizer([f" {word}" for word in words], add_special_tokens=False)["input_ids"]
    return {word: table[ids].mean(axis=0) for word, ids in zip(words, encoded, strict=True) if ids}
