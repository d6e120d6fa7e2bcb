"""Kaldi data directories. An utterance is a clip.

Kaldi has no file for events, so they are written twice: `utt2json` holds each utterance's spans
and other fields and is read back, and `events.ctm` is for other tools.
"""

import io
import json
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from fpdetect.core.types import Clip, Row
from fpdetect.errors import FpdetectError
from fpdetect.formats import ctm
from fpdetect.formats.nemo import get_transcript
from fpdetect.formats.paths import (
    PathResolver,
    ReadOptions,
    create_recording_ids,
    format_audio_path,
    make_unique,
    to_identifier,
)
from fpdetect.formats.records import drop_missing, parse_record, to_record
from fpdetect.formats.text import parse_number, read_text, report_errors_at, split_lines

TABLE_NAMES = ("wav.scp", "reco2dur", "segments", "text", "utt2spk", "spk2utt", "utt2json")
FILE_NAMES = (*TABLE_NAMES, "events.ctm")
"""The files that are written."""

_ARGUMENT = r"""(?P<path>(?:'[^']*'|"[^"]*"|[^\s'"|;&<>`$])+)"""
_DECODER_COMMANDS = [
    re.compile(rf"(?:\S*/)?{pattern} ?\|")
    for pattern in (
        rf"flac(?: -[cds]+)+ {_ARGUMENT}",
        rf"sph2pipe(?: -f \w+| -p| -c (?P<channel>\d))* {_ARGUMENT}",
        rf"sox(?: -[rbcet] \S+)* {_ARGUMENT}(?: -[rbcet] \S+)* -(?: remix (?P<channel>\d+))?",
        rf"ffmpeg(?: -(?:threads|loglevel|v) \S+)* -i {_ARGUMENT}"
        r"(?: -(?:ar|ac|ab|f|acodec|threads) \S+| -map_channel 0\.0\.(?P<index>\d+))* (?:-|pipe:1)",
    )
]
"""Commands in `wav.scp` that only decode a file. They are parsed for its path, and never run."""


def read_clips(path: Path, options: ReadOptions) -> list[Clip]:
    """Read a data directory, given by its path or that of its `wav.scp`.

    Raises:
        FpdetectError: A file is invalid, or `wav.scp` has a command that does more than decode.
    """
    directory = path if path.is_dir() else path.parent
    tables = {
        name: _read_table(directory / name, options.encoding)
        for name in (*TABLE_NAMES, "utt2lang", "spk2gender")
        if name == "wav.scp" or (directory / name).is_file()
    }
    recordings = {}
    for recording_id, source in tables["wav.scp"].items():
        with report_errors_at(directory / "wav.scp", f"recording {recording_id}"):
            recordings[recording_id] = _parse_source(source)
    resolve_path = partial(PathResolver().search_upward, directory)
    clips = []
    for utterance_id in tables.get("segments", recordings):
        with report_errors_at(directory, f"utterance {utterance_id}"):
            record = _create_record(utterance_id, recordings, tables)
            clips.append(parse_record(record, resolve_path))
    return clips


def format_files(clips: Iterable[Clip]) -> dict[str, str]:
    """Return the text of each of `FILE_NAMES`.

    Raises:
        FpdetectError: A duration is needed and the recording is unreadable, or `wav.scp` cannot
            hold a path.
    """
    from fpdetect.audio import get_recording_duration

    clips = list(clips)
    file_ids = create_recording_ids(clip.audio for clip in clips)
    tables: dict[str, dict[str, str]] = {name: {} for name in TABLE_NAMES}
    utterances_by_speaker = defaultdict(list)
    use_counts: Counter[str] = Counter()
    for clip in clips:
        recording_id = file_ids[clip.audio] + (f"-ch{clip.channel}" if clip.channel else "")
        if recording_id not in tables["wav.scp"]:
            tables["wav.scp"][recording_id] = _format_source(clip)
            duration = clip.duration or get_recording_duration(clip.audio)
            tables["reco2dur"][recording_id] = str(duration)
        start, end = clip.time_range
        end = min(end, float(tables["reco2dur"][recording_id]))
        speaker = to_identifier(clip.speaker or "")
        # Kaldi requires that utterances sort as their speakers do, which a prefix ensures.
        default_id = f"{speaker}-{recording_id}-{round(start * 100):07}".removeprefix("-")
        utterance_id = to_identifier(str(clip.fields.get("id") or default_id))
        utterance_id = make_unique(utterance_id, use_counts)
        tables["segments"][utterance_id] = f"{recording_id} {start} {end}"
        tables["text"][utterance_id] = " ".join((get_transcript(clip) or "").split())
        tables["utt2spk"][utterance_id] = speaker or utterance_id
        tables["utt2json"][utterance_id] = _format_other_fields(clip)
        utterances_by_speaker[speaker or utterance_id].append(utterance_id)
    for speaker, utterance_ids in utterances_by_speaker.items():
        tables["spk2utt"][speaker] = " ".join(sorted(utterance_ids))
    files = {
        name: "".join(f"{key} {table[key]}".rstrip(" ") + "\n" for key in sorted(table))
        for name, table in tables.items()
    }
    events = io.StringIO()
    ctm.dump_clips(clips, events, None)
    return files | {"events.ctm": events.getvalue()}


def _read_table(path: Path, encoding: str | None) -> dict[str, str]:
    table = {}
    for line_number, line in enumerate(split_lines(read_text(path, encoding)), 1):
        if line.strip():
            key, *value = line.strip().split(maxsplit=1)
            if key in table:
                raise FpdetectError(f"{path}, line {line_number}: the key {key!r} is repeated")
            table[key] = "".join(value)
    return table


def _parse_source(source: str) -> Row:
    """Return the "audio" and "channel" of an entry of `wav.scp`."""
    if not source.endswith("|"):
        if re.search(r"\.ark:\d+$", source):
            raise ValueError("the audio is in a Kaldi archive; only audio files are read")
        return {"audio": source}
    command = re.sub(r"""('[^']*'|"[^"]*")|\s+""", lambda match: match[1] or " ", source)
    for pattern in _DECODER_COMMANDS:
        match = pattern.fullmatch(command)
        if match:
            groups = match.groupdict()
            channel = int(groups["index"]) + 1 if groups.get("index") else groups.get("channel")
            return {"audio": shlex.split(match["path"])[0], "channel": channel and int(channel)}
    raise ValueError("commands are not run; give the path of an audio file instead")


def _create_record(
    utterance_id: str, recordings: dict[str, Row], tables: dict[str, dict[str, str]]
) -> Row:
    def look_up(table_name: str, key: str | None) -> str | None:
        return tables.get(table_name, {}).get(key or "") or None

    record: Row = {"id": utterance_id}
    recording_id = utterance_id
    if "segments" in tables:
        columns = tables["segments"][utterance_id].split()
        if len(columns) not in (3, 4):
            raise ValueError("a line of segments has an utterance, a recording, a start and an end")
        recording_id = columns[0]
        end = parse_number(columns[2], "the end")
        record["start"] = parse_number(columns[1], "the start")
        record["end"] = None if end == -1 else end
        if len(columns) == 4:
            record["channel"] = int(parse_number(columns[3], "the channel")) + 1
    if recording_id not in recordings:
        raise ValueError(f"wav.scp has no recording {recording_id!r}")
    duration = look_up("reco2dur", recording_id)
    record["duration"] = duration and parse_number(duration, "the duration in reco2dur")
    if record.get("start") == 0 and record["end"] in (None, record["duration"]):
        record.update(start=None, end=None)
    speaker = look_up("utt2spk", utterance_id)
    record["speaker"] = None if speaker == utterance_id else speaker
    record["gender"] = look_up("spk2gender", speaker)
    record["language"] = look_up("utt2lang", utterance_id)
    record["text"] = look_up("text", utterance_id)
    other_fields = json.loads(look_up("utt2json", utterance_id) or "{}")
    if not isinstance(other_fields, dict):
        raise ValueError("its entry in utt2json is not a JSON object")
    return drop_missing(record) | drop_missing(recordings[recording_id]) | other_fields


def _format_source(clip: Clip) -> str:
    path = format_audio_path(clip.audio, None)
    # Kaldi would run a path that ends in "|", and read "name:123" as an offset into an archive.
    if re.search(r"[\r\n]|[|\s]$|:\d+$", path):
        raise FpdetectError(f"{clip.audio}: Kaldi's wav.scp cannot hold this file name")
    return f"sox {shlex.quote(path)} -t wav - remix {clip.channel} |" if clip.channel else path


def _format_other_fields(clip: Clip) -> str:
    stored_keys = {"audio", "duration", "start", "end", "channel", "id", "text"}
    if clip.speaker == to_identifier(clip.speaker or ""):
        stored_keys.add("speaker")
    record = drop_missing(to_record(clip, None))
    return json.dumps({key: value for key, value in record.items() if key not in stored_keys})
