"""Muon for hidden matrices and AdamW for the rest, as the single optimizer that `Trainer` takes."""

from typing import Any

import torch
from torch import Tensor, nn

_MIN_MATRIX_SIDE = 32  # a narrower matrix is an output layer, for which Muon is unsuitable
_MOMENTUM = 0.95


class MuonWithAdamW(torch.optim.Optimizer):
    """Optimizes all parameters of `module`. Weight decay applies to the hidden matrices only.

    `torch.optim.Muon` orthogonalizes in bfloat16, which most CPUs emulate: it then takes a quarter
    of a training step. This is the same update in float32.
    """

    def __init__(self, module: nn.Module, lr: float, weight_decay: float) -> None:
        matrices = [p for p in module.parameters() if _is_hidden_matrix(p)]
        others = [p for p in module.parameters() if not _is_hidden_matrix(p)]
        self._adamw = torch.optim.AdamW(others, lr, betas=(0.9, 0.98), weight_decay=0.0, fused=True)
        matrix_group = {"params": matrices, "weight_decay": weight_decay}
        super().__init__([matrix_group, self._adamw.param_groups[0]], {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        """Apply one update."""
        matrix_group, other_group = self.param_groups
        for matrix in matrix_group["params"]:
            if matrix.grad is None:
                continue
            momentum = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
            momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
            update = _orthogonalize(matrix.grad.lerp(momentum, _MOMENTUM))
            scale = 0.2 * max(matrix.shape) ** 0.5  # matches the RMS of an AdamW update
            matrix -= matrix_group["lr"] * (scale * update + matrix_group["weight_decay"] * matrix)
        # Loading a checkpoint replaces the groups and the state, so both are passed on each step.
        self._adamw.param_groups = [other_group]
        self._adamw.state = self.state
        self._adamw.step()


def _is_hidden_matrix(parameter: Tensor) -> bool:
    return parameter.ndim == 2 and min(parameter.shape) >= _MIN_MATRIX_SIDE


def _orthogonalize(matrix: Tensor) -> Tensor:
    """Run five steps of the quintic Newton-Schulz iteration."""
    is_tall = matrix.shape[0] > matrix.shape[1]
    result = (matrix.T if is_tall else matrix) / matrix.norm().clamp(min=1e-7)
    for _ in range(5):
        gram = result @ result.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        result = torch.addmm(result, polynomial, result, beta=3.4445)
    return result.T if is_tall else result
