"""Audio that a dataset embeds, as files in the cache, so that a row becomes an ordinary clip."""

import io
import re
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fpdetect.errors import FpdetectError, summarize_exception
from fpdetect.utils.files import get_cache_directory
from fpdetect.utils.hashing import hash_bytes

MAX_NAME_LENGTH = 60
"""Characters kept of a row's file name. At 4 bytes each they fit every file system."""


def get_audio_cache_directory() -> Path:
    """Return the directory that holds the extracted audio."""
    return get_cache_directory().absolute() / "datasets"


def is_embedded(cell: object) -> bool:
    """Return whether a cell of an audio column holds the audio itself, and not only a path."""
    if not isinstance(cell, Mapping):
        return False
    return cell.get("bytes") is not None or cell.get("array") is not None


def extract_audio(cell: Mapping[str, Any], default_name: str) -> Path:
    """Write the audio of a cell to the cache, unless it is there already.

    The path depends only on the content and the file name, so it is the same in every command
    and in every run.

    Args:
        cell: `{"bytes", "path"}` with an encoded file, or `{"array", "sampling_rate"}`.
        default_name: The file name for a cell that has no "path".

    Returns:
        The path of the file.

    Raises:
        ValueError: The array is not audio.
        FpdetectError: The cache cannot be written.
    """
    name = re.split(r"[/\\]", str(cell.get("path") or default_name))[-1]
    name = re.sub(r"[^\w.+-]", "_", name)[-MAX_NAME_LENGTH:]
    data = cell.get("bytes")
    if data is None:
        data = _encode_wav(cell["array"], cell.get("sampling_rate"))
        name = f"{Path(name).stem}.wav"
    digest = hash_bytes([data])
    path = get_audio_cache_directory() / digest[:2] / f"{digest[2:18]}-{name}"
    if path.is_file() and path.stat().st_size == len(data):
        return path
    # `write_atomically` would sync each file to the disk, which takes longer than detection does.
    temporary = path.with_name(f".{secrets.token_hex(6)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            temporary.write_bytes(data)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise FpdetectError(
            f"{get_audio_cache_directory()}: the dataset's audio cannot be extracted "
            f"({summarize_exception(error)}); FPDETECT_CACHE selects another directory"
        ) from error
    return path


def _encode_wav(array: Any, sampling_rate: object) -> bytes:
    # Unlike libsndfile, SciPy writes no timestamp, so equal samples give equal bytes.
    from scipy.io import wavfile

    samples = np.asarray(array)
    if samples.dtype.kind != "f" or samples.ndim not in (1, 2):
        raise ValueError(f'"array" must be floats, got {samples.dtype} of shape {samples.shape}')
    if not isinstance(sampling_rate, int) or not 0 < sampling_rate < 1 << 24:
        raise ValueError(f'"sampling_rate" must be a positive integer, got {sampling_rate!r}')
    if samples.ndim == 2 and samples.shape[0] < samples.shape[1]:
        samples = samples.T
    buffer = io.BytesIO()
    wavfile.write(buffer, sampling_rate, samples.astype(np.float32))
    return buffer.getvalue()
