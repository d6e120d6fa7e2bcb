"""Loading a detector from a model directory or the Hub."""

from pathlib import Path
from typing import Any, Unpack

from fpdetect.checkpoints.directory import hash_weights
from fpdetect.checkpoints.download import resolve_model_directory
from fpdetect.checkpoints.settings import Settings, read_settings
from fpdetect.inference.backends import Backend, open_backend, open_screening_backend
from fpdetect.inference.base import BaseDetector
from fpdetect.inference.options import DetectorKeywords, DetectorOptions
from fpdetect.inference.results import DetectionResult as DetectionResult


def load(model: str | Path | None = None, **options: Unpack[DetectorKeywords]) -> "Detector":
    """Load a detector.

    Args:
        model: "default", "large", a model directory or a Hub id. None is "default".
        **options: The fields of `DetectorOptions`.

    Returns:
        The detector.

    Raises:
        FpdetectError: The model cannot be found or read, or an option is out of range.
    """
    return load_detector(model, DetectorOptions(**options))


def load_detector(model: "str | Path | Detector | None", options: DetectorOptions) -> "Detector":
    """`load`, with the options as an object. They also apply to a detector that is already open."""
    if isinstance(model, Detector):
        return model._apply_options(options)
    directory = resolve_model_directory(model)
    settings = options.override_settings(read_settings(directory))
    return Detector(directory, settings, options.device, options.jobs)


class Detector(BaseDetector):
    """Finds events with the model in a directory. `load` creates one. Threads may share it.

    Args:
        directory: The model directory.
        settings: The model's settings, with any options applied.
        device: "auto", "cpu", "cuda" or "mps".
        jobs: The number of cores to use; None is all of them.
        backend: The model, if it is already open on `device`.

    Raises:
        FpdetectError: The model cannot be read, or needs an extra that is not installed.
    """

    def __init__(
        self,
        directory: Path,
        settings: Settings,
        device: str = "auto",
        jobs: int | None = None,
        backend: Backend | None = None,
    ) -> None:
        backend = backend or open_backend(directory, device)
        screening_backend = open_screening_backend(settings) if settings.screen else None
        super().__init__(backend, settings, screening_backend, jobs)
        self._directory = directory.absolute()
        self._device = device
        self._jobs = jobs

    def _apply_options(self, options: DetectorOptions) -> "Detector":
        settings = options.override_settings(self.settings)
        device = self._device if options.device == "auto" else options.device
        jobs = self._jobs if options.jobs is None else options.jobs
        if (settings, device, jobs) == (self.settings, self._device, self._jobs):
            return self
        backend = self._scorer.backend if device == self._device else None
        return Detector(self._directory, settings, device, jobs, backend)

    def __reduce__(self) -> tuple[Any, ...]:
        """`Dataset.map` hashes a detector, and sends it to other processes, as this description."""
        arguments = (self._directory, self.settings, self._device, self._jobs)
        return Detector, arguments, {"_weights": hash_weights(self._directory)}
