"""The word or utterance tiers of an ELAN or Praat file as a transcript."""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from fpdetect import formats
from fpdetect.corpus.annotations.selection import match_tiers
from fpdetect.errors import FpdetectError
from fpdetect.formats.document import (
    Annotation,
    Document,
    Insertion,
    Recording,
    Tier,
    read_document,
)
from fpdetect.formats.text import read_bytes
from fpdetect.formats.tier_editing import edit_tier
from fpdetect.transcripts.document import (
    ReadOptions,
    Segment,
    Token,
    Transcript,
    create_word_segment,
    has_word_times,
)
from fpdetect.transcripts.tokenization import split_tokens

MIN_SINGLE_WORD_FRACTION = 0.8
"""A tier is a word tier if this fraction of its annotations has no more than one word."""


def read_transcript(path: Path, options: ReadOptions) -> Transcript:
    """Read the transcript tiers of an ELAN or Praat file.

    Args:
        path: The file.
        options: How to read it. `tiers` may be empty if only one tier has annotations.

    Returns:
        The transcript, with a segment for each annotation and a track for each tier.

    Raises:
        FpdetectError: The file is damaged, or the tiers are missing or ambiguous.
    """
    document = read_document(path, options.encoding)
    origin = _find_origin(document, options.recording_name)
    tier_segments = {
        index: _parse_tier(document.tiers[index], index, origin, options.token)
        for index in _select_tiers(path, document, options.tiers)
    }

    def serialize() -> bytes:
        data = read_bytes(path)
        with tempfile.TemporaryDirectory() as directory:
            working_copy = Path(directory, path.name)
            for index, segments in tier_segments.items():
                changes, insertions = _list_edits(document.tiers[index], segments, origin)
                if changes or insertions:
                    working_copy.write_bytes(data)
                    data = edit_tier(working_copy, index, changes, insertions, options.encoding)
        return data

    all_segments = [segment for segments in tier_segments.values() for segment in segments]
    return Transcript(all_segments, serialize, document.fields.get("language"))


def _find_origin(document: Document, recording_name: str) -> float:
    """Return the time origin of the linked recording of that name, or else of the first one."""
    named = [
        medium
        for medium in document.media
        if any(link.endswith(f"/{recording_name}") for link in medium.links)
    ]
    return next((medium.origin for medium in [*named, *document.media]), 0.0)


def _select_tiers(path: Path, document: Document, names: Sequence[str]) -> list[int]:
    annotated = [tier for tier in document.tiers if tier.annotations and not tier.is_prediction]
    available = ", ".join(repr(tier.name) for tier in annotated)
    for name in names:
        if not match_tiers(document.tiers, [name]):
            raise FpdetectError(f"{path}: no tier matches {name!r}; its tiers are {available}")
    if not names and len(annotated) > 1:
        raise FpdetectError(f"{path}: `tier` must choose the transcript from {available}")
    selected = set(map(id, match_tiers(document.tiers, names) if names else annotated))
    return [index for index, tier in enumerate(document.tiers) if id(tier) in selected]


def _parse_tier(tier: Tier, tier_index: int, origin: float, token: str | None) -> list[Segment]:
    token_lists = [split_tokens(annotation.text, token) for annotation in tier.annotations]
    single_word_count = sum(len(tokens) <= 1 for tokens in token_lists)
    is_word_tier = single_word_count >= MIN_SINGLE_WORD_FRACTION * len(token_lists)
    segments = []
    for index, annotation in enumerate(tier.annotations):
        interval = tier.unaligned.get(index, annotation[:2])
        start, end = (round(time + origin, 6) for time in interval)
        segment = Segment(token_lists[index], annotation.text, start, end)
        if is_word_tier and len(segment.tokens) <= 1 and index not in tier.unaligned:
            segment = create_word_segment(Token(annotation.text, start, end))
        segment.speaker = tier.speaker
        segment.track = f"{tier_index}"
        segments.append(segment)
    return segments


def _list_edits(
    tier: Tier, segments: Sequence[Segment], origin: float
) -> tuple[dict[int, Annotation], list[Insertion]]:
    """Beside a word, a filler is a new annotation. In an utterance, it is part of the text."""

    def to_annotation(token: Token) -> Annotation:
        start, end = (max(round(time - origin, 6), 0.0) for time in token.get_interval())
        return Annotation(start, end, token.text)

    changes = {}
    insertions = []
    for index, segment in enumerate(segments):
        is_word = len(segment.tokens) == 1 and (
            segment.tokens[0].start is not None or index in tier.unaligned
        )
        if is_word:
            (word,) = segment.tokens
            if word.is_trimmed:
                changes[index] = to_annotation(word)
            for filler in segment.fillers:
                is_after = filler in word.fillers_after
                insertions.append(Insertion(to_annotation(filler), index, is_after))
        elif segment.fillers:
            changes[index] = tier.annotations[index]._replace(text=segment.render_text())
    return changes, insertions


def create_file(
    path: Path, segments: Sequence[Segment], recording: Recording, language: str | None
) -> bytes:
    """Return a new ELAN or Praat file, with a tier of words or utterances for each speaker."""
    is_word_tier = has_word_times(segments)
    annotations: dict[tuple[str | None, str], list[Annotation]] = defaultdict(list)
    for segment in segments:
        items: Sequence[Token | Segment] = segment.tokens if is_word_tier else [segment]
        annotations[segment.speaker, segment.track] += [
            Annotation(*item.get_interval(), item.text) for item in items
        ]
    tiers = []
    for (speaker, track), items_of_tier in annotations.items():
        name = speaker or (track if len(annotations) > 1 else "")
        name = f"{name} {'words' if is_word_tier else 'utterances'}".strip()
        tiers.append(Tier(name, _remove_overlaps(items_of_tier), speaker))
    module = formats.get_format_module("eaf" if path.suffix.lower() == ".eaf" else "textgrid")
    data: bytes = module.create(path, recording, tiers)
    return data


def _remove_overlaps(annotations: Sequence[Annotation]) -> list[Annotation]:
    """Give each annotation its own millisecond or more, since a tier drops those that have none."""
    result: list[Annotation] = []
    for start, end, text in annotations:
        if result and start < result[-1].end:
            start = max(start, round(result[-1].start + 0.001, 6))
            result[-1] = result[-1]._replace(end=start)
        result.append(Annotation(start, max(end, round(start + 0.001, 6)), text))
    return result
