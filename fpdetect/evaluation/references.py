"""The annotated clips that a system is scored against."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fpdetect.core.types import Clip
from fpdetect.corpus.checked import PREDICTED_FIELD, remove_unchecked_predictions
from fpdetect.corpus.clip_sets import ClipSet, shorten_names
from fpdetect.corpus.duplicates import deduplicate_clips
from fpdetect.corpus.validation import check_times
from fpdetect.errors import FpdetectError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReferenceSet:
    """The references of one evaluation.

    Attributes:
        clips: The clips to score.
        set_names: The short name of each clip's set.
        left_out: The number of records that are not annotated.
    """

    clips: Sequence[Clip]
    set_names: Sequence[str]
    left_out: int = 0


def join_set_names(clip_sets: Sequence[ClipSet]) -> str:
    """Return the names of `clip_sets` as one text, for messages."""
    return ", ".join(clip_set.name for clip_set in clip_sets)


def select_event_references(clip_sets: Sequence[ClipSet], by: Sequence[str] = ()) -> ReferenceSet:
    """Select the clips that have spans, so that each set counts each second once.

    Args:
        clip_sets: The sets that were read.
        by: Fields in which two records of one interval may differ and still both count.

    Returns:
        The references.

    Raises:
        FpdetectError: A set has no annotated record, a time past the end of its recording, or two
            different annotations of one interval.
    """
    return select_references(
        clip_sets,
        lambda clip: clip.spans is not None,
        lambda clips, name: deduplicate_clips(clips, name, by),
    )


def select_references(
    clip_sets: Sequence[ClipSet],
    is_annotated: Callable[[Clip], bool],
    deduplicate: Callable[[Sequence[Clip], str], Sequence[Clip]],
) -> ReferenceSet:
    """Select and validate the annotated clips of each set.

    Args:
        clip_sets: The sets that were read.
        is_annotated: Whether a clip has the kind of annotation that is scored.
        deduplicate: Takes a set's annotated clips and its name, and returns those to score.

    Returns:
        The references.

    Raises:
        FpdetectError: A set has no annotated record, or a time past the end of its recording.
    """
    if not clip_sets:
        raise FpdetectError("no reference records to score")
    clips: list[Clip] = []
    set_names: list[str] = []
    left_out = 0
    short_names = shorten_names([clip_set.name for clip_set in clip_sets])
    for clip_set, short_name in zip(clip_sets, short_names, strict=True):
        _warn_about_detections(clip_set)
        labeled_clips = remove_unchecked_predictions(clip_set.clips)
        annotated_clips = [clip for clip in labeled_clips if is_annotated(clip)]
        if not annotated_clips:
            raise FpdetectError(f"{clip_set.name}: no record is annotated")
        check_times(annotated_clips, clip_set.name)
        left_out += len(labeled_clips) - len(annotated_clips)
        distinct_clips = deduplicate(annotated_clips, clip_set.name)
        clips += distinct_clips
        set_names += [short_name] * len(distinct_clips)
    if left_out:
        log.warning("Records left out as not annotated, or uncertain: %d", left_out)
    return ReferenceSet(clips, set_names, left_out)


def _warn_about_detections(clip_set: ClipSet) -> None:
    unreviewed_clips = (clip for clip in clip_set.clips if PREDICTED_FIELD not in clip.fields)
    spans = [span for clip in unreviewed_clips for span in clip.spans or ()]
    if spans and all(span.score is not None for span in spans):
        log.warning(
            "%s: every reference span has a model's score, so the result is agreement with that "
            "model, not accuracy",
            clip_set.name,
        )
