"""The JSON of Whisper, faster-whisper and WhisperX: `segments`, each with optional `words`."""

import json
import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fpdetect.core.types import MAX_SECONDS, Row, Turn, Word, is_number
from fpdetect.errors import FpdetectError, summarize_exception
from fpdetect.formats.document import Recording
from fpdetect.transcripts.document import ReadOptions, Segment, Token, Transcript, apply_edits
from fpdetect.transcripts.formats.source_text import read_source_text
from fpdetect.transcripts.tokenization import locate_tokens, split_tokens

log = logging.getLogger(__name__)


def read_transcript(path: Path, options: ReadOptions) -> Transcript:
    """Read a Whisper or WhisperX file.

    Args:
        path: The JSON file.
        options: How to read it.

    Returns:
        The transcript, with a segment for each of the file's.

    Raises:
        FpdetectError: The file is not JSON of that structure, or has an invalid time.
    """
    source = read_source_text(path, options.encoding)
    try:
        root = json.loads(source.text)
        records = _get_segment_records(root)
        if not _is_object_list(records):
            raise ValueError('expected a list of "segments", as Whisper and WhisperX write')
        segments = [_parse_segment(record, options.token) for record in records]
    except (ValueError, RecursionError) as error:
        cause = summarize_exception(error)
        raise FpdetectError(f"{path}: not a Whisper transcript ({cause})") from error

    def serialize() -> bytes:
        if not any(segment.fillers for segment in segments):
            return source.encode(source.text)
        if isinstance(root, dict) and root.get("segments") and root.get("words"):
            log.warning('%s: the fillers are in "segments", but not in the top-level "words"', path)
        return source.encode(_dump_like(_update_root(root, segments), source.text))

    language = root.get("language") if isinstance(root, dict) else None
    return Transcript(segments, serialize, language if isinstance(language, str) else None)


def read_words(path: Path) -> list[Word]:
    """Read the timed words of a Whisper or WhisperX file.

    Args:
        path: The JSON file.

    Returns:
        The words that have times, each with its own speaker or else its segment's.

    Raises:
        FpdetectError: The file is not a Whisper transcript.
    """
    return [
        Word(*token.get_interval(), token.text, token.speaker or segment.speaker)
        for segment in read_transcript(path, ReadOptions()).segments
        for token in segment.tokens
        if token.start is not None
    ]


def read_speaker_turns(path: Path) -> list[Turn]:
    """Read who speaks when from a WhisperX file.

    Args:
        path: The JSON file.

    Returns:
        A turn for each run of one speaker's words within a segment, or for the whole segment if
        its words name no speaker. The list is empty if the file was not diarized.

    Raises:
        FpdetectError: The file is not a Whisper transcript.
    """
    turns = []
    for segment in read_transcript(path, ReadOptions()).segments:
        runs: list[Turn] = []
        for token in segment.tokens:
            if token.speaker is None or token.start is None or token.end is None:
                continue
            if runs and runs[-1].speaker == token.speaker:
                runs[-1] = runs[-1]._replace(end=max(token.end, runs[-1].end))
            else:
                runs.append(Turn(token.start, token.end, token.speaker))
        if not runs and segment.speaker and segment.start is not None and segment.end is not None:
            runs = [Turn(segment.start, segment.end, segment.speaker)]
        turns += runs
    return turns


def create_file(
    path: Path, segments: Sequence[Segment], recording: Recording, language: str | None
) -> bytes:
    """Return a new file in Whisper's structure. See `formats.convert_transcript`."""
    records = []
    for index, segment in enumerate(segments):
        record: Row = {
            "id": index,
            "start": segment.start,
            "end": segment.end,
            "text": f" {segment.text}",
            "speaker": segment.speaker,
        }
        if any(token.start is not None for token in segment.tokens):
            record["words"] = [
                _drop_none({"word": f" {token.text}", "start": token.start, "end": token.end})
                for token in segment.tokens
            ]
        records.append(_drop_none(record))
    text = "".join(record["text"] for record in records)
    root = _drop_none({"text": text, "segments": records, "language": language})
    return (json.dumps(root, ensure_ascii=False) + "\n").encode(errors="backslashreplace")


def _get_segment_records(root: Any) -> Any:
    """With word times alone, OpenAI's API has no segments, and the root is the only one."""
    if not isinstance(root, dict):
        return root
    return root.get("segments") or ([root] if "words" in root else root.get("segments"))


def _is_object_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _drop_none(record: Row) -> Row:
    return {key: value for key, value in record.items() if value is not None}


def _get_word_key(record: Row) -> str:
    """Return the key of a word's text: whisper-timestamped has "text" for "word"."""
    return "word" if "word" in record else "text"


def _parse_segment(record: Row, filler_token: str | None) -> Segment:
    text = record.get("text")
    words = record.get("words") or []
    if not isinstance(text, str) or not _is_object_list(words):
        raise ValueError('each segment needs a "text", and "words" must be a list of objects')
    tokens = [
        Token(
            str(word.get(_get_word_key(word)) or "").strip(),
            *_parse_times(word),
            speaker=_parse_speaker(word),
        )
        for word in words
    ]
    locate_tokens(tokens, text)
    tokens = tokens or split_tokens(text, filler_token)
    return Segment(tokens, text, *_parse_times(record), speaker=_parse_speaker(record))


def _parse_speaker(record: Row) -> str | None:
    return None if record.get("speaker") is None else str(record["speaker"])


def _parse_times(record: Row) -> tuple[float | None, float | None]:
    start = record.get("start")
    end = record.get("end")
    if start is None or end is None:
        return None, None
    if not all(is_number(time) and 0 <= time <= MAX_SECONDS for time in (start, end)):
        raise ValueError(f'"start" and "end" must be seconds, got {start!r} and {end!r}')
    return start, max(start, end)


def _update_root(root: Any, segments: Sequence[Segment]) -> Any:
    records = list(map(_update_segment, _get_segment_records(root), segments))
    if not isinstance(root, dict):
        return records
    if not root.get("segments"):
        return records[0]
    root = {**root, "segments": records}
    if isinstance(root.get("text"), str):
        root["text"] = _update_full_text(root["text"], segments)
    if "word_segments" in root:
        root["word_segments"] = [word for record in records for word in record.get("words") or ()]
    return root


def _update_segment(record: Row, segment: Segment) -> Row:
    record = {**record, "text": segment.render_text()}
    if not record.get("words"):
        return record
    words = []
    for token, word in zip(segment.tokens, record["words"], strict=True):
        words += [_create_word(filler, word) for filler in token.fillers_before]
        words.append(word | {"start": token.start, "end": token.end} if token.is_trimmed else word)
        words += [_create_word(filler, word) for filler in token.fillers_after]
    record["words"] = words
    if segment.start is not None:
        record["start"] = segment.start
        record["end"] = segment.end
    return record


def _create_word(filler: Token, neighbor: Row) -> Row:
    """Return a word record with the keys and the leading space that `neighbor` has."""
    word_key = _get_word_key(neighbor)
    prefix = " " if str(neighbor.get(word_key)).startswith(" ") else ""
    word: Row = {word_key: prefix + filler.text, "start": filler.start, "end": filler.end}
    for key in "probability", "score", "confidence":
        if key in neighbor:
            word[key] = 1.0 if filler.score is None else filler.score
    return _drop_none(word | {"speaker": neighbor.get("speaker")})


def _update_full_text(text: str, segments: Sequence[Segment]) -> str:
    """Insert the fillers into the top-level "text", which concatenates the segments' texts."""
    sentences = [Token(segment.text.strip()) for segment in segments]
    locate_tokens(sentences, text)
    edits = [
        (sentence.start_offset, sentence.end_offset, segment.render_text().strip())
        for sentence, segment in zip(sentences, segments, strict=True)
        if segment.fillers and sentence.start_offset < sentence.end_offset
    ]
    return apply_edits(text, edits)


def _dump_like(root: Any, original: str) -> str:
    """Serialize `root` with the indentation, escapes and line ends of `original`."""
    indentation = re.match(r"\s*[{\[]\r?\n([ \t]*)", original)
    is_compact = not indentation and not re.search(r'":\s', original)
    text = json.dumps(
        root,
        indent=indentation[1] if indentation else None,
        separators=(",", ":") if is_compact else None,
        ensure_ascii=original.isascii(),
    )
    if "\r\n" in original:
        text = text.replace("\n", "\r\n")
    return text + original[len(original.rstrip()) :]
