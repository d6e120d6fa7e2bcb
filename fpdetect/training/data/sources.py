"""The manifests of a run, each with its sampling settings."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fpdetect import audio
from fpdetect.core.types import Clip, get_labels
from fpdetect.corpus.checked import remove_unchecked_predictions
from fpdetect.corpus.clip_sets import ClipSource, read_clip_set
from fpdetect.errors import FpdetectError
from fpdetect.training.data.cache import SpeedPerturbedClip
from fpdetect.training.recipe import DataRecipe, Source

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DataSource:
    """The clips that were read from `paths`, with the settings of a `recipe.Source`."""

    name: str
    clips: Sequence[Clip]
    weight: float | None = None
    speeds: tuple[float, ...] = (1.0,)
    on_event: float = 0.0
    teacher_share: float = 0.0
    noise: bool = False
    use_teacher: bool = True
    paths: Sequence[Path] = ()

    @property
    def perturbed_clips(self) -> list[SpeedPerturbedClip]:
        """Each clip at each speed."""
        return [SpeedPerturbedClip(clip, speed) for speed in self.speeds for clip in self.clips]


def read_train_sources(
    recipe: DataRecipe, manifests: Sequence[ClipSource], data_directory: Path
) -> list[DataSource]:
    """Read `manifests`, or if there are none the recipe's sources under `data_directory`.

    A manifest with the file name of one of the recipe's sources takes that source's settings.
    """
    if not manifests:
        paths = [data_directory / source.manifest for source in recipe.sources]
        pairs = zip(_read_manifests(paths, "train"), recipe.sources, strict=True)
        return [_apply_settings(data, source, recipe) for data, source in pairs]
    by_name = {Path(source.manifest).name: source for source in recipe.sources}
    return [
        _apply_settings(data, by_name.get(Path(data.name).name, Source(data.name)), recipe)
        for data in _read_manifests(manifests, "train")
    ]


def read_dev_sources(manifests: Sequence[ClipSource]) -> list[DataSource]:
    """Read dev manifests, which are used whole and at their original speed."""
    return _read_manifests(manifests, "dev")


def _read_manifests(manifests: Sequence[ClipSource], role: str) -> list[DataSource]:
    sources = []
    for number, manifest in enumerate(manifests, 1):
        clip_set = read_clip_set(manifest, name=role if number == 1 else f"{role}-{number}")
        clips = remove_unchecked_predictions(clip_set.clips)
        sources.append(DataSource(clip_set.name, clips, paths=clip_set.paths))
    return sources


def _apply_settings(data: DataSource, source: Source, defaults: DataRecipe) -> DataSource:
    teacher_share = source.teacher_share
    clips = data.clips
    if source.min_clip_seconds:
        clips = [clip for clip in clips if audio.get_clip_duration(clip) >= source.min_clip_seconds]
    return replace(
        data,
        clips=[_truncate_clip(clip, source.max_clip_seconds) for clip in clips],
        weight=source.weight,
        speeds=source.speeds or defaults.speeds,
        on_event=defaults.on_event if source.on_event is None else source.on_event,
        teacher_share=defaults.teacher_share if teacher_share is None else teacher_share,
        noise=source.noise,
        use_teacher=source.use_teacher,
    )


def _truncate_clip(clip: Clip, max_seconds: float | None) -> Clip:
    if max_seconds is None or audio.get_clip_duration(clip) <= max_seconds:
        return clip
    return replace(clip, end=clip.time_range[0] + max_seconds)


def list_clips(sources: Sequence[DataSource]) -> list[Clip]:
    """Return the clips of all `sources`."""
    return [clip for source in sources for clip in source.clips]


def get_source_labels(sources: Sequence[DataSource]) -> tuple[str, ...]:
    """Return every label that has an example, with "filled_pause" first.

    Raises:
        FpdetectError: No clip has a span.
    """
    labels = get_labels(list_clips(sources))
    if not labels:
        raise FpdetectError(
            f"{join_source_names(sources)}: no positive example; no clip has a span"
        )
    return labels


def get_source_types(sources: Sequence[DataSource], label: str) -> tuple[str, ...]:
    """Return the sorted types of the spans that have `label`."""
    spans = (span for clip in list_clips(sources) for span in clip.spans or ())
    return tuple(sorted({span.type for span in spans if span.type and span.label == label}))


def select_annotated(source: DataSource) -> DataSource:
    """Return `source` without its unannotated clips, which must not be trained as background.

    Raises:
        FpdetectError: No clip is annotated.
    """
    clips = [clip for clip in source.clips if clip.spans is not None]
    if not clips:
        raise FpdetectError(f"{source.name}: no clip is annotated")
    if len(clips) < len(source.clips):
        skipped_count = len(source.clips) - len(clips)
        log.warning("%s: %d clips are not annotated, and are left out", source.name, skipped_count)
    return replace(source, clips=clips)


def join_source_names(sources: Sequence[DataSource]) -> str:
    """Return the names of `sources`, for a message."""
    return ", ".join(source.name for source in sources)
