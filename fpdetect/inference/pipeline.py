"""The transformers pipeline "filled-pause-detection", which an exported model carries."""

import threading
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, fields
from typing import Any

import torch
from transformers import Pipeline

from fpdetect.audio.filterbank import Array
from fpdetect.checkpoints.settings import derive_settings
from fpdetect.core.grid import SAMPLE_RATE
from fpdetect.inference.base import BaseDetector
from fpdetect.inference.options import DetectorOptions
from fpdetect.models.devices import limit_torch_threads
from fpdetect.models.outputs import average_head_probabilities

_OPTION_NAMES = {field.name for field in fields(DetectorOptions)} - {"device", "screen"}
_SOURCE_NAMES = {"sampling_rate", "channel"}


class FilledPauseDetectionPipeline(Pipeline):
    """Detects events in recordings of any length, with the code of `fpdetect.load`.

    An input is a path, the bytes of a file, a dict with `array` or `raw` and `sampling_rate`, or
    an array of samples, at 16 kHz unless `sampling_rate` is given. Its result is a list of dicts
    with `start`, `end`, `label` and `score`, and `type` and `channel` where they apply.

    The keywords `preset`, `threshold`, `min_duration`, `max_gap`, `drop_edges`, `jobs`,
    `sampling_rate` and `channel` are accepted at construction and in each call.
    """

    _load_processor = False
    _load_image_processor = False
    _load_video_processor = False
    _load_feature_extractor = False
    _load_tokenizer = False

    def _sanitize_parameters(self, **keywords: Any) -> tuple[dict, dict[str, Any], dict]:
        # `pipeline()` passes this one on to every pipeline class.
        keywords.pop("local_files_only", None)
        unknown = keywords.keys() - _OPTION_NAMES - _SOURCE_NAMES
        if unknown:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        return {}, keywords, {}

    def preprocess(self, source: Any) -> dict[str, Any]:
        """Defer decoding to `_forward`, which streams the audio in constant memory."""
        if isinstance(source, dict) and "raw" in source:
            source = {"array": source["raw"], "sampling_rate": source.get("sampling_rate")}
        if isinstance(source, torch.Tensor):
            source = source.cpu().numpy()
        # A closure hides the source from the batching and device transfers of `Pipeline`.
        return {"get_source": lambda: source}

    def get_iterator(self, inputs: Any, num_workers: int, batch_size: int, *parameters: Any) -> Any:
        """Iterate over several inputs one at a time: the windows of each use all the cores."""
        return super().get_iterator(inputs, 0, 1, *parameters)

    def _forward(
        self,
        inputs: dict[str, Any],
        sampling_rate: int | None = None,
        channel: int | None = None,
        **keywords: Any,
    ) -> dict[str, Any]:
        options = DetectorOptions(**keywords)
        settings = derive_settings(self.model.config.to_dict(), self.model.name_or_path)
        backend = _ModelBackend(self.model)
        detector = BaseDetector(backend, options.override_settings(settings), jobs=options.jobs)
        source = inputs["get_source"]()
        if sampling_rate is None and hasattr(source, "shape"):
            sampling_rate = SAMPLE_RATE
        return {"spans": detector(source, sampling_rate, channel=channel)}

    def postprocess(self, outputs: dict[str, Any]) -> list[dict[str, Any]]:
        """Convert the spans to dicts, without the keys that have no value."""
        return [
            {key: value for key, value in asdict(span).items() if value is not None}
            for span in outputs["spans"]
        ]


class _ModelBackend:
    """Runs one window a thread on a CPU, and one at a time on an accelerator."""

    def __init__(self, model: Any) -> None:
        self._model = model
        is_cpu = model.device.type == "cpu"
        self._lock: AbstractContextManager[Any] = nullcontext() if is_cpu else threading.Lock()

    @torch.inference_mode()
    def __call__(self, features: Array) -> Array:
        with self._lock, limit_torch_threads():
            inputs = torch.from_numpy(features)[None].to(self._model.device, self._model.dtype)
            return average_head_probabilities(self._model.frame_logits(inputs))[0].cpu().numpy()
