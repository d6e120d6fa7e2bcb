"""The initial weights of a CNN or a text head."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch

from fpdetect.checkpoints.download import resolve_model_directory
from fpdetect.checkpoints.settings import HeadSettings, read_head_settings
from fpdetect.classification import heads
from fpdetect.classification.tokens import get_required_words
from fpdetect.core.words import normalize_token
from fpdetect.errors import FpdetectError
from fpdetect.models.text import TextConfig, TextModel
from fpdetect.training.data.sources import DataSource
from fpdetect.training.recipe import ModelRecipe
from fpdetect.training.tasks.embeddings import load_word_vectors

MIN_WORD_COUNT = 3
"""With learned embeddings, a word that occurs less often is the unknown token."""
REFERENCE_EMBEDDING_SIZE = 32
"""Longer pretrained vectors are scaled to the norm of a learned one of this size."""


def build_initial_head(
    recipe: ModelRecipe, settings: HeadSettings, train: Sequence[DataSource]
) -> tuple[heads.Head, bool]:
    """Create a head, or load the recipe's `base`.

    Args:
        recipe: The model section of the recipe.
        settings: The kind of head and its classes.
        train: The training data, from which a text head takes its vocabulary.

    Returns:
        The head, and whether it is already trained for these classes.

    Raises:
        FpdetectError: The base is another kind of model, or the config is invalid.
    """
    if recipe.base:
        return _load_base(recipe.base, settings)
    config_class, model_class = heads.HEAD_CLASSES[settings.head]
    config = config_class(id2label=dict(enumerate(settings.classes)), **recipe.config)
    if settings.head == "cnn":
        return model_class(config), False
    return _create_text_head(config, recipe.embeddings, train), False


def _load_base(base: str, settings: HeadSettings) -> tuple[heads.Head, bool]:
    """Load `base`, with a new output layer unless it has the same target and classes."""
    directory = resolve_model_directory(base)
    base_settings = read_head_settings(directory)
    if base_settings is None or base_settings.head != settings.head:
        raise FpdetectError(f"{base}: not a {settings.head} model")
    model = heads.load_head(directory, settings.head)
    if base_settings != settings:
        model.config.id2label = dict(enumerate(settings.classes))
        model.config.label2id = None
        model.classifier = torch.nn.Linear(model.config.width, len(settings.classes))
    return model, base_settings == settings


def _create_text_head(
    config: TextConfig, embeddings: str | None, train: Sequence[DataSource]
) -> TextModel:
    if not config.sequences or set(config.sequences) - {"words", "temporal"}:
        raise FpdetectError(
            f'model.config.sequences must list "words", "temporal" or both, got {config.sequences}'
        )
    try:
        re.compile(config.filler_words)
    except (re.error, TypeError) as error:
        raise FpdetectError(f"model.config.filler_words is not a pattern ({error})") from error
    word_counts = _count_words(train, config.filler_words)
    if not embeddings:
        frequent_words = [word for word, count in word_counts.items() if count >= MIN_WORD_COUNT]
        config.vocabulary = sorted(frequent_words)
        return TextModel(config)
    vectors = load_word_vectors(embeddings, word_counts)
    table = torch.from_numpy(np.stack(list(vectors.values())))
    config.vocabulary = list(vectors)
    config.embedding_size = table.shape[1]
    config.pretrained_embeddings = True
    model = TextModel(config)
    scale = min(1, (REFERENCE_EMBEDDING_SIZE / table.shape[1]) ** 0.5)
    model.embeddings.weight.data = table / table.std().clamp(min=1e-6) * scale
    return model


def _count_words(train: Sequence[DataSource], excluded_pattern: str) -> Counter[str]:
    """Count each spoken word once, even if the time ranges of several clips contain it."""
    occurrences = {
        (clip.audio, word)
        for source in train
        for clip in source.clips
        for word in get_required_words(clip, excluded_pattern).find_overlapping(*clip.time_range)
    }
    return Counter(normalize_token(word.text) for _, word in occurrences)
