"""What a worker does, whether it is this process, another one, or a node of a cluster."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from fpdetect import __version__
from fpdetect.checkpoints.directory import ONNX_FILE, hash_weights
from fpdetect.checkpoints.download import BUNDLED_DIRECTORY, resolve_model_directory
from fpdetect.checkpoints.settings import Settings, read_settings
from fpdetect.core.types import Clip
from fpdetect.errors import FpdetectError
from fpdetect.inference.base import Progress
from fpdetect.inference.detector import Detector
from fpdetect.inference.options import DetectorOptions
from fpdetect.inference.results import DetectionResult
from fpdetect.utils.hashing import hash_values

_MAX_SMALL_MODEL_BYTES = 50e6
_LOAD_LOCK = threading.Lock()


@dataclass(frozen=True)
class DetectorSpec:
    """A description of a detector, small enough to send with every task.

    Attributes:
        directory: The model directory. That of a bundled model is relative to the worker's own
            copy of the bundled models.
        settings: The model's settings, with the options applied.
        weights_hash: Changes with the weights.
        is_small: Whether every worker process can afford its own copy of the model.
        device: Where the model runs.
        keep_frames: Whether results carry their frame probabilities.
    """

    directory: str
    settings: Settings
    weights_hash: str
    is_small: bool
    device: str = "auto"
    keep_frames: bool = False

    @classmethod
    def from_model(
        cls, model: str | Path | None, options: DetectorOptions, keep_frames: bool = False
    ) -> "DetectorSpec":
        """Describe `load_detector(model, options)` without loading the model.

        Raises:
            FpdetectError: The model cannot be found, or an option is out of range.
        """
        directory = resolve_model_directory(model)
        onnx_path = directory / ONNX_FILE
        is_small = (
            onnx_path.exists()
            and onnx_path.stat().st_size < _MAX_SMALL_MODEL_BYTES
            and options.device in ("auto", "cpu")
        )
        return cls(
            directory.name if directory.parent == BUNDLED_DIRECTORY else str(directory.absolute()),
            options.override_settings(read_settings(directory)),
            hash_weights(directory),
            is_small,
            options.device,
            keep_frames,
        )

    @property
    def fingerprint(self) -> str:
        """A digest of everything that affects the results."""
        return hash_values(__version__, self.weights_hash, self.settings, self.device)


def process_clips(
    spec: DetectorSpec, clips: Sequence[Clip], thread_count: int, progress: Progress | None = None
) -> list[DetectionResult]:
    """Detect in `clips`. The detector is loaded once per process."""
    with _LOAD_LOCK:
        detector = _load_cached_detector(spec, thread_count)
    results = detector.run(clips, progress)
    if spec.keep_frames:
        return list(results)
    return [replace(result, frames=result.frames[:0].copy()) for result in results]


@lru_cache(maxsize=1)
def _load_cached_detector(spec: DetectorSpec, thread_count: int) -> Detector:
    directory = resolve_model_directory(BUNDLED_DIRECTORY / spec.directory)
    if directory.parent == BUNDLED_DIRECTORY and hash_weights(directory) != spec.weights_hash:
        raise FpdetectError(f"{spec.directory}: a worker has another version of this bundled model")
    return Detector(directory, spec.settings, spec.device, thread_count)
