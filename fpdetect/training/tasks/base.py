"""The interface between the training loop and each kind of model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from datasets import Dataset
from torch import nn

from fpdetect.core.types import Score
from fpdetect.training.data.sources import DataSource


class Task(Protocol):
    """A model with its training examples and its dev score."""

    @property
    def loss_module(self) -> nn.Module:
        """The module that `Trainer` optimizes."""

    @property
    def dataset(self) -> Dataset:
        """The training examples."""

    def collate(self, rows: Any) -> Any:
        """Return the batch for some rows of `dataset`."""

    def score_dev(self) -> dict[str, Score]:
        """Return the score of the current weights on each dev manifest."""

    def save_model(self, directory: Path) -> None:
        """Write the model directory."""


@dataclass(frozen=True)
class TrainingPlan:
    """A run that has passed its checks.

    Attributes:
        train: The training data that will be used.
        dev: The dev data that will be used.
        weights_hash: Identifies the initial weights and the teacher, for resuming.
        is_trained: Whether the initial model already does this task, and so is a baseline.
        create_task: Does the slow work that precedes the first step.
    """

    train: Sequence[DataSource]
    dev: Sequence[DataSource]
    weights_hash: object
    is_trained: bool
    create_task: Callable[[], Task]
