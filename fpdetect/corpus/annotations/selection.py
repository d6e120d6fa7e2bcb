"""The options that select tiers and labels in annotation files."""

import fnmatch
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fpdetect.core.types import FILLED_PAUSE
from fpdetect.errors import FpdetectError
from fpdetect.formats.document import Tier

TIER_OPTIONS = ("tiers", "words_tiers", "speaker_tiers", "utterance_tiers", "annotated_tiers")
"""The attributes of `Selection` that name tiers."""
_LIST_OPTIONS = (*TIER_OPTIONS, "labels", "metadata", "metadata_keys")
_MIN_SUBSTRING_LENGTH = 8  # a label this long is not part of another word by chance


@dataclass(frozen=True)
class Selection:
    """How to read annotation files. A single value may stand for a list of one.

    A tier is selected by its name, by its name in any case, or by a shell pattern.

    Attributes:
        tiers: The tiers of events. By default the only tier, or with `labels` every tier.
        labels: Annotation texts, each `text` for a filled pause or `text=label` for another label.
            By default every non-blank annotation is a filled pause.
        words_tiers: The tiers of words. An annotation with several words is split.
        speaker_tiers: The tiers whose annotations name who speaks. One that holds sentences is
            read as one of `utterance_tiers`.
        annotated_tiers: The tiers that mark the finished intervals. The rest becomes `ignore`.
        whole: The whole recording is annotated, however long its empty start and end are.
        audio_dir: Where to search for recordings after a file's links and its own directory.
        metadata: CSV or TSV tables of speakers or recordings to join.
        utterance_tiers: The tiers that each hold one speaker's utterances, which give turns and
            words. The speaker is the tier's participant, or else its name.
        metadata_keys: The tables' columns that name speakers or recordings.
        partial: An empty start or end of over two minutes is not annotated.
        types: Keep each filled pause's text, in lower case, as its `Span.type`.
        encoding: The encoding of tables and label files that are not Unicode.
        sample_key: The key file of a sample, if it is no longer beside the sample's directory.

    Raises:
        FpdetectError: Both `whole` and `partial` are set.
    """

    tiers: Sequence[str] = ()
    labels: Sequence[str] = ()
    words_tiers: Sequence[str] = ()
    speaker_tiers: Sequence[str] = ()
    annotated_tiers: Sequence[str] = ()
    whole: bool = False
    audio_dir: str | Path | None = None
    metadata: Sequence[str | Path] = ()
    utterance_tiers: Sequence[str] = ()
    metadata_keys: Sequence[str] = ()
    partial: bool = False
    types: bool = False
    encoding: str | None = None
    sample_key: str | Path | None = None

    def __post_init__(self) -> None:
        for name in _LIST_OPTIONS:
            value = getattr(self, name)
            if isinstance(value, str | Path):
                object.__setattr__(self, name, (value,))
        if self.whole and self.partial:
            raise FpdetectError("`whole` and `partial` exclude each other")

    @cached_property
    def label_map(self) -> dict[str, str]:
        """The span label for each text of `labels`, keyed by `fold_text`."""
        label_map = {}
        for option in self.labels:
            text, _, label = option.rpartition("=")
            if text.strip() and label.strip():
                label_map[fold_text(text)] = label.strip()
            else:
                label_map[fold_text(option)] = FILLED_PAUSE
        return label_map

    def get_label(self, text: str) -> str | None:
        """Return the span label for an annotation's text, or None if it is not selected."""
        return self.label_map.get(fold_text(text)) if self.labels else FILLED_PAUSE

    def contains_label(self, text: str) -> bool:
        """Return whether one of `labels` occurs in `text`, so that an event is somewhere in it."""
        return bool(self.labels and self._label_pattern.search(fold_text(text)))

    @cached_property
    def _label_pattern(self) -> re.Pattern[str]:
        alternatives = []
        for text in self.label_map:
            pattern = re.escape(text)
            if len(text) < _MIN_SUBSTRING_LENGTH:
                pattern = rf"(?<![\w'\u2019-]){pattern}(?![\w'\u2019]|-\w)"
            alternatives.append(pattern)
        return re.compile("|".join(alternatives))


def fold_text(text: str) -> str:
    """Return `text` in NFC, stripped and case-folded."""
    return unicodedata.normalize("NFC", text).strip().casefold()


def match_tiers(tiers: Sequence[Tier], names: Iterable[str]) -> list[Tier]:
    """Return the tiers that any of `names` selects, in file order.

    An exact name takes precedence over one in another case, and that over a pattern.
    """
    indices: set[int] = set()
    for name in names:
        indices.update(_find_named_tiers(tiers, name) or _find_matching_tiers(tiers, name))
    return [tiers[index] for index in sorted(indices)]


def is_pattern_match(tiers: Sequence[Tier], name: str) -> bool:
    """Return whether `name` is no tier's name, so that it can select tiers only as a pattern."""
    return not _find_named_tiers(tiers, name)


def _get_names(tier: Tier) -> tuple[str, ...]:
    return (tier.name, *tier.aliases)


def _find_named_tiers(tiers: Sequence[Tier], name: str) -> list[int]:
    exact = [index for index, tier in enumerate(tiers) if name in _get_names(tier)]
    return exact or [
        index
        for index, tier in enumerate(tiers)
        if fold_text(name) in map(fold_text, _get_names(tier))
    ]


def _find_matching_tiers(tiers: Sequence[Tier], pattern: str) -> list[int]:
    return [
        index
        for index, tier in enumerate(tiers)
        if any(
            fnmatch.fnmatchcase(fold_text(name), fold_text(pattern)) for name in _get_names(tier)
        )
    ]
