"""`tune`: a copy of a model with decoding settings and presets that are chosen on dev data."""

import logging
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Unpack

from fpdetect.checkpoints.directory import RUN_RECORD_FILE, copy_model, read_json, write_json
from fpdetect.checkpoints.download import resolve_model_directory
from fpdetect.checkpoints.settings import save_settings
from fpdetect.core.decoding import PRESETS, Decoding
from fpdetect.core.types import Row, Score, get_labels
from fpdetect.corpus.annotations.selection import Selection
from fpdetect.corpus.clip_sets import ClipSource, read_clip_sets
from fpdetect.errors import FpdetectError
from fpdetect.evaluation.labels import check_common_labels
from fpdetect.evaluation.references import join_set_names, select_event_references
from fpdetect.formats import tables
from fpdetect.inference.detector import load_detector
from fpdetect.inference.options import DetectorKeywords, DetectorOptions
from fpdetect.tuning.decoding_search import THRESHOLDS, DecodingSearch
from fpdetect.utils.files import check_output_directory, create_output_directory, open_text_file

CURVE_STEM = "precision-recall"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TunedPreset:
    """Decoding settings with their one-to-one scores on the dev data.

    Attributes:
        decoding: The settings.
        scores: The counts on each dev set.
        mean_f1: The mean F1 of the sets that have events.
    """

    decoding: Decoding
    scores: dict[str, Score]
    mean_f1: float

    @property
    def pooled_score(self) -> Score:
        """The sum of `scores`."""
        return sum(self.scores.values(), Score())

    def as_dict(self) -> Row:
        """Return the settings and the scores as JSON values."""
        scores = {name: score.as_dict() for name, score in self.scores.items()}
        return {**asdict(self.decoding), "mean_f1": self.mean_f1, "scores": scores}


@dataclass(frozen=True)
class TuningResult:
    """The result of `tune`. Its scores are optimistic, since the same data chose the settings.

    Attributes:
        directory: The tuned copy of the model.
        initial: The settings that the model had.
        presets: The settings for "precision", "balanced" and "recall".
    """

    directory: Path
    initial: TunedPreset
    presets: dict[str, TunedPreset]

    @property
    def decoding(self) -> Decoding:
        """The "balanced" settings, which the copy uses by default."""
        return self.presets["balanced"].decoding

    @property
    def before(self) -> Score:
        """The pooled counts with the initial settings."""
        return self.initial.pooled_score

    @property
    def after(self) -> Score:
        """The pooled counts with `decoding`."""
        return self.presets["balanced"].pooled_score

    def as_dict(self) -> Row:
        """Return the result as `--json` prints it."""
        return {
            "folder": str(self.directory),
            **asdict(self.decoding),
            "before": self.before.as_dict(),
            "after": self.after.as_dict(),
            "initial": self.initial.as_dict(),
            "presets": {name: preset.as_dict() for name, preset in self.presets.items()},
        }


def tune(
    dev: ClipSource | Iterable[ClipSource],
    out: str | Path,
    model: str | Path | None = None,
    *,
    selection: Selection | None = None,
    **options: Unpack[DetectorKeywords],
) -> TuningResult:
    """Choose a model's threshold, gap and minimum duration for each preset.

    Args:
        dev: Annotated data. Each source is a set, and the sets have equal weight.
        out: A new directory for the tuned copy and its precision-recall curve.
        model: "default", "large", a model directory or a Hub id. None is "default".
        selection: How to read annotation files.
        **options: The fields of `DetectorOptions`.

    Returns:
        The settings and their dev scores.

    Raises:
        FpdetectError: `out` is not empty, an input is invalid, or `dev` has no events.
    """
    detector_options = DetectorOptions(**options)
    output_directory = Path(out)
    check_output_directory(output_directory)
    model_directory = resolve_model_directory(model)
    clip_sets = read_clip_sets(dev, selection)
    dev_name = join_set_names(clip_sets)
    references = select_event_references(clip_sets)
    reference_labels = get_labels(references.clips)
    if not reference_labels:
        raise FpdetectError(f"{dev_name}: the dev data has no events, so F1 is undefined")
    detector = load_detector(model_directory, detector_options)
    settings = detector.settings
    check_common_labels(reference_labels, settings.labels, dev_name, str(model or "default"))
    scored_labels = [label for label in settings.labels if label in reference_labels]
    search = DecodingSearch(settings.decoding, settings.labels, scored_labels)
    detections = detector.results(references.clips)
    for name, clip, detection in zip(
        references.set_names, references.clips, detections, strict=True
    ):
        search.add_clip(name, clip, detection.frames)
    decodings = search.choose_presets()
    result = TuningResult(
        output_directory,
        _describe_preset(search, settings.decoding),
        {name: _describe_preset(search, decodings[name]) for name in PRESETS},
    )
    balanced = decodings.pop("balanced")
    with create_output_directory(output_directory) as directory:
        copy_model(model_directory, directory)
        save_settings(replace(settings, decoding=balanced, presets=decodings), directory)
        _update_run_record(directory / RUN_RECORD_FILE, result)
        _write_curve(search, balanced, directory)
    return result


def _describe_preset(search: DecodingSearch, decoding: Decoding) -> TunedPreset:
    return TunedPreset(decoding, search.get_scores(decoding), search.get_mean_f1(decoding))


def _update_run_record(path: Path, result: TuningResult) -> None:
    if path.exists():
        record = {
            "dev": [Path(name).stem for name in result.initial.scores],  # no local paths
            "score": result.after.as_dict(),
            "mean_f1": result.presets["balanced"].mean_f1,
            "rule": "one-to-one",
        }
        write_json(path, read_json(path) | {"tuned": record})


def _write_curve(search: DecodingSearch, chosen: Decoding, directory: Path) -> None:
    """Write the pooled scores at each threshold, with the other settings as in `chosen`."""
    curve = {}
    for threshold in sorted({*THRESHOLDS, chosen.threshold}):
        decoding = replace(chosen, threshold=threshold)
        if decoding in search.candidates:
            curve[threshold] = sum(search.get_scores(decoding).values(), Score())
    rows = [{"threshold": threshold, **score.as_dict()} for threshold, score in curve.items()]
    with open_text_file(directory / f"{CURVE_STEM}.csv") as file:
        tables.write_records(file, rows)
    if find_spec("matplotlib") is None:
        log.info("The curve is written as CSV only: plotting it needs the 'phonetics' extra")
        return
    from fpdetect.plotting.curve import draw_curve

    draw_curve(curve, chosen.threshold, directory / f"{CURVE_STEM}.png")
