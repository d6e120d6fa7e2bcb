"""Clips as a `datasets.Dataset`, for a custom training loop. `records` reads datasets as clips."""

import logging
from collections.abc import Sequence

from datasets import Dataset, Features, List, Value

from fpdetect import audio
from fpdetect.core import grid
from fpdetect.core.types import FILLED_PAUSE, Clip, Row, get_labels
from fpdetect.corpus.checked import remove_unchecked_predictions
from fpdetect.corpus.clip_sets import ClipSource, read_clip_set
from fpdetect.corpus.fields import get_scalar_fields
from fpdetect.corpus.segmentation import segment_at_pauses
from fpdetect.errors import FpdetectError

MIN_CHUNK_SECONDS = 1.0

log = logging.getLogger(__name__)


def load_dataset(
    manifest: ClipSource, labels: Sequence[str] | None = None, chunk_seconds: float | None = None
) -> Dataset:
    """Build a dataset with a label for each 20 ms frame.

    Args:
        manifest: A manifest, or any other source of clips.
        labels: The span labels, in class order. By default those present, filled pauses first.
        chunk_seconds: The longest row. A longer clip is cut at pauses outside its spans, into
            rows of at least a third of this length.

    Returns:
        A row for each annotated clip or chunk. `audio` is a path, which `start`, `end` and
        `channel` narrow. `labels` has a class for each frame of Wav2Vec2Bert's feature extractor:
        0 for background, `1 + i` for `labels[i]`, and -100 in `ignore`. Scalar fields are strings.

    Raises:
        FpdetectError: No clip is annotated, a file cannot be read, or `chunk_seconds` is below 1.
    """
    if chunk_seconds is not None and not chunk_seconds >= MIN_CHUNK_SECONDS:
        raise FpdetectError(
            f"`chunk_seconds` must be at least {MIN_CHUNK_SECONDS:g}, got {chunk_seconds}"
        )
    clip_set = read_clip_set(manifest)
    clips = [clip for clip in clip_set.clips if clip.spans is not None]
    if not clips:
        raise FpdetectError(f"{clip_set.name}: no record is annotated")
    unannotated_count = len(clip_set.clips) - len(clips)
    if unannotated_count:
        log.warning("%s: left out %d records with no annotation", clip_set.name, unannotated_count)
    clips = remove_unchecked_predictions(clips)
    label_names = tuple(labels or get_labels(clips) or [FILLED_PAUSE])
    if chunk_seconds is not None:
        clips = [
            chunk
            for clip in clips
            for chunk in segment_at_pauses(clip, chunk_seconds / 3, chunk_seconds)
        ]
    features = _build_features(clips)
    rows = [_build_row(clip, label_names) for clip in clips]
    columns = {key: [row.get(key) for row in rows] for key in features}
    return Dataset.from_dict(columns, features)


def _build_features(clips: Sequence[Clip]) -> Features:
    seconds = Value("float64")
    text = Value("string")
    features = {
        "audio": text,
        "start": seconds,
        "end": seconds,
        "channel": Value("int32"),
        "spans": List({"start": seconds, "end": seconds, "label": text, "type": text}),
        "ignore": List(List(seconds)),
        "labels": List(Value("int64")),
    }
    for clip in clips:
        for key in get_scalar_fields(clip):
            features.setdefault(key, text)
    return Features(features)


def _build_row(clip: Clip, labels: Sequence[str]) -> Row:
    seconds, frame_count = audio.get_clip_extent(clip)
    start = clip.time_range[0]
    fields = get_scalar_fields(clip)
    return {key: str(value) for key, value in fields.items() if value is not None} | {
        "audio": str(clip.audio.absolute()),
        "start": start,
        "end": round(start + seconds, 6),
        "channel": clip.channel,
        "spans": [
            {"start": span.start, "end": span.end, "label": span.label, "type": span.type}
            for span in clip.get_spans_in_range()
        ],
        "ignore": [list(interval) for interval in clip.ignore],
        "labels": grid.build_label_vector(clip, frame_count, labels),
    }
