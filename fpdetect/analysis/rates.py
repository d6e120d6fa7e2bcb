"""Counts, durations and rates of events, by group."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np
from scipy.special import gammaincinv

from fpdetect.analysis.diarization import SpeakerFiles
from fpdetect.analysis.exposure import Category, ExposureCounter, UnitTotals
from fpdetect.analysis.grouping import is_event_type_requested
from fpdetect.analysis.sources import read_event_source
from fpdetect.core.types import FILLED_PAUSE, Row, Span, get_labels, get_reference_type
from fpdetect.corpus.annotations.selection import Selection
from fpdetect.corpus.clip_sets import ClipSet, ClipSource
from fpdetect.corpus.fields import UNKNOWN, check_field
from fpdetect.evaluation import bootstrap
from fpdetect.inference.options import DetectorKeywords, DetectorOptions

if TYPE_CHECKING:
    from fpdetect.inference.detector import Detector


def stats(
    data: ClipSource | Iterable[ClipSource],
    by: str | Sequence[str] = (),
    *,
    seed: int = 0,
    selection: Selection | None = None,
    speakers: SpeakerFiles = (),
    language: str | None = None,
    model: "str | Path | Detector | None" = None,
    **options: Unpack[DetectorKeywords],
) -> list[Row]:
    """Count events, and compute their durations and their rates per minute and per 100 words.

    Args:
        data: Manifests, annotation files, or recordings to detect in.
        by: The fields to group by, such as "speaker", "gender", "audio" or "type".
        seed: The bootstrap's random seed.
        selection: How to read annotation files.
        speakers: RTTM or WhisperX files that say who speaks when.
        language: The language of the records that do not state one, to tell words from fillers.
        model: A model whose detections replace any spans. Without it, the default model runs on
            the sources that have no annotated record.
        **options: The fields of `DetectorOptions`.

    Returns:
        A row for each group and label. A rate is None if its denominator is unknown. Intervals are
        95%: a bootstrap over ten or more speakers or recordings, and otherwise Poisson.

    Raises:
        FpdetectError: An input is invalid, or no record has a field of `by`.
    """
    keys = [by] if isinstance(by, str) else list(by)
    source = read_event_source(
        data, selection, speakers, language, model, DetectorOptions(**options)
    )
    return compute_rates(source.load_events(keys), keys, seed)


def compute_rates(clip_set: ClipSet, by: Sequence[str], seed: int = 0) -> list[Row]:
    """Return the rows of `stats` for the result of `EventSource.load_events`."""
    clips = clip_set.clips
    by_type = is_event_type_requested(clip_set, by)
    keys = [key for key in dict.fromkeys(by) if key != "label"]
    group_keys = [key for key in keys if key != "type" or not by_type]
    has_channels = any(span.channel for clip in clips for span in clip.spans or ())
    for key in group_keys:
        if key != "speaker" and not (key == "channel" and has_channels):
            check_field(clips, key, clip_set.name)

    def get_category(span: Span) -> Category:
        return (span.label, get_reference_type(span) or UNKNOWN) if by_type else (span.label,)

    categories: list[Category] = [(label,) for label in get_labels(clips) or [FILLED_PAUSE]]
    if by_type:
        spans = (span for clip in clips for span in clip.spans or ())
        categories = sorted(set(map(get_category, spans))) or [(FILLED_PAUSE, UNKNOWN)]
    counter = ExposureCounter(group_keys, get_category)
    for clip in clips:
        counter.add_clip(clip)
    counter.log_warnings()
    rows = []
    for group in sorted(counter.groups):
        for category in categories:
            values = dict(zip(group_keys, group, strict=True))
            if by_type:
                values["type"] = category[1]
            row = {key: values[key] for key in keys}
            rows.append(row | _summarize_group(counter.groups[group], category, seed))
    return rows


def _summarize_group(units: Mapping[tuple, UnitTotals], category: Category, seed: int) -> Row:
    durations = [value for totals in units.values() for value in totals.durations[category]]
    # Each rate is a column of counts followed by a column of its denominator.
    table = np.array(
        [
            [
                len(totals.durations[category]),
                totals.minutes,
                totals.transcribed_counts[category],
                (totals.word_count or 0) / 100,
            ]
            for totals in units.values()
        ]
    )
    sums = table.sum(axis=0).tolist()
    word_counts = [totals.word_count for totals in units.values() if totals.word_count is not None]
    quartiles = [None] * 3
    if durations:
        quartiles = np.quantile(durations, [0.25, 0.5, 0.75]).round(4).tolist()
    row: Row = {
        "label": category[0],
        "count": len(durations),
        **dict(zip(("duration_q1", "duration_median", "duration_q3"), quartiles, strict=True)),
        "minutes": None if math.isnan(sums[1]) else round(sums[1], 4),
        "words": sum(word_counts) if word_counts else None,
    }
    resamples = _resample_units(table, list(units), seed) if durations else None
    for name, column in (("per_minute", 0), ("per_100_words", 2)):
        rate_resamples = None if resamples is None else resamples[:, column : column + 2]
        values = _estimate_rate(sums[column], sums[column + 1], rate_resamples)
        row |= dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))
    return row | {"interval": "poisson" if resamples is None else "bootstrap"}


def _resample_units(
    table: bootstrap.Counts, keys: Sequence[tuple[Hashable, Hashable]], seed: int
) -> bootstrap.Counts | None:
    _, units = bootstrap.choose_units([key[0] for key in keys], [key[1] for key in keys])
    if len(set(units)) < bootstrap.MIN_UNIT_COUNT:
        return None
    return bootstrap.resample_totals(np.nan_to_num(table), units, seed)


def _estimate_rate(
    count: float, exposure: float, resamples: bootstrap.Counts | None
) -> Sequence[float | None]:
    """Return the rate and the bounds of its interval."""
    if not exposure > 0:
        return [None] * 3
    interval = None
    if resamples is not None:
        interval = bootstrap.compute_interval(bootstrap.divide_safely(*resamples.T))
    if interval is None:  # Garwood's exact Poisson interval
        low = gammaincinv(count, 0.025) if count else 0.0
        interval = low / exposure, gammaincinv(count + 1, 0.975) / exposure
    return [round(float(value), 4) for value in (count / exposure, *interval)]
