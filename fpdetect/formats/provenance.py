"""The record, inside an annotation file, of the tiers that fpdetect wrote.

It keeps a model's predictions from being read as a person's labels or as annotated time. Each
format stores the same JSON: {"tiers": {name: {"role", "speaker", "group"}}, "fields": {...}}.
Praat drops it on saving, and Audacity has no place for it, so a tier is also recognized by the
syntax of its texts.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from fpdetect.core.types import Row
from fpdetect.errors import FpdetectError
from fpdetect.formats.document import Annotation, Document, Tier, TierRole
from fpdetect.formats.event_text import IGNORE_TEXT, parse_event_text
from fpdetect.formats.records import drop_missing

ANNOTATOR = "fpdetect"
"""The name under which a format stores the record, and the annotator of a prediction tier."""


def update_provenance(
    path: Path, text: str | None, tiers: Sequence[Tier], fields: Mapping[str, Any] | None = None
) -> str | None:
    """Return the record `text` with `tiers` and `fields` entered, or None if it would be empty."""
    provenance = _parse_provenance(path, text)
    entries = provenance.setdefault("tiers", {})
    for tier in tiers:
        entries.pop(tier.name, None)
        if tier.role:
            entry = {"role": tier.role, "speaker": tier.speaker, "group": tier.group}
            entries[tier.name] = drop_missing(entry)
    if fields:
        provenance["fields"] = dict(fields)
    provenance = {key: value for key, value in provenance.items() if value}
    return json.dumps(provenance, separators=(",", ":")) if provenance else None


def apply_provenance(path: Path, text: str | None, document: Document) -> Document:
    """Return `document` with the roles, groups, `ignore` intervals and fields of its record."""
    provenance = _parse_provenance(path, text)
    fields = {**document.fields, **provenance.get("fields", {})}
    tiers = []
    for tier in document.tiers:
        entry = provenance.get("tiers", {}).get(tier.name)
        if entry:
            group = entry.get("group")
            tier = replace(
                tier,
                role=entry["role"],
                speaker=tier.speaker or entry.get("speaker"),
                group=group,
                aliases=(*tier.aliases, group) if group else tier.aliases,
            )
        elif not fields and _has_generated_texts(tier):  # A sample's prefilled tier has fields.
            tier = replace(tier, role="predictions")
        tiers.append(_extract_ignore(tier))
    return replace(document, tiers=tiers, fields=fields)


def get_stored_annotations(tier: Tier) -> list[Annotation]:
    """Return what a writer stores of `tier`: its annotations and `ignore` marks, in time order."""
    marks = (Annotation(start, end, IGNORE_TEXT) for start, end in tier.ignore)
    return sorted([*tier.annotations, *marks], key=lambda annotation: annotation[:2])


def _parse_provenance(path: Path, text: str | None) -> Row:
    try:
        provenance = json.loads(text or "{}")
        is_valid = isinstance(provenance.get("fields", {}), dict) and all(
            entry["role"] in get_args(TierRole)
            and all(isinstance(value, str) for value in entry.values())
            for entry in provenance.get("tiers", {}).values()
        )
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        is_valid = False
    if not is_valid:
        raise FpdetectError(f"{path}: the record of the tiers that fpdetect wrote is damaged")
    return dict(provenance)


def _has_generated_texts(tier: Tier) -> bool:
    """Return whether every text has a type or a channel in fpdetect's syntax."""
    return bool(tier.annotations) and all(
        text == IGNORE_TEXT or parse_event_text(text).label != text
        for _, _, text in tier.annotations
    )


def _extract_ignore(tier: Tier) -> Tier:
    ignore = tuple((start, end) for start, end, text in tier.annotations if text == IGNORE_TEXT)
    if not ignore:
        return tier
    indices = [index for index, item in enumerate(tier.annotations) if item.text != IGNORE_TEXT]
    return replace(
        tier,
        annotations=[tier.annotations[index] for index in indices],
        ignore=ignore,
        unaligned={
            new_index: tier.unaligned[index]
            for new_index, index in enumerate(indices)
            if index in tier.unaligned
        },
    )
