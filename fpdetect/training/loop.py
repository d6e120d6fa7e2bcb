"""The training loop, which serves every kind of model."""

import copy
import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError
from transformers import set_seed

from fpdetect import __version__
from fpdetect.checkpoints.directory import CONFIG_FILE, RUN_RECORD_FILE, read_json, write_json
from fpdetect.core.types import Score
from fpdetect.errors import FpdetectError, summarize_exception
from fpdetect.training import workspace
from fpdetect.training.data.sources import DataSource
from fpdetect.training.recipe import Recipe
from fpdetect.training.run_record import build_run_record, compute_run_fingerprint
from fpdetect.training.tasks import frames, segments
from fpdetect.training.trainer import EventTrainer, build_training_arguments, pool_scores
from fpdetect.utils.concurrency import limit_blas_threads

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingResult:
    """What a run produced. Scores are pooled over the dev sets, one-to-one for events.

    Attributes:
        folder: The model directory.
        before: The score of the initial model, or None if it was not a baseline.
        after: The score after training.
        teacher: The result of the first stage, if the model was then distilled.
    """

    folder: Path
    before: Score | None
    after: Score
    teacher: "TrainingResult | None" = None

    @property
    def improved(self) -> bool:
        """False if training lowered dev F1, in which case the initial weights were saved."""
        return self.before is None or self.after.f1 >= self.before.f1


def fit_model(
    recipe: Recipe,
    train: list[DataSource],
    dev: list[DataSource],
    output_directory: Path,
    device: str = "auto",
    reuse: bool = False,
) -> TrainingResult:
    """Train one model, resuming an unfinished run in `output_directory`.

    Args:
        recipe: What to train, and how.
        train: The training data.
        dev: The data that selects the checkpoint.
        output_directory: Where to write the model.
        device: "auto", "cpu", "cuda" or "mps".
        reuse: Return the finished model of an identical run in `output_directory`, if there is one.

    Raises:
        FpdetectError: A check failed, the loss diverged, or the output cannot be written.
    """
    is_finished = reuse and (output_directory / CONFIG_FILE).exists()
    if not is_finished:
        workspace.check_available(output_directory)
    arguments = build_training_arguments(recipe.trainer, output_directory, device)
    is_main_process = arguments.should_save
    set_seed(arguments.seed)
    task_module = segments if recipe.model.kind in ("cnn", "text") else frames
    plan = task_module.plan_training(recipe, train, dev, arguments)
    fingerprint = compute_run_fingerprint(recipe, plan)
    if is_finished:
        record = read_json(output_directory / RUN_RECORD_FILE)
        if record.get("run") == fingerprint:
            before = Score(*record["before"]) if record["before"] else None
            return TrainingResult(output_directory, before, Score(*record["after"]))
    claim = workspace.claim_directory(output_directory, fingerprint)
    with claim if is_main_process else nullcontext(), _translate_write_errors(output_directory):
        with arguments.main_process_first(local=False):
            task = plan.create_task()
        trainer = EventTrainer(
            task.score_dev,
            recipe.trainer.get("optim") == "muon",
            model=task.loss_module,
            args=arguments,
            train_dataset=task.dataset,
            data_collator=task.collate,
        )
        baseline = task.score_dev() if plan.is_trained and recipe.model.keep_better else None
        initial_weights = copy.deepcopy(task.loss_module.state_dict()) if baseline else {}
        checkpoint = workspace.find_last_checkpoint(output_directory)
        if checkpoint:
            log.info("Resuming from %s", checkpoint)
        with limit_blas_threads():
            trainer.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)
        scores = task.score_dev()
        before = pool_scores(baseline) if baseline else None
        result = TrainingResult(output_directory, before, pool_scores(scores))
        if baseline and not result.improved:
            task.loss_module.load_state_dict(initial_weights)
            scores = baseline
        record = {
            "fpdetect": __version__,
            "run": fingerprint,
            "improved": result.improved,
            "processes": arguments.world_size,
            "before": _list_counts(result.before),
            "after": _list_counts(result.after),
            **build_run_record(recipe, plan, scores, baseline),
        }

        def write_model(directory: Path) -> None:
            task.save_model(directory)
            write_json(directory / RUN_RECORD_FILE, record)

        trainer.accelerator.wait_for_everyone()
        if is_main_process:
            workspace.finalize_run(output_directory, write_model)
        trainer.accelerator.wait_for_everyone()
    return result


def _list_counts(score: Score | None) -> list[int] | None:
    return None if score is None else [score.tp, score.fp, score.fn]


@contextmanager
def _translate_write_errors(output_directory: Path) -> Iterator[None]:
    """safetensors and `torch.save` report a full disk with their own exception types."""
    try:
        yield
    except (OSError, SafetensorError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "inline_container" not in str(error):
            raise
        raise FpdetectError(
            f"{output_directory}: cannot be written ({summarize_exception(error)}); "
            "the same command resumes the run"
        ) from error
