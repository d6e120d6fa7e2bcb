"""Runtimes that map one window's features to each frame's class probabilities.

A backend computes on the calling thread alone. The detector runs several windows at a time, which
is faster than sharing one window between cores, and gives the same result for any number of jobs.
"""

import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from fpdetect.audio.filterbank import Array
from fpdetect.checkpoints.directory import CONFIG_FILE, ONNX_FILE, read_json
from fpdetect.checkpoints.download import FIRST_PASS_FILE, resolve_model_directory
from fpdetect.checkpoints.settings import Settings
from fpdetect.errors import FpdetectError, require_extra

Backend = Callable[[Array], Array]

_GPU_DEVICE_FILES = ("nvidiactl", "kfd", "dxg")


def open_backend(directory: Path, device: str) -> Backend:
    """Choose a runtime for a model, and load the model into it.

    Args:
        directory: A frame classifier's directory.
        device: "auto", "cpu" or a torch device.

    Returns:
        onnxruntime if the directory has `model.onnx` and no GPU is named, or if the model is
        convertible and runs on a CPU. Otherwise torch.

    Raises:
        FpdetectError: The model is unreadable, or needs a missing extra or device.
    """
    from fpdetect.inference.backends.converted import has_frozen_backbone, open_converted
    from fpdetect.inference.backends.onnx import OnnxBackend

    if (directory / ONNX_FILE).exists():
        if device in ("auto", "cpu"):
            return OnnxBackend(directory / ONNX_FILE)
        if not any(directory.glob("model*.safetensors")):
            raise FpdetectError(
                f"{directory}: an ONNX model runs on the CPU, got `device` {device}"
            )
    config = read_json(directory / CONFIG_FILE)
    if has_frozen_backbone(config) and (device == "cpu" or (device == "auto" and not _has_gpu())):
        return open_converted(directory, config)
    require_extra("train", "this model", "torch", "transformers")
    from fpdetect.inference.backends.torch import TorchBackend

    return TorchBackend(directory, device)


def open_screening_backend(settings: Settings) -> Backend:
    """Load the cheaper model that screens audio for a model with these `settings`."""
    from fpdetect.inference.backends.onnx import OnnxBackend

    default_path = resolve_model_directory(None) / ONNX_FILE
    return OnnxBackend(FIRST_PASS_FILE if settings.is_compact else default_path)


def _has_gpu() -> bool:
    """Importing torch takes seconds, so it is asked only where "auto" could choose a GPU."""
    if sys.platform == "darwin" or not find_spec("torch"):
        return False
    has_driver = any(Path("/dev", name).exists() for name in _GPU_DEVICE_FILES)
    if sys.platform == "linux" and not has_driver:
        return False
    from fpdetect.models.devices import choose_device

    return choose_device("auto").type != "cpu"
