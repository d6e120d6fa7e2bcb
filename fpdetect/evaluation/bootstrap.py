"""Percentile bootstrap intervals over independent units: speakers or recordings."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from fpdetect.core.types import Clip
from fpdetect.corpus.identity import DRAWN_FROM, get_audible_speakers, normalize_name
from fpdetect.utils.files import resolve_directory

RESAMPLE_COUNT = 2000
MIN_UNIT_COUNT = 10
"""With fewer units than this, a bootstrap interval is unreliable."""
_BATCH_SIZE = 100

Counts = NDArray[np.float64]


def get_recording_unit(clip: Clip) -> Hashable:
    """Return a key that is equal for the clips that were cut from one recording."""
    source_name = clip.fields.get(DRAWN_FROM)
    if source_name:
        return (str(source_name),)
    return resolve_directory(clip.audio.parent), clip.audio.name


def get_speaker_unit(clip: Clip) -> str | None:
    """Return the normalized name of the clip's speaker, if it has exactly one."""
    names = [clip.speaker] if clip.speaker else get_audible_speakers(clip)
    return normalize_name(names[0]) if len(names) == 1 else None


def choose_units(
    speakers: Sequence[Hashable], recordings: Sequence[Hashable]
) -> tuple[str, list[Hashable]]:
    """Choose what to resample: speakers if there are several, and otherwise recordings.

    Args:
        speakers: The speaker of each row, or None, in which case its recording stands in.
        recordings: The recording of each row.

    Returns:
        "speakers" or "recordings", and the unit of each row.
    """
    units = [speaker or recording for speaker, recording in zip(speakers, recordings, strict=True)]
    if any(speakers) and len(set(units)) > 1:
        return "speakers", units
    return "recordings", list(recordings)


def resample_totals(rows: Counts, units: Sequence[Hashable], seed: int) -> Counts | None:
    """Resample the units with replacement, and sum their rows.

    Units with equal totals share a multinomial category, so the time hardly grows with their count.

    Args:
        rows: Counts, shaped `(rows, columns)`.
        units: The unit of each row.
        seed: The random seed.

    Returns:
        Totals shaped `(RESAMPLE_COUNT, columns)`, or None if there are fewer than two units.
    """
    index_by_unit: dict[Hashable, int] = {}
    unit_indices = [index_by_unit.setdefault(unit, len(index_by_unit)) for unit in units]
    unit_count = len(index_by_unit)
    if unit_count < 2:
        return None
    unit_totals = np.zeros((unit_count, rows.shape[1]))
    np.add.at(unit_totals, unit_indices, rows)
    distinct_totals, frequencies = np.unique(unit_totals, axis=0, return_counts=True)
    rng = np.random.default_rng(seed)
    batches = [
        rng.multinomial(unit_count, frequencies / unit_count, _BATCH_SIZE) @ distinct_totals
        for _ in range(RESAMPLE_COUNT // _BATCH_SIZE)
    ]
    return np.concatenate(batches)


def compute_interval(values: Counts) -> tuple[float, float] | None:
    """Return the central 95% of the finite `values`, or None if there are none."""
    finite_values = values[np.isfinite(values)]
    if not len(finite_values):
        return None
    low, high = np.quantile(finite_values, [0.025, 0.975])
    return float(low), float(high)


def divide_safely(numerator: Counts, denominator: Counts) -> Counts:
    """Divide elementwise, with NaN where the denominator is not positive."""
    result = np.full(np.shape(numerator), np.nan)
    return np.divide(numerator, denominator, out=result, where=denominator > 0)


def compute_metrics(counts: Counts) -> dict[str, Counts]:
    """Return precision, recall, F1 and macro F1 from TP, FP, FN and TN along the last axis."""
    tp, fp, fn, tn = np.moveaxis(counts, -1, 0)
    f1 = divide_safely(2 * tp, 2 * tp + fp + fn)
    negative_f1 = divide_safely(2 * tn, 2 * tn + fp + fn)
    return {
        "precision": divide_safely(tp, tp + fp),
        "recall": divide_safely(tp, tp + fn),
        "f1": f1,
        "macro_f1": (np.nan_to_num(f1) + np.nan_to_num(negative_f1)) / 2,
    }
