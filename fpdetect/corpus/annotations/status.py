"""The `status` tier of a sampled clip, on which the annotator marks the file as finished."""

from collections.abc import Iterable

from fpdetect.formats.document import Document, Tier
from fpdetect.utils.hashing import hash_bytes

STATUS_TIER = "status"
TODO = "todo"
DONE = "done"
ORIGINAL_HASH_FIELD = "as_written"
"""The stored field with `hash_tiers` of the tiers that `sample` wrote."""


def get_status_tier(document: Document) -> Tier | None:
    """Return the status tier, but not a user's tier of that name with other values."""
    for tier in document.tiers:
        if tier.name == STATUS_TIER:
            is_sampled = ORIGINAL_HASH_FIELD in document.fields
            if is_sampled or _get_values(tier) in ({TODO}, {DONE}):
                return tier
    return None


def is_done(status_tier: Tier) -> bool:
    """Return whether the annotator has marked the file as finished."""
    return _get_values(status_tier) == {DONE}


def hash_tiers(tiers: Iterable[Tier]) -> str:
    """Return a digest of the annotations on every tier except the status tier."""
    annotations = sorted(
        (round(start * 1000), round(end * 1000), text)
        for tier in tiers
        if tier.name != STATUS_TIER
        for start, end, text in tier.annotations
    )
    return hash_bytes([repr(annotations).encode()])[:12]


def is_edited(document: Document) -> bool:
    """Return whether a person has changed the annotations since `sample` wrote the file."""
    original_hash = document.fields.get(ORIGINAL_HASH_FIELD, hash_tiers(()))
    return hash_tiers(tier for tier in document.tiers if not tier.is_prediction) != original_hash


def _get_values(tier: Tier) -> set[str]:
    return {annotation.text.casefold() for annotation in tier.annotations}
