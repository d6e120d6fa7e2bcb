"""The onnxruntime backend."""

import os
from pathlib import Path

import numpy as np

from fpdetect.audio.filterbank import Array
from fpdetect.core.grid import HOP
from fpdetect.errors import FpdetectError, summarize_exception

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read when the library loads.

import onnxruntime


class OnnxBackend:
    """Runs the ONNX file at `path` on the CPU.

    Raises:
        FpdetectError: onnxruntime cannot load the file.
    """

    def __init__(self, path: Path) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # It keeps a plan for every input length.
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors have no common base class.
            raise FpdetectError(
                f"{path}: not a usable model ({summarize_exception(error)})"
            ) from error
        self._input_name = self._session.get_inputs()[0].name

    def __call__(self, features: Array) -> Array:
        """Return the graph's output for one window, a row for each row of `features`."""
        inputs = features
        if self._input_name == "waveform":  # Each row has the overlapping samples of one frame.
            inputs = np.concatenate([features[:, :HOP].ravel(), features[-1, HOP:]])
        outputs: Array = self._session.run(None, {self._input_name: inputs[None]})[0][0]
        return outputs
