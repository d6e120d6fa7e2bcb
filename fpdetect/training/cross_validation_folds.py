"""Division of a corpus into train, dev and test clips for each value of a field."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from fpdetect.core.types import Clip
from fpdetect.corpus.clip_sets import ClipSet
from fpdetect.corpus.fields import UNKNOWN, check_field, get_group
from fpdetect.corpus.splits import find_independent_groups, split
from fpdetect.errors import FpdetectError
from fpdetect.training.data.holdout import hold_out_dev
from fpdetect.training.data.sources import DataSource, list_clips

MAX_VALUE_COUNT = 32
"""The limit on the values of the field. Each costs two training runs."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fold:
    """The clips of one value of the field.

    Attributes:
        train: The clips to train on.
        dev: The clips that select the checkpoint.
        test: The clips to score, whose speakers are in no fold's `train` or `dev`.
    """

    train: list[Clip]
    dev: list[Clip]
    test: list[Clip]


def build_folds(
    clip_set: ClipSet, by: str, test_share: float, split_by: str, seed: int
) -> dict[str, Fold]:
    """Split annotated clips for each value of a field.

    Args:
        clip_set: The clips.
        by: The field.
        test_share: The fraction of each value's annotated time to hold out for the test.
        split_by: What test clips do not share with any other: "speaker" or "recording".
        seed: The seed of the split.

    Returns:
        The folds by value, in sorted order.

    Raises:
        FpdetectError: There are too few or too many values, or one cannot be split so that both
            sides have events.
    """
    check_field(clip_set.clips, by, clip_set.name)
    clips = [clip for clip in clip_set.clips if get_group(clip, by) != UNKNOWN]
    if len(clips) < len(clip_set.clips):
        log.warning("Records left out for having no %s: %d", by, len(clip_set.clips) - len(clips))
    values = sorted({get_group(clip, by) for clip in clips})
    if not 2 <= len(values) <= MAX_VALUE_COUNT:
        raise FpdetectError(
            f"{clip_set.name}: `by` must be a field with 2 to {MAX_VALUE_COUNT} values, "
            f"and {by!r} has {len(values)}"
        )
    test_ids = _choose_test_clips(clips, by, test_share, split_by, seed)
    folds = {}
    for value in values:
        value_clips = [clip for clip in clips if get_group(clip, by) == value]
        test_clips = [clip for clip in value_clips if id(clip) in test_ids]
        other_clips = [clip for clip in value_clips if id(clip) not in test_ids]
        if not (_has_events(test_clips) and _has_events(other_clips)):
            hint = "; if names repeat by chance, set `split_by` to recording"
            raise FpdetectError(
                f"{clip_set.name}: {by} {value!r} needs events from at least two separate "
                f"{split_by}s, to train on and to test on{hint if split_by == 'speaker' else ''}"
            )
        train_sources, dev_sources = hold_out_dev([DataSource(value, other_clips)], seed)
        folds[value] = Fold(list_clips(train_sources), list_clips(dev_sources), test_clips)
    return folds


def _choose_test_clips(
    clips: Sequence[Clip], by: str, test_share: float, split_by: str, seed: int
) -> set[int]:
    """Return the `id` of each test clip.

    A speaker who has several values, such as a bilingual one, is held out in all or in none, so
    the speakers are stratified by their set of values.
    """
    groups_by_values = defaultdict(list)
    for indices in find_independent_groups(clips, split_by):
        group = [clips[index] for index in indices]
        groups_by_values[frozenset(get_group(clip, by) for clip in group)].append(group)
    test_ids: set[int] = set()
    for groups in groups_by_values.values():
        if len(groups) > 1:
            stratum = [clip for group in groups for clip in group]
            sets = split(stratum, (1 - test_share, 0, test_share), seed, split_by).sets
            test_ids.update(map(id, sets["test"]))
    return test_ids


def _has_events(clips: Sequence[Clip]) -> bool:
    return any(clip.get_spans_in_range() for clip in clips)
