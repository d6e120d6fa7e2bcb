"""Speakers, turns and words, from the tiers that transcribe the speech."""

import re
from collections.abc import Iterator

from fpdetect.core.intervals import TurnIndex
from fpdetect.core.types import Row
from fpdetect.corpus.annotations import status
from fpdetect.corpus.annotations.tier_roles import (
    TierRoles,
    exclude_tiers,
    get_tier_speaker,
    holds_sentences,
)
from fpdetect.corpus.annotations.timing import TierReader, TimedAnnotation
from fpdetect.corpus.identity import PARTICIPANTS
from fpdetect.formats.document import Document, Tier

_PUNCTUATION_OR_PAUSE = re.compile(r"\W*|[\[(][\d.,]+[\])]|<(p:?|eps|sil|sp)>")
_COMMENT = re.compile(r"\[[^\[\]]*\]|\(\([^()]*\)\)|<[^<>\s]*>|\{[^{}]*\}")


class SpeechReader:
    """Reads who speaks when, and what they say, in one annotation file.

    Args:
        document: The annotation file.
        roles: The roles of its tiers.
        reader: Converts the file's times.
    """

    def __init__(self, document: Document, roles: TierRoles, reader: TierReader) -> None:
        self._document = document
        self._roles = roles
        self._reader = reader
        turns = [
            (annotation.start, annotation.end, annotation.text)
            for tier in roles.speaker_names
            for annotation in reader.iterate_annotations(tier)
        ]
        turns += [
            (annotation.start, annotation.end, get_tier_speaker(tier))
            for tier in roles.utterances
            for annotation in reader.iterate_annotations(tier)
        ]
        self._turns = TurnIndex(turns)
        self._utterance_speakers = {id(tier): get_tier_speaker(tier) for tier in roles.utterances}

    def find_speaker(self, tier: Tier, start: float, end: float) -> str | None:
        """Return the speaker of an annotation on `tier`.

        The participant of `tier` takes precedence over utterances on other tiers, which may
        overlap. A tier of speaker names overrides it, unless fpdetect wrote `tier`.
        """
        speaker = self._utterance_speakers.get(id(tier), tier.speaker)
        if not self._turns.items or (speaker and (tier.role or not self._roles.speaker_names)):
            return speaker
        return self._turns.find_speaker(start, end) or speaker

    def build_fields(self) -> Row:
        """Return the clip's `speaker` or `speakers`, `participants`, `turns` and `words`."""
        fields = self._build_speaker_fields()
        if self._roles.speaker_names or self._roles.utterances:
            fields["turns"] = [
                {"start": start, "end": end, "speaker": speaker}
                for start, end, speaker in self._turns.items
            ]
        if self._roles.words:
            words = (word for tier in self._roles.words for word in self._iterate_words(tier))
            fields["words"] = sorted(words, key=lambda word: word["start"])
        return fields

    def _build_speaker_fields(self) -> Row:
        roles = self._roles
        selected_tiers = [*(roles.events or ()), *roles.words]
        speakers = self._turns.speakers or {tier.speaker for tier in selected_tiers if tier.speaker}
        excluded = [*selected_tiers, *roles.annotated, status.get_status_tier(self._document)]
        other_tiers = [
            tier
            for tier in exclude_tiers(self._document.tiers, [*excluded, *roles.utterances])
            if tier.annotations and not tier.is_prediction and not roles.speaker_names
        ]
        participants = {tier.speaker for tier in other_tiers if tier.speaker} - speakers
        if not speakers and len(participants) == 1:
            return {"speaker": participants.pop()}
        # In Praat, a tier that was not selected may be another speaker's.
        may_have_others = any(not tier.speaker for tier in roles.utterances) and other_tiers
        fields: Row = {}
        if len(speakers) == 1 and not participants and not may_have_others:
            fields["speaker"] = next(iter(speakers))
        elif speakers:
            fields["speakers"] = {name: {} for name in sorted(speakers)}
        if participants:
            fields[PARTICIPANTS] = sorted(participants)
        return fields

    def _iterate_words(self, tier: Tier) -> Iterator[Row]:
        has_comments = holds_sentences(tier)
        for annotation in self._reader.iterate_annotations(tier):
            speaker = self.find_speaker(tier, annotation.start, annotation.end)
            for word in _split_annotation(annotation, has_comments):
                yield word | {"speaker": speaker} if speaker else word


def _split_annotation(annotation: TimedAnnotation, has_comments: bool) -> Iterator[Row]:
    """Yield the words of an annotation, which share its interval evenly."""
    text = _COMMENT.sub(" ", annotation.text) if has_comments else annotation.text
    tokens = [token for token in text.split() if not _PUNCTUATION_OR_PAUSE.fullmatch(token)]
    if len(tokens) == 1 and annotation.enclosing is None:
        yield {"start": annotation.start, "end": annotation.end, "text": tokens[0]}
        return
    step = (annotation.end - annotation.start) / max(len(tokens), 1)
    for index, token in enumerate(tokens):
        yield {
            "start": round(annotation.start + index * step, 6),
            "end": round(annotation.start + (index + 1) * step, 6),
            "text": token,
            "interpolated": True,
        }
