"""The torch backend, which runs a model directory as it was trained."""

import logging
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch.nn.utils.rnn import pad_sequence

from fpdetect.audio.filterbank import Array
from fpdetect.models.backbone import BackboneClassifier
from fpdetect.models.devices import choose_device, get_inference_dtype, limit_torch_threads
from fpdetect.models.outputs import average_head_probabilities
from fpdetect.models.serialization import load_model

_GPU_BATCH_SIZE = 16
_MIN_HALF_PRECISION_SIZE = 512  # The hidden size from which half precision is worth its error.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Request:
    features: Array
    result: "Future[Array]" = field(default_factory=Future)


class TorchBackend:
    """On a CPU each thread computes its own window. On a GPU, waiting threads share a batch.

    Args:
        directory: A frame classifier's directory.
        device: "auto" or a torch device.
        batch: The largest batch. None is 16 on a GPU, and no batching on a CPU.

    Attributes:
        batch: The current limit on the batch size, which is halved when memory runs out.

    Raises:
        FpdetectError: The model is unreadable, or the device is not available.
    """

    def __init__(self, directory: Path, device: str, batch: int | None = None) -> None:
        self._directory = directory
        self._device_lock = threading.Lock()
        self._pending: dict[int, _Request] = {}
        self._load_model(choose_device(device))
        self._is_batched = batch is not None or self._device.type != "cpu"
        self.batch = 1
        if self._is_batched and isinstance(self._model, BackboneClassifier):
            self.batch = batch or _GPU_BATCH_SIZE

    def __call__(self, features: Array) -> Array:
        """Return the class probabilities of each frame of one window."""
        if not self._is_batched:
            with limit_torch_threads():
                return self._compute([features])[0]
        request = _Request(features)
        self._pending[id(request)] = request
        with self._device_lock:
            try:
                while not request.result.done():
                    self._process_batch(len(features))
            finally:
                self._pending.pop(id(request), None)
        return request.result.result()

    def _process_batch(self, frame_count: int) -> None:
        """Compute the pending windows whose lengths are nearest to `frame_count`."""
        requests = list(self._pending.copy().values())
        requests.sort(key=lambda request: abs(len(request.features) - frame_count))
        del requests[self.batch :]
        try:
            outputs = self._compute([request.features for request in requests])
        except RuntimeError as error:
            is_smallest = len(requests) == 1 and self._device.type == "cpu"
            if is_smallest or not _is_out_of_memory(error):
                raise
            self.batch = max(len(requests) // 2, 1)
            if len(requests) == 1:
                self._fall_back_to_cpu()
            return
        for request, output in zip(requests, outputs, strict=True):
            del self._pending[id(request)]
            request.result.set_result(output)

    @torch.inference_mode()
    def _compute(self, windows: Sequence[Array]) -> list[Array]:
        inputs = pad_sequence([torch.from_numpy(window) for window in windows], batch_first=True)
        mask = None
        if len(windows) > 1:
            lengths = torch.tensor([len(window) for window in windows])
            mask = (torch.arange(inputs.shape[1]) < lengths[:, None]).to(self._device)
        logits = self._model.frame_logits(inputs.to(self._device, self._dtype), mask)
        probabilities = average_head_probabilities(logits).cpu().numpy()
        return [rows[: len(window)] for rows, window in zip(probabilities, windows, strict=True)]

    def _load_model(self, device: torch.device) -> None:
        model = load_model(self._directory)
        is_large = getattr(model.config, "hidden_size", 0) >= _MIN_HALF_PRECISION_SIZE
        self._device = device
        self._dtype = get_inference_dtype(device) if is_large else torch.float32
        try:
            self._model = torch.nn.Module.to(model, device, self._dtype)
        except RuntimeError as error:
            if device.type == "cpu" or not _is_out_of_memory(error):
                raise
            self._fall_back_to_cpu()

    def _fall_back_to_cpu(self) -> None:
        log.info("The GPU has too little free memory, so the CPU is used")
        self._load_model(torch.device("cpu"))


def _is_out_of_memory(error: RuntimeError) -> bool:
    """MPS has no exception class for it."""
    return "out of memory" in str(error)
