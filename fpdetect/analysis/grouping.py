"""The grouping key "type", which names either the events' type or a field of the records."""

import logging
from collections.abc import Iterable

from fpdetect.core.types import get_reference_type
from fpdetect.corpus.clip_sets import ClipSet
from fpdetect.errors import FpdetectError

log = logging.getLogger(__name__)


def is_event_type_requested(clip_set: ClipSet, keys: Iterable[str | None]) -> bool:
    """Return whether "type" is among `keys` and means the events' type, not a record's field.

    Raises:
        FpdetectError: It does, and there are events, none of which has a type.
    """
    if "type" not in keys:
        return False
    if any("type" in clip.fields for clip in clip_set.clips):
        log.info("Grouping by the records' field 'type', not by the type of each event")
        return False
    spans = [span for clip in clip_set.clips for span in clip.spans or ()]
    if spans and not any(map(get_reference_type, spans)):
        raise FpdetectError(
            f"{clip_set.name}: no event has a type; `types` takes it from the annotations' text"
        )
    return True
