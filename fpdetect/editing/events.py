"""The events of one recording: read from a file, or detected."""

from dataclasses import replace
from pathlib import Path

from fpdetect.audio.reader import DURATION_TOLERANCE_SECONDS
from fpdetect.core.types import Clip
from fpdetect.corpus.annotations.selection import Selection
from fpdetect.corpus.clip_sets import ClipSet, ClipSource, read_clip_set
from fpdetect.corpus.detections import read_or_detect
from fpdetect.corpus.identity import get_recording_key, resolve_recording
from fpdetect.errors import FpdetectError
from fpdetect.inference.detector import Detector, load_detector
from fpdetect.inference.options import DetectorOptions

DEFAULT_PRESET = "precision"


def read_events(path: Path, events: ClipSource | None, selection: Selection | None) -> ClipSet:
    """Return the records of `events` that describe the recording `path`.

    A record matches by its path or, failing that, by its file name without the suffix, so that
    the events of `talk.wav` apply to `talk.mp4`.

    Args:
        path: The recording.
        events: A manifest, an annotation file or clips. None gives one unannotated clip.
        selection: How to read an annotation file.

    Raises:
        FpdetectError: `events` is unreadable, or has no match or several.
    """
    if events is None:
        return ClipSet(str(path), [Clip(path)])
    selection = selection or Selection()
    clip_set = read_clip_set(
        events, replace(selection, audio_dir=selection.audio_dir or path.parent), "`events`"
    )
    recordings = {clip.audio for clip in clip_set.clips}
    for get_key in (resolve_recording, get_recording_key, lambda audio: audio.stem):
        matches = {audio for audio in recordings if get_key(audio) == get_key(path)}
        if len(set(map(resolve_recording, matches))) > 1:
            raise FpdetectError(f"{clip_set.name}: {len(matches)} recordings match {path}")
        if matches:
            clips = [replace(clip, audio=path) for clip in clip_set.clips if clip.audio in matches]
            return ClipSet(clip_set.name, clips, tuple(clip_set.inputs))
    raise FpdetectError(f"{clip_set.name}: no record is for a recording named {path.stem}")


def detect_missing_events(
    clip_set: ClipSet, model: str | Path | Detector | None, options: DetectorOptions
) -> ClipSet:
    """`read_or_detect`, with `DEFAULT_PRESET` if the model has it and is not already open."""
    if model is not None or all(clip.spans is None for clip in clip_set.clips):
        is_open = isinstance(model, Detector)
        model = load_detector(model, options)
        if not is_open and options.preset is None and DEFAULT_PRESET in model.settings.presets:
            options = replace(options, preset=DEFAULT_PRESET)
    return read_or_detect(clip_set, model=model, options=options)


def check_durations(clip_set: ClipSet, duration: float) -> None:
    """Raise `FpdetectError` if the events were made for a recording of another `duration`."""
    for clip in clip_set.clips:
        last_start = max((span.start for span in clip.spans or ()), default=0.0)
        if clip.duration and abs(clip.duration - duration) > DURATION_TOLERANCE_SECONDS:
            cause = f"the events are for a recording of {clip.duration:.1f} s"
        elif last_start > duration:
            cause = f"an event starts at {last_start:.1f} s"
        else:
            continue
        raise FpdetectError(f"{clip_set.name}: {cause}, but {clip.audio} lasts {duration:.1f} s")
