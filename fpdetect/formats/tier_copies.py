"""A tier of one annotation format as flat tiers that every format can hold."""

import itertools
import logging
from dataclasses import replace
from pathlib import Path

from fpdetect.core.intervals import Timeline
from fpdetect.core.types import MAX_SECONDS
from fpdetect.formats.clip_tiers import move_tier, split_overlapping
from fpdetect.formats.document import Annotation, Tier

_DOMAIN_TOLERANCE_SECONDS = 0.1

log = logging.getLogger(__name__)


def copy_tier(tier: Tier, source: Path, origin: float, duration: float) -> list[Tier]:
    """Return `tier` on the recording's clock, as one or more tiers without overlaps.

    Args:
        tier: The tier. Time outside its domain becomes `Tier.ignore`.
        source: Its file, for warnings.
        origin: The time in the recording at which the file's clock starts.
        duration: The length of the recording.
    """
    gaps = Timeline([tier.domain]).find_gaps(0.0, duration) if tier.domain else []
    outside = [(start, end) for start, end in gaps if end - start > _DOMAIN_TOLERANCE_SECONDS]
    flat = replace(tier, annotations=_space_subdivisions(tier), ignore=(*tier.ignore, *outside))
    copies = [move_tier(lane, origin, (0.0, MAX_SECONDS)) for lane in split_overlapping(flat)]
    copied_count = sum(len(copy.annotations) for copy in copies)
    counts = {
        "have no times, and are omitted": tier.untimed,
        "have no times of their own, and are spaced evenly": len(tier.unaligned),
        "precede the recording, and are omitted": len(tier.annotations) - copied_count,
    }
    for description, count in counts.items():
        if count:
            log.warning("%s: %d annotations of %r %s", source, count, tier.name, description)
    return copies


def _space_subdivisions(tier: Tier) -> list[Annotation]:
    """Divide the interval that the parts of a symbolic subdivision share evenly among them."""
    annotations: list[Annotation] = []
    shared: list[Annotation] = []
    for index, annotation in enumerate(tier.annotations):
        (shared if index in tier.unaligned else annotations).append(annotation)
    for (start, end), group in itertools.groupby(shared, lambda annotation: annotation[:2]):
        texts = [annotation.text for annotation in group]
        step = (end - start) / len(texts)
        annotations += [
            Annotation(round(start + index * step, 6), round(start + (index + 1) * step, 6), text)
            for index, text in enumerate(texts)
        ]
    return annotations
