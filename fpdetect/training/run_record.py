"""`training.json`: how a model was made, with no local path."""

from collections import Counter
from pathlib import Path, PureWindowsPath
from typing import Any

from fpdetect import audio
from fpdetect.checkpoints.provenance import is_local_path
from fpdetect.core.types import Clip, Score
from fpdetect.training.data.cache import SpeedPerturbedClip
from fpdetect.training.data.sources import DataSource, list_clips
from fpdetect.training.recipe import Recipe
from fpdetect.training.tasks.base import TrainingPlan
from fpdetect.utils.hashing import hash_values

_LOCAL_KEYS = ("logging_dir", "hub_token", "deepspeed", "resume_from_checkpoint", "run_name")
# Keys that the fingerprint of format 1 lacks. They count only when they differ from these values,
# so that a run which an earlier release left unfinished still resumes.
_OPTIONAL_KEYS = {
    "types": (),
    "augment_probability": 1,
    "retention_weight": 0,
    "use_teacher": True,
    "min_clip_seconds": None,
    "max_clip_seconds": None,
}


def compute_run_fingerprint(recipe: Recipe, plan: TrainingPlan) -> str:
    """Return a digest of the recipe, the data and the initial weights."""
    tables = recipe.as_dict()
    for table in tables["data"], tables["loss"], *tables["data"]["sources"]:
        for key, default in _OPTIONAL_KEYS.items():
            if table.get(key) == default:
                table.pop(key, None)
    clip_hashes = [_hash_clip(clip) for clip in list_clips([*plan.train, *plan.dev])]
    return hash_values(tables, clip_hashes, plan.weights_hash)


def _hash_clip(clip: Clip) -> str:
    audio_key = clip.audio.exists() and SpeedPerturbedClip(clip).key
    types = [span.type for span in clip.spans or () if span.type]
    return hash_values(audio_key, _FormatOneSpans(clip), clip.ignore, clip.fields, *types)


class _FormatOneSpans:
    """A clip's spans, with the `repr` that the fingerprint of format 1 hashed."""

    def __init__(self, clip: Clip) -> None:
        self._spans = clip.spans

    def __repr__(self) -> str:
        return repr(self._spans).replace(", type=None, channel=None)", ")")


def build_run_record(
    recipe: Recipe,
    plan: TrainingPlan,
    scores: dict[str, Score],
    baseline: dict[str, Score] | None,
) -> dict[str, Any]:
    """Return the recipe, a summary of each manifest, and the dev `scores` and `baseline`."""
    tables = recipe.as_dict()
    for key in "base", "teacher", "embeddings":
        name = tables["model"][key]
        if name and Path(name).expanduser().exists():
            tables["model"][key] = PureWindowsPath(name).name
    for source in tables["data"]["sources"]:
        source["manifest"] = PureWindowsPath(source["manifest"]).name
    tables["data"]["dev"] = [PureWindowsPath(name).name for name in tables["data"]["dev"]]
    tables["trainer"] = {k: v for k, v in tables["trainer"].items() if k not in _LOCAL_KEYS}
    dev_records = []
    for source in plan.dev:
        record = _describe_source(source) | {"score": scores[source.name].as_dict()}
        if baseline:
            record["before"] = baseline[source.name].as_dict()
        dev_records.append(record)
    train_records = [_describe_source(source) for source in plan.train]
    return {"recipe": _drop_none_values(tables), "train": train_records, "dev": dev_records}


def _describe_source(source: DataSource) -> dict[str, Any]:
    events = Counter(span.label for clip in source.clips for span in clip.get_spans_in_range())
    record = {
        "name": Path(source.name).stem,
        "lines": len(source.clips),
        "minutes": round(sum(audio.get_clip_duration(clip, 0.0) for clip in source.clips) / 60, 1),
        "events": dict(events),
    }
    for key in "language", "source":
        values = {str(clip.fields[key]) for clip in source.clips if clip.fields.get(key)}
        record[f"{key}s"] = sorted(value for value in values if not is_local_path(value))
    return record


def _drop_none_values(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _drop_none_values(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_drop_none_values(item) for item in value]
    return value
