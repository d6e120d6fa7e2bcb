"""The choice of a device, and of the floating-point type that is fast on it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from fpdetect.errors import FpdetectError, summarize_exception

# torch raises AssertionError or ImportError for a device type that its build lacks.
_DEVICE_ERRORS = (RuntimeError, AssertionError, ImportError)

log = logging.getLogger(__name__)


def choose_device(name: str) -> torch.device:
    """Return a device on which a small computation has just succeeded.

    Args:
        name: A torch device, or "auto" for CUDA if it works and otherwise the CPU. "auto" never
            chooses another accelerator, such as MPS, which can abort when threads share it.

    Raises:
        FpdetectError: The named device is unknown or does not work.
    """
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    try:
        return _probe_device("cuda" if name == "auto" else name)
    except _DEVICE_ERRORS as error:
        cause = summarize_exception(error)
        if name != "auto":
            raise FpdetectError(f"`device` {name!r} is not available ({cause})") from error
        log.warning("The GPU failed a test computation, so the CPU is used (%s)", cause)
        return torch.device("cpu")


def _probe_device(name: str) -> torch.device:
    """Run a kernel, since a GPU that the torch build does not support can still allocate."""
    matrix = torch.ones(8, 8, device=name)
    (matrix @ matrix).relu().sum().item()
    return matrix.device


def has_fast_bf16(device: torch.device) -> bool:
    """Return whether `device` has bf16 hardware, without which bf16 is far slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def get_inference_dtype(device: torch.device) -> torch.dtype:
    """Return the fastest floating-point type for a large network on `device`."""
    if has_fast_bf16(device):
        return torch.bfloat16
    return torch.float32 if device.type == "cpu" else torch.float16


@contextmanager
def limit_torch_threads() -> Iterator[None]:
    """Restrict torch to the calling thread, while other threads use the other cores."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)
