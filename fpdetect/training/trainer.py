"""A `Trainer` that selects checkpoints by event F1 on dev."""

import functools
import logging
import math
import operator
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

from safetensors.torch import save_file
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from fpdetect.checkpoints.directory import WEIGHTS_FILE
from fpdetect.core.types import Score
from fpdetect.errors import FpdetectError, summarize_exception
from fpdetect.models.devices import choose_device, has_fast_bf16
from fpdetect.training.optimizer import MuonWithAdamW
from fpdetect.utils.progress import create_progress_bar

log = logging.getLogger(__name__)
# On resuming, transformers compares a fractional `eval_steps` with its step count, and warns.
logging.getLogger("transformers.trainer_utils").addFilter(
    lambda record: "do not match the ones" not in record.getMessage()
)

_MAX_LOSS = 1e6
_DEFAULT_ARGUMENTS: dict[str, Any] = {
    "eval_strategy": "steps",
    "eval_steps": 0.1,
    "logging_steps": 0.02,
    "logging_nan_inf_filter": False,
    "save_total_limit": 2,
    "report_to": "none",
    "disable_tqdm": True,
    "dataloader_pin_memory": False,
    "ddp_timeout": 7 * 24 * 3600,  # the other processes wait while the first fills the cache
}
_FIXED_ARGUMENTS: dict[str, Any] = {
    "load_best_model_at_end": True,
    "metric_for_best_model": "f1",
    "greater_is_better": True,
    "remove_unused_columns": False,
    "push_to_hub": False,
}


def build_training_arguments(
    table: dict[str, Any], output_directory: Path, device_name: str = "auto"
) -> TrainingArguments:
    """Combine a recipe's `[trainer]` table with our defaults.

    Raises:
        FpdetectError: A value is invalid or reserved, or the device is not available.
    """
    for key in sorted(table.keys() & {*_FIXED_ARGUMENTS, "output_dir"}):
        raise FpdetectError(f"trainer.{key} cannot be set: fpdetect decides it")
    values = {**_DEFAULT_ARGUMENTS, **table, **_FIXED_ARGUMENTS}
    if "save_steps" in table and "eval_steps" not in table:
        values["eval_steps"] = table["save_steps"]
    values.setdefault("save_strategy", values["eval_strategy"])
    values.setdefault("save_steps", values["eval_steps"])
    device = choose_device(
        "cpu" if values.get("use_cpu") and device_name == "auto" else device_name
    )
    if device.index:
        raise FpdetectError(f"`device` is {device}; choose a GPU with CUDA_VISIBLE_DEVICES")
    values["use_cpu"] = device.type == "cpu"
    if "bf16" not in values and "fp16" not in values:
        values["bf16"] = has_fast_bf16(device)
        values["fp16"] = device.type == "cuda" and not values["bf16"]
    if values.get("optim") == "muon":
        del values["optim"]
    try:
        arguments = TrainingArguments(str(output_directory), **values)
    except (TypeError, ValueError) as error:
        raise FpdetectError(f"the recipe's trainer table: {summarize_exception(error)}") from error
    # `DataParallel` would leave the frozen encoder on GPU 0, so several GPUs need a launcher.
    arguments._n_gpu = min(arguments.n_gpu, 1)
    return arguments


def pool_scores(scores: dict[str, Score]) -> Score:
    """Return the sum of the counts of all dev sets."""
    return functools.reduce(operator.add, scores.values())


def get_mean_f1(scores: dict[str, Score]) -> float:
    """Return the mean F1 of the dev sets that have a reference event."""
    return statistics.fmean(score.f1 for score in scores.values() if score.tp + score.fn)


class EventTrainer(Trainer):
    """Keeps the checkpoint with the best mean F1 over the dev sets; a tie goes to the later one.

    Args:
        score_dev: Returns the current score on each dev set.
        use_muon: Optimize with `MuonWithAdamW`.
        **arguments: Those of `Trainer`.
    """

    def __init__(
        self, score_dev: Callable[[], dict[str, Score]], use_muon: bool, **arguments: Any
    ) -> None:
        super().__init__(eval_dataset=[], callbacks=[_ProgressCallback()], **arguments)
        self.remove_callback(PrinterCallback)
        self._score_dev = score_dev
        if use_muon:
            self.optimizer = MuonWithAdamW(
                self.model, self.args.learning_rate, self.args.weight_decay
            )

    def evaluate(self, *_: Any, **__: Any) -> dict[str, float]:
        """Score the dev sets by event, and log the result."""
        with self.accelerator.autocast():
            scores = self._score_dev()
        total = pool_scores(scores)
        f1 = get_mean_f1(scores)
        by_set = ", ".join(f"{Path(name).stem} {score.f1:.3f}" for name, score in scores.items())
        step = self.state.global_step
        log.info("step %d: dev F1 %.3f%s", step, f1, f" ({by_set})" if len(scores) > 1 else "")
        metrics = {
            "eval_precision": total.precision,
            "eval_recall": total.recall,
            "eval_f1": f1 + 1e-9 * step / max(self.state.max_steps, 1),
        }
        self.log(dict(metrics))
        self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def _save(self, output_dir: str | None = None, state_dict: Any = None) -> None:
        """Save the weights only: the inherited method also pickles the arguments."""
        directory = Path(output_dir or str(self.args.output_dir))
        directory.mkdir(parents=True, exist_ok=True)
        save_file(state_dict or self.model.state_dict(), directory / WEIGHTS_FILE, {"format": "pt"})


class _ProgressCallback(TrainerCallback):
    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.bar = create_progress_bar("training", state.max_steps - state.global_step)
        self.bar.disable = self.bar.disable or not state.is_world_process_zero

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.bar.update()
        if state.global_step >= state.max_steps:  # the last weights are always a candidate
            control.should_evaluate = True
            control.should_save = True
            control.should_log = True

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        if "loss" not in logs:
            return
        loss = float(logs["loss"])
        if not math.isfinite(loss) or loss > _MAX_LOSS:
            self.bar.close()
            raise FpdetectError(
                f"{args.output_dir}: training diverged (loss {loss:.3g} at step "
                f"{state.global_step}); lower the learning_rate"
            )
        self.bar.set_postfix_str(f"loss {loss:.4f}", refresh=False)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.bar.close()
