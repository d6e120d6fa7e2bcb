"""`train()`: from a recipe and manifests to a model directory."""

import json
import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from fpdetect.checkpoints.download import resolve_model_directory
from fpdetect.checkpoints.settings import read_settings
from fpdetect.corpus.clip_sets import ClipSource, to_source_list
from fpdetect.corpus.identity import get_recording_key
from fpdetect.corpus.inputs import collect_inputs
from fpdetect.corpus.splits import read_held_out_clips
from fpdetect.errors import FpdetectError
from fpdetect.models.compact import CompactConfig
from fpdetect.models.serialization import read_config
from fpdetect.training import checks, workspace
from fpdetect.training.data import sources
from fpdetect.training.data.holdout import hold_out_dev
from fpdetect.training.data.sources import DataSource
from fpdetect.training.loop import TrainingResult, fit_model
from fpdetect.training.recipe import (
    ADAPT_COMPACT_RECIPE,
    ADAPT_RECIPE,
    DISTILL_RECIPE,
    Recipe,
    read_recipe,
)
from fpdetect.utils.files import to_path_list

_TEACHER_DIRECTORY = "teacher"
_STUDENT_PREFIX = "distil."

log = logging.getLogger(__name__)


def train(
    recipe: str | Path | None = None,
    *,
    out: str | Path,
    train: ClipSource | Iterable[ClipSource] = (),
    dev: ClipSource | Iterable[ClipSource] = (),
    data: str | Path | None = None,
    base: str | Path | None = None,
    overrides: Sequence[str] = (),
    distil: str | Path | Sequence[str | Path] = (),
    device: str = "auto",
) -> TrainingResult:
    """Train a model. Calling it again resumes a run that was interrupted.

    Args:
        recipe: A TOML file. Without one, `base` is adapted with settings that suit a laptop.
        out: The directory for the new model.
        train: Training data, which replaces the recipe's sources.
        dev: Data that selects the checkpoint. Without any, a fifth of `train` is held out.
        data: The directory of the manifests that the recipe names; by default, the recipe's.
        base: The model to start from. With no recipe it defaults to "large".
        overrides: Recipe settings as `key=value`. Those of the student start with `distil.`.
        distil: Recordings. If given, the model goes to `out/teacher` and labels them for a compact
            student, which goes to `out`.
        device: "auto", "cpu", "cuda" or "mps".

    Returns:
        The model directory, and the dev score before and after training.

    Raises:
        FpdetectError: The recipe or the data is invalid, `out` has a model, or training diverged.
    """
    recipe_path = Path(recipe) if recipe else _choose_recipe(base)
    output_directory = Path(out)
    student_overrides = [
        item.removeprefix(_STUDENT_PREFIX) for item in overrides if item.startswith(_STUDENT_PREFIX)
    ]
    if student_overrides and not distil:
        raise FpdetectError(f"the override {_STUDENT_PREFIX}{student_overrides[0]} needs `distil`")
    overrides = [item for item in overrides if not item.startswith(_STUDENT_PREFIX)]
    if base:
        overrides.append(f"model.base={json.dumps(str(base), ensure_ascii=False)}")
        if not recipe:
            overrides[:0] = _get_bare_backbone_overrides(base)
    settings = read_recipe(recipe_path, overrides)
    data_directory = Path(data or recipe_path.parent)
    train_manifests = to_source_list(train)
    train_sources = sources.read_train_sources(settings.data, train_manifests, data_directory)
    if not train_sources:
        raise FpdetectError("no training data: give a manifest with `train`")
    dev_manifests = to_source_list(dev)
    if not dev_manifests and (data or not train_manifests):
        dev_manifests = [data_directory / name for name in settings.data.dev]
    dev_sources = sources.read_dev_sources(dev_manifests)
    workspace.check_available(output_directory)
    if not dev_sources:
        seed = settings.trainer.get("seed")
        train_sources, dev_sources = hold_out_dev(
            train_sources, seed if isinstance(seed, int) else 0
        )
    if not distil:
        return fit_model(settings, train_sources, dev_sources, output_directory, device)

    if settings.model.kind in ("compact", "cnn", "text"):
        raise FpdetectError(f"{recipe_path}: only a model with a backbone can be distilled")
    student = read_recipe(DISTILL_RECIPE, student_overrides)
    student_sources = _get_student_sources(
        student, train_sources, dev_sources, to_path_list(distil)
    )
    teacher_directory = output_directory / _TEACHER_DIRECTORY
    teacher = fit_model(settings, train_sources, dev_sources, teacher_directory, device, reuse=True)
    student_model = msgspec.structs.replace(student.model, teacher=str(teacher_directory))
    student = msgspec.structs.replace(student, model=student_model)
    result = fit_model(student, student_sources, dev_sources, output_directory, device)
    return replace(result, teacher=teacher)


def _choose_recipe(base: str | Path | None) -> Path:
    is_compact = base and isinstance(read_config(resolve_model_directory(base)), CompactConfig)
    return ADAPT_COMPACT_RECIPE if is_compact else ADAPT_RECIPE


def _get_bare_backbone_overrides(base: str | Path) -> list[str]:
    """Return the settings that give an encoder with no frame classifier the shape of `large`."""
    directory = resolve_model_directory(base)
    config = read_config(directory)
    has_classifier = any("FrameClassifi" in name for name in config.architectures or ())
    if has_classifier or isinstance(config, CompactConfig):
        return []
    layer_count = min(config.num_hidden_layers, 4)
    shape = [
        f"layers={layer_count}",
        f"frozen_layers={layer_count}",
        "head_width=96",
        "head_count=3",
    ]
    return [*shape, "features=window"] if read_settings(directory).features == "stock" else shape


def _get_student_sources(
    recipe: Recipe, train: list[DataSource], dev: list[DataSource], paths: list[Path]
) -> list[DataSource]:
    """Return the training data and the unlabeled recordings in `paths`, without held-out ones."""
    inputs = collect_inputs(paths)
    if inputs.errors:
        raise inputs.errors[0]
    held_out = [clip for s in train for path in s.paths for clip in read_held_out_clips(path)]
    excluded = [*sources.list_clips([*train, *dev]), *held_out]
    excluded_keys = {get_recording_key(clip.audio) for clip in excluded}
    index = checks.AudioOverlapIndex(excluded)
    unlabeled = [
        clip.remove_labels()
        for clip in inputs
        if get_recording_key(clip.audio) not in excluded_keys and not index.find_overlap(clip)
    ]
    log.info(
        "Distilling on %d more clips; %d that are in train, dev or test are left out",
        len(unlabeled),
        len(inputs) - len(unlabeled),
    )
    student_sources = [replace(source, weight=1 / len(train)) for source in train]
    if unlabeled:
        student_sources.append(DataSource("unlabelled", unlabeled, 1.0))
    checks.check_audio(student_sources, ())
    return [
        replace(source, on_event=recipe.data.on_event, teacher_share=recipe.data.teacher_share)
        for source in student_sources
    ]
