"""`push()`: a model to a repository on the Hub."""

import tempfile
from pathlib import Path

from fpdetect.checkpoints.directory import (
    CARD_FILE,
    CONFIG_FILE,
    FUSION_PARTS,
    ONNX_FILE,
    read_optional_json,
)
from fpdetect.checkpoints.download import BUNDLED_NAMES, resolve_model_directory
from fpdetect.checkpoints.model_card import is_generated_card
from fpdetect.checkpoints.upload import check_push, upload_model
from fpdetect.errors import FpdetectError, summarize_exception
from fpdetect.models.transformers_export import (
    has_transformers_weights,
    write_transformers_directory,
)
from fpdetect.utils.files import get_cache_directory


def push(
    folder: str | Path, repo: str, *, public: bool = False, include_vocabulary: bool = False
) -> str:
    """Upload a model in the form of `export(..., format="transformers")`, with a card.

    A README.md in `folder` is the card. Without one a card is generated, unless the repository
    has one that someone has edited. No other file of `folder` is uploaded.

    Args:
        folder: A model directory, or a bundled model's name.
        repo: The repository id, `owner/name`. It is created if it does not exist.
        public: Make the repository public. This is also required if it is public already.
        include_vocabulary: Permit the upload of a text head, whose vocabulary lists words of its
            training transcripts, including names.

    Returns:
        The URL of the repository.

    Raises:
        FpdetectError: There is no model, a permission above is missing, or the upload failed.
    """
    if str(folder) not in BUNDLED_NAMES and not Path(folder).expanduser().exists():
        raise FpdetectError(f"{folder}: no such directory")
    source = resolve_model_directory(folder)
    if not has_transformers_weights(source) and not any(source.glob(f"**/{ONNX_FILE}")):
        raise FpdetectError(f"{folder}: it has no weights, as safetensors or ONNX")
    word_count = _count_vocabulary(source)
    if word_count and not include_vocabulary:
        raise FpdetectError(
            f"{folder}: its text head lists {word_count} words of the training transcripts, "
            "which may include names; `include_vocabulary` uploads them"
        )
    check_push(repo)
    card_path = source / CARD_FILE
    has_custom_card = card_path.is_file() and not is_generated_card(card_path.read_bytes())
    # The system's temporary directory may be in memory, and a model may be gigabytes.
    cache_directory = get_cache_directory()
    try:
        cache_directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="push-", dir=cache_directory) as staging:
            write_transformers_directory(source, Path(staging))
            return upload_model(Path(staging), repo, public, card_path if has_custom_card else None)
    except OSError as error:
        cause = summarize_exception(error)
        raise FpdetectError(f"{folder}: cannot be copied to {cache_directory} ({cause})") from error


def _count_vocabulary(source: Path) -> int:
    directories = [source, *(source / part for part in FUSION_PARTS)]
    configs = [read_optional_json(directory / CONFIG_FILE) for directory in directories]
    return sum(len(config.get("vocabulary") or ()) for config in configs)
