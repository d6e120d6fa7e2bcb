"""Locating a recognizer's files without importing transformers."""

import re
from collections.abc import Sequence
from pathlib import Path

from fpdetect.checkpoints.directory import CONFIG_FILE
from fpdetect.errors import FpdetectError, summarize_exception


def find_local_model(name: str) -> Path | None:
    """Return the directory `name`, or the cached snapshot of that Hub id, with no network."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import errors, try_to_load_from_cache

    try:
        config_path = try_to_load_from_cache(name, CONFIG_FILE)
    except errors.HFValidationError:
        return None
    return Path(config_path).parent if isinstance(config_path, str) else None


def fetch_model_files(name: str, required: Sequence[Sequence[str]] = ()) -> Path:
    """Return a model's directory, downloading its config and other files unless they are cached.

    Args:
        name: A Hub id or a directory.
        required: For each other file, the glob patterns of which one must match.

    Raises:
        FpdetectError: There is no such model, or it lacks a file.
    """
    required = [[CONFIG_FILE], *required]
    directory = find_local_model(name)
    if directory is None or (directory != Path(name) and _find_missing(directory, required)):
        from huggingface_hub import snapshot_download

        patterns = [pattern for alternatives in required for pattern in alternatives]
        try:
            directory = Path(snapshot_download(name, allow_patterns=patterns))
        except Exception as error:  # The client does not wrap the errors of its HTTP library.
            raise FpdetectError(
                f"{name}: no such directory, and the download from the Hugging Face Hub failed "
                f"({summarize_exception(error)})"
            ) from error
    missing = _find_missing(directory, required)
    if missing:
        raise FpdetectError(f"{name}: not a usable model (it has no {missing})")
    return directory


def _find_missing(directory: Path, required: Sequence[Sequence[str]]) -> str | None:
    for patterns in required:
        paths = [path for pattern in patterns for path in directory.glob(pattern)]
        # An interrupted download may have left some shards of model-00001-of-00003.safetensors.
        shard_total = re.search(r"-of-(\d+)\.", paths[0].name) if paths else None
        if len(paths) < (int(shard_total[1]) if shard_total else 1):
            return patterns[0]
    return None
