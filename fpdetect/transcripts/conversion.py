"""Writing a transcript in another format than it was read from."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from fpdetect.errors import FpdetectError
from fpdetect.transcripts.document import Segment, Token, has_word_times
from fpdetect.transcripts.formats import TranscriptFormat
from fpdetect.transcripts.tokenization import join_tokens
from fpdetect.transcripts.tracks import build_tracks

MAX_UTTERANCE_WORDS = 14
MAX_PAUSE_SECONDS = 0.7


def check_convertible(segments: Sequence[Segment], path: Path, target: TranscriptFormat) -> None:
    """Check that a transcript has the times that a format needs.

    Args:
        segments: The transcript.
        path: Its file, for the error message.
        target: The format to write.

    Raises:
        FpdetectError: It lacks those times.
    """
    has_times = has_word_times(segments) or (
        target.required_times != "word" and any(segment.start is not None for segment in segments)
    )
    if target.required_times and not has_times:
        raise FpdetectError(
            f"{path}: it has no {target.required_times} times, which {target.suffix} needs; "
            "choose another output format"
        )


def flatten_segments(segments: Sequence[Segment], duration: float) -> list[Segment]:
    """Return a transcript in the form that a format's `create_file` takes.

    Args:
        segments: The transcript, with its fillers attached.
        duration: The length of the recording in seconds.

    Returns:
        Utterances in time order, in which the fillers are ordinary tokens and the text has no
        markup. Either all tokens have times or none has, and likewise the segments.
    """
    is_word_timed = has_word_times(segments)
    is_timed = is_word_timed or any(segment.start is not None for segment in segments)
    utterances = []
    for track in build_tracks(segments, 0.0, duration):
        track_utterances = []
        for segment, group in itertools.groupby(track, lambda entry: entry.segment):
            entries = list(group)
            tokens = []
            for entry in entries:
                word = replace(entry.token, start=entry.start, end=entry.end)
                tokens += [*word.fillers_before, word, *word.fillers_after]
            utterance = replace(segment, tokens=[_copy_token(t, is_word_timed) for t in tokens])
            if is_timed and segment.start is None:
                utterance.start = entries[0].start
                utterance.end = entries[-1].end
            track_utterances.append(utterance)
        # CTM and word tiers have a segment for each word.
        if is_word_timed and len(track) < 1.5 * len(track_utterances):
            track_utterances = list(_group_words(track_utterances))
        utterances += track_utterances
    for utterance in utterances:
        utterance.text = join_tokens(utterance.tokens)
    return sorted(utterances, key=lambda utterance: utterance.start or 0.0)


def _copy_token(token: Token, keep_times: bool) -> Token:
    copy = Token(" ".join(token.text.split()), is_inserted=token.is_inserted)
    if keep_times:
        copy.start, copy.end = token.get_interval()
    return copy


def _group_words(words: Sequence[Segment]) -> Iterator[Segment]:
    """Merge word segments into utterances, which end at a pause, a full stop or a word limit."""
    utterance = words[0]
    for word in words[1:]:
        pause = word.get_interval()[0] - utterance.get_interval()[1]
        if (
            pause > MAX_PAUSE_SECONDS
            or word.speaker != utterance.speaker
            or len(utterance.tokens) >= MAX_UTTERANCE_WORDS
            or utterance.tokens[-1].text.endswith((".", "?", "!"))
        ):
            yield utterance
            utterance = word
        else:
            utterance.tokens += word.tokens
            utterance.end = word.end
    yield utterance
