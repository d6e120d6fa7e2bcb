"""`crossval`: train on each value of a field and on all but each, and score on every value."""

import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fpdetect.checkpoints.directory import CONFIG_FILE, RUN_RECORD_FILE, read_json
from fpdetect.checkpoints.settings import read_settings
from fpdetect.core.types import Clip, Row, get_labels
from fpdetect.corpus.annotations.selection import Selection
from fpdetect.corpus.clip_sets import ClipSet, ClipSource, read_merged_clip_set
from fpdetect.errors import FpdetectError
from fpdetect.evaluation.api import evaluate
from fpdetect.evaluation.matrix import MatrixRow, ScoreMatrix, write_missing_outputs
from fpdetect.evaluation.references import select_event_references
from fpdetect.formats.manifest import read_manifest, write_manifest
from fpdetect.formats.records import to_record
from fpdetect.training import checks
from fpdetect.training.api import train
from fpdetect.training.cached_detection import detect_from_cache
from fpdetect.training.cross_validation_folds import Fold, build_folds
from fpdetect.training.data.sources import DataSource
from fpdetect.training.recipe import read_recipe
from fpdetect.utils.files import check_output_directory, lock_directory, write_output_bytes
from fpdetect.utils.hashing import hash_values

_PLAN_FILE = "crossval.json"
_MAX_SLUG_LENGTH = 40
_SCORE_KEYS = ("tp", "fp", "fn", "precision", "recall", "f1", "intervals", "resampled", "units")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Run:
    name: str
    slug: str
    train_values: tuple[str, ...]


def crossval(
    data: ClipSource | Iterable[ClipSource],
    out: str | Path,
    *,
    by: str = "language",
    recipe: str | Path | None = None,
    base: str | Path | None = None,
    overrides: Sequence[str] = (),
    test_share: float = 0.25,
    split_by: str | None = None,
    seed: int = 0,
    device: str = "auto",
    selection: Selection | None = None,
) -> ScoreMatrix:
    """Measure how models transfer between languages, or between the values of any field.

    Calling it again with the same arguments resumes a run that was interrupted.

    Args:
        data: Annotated manifests or annotation files.
        out: A new directory for the models, their predictions, the split and the matrix.
        by: The field whose values divide the data.
        recipe: The recipe of a frame model, as for `train`.
        base: The model to start from, as for `train`.
        overrides: Recipe settings as `key=value`.
        test_share: The fraction of each value's annotated time that is held out for the test.
        split_by: What test clips share with no training clip: "speaker" or "recording". The
            default is "speaker", unless that is `by`.
        seed: The seed of the split and of the bootstrap.
        device: "auto", "cpu", "cuda" or "mps".
        selection: How to read annotation files.

    Returns:
        The matrix of one-to-one scores.

    Raises:
        FpdetectError: The data cannot be split, the recipe is invalid, or `out` holds other files.
    """
    directory = Path(out)
    if not 0 < test_share < 1:
        raise FpdetectError(f"`test_share` must be between 0 and 1, got {test_share!r}")
    if not (directory / _PLAN_FILE).exists():
        check_output_directory(directory)
    settings = read_recipe(Path(recipe), overrides) if recipe else None
    if settings and settings.model.kind in ("cnn", "text"):
        raise FpdetectError(f"{recipe}: crossval needs a frame model, not {settings.model.kind}")
    clip_set = read_merged_clip_set(data, selection)
    clip_set = replace(clip_set, clips=select_event_references([clip_set]).clips)
    split_by = split_by or ("recording" if by == "speaker" else "speaker")
    folds = build_folds(clip_set, by, test_share, split_by, seed)
    _check_test_clips(folds)
    fingerprint = hash_values(by, settings, str(base), list(overrides), seed, _hash_folds(folds))
    slugs = {value: _make_slug(number, value) for number, value in enumerate(folds, 1)}
    runs = list(_list_runs(slugs))
    rows = []
    with lock_directory(directory, f"{directory}: another crossval is running there"):
        _claim_directory(directory, fingerprint)
        for number, run in enumerate(runs, 1):
            model_directory = directory / "models" / run.slug
            if not (model_directory / CONFIG_FILE).exists():
                log.info("Training model %d of %d: %s", number, len(runs), run.name)
                train(
                    recipe,
                    out=model_directory,
                    train=[ClipSet(slugs[value], folds[value].train) for value in run.train_values],
                    dev=[ClipSet(slugs[value], folds[value].dev) for value in run.train_values],
                    base=base,
                    overrides=overrides,
                    device=device,
                )
            rows.append(_score_run(run, directory, folds, slugs, seed, device))
        _write_folds(folds, slugs, directory / "data")
        matrix = ScoreMatrix(directory, by, list(folds), rows)
        write_missing_outputs(matrix)
    return matrix


def _check_test_clips(folds: Mapping[str, Fold]) -> None:
    """Fail before any training if test audio is missing, or is a copy of training audio."""
    training = [DataSource(value, fold.train + fold.dev) for value, fold in folds.items()]
    test = [DataSource(f"the test set of {value}", fold.test) for value, fold in folds.items()]
    checks.check_audio(training, test)
    checks.check_no_overlap(training, test)


def _hash_folds(folds: Mapping[str, Fold]) -> list[str]:
    return [
        hash_values(value, name, to_record(clip, None))
        for value, fold in folds.items()
        for name, clips in vars(fold).items()
        for clip in clips
    ]


def _make_slug(number: int, value: str) -> str:
    """Return a file name that is valid everywhere, and unique even if case is ignored."""
    return "-".join([f"{number:02d}", *re.findall("[A-Za-z0-9]+", value[:_MAX_SLUG_LENGTH])])


def _list_runs(slugs: Mapping[str, str]) -> Iterator[_Run]:
    for value, slug in slugs.items():
        yield _Run(value, slug, (value,))
    if len(slugs) > 2:  # With two values, all but one is the other.
        for value, slug in slugs.items():
            other_values = tuple(other for other in slugs if other != value)
            yield _Run(f"all but {value}", f"all-but-{slug}", other_values)


def _claim_directory(directory: Path, fingerprint: str) -> None:
    """Record the experiment, unless `directory` has results of a different one."""
    plan_path = directory / _PLAN_FILE
    if plan_path.exists() and read_json(plan_path).get("fingerprint") == fingerprint:
        return
    result_patterns = (
        f"models/*/{CONFIG_FILE}",
        "models/*/checkpoint-*",
        "predictions/*",
        "matrix.*",
    )
    if any(any(directory.glob(pattern)) for pattern in result_patterns):
        raise FpdetectError(
            f"{directory}: it has a crossval with other data or settings; "
            "repeat that command, or choose another directory"
        )
    write_output_bytes(plan_path, json.dumps({"fingerprint": fingerprint}).encode(), overwrite=True)


def _score_run(
    run: _Run,
    directory: Path,
    folds: Mapping[str, Fold],
    slugs: Mapping[str, str],
    seed: int,
    device: str,
) -> MatrixRow:
    model_path = f"models/{run.slug}"
    model_directory = directory / model_path
    paths = {
        value: directory / "predictions" / run.slug / f"{slugs[value]}.jsonl" for value in folds
    }
    pending = {value: fold.test for value, fold in folds.items() if not paths[value].exists()}
    for value, clips in detect_from_cache(model_directory, pending, device):
        write_manifest(clips, paths[value])
    labels = read_settings(model_directory).labels
    scores = {
        value: _score_predictions(fold.test, read_manifest(paths[value]), labels, seed)
        for value, fold in folds.items()
    }
    improved = read_json(model_directory / RUN_RECORD_FILE)["improved"]
    if not improved:
        log.warning("%s: training lowered dev F1, so this row is the base model's", run.name)
    return MatrixRow(run.name, run.train_values, model_path, improved, scores)


def _score_predictions(
    references: Sequence[Clip], predictions: Sequence[Clip], labels: Sequence[str], seed: int
) -> Row:
    scored_labels = [label for label in get_labels(references) if label in labels]
    total = evaluate(references, predictions, only=scored_labels, seed=seed).total
    return {key: total[key] for key in _SCORE_KEYS}


def _write_folds(folds: Mapping[str, Fold], slugs: Mapping[str, str], directory: Path) -> None:
    for value, fold in folds.items():
        for name, clips in vars(fold).items():
            path = directory / slugs[value] / f"{name}.jsonl"
            if not path.exists():
                write_manifest(clips, path)
