"""Speaker turns from RTTM and WhisperX files, applied to clips."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fpdetect.core.intervals import IntervalIndex
from fpdetect.core.types import Clip, Turn, Word
from fpdetect.corpus.fields import get_speaker_fields
from fpdetect.corpus.identity import normalize_name, resolve_recording
from fpdetect.errors import FpdetectError
from fpdetect.formats.rttm import read_rttm
from fpdetect.utils.files import to_path_list, walk_files

SpeakerFiles = str | Path | Iterable[str | Path]
"""RTTM files, WhisperX JSON files, or directories of them."""

_SUFFIXES = (".rttm", ".json")
_CLUSTER_NAME = re.compile(r"(speaker|spk)[ _-]?\d+|\d", re.IGNORECASE)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Diarization:
    path: Path
    recording_id: str
    turns: IntervalIndex[Turn]
    words: IntervalIndex[Word] | None = None
    language: str | None = None


def list_speaker_files(speakers: SpeakerFiles) -> list[Path]:
    """Return the paths in `speakers`, with each directory replaced by its RTTM and JSON files."""
    paths: list[Path] = []
    for path in to_path_list(speakers):
        if path.is_dir():
            paths += walk_files(path, lambda child: child.suffix.lower() in _SUFFIXES)
        else:
            paths.append(path)
    return list(dict.fromkeys(paths))


def apply_speaker_files(
    clips: Sequence[Clip], speakers: SpeakerFiles, encoding: str | None = None
) -> list[Clip]:
    """Replace the speakers of each clip with the turns that a file gives for its recording.

    A recording is identified by its file name, with or without the suffix: in RTTM by the second
    column, and for WhisperX by the name of the JSON file. WhisperX also supplies the words and the
    language of a clip that has none.

    Args:
        clips: The clips.
        speakers: The files.
        encoding: The encoding of RTTM files that are not Unicode.

    Returns:
        A clip for each of `clips`.

    Raises:
        FpdetectError: A file is invalid, no file names any of the recordings, or a name is
            ambiguous.
    """
    diarizations = [
        diarization
        for path in list_speaker_files(speakers)
        for diarization in _read_diarizations(path, encoding)
    ]
    recordings = {resolve_recording(clip.audio): clip.audio for clip in clips}
    matches = _match_recordings(diarizations, recordings)
    if not matches:
        names = ", ".join(map(str, to_path_list(speakers)))
        identifiers = ", ".join(diarization.recording_id for diarization in diarizations[:5])
        raise FpdetectError(
            f"{names}: no speaker turns for {clips[0].audio.stem} or any other recording; "
            f"they are for: {identifiers or 'none'}"
        )
    unmatched_paths = [path for key, path in recordings.items() if key not in matches]
    if unmatched_paths:
        log.warning(
            "Recordings with no turns in `speakers`: %d, such as %s",
            len(unmatched_paths),
            unmatched_paths[0],
        )
    updated_clips = []
    for clip in clips:
        match = matches.get(resolve_recording(clip.audio))
        updated_clips.append(_apply_diarization(clip, match, len(matches) > 1) if match else clip)
    return updated_clips


def _read_diarizations(path: Path, encoding: str | None) -> Iterator[_Diarization]:
    if path.suffix.lower() != ".json":
        for recording_id, turns in read_rttm(path, encoding).items():
            yield _Diarization(path, recording_id, IntervalIndex(turns))
        return
    from fpdetect.transcripts.document import ReadOptions
    from fpdetect.transcripts.formats import whisper

    turns = whisper.read_speaker_turns(path)
    transcript = whisper.read_transcript(path, ReadOptions())
    if transcript.segments and not turns:
        raise FpdetectError(
            f"{path}: the transcript names no speaker; run WhisperX with diarization"
        )
    words = whisper.read_words(path)
    word_index = IntervalIndex(words) if words else None
    yield _Diarization(path, path.stem, IntervalIndex(turns), word_index, transcript.language)


def _match_recordings(
    diarizations: Sequence[_Diarization], recordings: dict[Path, Path]
) -> dict[Path, _Diarization]:
    """`recordings` and the result are keyed by resolved path."""
    keys_by_name = defaultdict(set)
    for key, path in recordings.items():
        # RTTM has no quoting, so tools write the spaces of a name as underscores.
        for name in (path.name, path.stem, path.stem.replace(" ", "_")):
            keys_by_name[normalize_name(name)].add(key)
    matches: dict[Path, _Diarization] = {}
    for diarization in diarizations:
        keys = sorted(keys_by_name[normalize_name(diarization.recording_id)])
        if len(keys) > 1:
            raise FpdetectError(
                f"{diarization.path}: {diarization.recording_id!r} names both {keys[0]} and "
                f"{keys[1]}; analyze them separately, or rename one"
            )
        for key in keys:
            if matches.setdefault(key, diarization) is not diarization:
                raise FpdetectError(
                    f"{matches[key].path} and {diarization.path} both have turns for {key}; "
                    "give `speakers` one of them"
                )
    if not matches and len(diarizations) == len(recordings) == 1:
        key = next(iter(recordings))
        matches[key] = diarizations[0]
        log.warning("Using the turns of %r for %s", diarizations[0].recording_id, recordings[key])
    return matches


def _apply_diarization(clip: Clip, diarization: _Diarization, qualify_clusters: bool) -> Clip:
    def get_name(speaker: str) -> str:
        # SPEAKER_00 of one recording is not SPEAKER_00 of another.
        is_cluster = qualify_clusters and _CLUSTER_NAME.fullmatch(speaker)
        return f"{clip.audio.stem} {speaker}" if is_cluster else speaker

    turns = diarization.turns.find_overlapping(*clip.time_range)
    names = dict.fromkeys(get_name(turn.speaker) for turn in turns)
    fields = {key: value for key, value in clip.fields.items() if key != "speaker"}
    fields["turns"] = [turn._asdict() | {"speaker": get_name(turn.speaker)} for turn in turns]
    fields["speakers"] = {name: get_speaker_fields(clip, name) for name in names}
    if diarization.language and not clip.language:
        fields["language"] = diarization.language
    if clip.fields.get("words") is not None:
        fields["words"] = [record | {"speaker": None} for record in clip.get_timed_records("words")]
    elif diarization.words:
        fields["words"] = [
            word._asdict() | {"speaker": word.speaker and get_name(word.speaker)}
            for word in diarization.words.find_overlapping(*clip.time_range)
        ]
    spans = tuple(replace(span, speaker=None) for span in clip.spans or ())
    return replace(clip, spans=None if clip.spans is None else spans, fields=fields)
