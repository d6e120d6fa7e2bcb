"""The file that the review page downloads: its schema and its reader.

Version 1 has only verdicts. Version 2 adds corrections, created events, checked intervals and the
design of a sample. It names each clip by an id, so that it can be applied with no detections.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from fpdetect.checkpoints.directory import read_json
from fpdetect.core.types import MAX_SECONDS, Span, is_number
from fpdetect.errors import FpdetectError
from fpdetect.reviewing.items import Kind

FORMAT = "fpdetect-review"
VERSION = 2
CAUSES = ("lengthened vowel", "nasal", "noise", "repetition", "other")
GOLD_ERROR = "gold error"

Verdict = Literal["accept", "reject", "merge"]
Purpose = Literal["events", "sample", "training"]


@dataclass(frozen=True)
class Decision:
    """A verdict on one event.

    Attributes:
        id: The `ReviewItem.id`.
        verdict: "merge" means that the event became part of another.
        cause: One of `CAUSES`, `GOLD_ERROR`, or "".
        clip_id: The event's clip. None in version 1, as are `kind` and `span`.
        kind: Where the event comes from.
        span: The event as the page first showed it.
        corrected: The event after the listener's edits, if there were any.
    """

    id: str
    verdict: Verdict
    cause: str = ""
    clip_id: str | None = None
    kind: Kind | None = None
    span: Span | None = None
    corrected: Span | None = None


@dataclass(frozen=True)
class ClipInterval:
    """An interval in seconds of the clip with `clip_id`."""

    clip_id: str
    start: float
    end: float


@dataclass(frozen=True)
class Stratum:
    """A population of `size` intervals, and the `members` that were drawn from it at random."""

    size: int
    members: list[ClipInterval]


@dataclass(frozen=True)
class SampleDesign:
    """How a page's random sample was drawn.

    Attributes:
        strata: For a sample of time, the intervals without and with a detection. For a sample of
            events, one stratum.
        seconds: The total length of the intervals in a sample of time, and otherwise None.
    """

    strata: list[Stratum]
    seconds: float | None = None


@dataclass(frozen=True)
class DecisionsFile:
    """The content of a decisions file.

    Attributes:
        path: Where it was read from.
        against_gold: Whether the page showed disagreements with gold labels.
        purpose: How the page's excerpts were selected.
        decisions: One for each decided event.
        checked: What the listener played of the decided excerpts, or confirmed.
        undecided: The events that the page shows and that have no verdict.
        sample: The design, if the page was a random sample.
    """

    path: Path
    against_gold: bool
    purpose: Purpose
    decisions: list[Decision]
    checked: list[ClipInterval]
    undecided: list[ClipInterval]
    sample: SampleDesign | None


def read_decisions_file(path: Path) -> DecisionsFile:
    """Read a decisions file of any version up to `VERSION`.

    Raises:
        FpdetectError: The file is unreadable, malformed or of a later version.
    """
    record = read_json(path)
    version = record.get("version")
    if record.get("format") != FORMAT or not isinstance(version, int):
        raise FpdetectError(f"{path}: not a decisions file from a review page")
    if version > VERSION:
        raise FpdetectError(
            f"{path}: the file has version {version}, and this fpdetect reads up to {VERSION}"
        )
    try:
        decisions = [_parse_decision(entry, version) for entry in record["decisions"]]
        return DecisionsFile(
            path,
            against_gold=bool(record.get("gold")),
            purpose=_parse_choice(record.get("purpose", "events"), Purpose, "purpose"),
            decisions=list({decision.id: decision for decision in decisions}.values()),
            checked=list(map(_parse_interval, record.get("checked", ()))),
            undecided=list(map(_parse_interval, record.get("undecided", ()))),
            sample=_parse_sample(record["sample"]) if record.get("sample") else None,
        )
    except KeyError as error:
        raise FpdetectError(f"{path}: a record lacks the key {error}") from error
    except (TypeError, AttributeError) as error:
        raise FpdetectError(f"{path}: a value has the wrong JSON type ({error})") from error
    except (ValueError, OverflowError) as error:
        raise FpdetectError(f"{path}: {error}") from error


def serialize_sample(design: SampleDesign) -> dict[str, Any]:
    """Return the "sample" value of a decisions file, which the page copies unchanged."""
    strata = [
        {
            "size": stratum.size,
            "members": [
                {"clip": member.clip_id, "start": member.start, "end": member.end}
                for member in stratum.members
            ],
        }
        for stratum in design.strata
    ]
    return {"seconds": design.seconds, "strata": strata}


def _parse_sample(record: dict[str, Any]) -> SampleDesign:
    strata = [
        Stratum(int(stratum["size"]), list(map(_parse_interval, stratum["members"])))
        for stratum in record["strata"]
    ]
    seconds = None if record["seconds"] is None else float(record["seconds"])
    is_valid = len(strata) == (1 if seconds is None else 2) and (seconds is None or seconds > 0)
    if not is_valid or not all(len(stratum.members) <= stratum.size < 2**62 for stratum in strata):
        raise ValueError('"sample" does not describe a sample that a review page draws')
    return SampleDesign(strata, seconds)


def _parse_decision(record: dict[str, Any], version: int) -> Decision:
    decision_id = str(record["id"])
    verdict = _parse_choice(record["verdict"], Verdict, "verdict")
    cause = str(record.get("cause") or "")
    if version == 1:
        return Decision(decision_id, verdict, cause)
    return Decision(
        decision_id,
        verdict,
        cause,
        clip_id=str(record["clip"]),
        kind=_parse_choice(record["kind"], Kind, "kind"),
        span=_parse_span(record, record.get("channel")),
        corrected=_parse_span(record["corrected"]) if record.get("corrected") else None,
    )


def _parse_choice(value: Any, choices: Any, key: str) -> Any:
    if value not in get_args(choices):
        raise ValueError(f'"{key}" is {json.dumps(value)}; expected {", ".join(get_args(choices))}')
    return value


def _parse_span(record: dict[str, Any], channel: Any = None) -> Span:
    start, end = _parse_times(record)
    return Span(
        start,
        end,
        str(record["label"]),
        type=str(record["type"]) if record.get("type") else None,
        channel=int(channel) if channel else None,
    )


def _parse_interval(record: dict[str, Any]) -> ClipInterval:
    return ClipInterval(str(record["clip"]), *_parse_times(record))


def _parse_times(record: dict[str, Any]) -> tuple[float, float]:
    start = record["start"]
    end = record["end"]
    if not (is_number(start) and is_number(end) and 0 <= start <= end <= MAX_SECONDS):
        raise ValueError(f"{json.dumps(start)} to {json.dumps(end)} is not an interval in seconds")
    return float(start), float(end)
