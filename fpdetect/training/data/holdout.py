"""Dev data for a run that was given none."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from fpdetect import audio
from fpdetect.core.types import Clip
from fpdetect.corpus.segmentation import split_clip
from fpdetect.corpus.splits import find_independent_groups, split
from fpdetect.errors import FpdetectError
from fpdetect.training.data.sources import DataSource, join_source_names, list_clips

_DEV_FRACTION = 0.2
_DEV_NAME = "held-out"

log = logging.getLogger(__name__)

TrainAndDev = tuple[list[DataSource], list[DataSource]]


def hold_out_dev(train: Sequence[DataSource], seed: int) -> TrainAndDev:
    """Hold out about a fifth of `train`: by speaker, else by recording, else a recording's end.

    Raises:
        FpdetectError: There are too few events to put one on each side.
    """
    clips = list_clips(train)
    clips = [c for c in clips if c.spans is not None or c.utterance_label is not None] or clips
    for unit in "speaker", "recording":
        if len(find_independent_groups(clips, unit)) < 2:
            continue
        sets = split(clips, (1 - _DEV_FRACTION, _DEV_FRACTION, 0), seed, unit).sets
        if (_has_spans(sets["train"]) and _has_spans(sets["dev"])) or not _has_spans(clips):
            log.info(
                "No dev data: %d of %d clips are held out, with no %s in common",
                len(sets["dev"]),
                len(clips),
                unit,
            )
            return _move_to_dev(train, sets["dev"])
    return _hold_out_by_time(train, clips)


def _has_spans(clips: Sequence[Clip]) -> bool:
    return any(clip.spans for clip in clips)


def _move_to_dev(train: Sequence[DataSource], dev_clips: Sequence[Clip]) -> TrainAndDev:
    dev_ids = set(map(id, dev_clips))
    remaining = [
        replace(source, clips=[clip for clip in source.clips if id(clip) not in dev_ids])
        for source in train
    ]
    return [source for source in remaining if source.clips], [DataSource(_DEV_NAME, dev_clips)]


def _hold_out_by_time(train: Sequence[DataSource], clips: Sequence[Clip]) -> TrainAndDev:
    names = join_source_names(train)
    events = sorted((c.audio, s.start, s.end) for c in clips for s in c.get_spans_in_range())
    if not events:
        raise FpdetectError(f"{names}: no positive example; no clip has a span")
    path = events[-1][0]
    times = [(start, end) for event_path, start, end in events if event_path == path]
    if len(times) < 2:
        raise FpdetectError(f"{names}: too few events to hold any out; give dev data with `dev`")
    first_dev_index = min(round(len(times) * (1 - _DEV_FRACTION)), len(times) - 1)
    boundary = round((times[first_dev_index - 1][1] + times[first_dev_index][0]) / 2, 2)
    log.info(
        "No dev data, and no other recording has events: %s is held out from %g s", path, boundary
    )

    def split_at_boundary(clip: Clip) -> list[Clip]:
        if clip.audio != path:
            return [clip]
        start = clip.time_range[0]
        end = start + audio.get_clip_duration(clip)
        return list(split_clip(clip, [start, boundary, end])) if start < boundary < end else [clip]

    train = [
        replace(source, clips=[part for clip in source.clips for part in split_at_boundary(clip)])
        for source in train
    ]
    dev_clips = [c for c in list_clips(train) if c.audio == path and c.time_range[0] >= boundary]
    return _move_to_dev(train, dev_clips)
