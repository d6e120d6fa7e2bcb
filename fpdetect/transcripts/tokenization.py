"""Finding the spoken words in a transcript's text, around its markup."""

import re
from collections.abc import Iterable

from fpdetect.transcripts.document import Token
from fpdetect.transcripts.spelling import FillerSpelling

MASK = "\0"
"""Replaces markup that may be part of a word, such as `<i>` in `<i>Hello`."""

# Han and kana are written without spaces, so each character is a token.
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"[{_UNSPACED}][^\s\w]*|[^\s{_UNSPACED}]+")
_ANNOTATION = re.compile(
    r"\[[^\[\]\n]{0,80}\]:?"  # [music], [SPEAKER_00]:, [00:01:02]
    r"|^[ \t]*(?:-|>>)"  # a change of speaker
    r"|^[ \t]*(?P<name>(?:[^\W_][\w.'-]{0,30} ){0,2}\w{1,30}):(?=\s)",  # Dr. Ana Horvat:
    re.MULTILINE,
)


def split_tokens(text: str, filler_token: str | None = None) -> list[Token]:
    """Split text into words, skipping bracketed comments, speaker labels and punctuation.

    Args:
        text: A segment's text, in which other markup has been replaced by `MASK`.
        filler_token: A custom filler spelling, which is always a word.

    Returns:
        Untimed tokens, with their offsets in `text`.
    """
    spelling = FillerSpelling(token=filler_token)

    def mask_annotation(match: re.Match[str]) -> str:
        is_prose = any(word[0].islower() for word in (match["name"] or "").split())
        if is_prose or spelling.is_filler(match[0]):
            return match[0]
        return " " * len(match[0])

    tokens = []
    for match in _TOKEN.finditer(_ANNOTATION.sub(mask_annotation, text)):
        word = match[0].replace(MASK, "")
        if word == filler_token or any(map(str.isalnum, word)):
            start_offset = match.end() - len(match[0].lstrip(MASK))
            end_offset = match.start() + len(match[0].rstrip(MASK))
            tokens.append(Token(word, start_offset=start_offset, end_offset=end_offset))
    return tokens


def locate_tokens(tokens: Iterable[Token], text: str) -> None:
    """Set each token's offsets to its next occurrence in `text`.

    A token that `text` lacks, as after a manual correction, gets the end of its predecessor.
    """
    max_skipped_characters = 200
    position = 0
    for token in tokens:
        pattern = re.compile(re.escape(token.text), re.IGNORECASE)
        match = pattern.search(text, position, position + len(token.text) + max_skipped_characters)
        if match:
            token.start_offset = match.start()
            position = match.end()
        else:
            token.start_offset = position + text[position : position + 1].isspace()
        token.end_offset = position


def join_tokens(tokens: list[Token]) -> str:
    """Return the tokens' words joined by spaces, and set their offsets in that text."""
    position = 0
    for token in tokens:
        token.start_offset = position
        token.end_offset = position + len(token.text)
        position = token.end_offset + 1
    return " ".join(token.text for token in tokens)
