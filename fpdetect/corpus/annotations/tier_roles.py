"""The role of each tier in an annotation file: events, words, turns or annotated time."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fpdetect.corpus.annotations import status
from fpdetect.corpus.annotations.selection import Selection, is_pattern_match, match_tiers
from fpdetect.formats.document import Document, Tier

_MAX_EVENT_TEXTS = 15
_MAX_NAME_TOKENS = 4
_MAX_LOWERCASE_NAMES = 30
_SPEAKER_TIER_NAME = re.compile(r"speakers?|who", re.IGNORECASE)
_SENTENCE_END = re.compile(r"([?!,\u3002\uff1f\uff01]|\w{3}\.)$")


@dataclass(frozen=True)
class TierRoles:
    """The tiers of one file, by role. One tier may have several.

    Attributes:
        events: The tiers to search for events, or None if the user must choose.
        words: The tiers whose annotations are split into words.
        speaker_names: The tiers whose annotations are turns, with the speaker as their text.
        utterances: The tiers whose annotations are turns of the tier's speaker.
        annotated: The tiers that mark the finished intervals.
    """

    events: list[Tier] | None
    words: list[Tier]
    speaker_names: list[Tier]
    utterances: list[Tier]
    annotated: list[Tier]


def assign_tier_roles(document: Document, selection: Selection) -> TierRoles:
    """Apply `selection` to the tiers of `document`.

    Args:
        document: The annotation file.
        selection: The user's options.

    Returns:
        The tiers of each role. A tier of a model's predictions is never mixed with a person's
        tiers, unless it is selected by its name.
    """
    predictions = [tier for tier in document.tiers if tier.is_prediction]
    annotated = _select_tiers(document, selection.annotated_tiers, predictions)
    reserved = [status.get_status_tier(document), *annotated]
    named_events = _select_tiers(document, selection.tiers, [*predictions, *reserved])
    non_speech = [*predictions, *reserved, *named_events]
    words = _select_tiers(document, selection.words_tiers, non_speech)
    utterances = _select_tiers(document, selection.utterance_tiers, non_speech)
    speaker_names = _select_tiers(document, selection.speaker_tiers, non_speech)
    if speaker_names and not _holds_speaker_names(speaker_names):
        utterances += exclude_tiers(speaker_names, utterances)
        speaker_names = []
    stored_words = [tier for tier in document.tiers if tier.role == "words"]
    stored_turns = [tier for tier in document.tiers if tier.role == "turns"]
    stored_utterances = [tier for tier in document.tiers if tier.role == "utterances"]
    reserved += [*utterances, *speaker_names, *stored_words, *stored_turns, *stored_utterances]
    if not utterances and not speaker_names:
        speaker_names = stored_turns
        sentence_tiers = [tier for tier in words if holds_sentences(tier)]
        if len({get_tier_speaker(tier) for tier in sentence_tiers}) > 1:
            utterances = sentence_tiers
        elif not stored_turns:
            utterances = [tier for tier in stored_utterances if tier.speaker]
        words = words or stored_words or stored_utterances
    events: list[Tier] | None = named_events
    if not selection.tiers:
        events = _get_default_event_tiers(exclude_tiers(document.tiers, reserved), words, selection)
    return TierRoles(
        events, words or utterances or stored_words, speaker_names, utterances, annotated
    )


def exclude_tiers(tiers: Iterable[Tier], excluded: Iterable[Tier | None]) -> list[Tier]:
    """Return `tiers` without `excluded`, compared by identity since names may repeat."""
    excluded_ids = set(map(id, excluded))
    return [tier for tier in tiers if id(tier) not in excluded_ids]


def get_tier_speaker(tier: Tier) -> str:
    """Return the speaker of an utterance tier: its participant, or else its name."""
    return tier.speaker or tier.name.strip()


def holds_sentences(tier: Tier) -> bool:
    """Return whether the annotations of `tier` average more than 1.5 tokens."""
    token_count = sum(len(annotation.text.split()) for annotation in tier.annotations)
    return token_count > 1.5 * len(tier.annotations)


def _select_tiers(
    document: Document, names: Sequence[str], deprioritized: Sequence[Tier | None]
) -> list[Tier]:
    """Match `names`. A pattern selects tiers of `deprioritized` only if it fits no other."""
    selected: list[Tier] = []
    for name in names:
        tiers = match_tiers(document.tiers, [name])
        if is_pattern_match(document.tiers, name):
            tiers = exclude_tiers(tiers, deprioritized) or tiers
        selected += exclude_tiers(tiers, selected)
    return selected


def _get_default_event_tiers(
    candidates: list[Tier], words: list[Tier], selection: Selection
) -> list[Tier] | None:
    if selection.labels:
        return [tier for tier in candidates if not tier.is_prediction] or candidates
    candidates = exclude_tiers(candidates, words)
    # After `add_tier`, a person's one tier is still the default, unless it is a transcript.
    person_tiers = [tier for tier in candidates if not tier.is_prediction]
    if person_tiers and not any(map(_is_transcript, person_tiers)):
        candidates = person_tiers
    # fpdetect writes a tier for each label, speaker or channel.
    is_one_output = {tier.role for tier in candidates} in ({"predictions"}, {"events"})
    return candidates if len(candidates) < 2 or is_one_output else None


def _is_transcript(tier: Tier) -> bool:
    texts = {annotation.text for annotation in tier.annotations}
    return holds_sentences(tier) or len(texts) > _MAX_EVENT_TEXTS


def _holds_speaker_names(tiers: Sequence[Tier]) -> bool:
    """Return whether most annotations are names, and not what the tiers' speakers say."""
    if len({tier.speaker for tier in tiers} - {None}) > 1:
        return False
    texts = [annotation.text for tier in tiers for annotation in tier.annotations]
    short_texts = [text for text in texts if len(text.split()) <= _MAX_NAME_TOKENS]
    if all(tier.role == "turns" or _SPEAKER_TIER_NAME.fullmatch(tier.name) for tier in tiers):
        return 2 * len(short_texts) >= len(texts)
    # "ana" is a name on one tier of few values. On several tiers, or among many, it is a word.
    allow_lowercase = len(tiers) == 1 and len(set(texts)) <= _MAX_LOWERCASE_NAMES
    return (
        2 * sum(_is_name(text, allow_lowercase) for text in short_texts) > len(texts) or not texts
    )


def _is_name(text: str, allow_lowercase: bool) -> bool:
    """Accept "Ana", "Jan van Dijk" and "speaker 2", but not "We went home" or "Yes."."""
    tokens = text.split()
    if _SENTENCE_END.search(text):
        return False
    return not tokens[-1][0].islower() or (allow_lowercase and len(tokens) == 1)
