"""The text of an event in an annotation file: its label, type and channel, as `label:type:ch2`."""

import re
from functools import lru_cache
from typing import NamedTuple

from fpdetect.core.types import FILLED_PAUSE
from fpdetect.formats.document import Tier

IGNORE_TEXT = "fpdetect:ignore"
"""The text that marks an interval as not analyzed or not annotated."""

_EVENT_TEXT = re.compile(r"([^:]+)(?::(?!ch\d+$)([^:]+))?(?::ch([1-9]\d{0,3}))?")
_ESCAPED_COLON = "%3A"


class EventText(NamedTuple):
    """The attributes of a `Span` that its annotation's text holds."""

    label: str
    type: str | None = None
    channel: int | None = None


def format_event_text(label: str, type: str | None = None, channel: int | None = None) -> str:
    """Return the text of an event, such as "filled_pause", "filled_pause:um" or "laughter:ch2"."""
    parts = [part.replace(":", _ESCAPED_COLON) for part in (label, type) if part]
    return ":".join([*parts, f"ch{channel}"] if channel else parts)


def parse_event_text(text: str, tier: Tier | None = None) -> EventText:
    """Invert `format_event_text`.

    Args:
        text: The text of an annotation.
        tier: Its tier. Unless fpdetect wrote that, only a text with the label "filled_pause" is
            split, since a colon may be a length mark. Any other text is returned as the label.
    """
    is_event_tier = tier is not None and tier.role in ("predictions", "events")
    return _split_text(text, is_event_tier)


@lru_cache(maxsize=1024)
def _split_text(text: str, is_event_tier: bool) -> EventText:
    match = _EVENT_TEXT.fullmatch(text)
    if match is None or not (is_event_tier or match[1] == FILLED_PAUSE):
        return EventText(text)
    return EventText(
        match[1].replace(_ESCAPED_COLON, ":"),
        match[2] and match[2].replace(_ESCAPED_COLON, ":"),
        int(match[3]) if match[3] else None,
    )
