"""TalkBank's CHAT. Fillers go on the main tier as `&-uh`, and on `%wor` if it times the words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fpdetect.core.languages import to_three_letter_code
from fpdetect.core.types import Interval
from fpdetect.errors import FpdetectError
from fpdetect.formats.document import Recording
from fpdetect.transcripts.document import ReadOptions, Segment, Token, Transcript, apply_edits
from fpdetect.transcripts.formats.source_text import read_source_text
from fpdetect.transcripts.spelling import FillerSpelling

FILLER_PREFIX = "&-"

# A tier continues on the lines that start with white space.
_TIER = re.compile(r"(?<![^\r\n])([*%@][^:\s]+):[ \t]*([^\r\n]*(?:(?:\r\n?|\n)[ \t][^\r\n]*)*)")
_BULLET = re.compile(r"\x15(\d{1,10})_(\d{1,10})\x15")
_ITEM = re.compile(r"\x15[^\x15]{0,200}\x15|\[[^\[\]]{0,500}\]|[^\s\[\x15]+")
_NOT_SPOKEN = re.compile(r"&[=*{}]|[+0]|\([\d:.]+\)|www$")
"""Events, linkers and terminators, omitted words, pauses, and untranscribed material."""

Edit = tuple[int, int, str]


@dataclass
class _Utterance:
    """A segment, its main tier, and the `%wor` token and bullet of each of its tokens."""

    segment: Segment
    main_tier: re.Match[str]
    word_tier_offset: int = 0
    timed_words: Sequence[tuple[Token, re.Match[str] | None]] = ()


def read_transcript(path: Path, options: ReadOptions) -> Transcript:
    """Read a CHAT file.

    Args:
        path: The file.
        options: How to read it.

    Returns:
        The transcript, with a segment for each utterance.

    Raises:
        FpdetectError: The file has no utterance.
    """
    source = read_source_text(path, options.encoding)
    utterances: list[_Utterance] = []
    language = None
    for tier in _TIER.finditer(source.text):
        if tier[1].startswith("*"):
            utterances.append(_Utterance(_parse_main_tier(tier), tier))
        elif tier[1] == "%wor" and utterances:
            _attach_word_times(utterances[-1], tier)
        elif tier[1] == "@Languages":
            language = re.split(r"[\s,]", tier[2])[0]
    if not utterances:
        raise FpdetectError(f"{path}: not a CHAT transcript (no line starts with '*SPEAKER:')")

    def serialize() -> bytes:
        edits = [edit for utterance in utterances for edit in _list_edits(utterance)]
        return source.encode(apply_edits(source.text, edits))

    return Transcript([utterance.segment for utterance in utterances], serialize, language)


def _split_tokens(text: str) -> list[Token]:
    """Return the spoken words. A word's offsets enclose its `<`, `>` and scoped codes."""
    tokens: list[Token] = []
    is_after_word = False
    for item in _ITEM.finditer(text):
        word = item[0].strip("<>")
        if word.startswith(("[", "\x15")):
            if is_after_word and word.startswith("["):
                tokens[-1].end_offset = item.end()
            continue
        is_after_word = not _NOT_SPOKEN.match(word) and any(map(str.isalnum, word))
        if is_after_word:
            spoken = re.sub(r"^&[-+~]?|@.*|\(\w*\)|[:^]|[.?!]$", "", word) or word
            end_offset = item.start() + len(item[0].rstrip(".?!"))
            tokens.append(Token(spoken, start_offset=item.start(), end_offset=end_offset))
            is_after_word = end_offset == item.end()
    return tokens


def _parse_main_tier(tier: re.Match[str]) -> Segment:
    segment = Segment(_split_tokens(tier[2]), tier[2], speaker=tier[1][1:])
    bullets = list(_BULLET.finditer(tier[2]))
    if bullets:
        segment.start = _parse_bullet(bullets[0])[0]
        segment.end = max(segment.start, _parse_bullet(bullets[-1])[1])
    return segment


def _parse_bullet(bullet: re.Match[str]) -> Interval:
    start = int(bullet[1]) / 1000
    return start, max(start, int(bullet[2]) / 1000)


def _format_bullet(start: float, end: float) -> str:
    return f"\x15{round(start * 1000)}_{round(end * 1000)}\x15"


def _attach_word_times(utterance: _Utterance, tier: re.Match[str]) -> None:
    """Take word times from a `%wor` tier that has one word for each of the main tier's."""
    words = _split_tokens(tier[2])
    if len(words) != len(utterance.segment.tokens):
        return
    bullets = [_BULLET.match(tier[2], word.end_offset + 1) for word in words]
    for token, bullet in zip(utterance.segment.tokens, bullets, strict=True):
        if bullet:
            token.start, token.end = _parse_bullet(bullet)
    utterance.word_tier_offset = tier.start(2)
    utterance.timed_words = list(zip(words, bullets, strict=True))


def _list_edits(utterance: _Utterance) -> list[Edit]:
    segment = utterance.segment
    text = segment.render_text(lambda filler: FILLER_PREFIX + filler)
    if len(_BULLET.findall(text)) == 1 and (segment.fillers or utterance.timed_words):
        text = _BULLET.sub(_format_bullet(*segment.get_interval()), text)
    word_edits: list[Edit] = []
    for token, (word, bullet) in zip(segment.tokens, utterance.timed_words, strict=False):
        end_offset = bullet.end() if bullet else word.end_offset
        for filler in token.fillers_before:
            word_edits.append((word.start_offset, word.start_offset, f"{_format_word(filler)} "))
        if bullet and token.is_trimmed:
            word_edits.append((*bullet.span(), _format_bullet(*token.get_interval())))
        for filler in token.fillers_after:
            word_edits.append((end_offset, end_offset, f" {_format_word(filler)}"))
    offset = utterance.word_tier_offset
    shifted = [(offset + start, offset + end, new_text) for start, end, new_text in word_edits]
    return [(*utterance.main_tier.span(2), text), *shifted]


def _format_word(filler: Token) -> str:
    return f"{filler.text} {_format_bullet(*filler.get_interval())}"


def create_file(
    path: Path, segments: Sequence[Segment], recording: Recording, language: str | None
) -> bytes:
    """Return a new CHAT file, in which the speakers have the codes PAR0, PAR1 and so on."""
    speakers = dict.fromkeys(segment.speaker for segment in segments)
    codes = {speaker: f"PAR{index}" for index, speaker in enumerate(speakers)}
    participants = [
        " ".join(filter(None, [code, re.sub(r"\W+", "_", speaker or ""), "Participant"]))
        for speaker, code in codes.items()
    ]
    language_code = to_three_letter_code(language)
    lines = ["@UTF8", "@Begin", f"@Languages:\t{language_code}"]
    lines.append(f"@Participants:\t{', '.join(participants)}")
    lines += [f"@ID:\t{language_code}|corpus|{code}|||||Participant|||" for code in codes.values()]
    is_timed = any(segment.start is not None for segment in segments)
    lines.append(f"@Media:\t{recording.path.stem}, audio{'' if is_timed else ', unlinked'}")
    spelling = FillerSpelling(language)
    for segment in segments:
        words = [_format_spoken_word(token, spelling) for token in segment.tokens]
        terminator = segment.text[-1] if segment.text.endswith(("?", "!")) else "."
        bullet = "" if segment.start is None else _format_bullet(*segment.get_interval())
        text = " ".join(filter(None, [*words, terminator, bullet]))
        lines.append(f"*{codes[segment.speaker]}:\t{text}")
    return "\n".join([*lines, "@End\n"]).encode(errors="backslashreplace")


def _format_spoken_word(token: Token, spelling: FillerSpelling) -> str:
    """Remove punctuation, which CHAT would read as codes, and mark fillers."""
    word = re.sub(r"[^\w'\u0300-\u036f-]+", "_", token.text).strip("_")
    is_filler = token.is_inserted or spelling.is_filler(token.text)
    return FILLER_PREFIX + word.lower() if is_filler else word
