"""Run directories of format 1, which fpdetect 0.1.0 wrote."""

from pathlib import Path

from fpdetect import audio
from fpdetect.batch.worker import DetectorSpec
from fpdetect.core.types import Clip
from fpdetect.errors import FpdetectError
from fpdetect.utils.hashing import hash_bytes

_DURATION_TOLERANCE_SECONDS = 0.25
_MAX_WRITE_DELAY_SECONDS = 60


def compute_legacy_fingerprint(spec: DetectorSpec) -> str:
    """Return the fingerprint under which format 1 stored the results of the same detector."""
    settings = spec.settings
    decoding = settings.decoding
    text = (
        f"('0.1.0', {spec.weights_hash!r}, Settings(labels={settings.labels!r}, "
        f"features={settings.features!r}, decoding=Decoding(threshold={decoding.threshold!r}, "
        f"max_gap={decoding.max_gap!r}, min_duration={decoding.min_duration!r}, "
        f"drop_edges={decoding.drop_edges!r}), screen={settings.screen!r}), {spec.device!r})"
    )
    return hash_bytes([text.encode()])


def is_legacy_result_valid(clip: Clip, duration: float | None) -> bool:
    """Return whether 0.1.0 analyzed all of `clip`, given the `duration` that it stored.

    It mixed the channels of the first track, did not notice lost audio, and seeked exactly only
    in WAV and FLAC files.
    """
    try:
        info = audio.probe_audio(clip.audio)
    except FpdetectError:
        return False
    if info.channels > 1 and (clip.channel is None or len(info.track_channels) > 1):
        return False
    if clip.start is not None or clip.end is not None:
        return info.exact and clip.audio.suffix.lower() in (".wav", ".flac")
    return abs((info.duration or 0) - (duration or 0)) < _DURATION_TOLERANCE_SECONDS


def is_legacy_output(output_path: Path, failures_path: Path) -> bool:
    """Return whether `output_path` is unchanged since the run wrote it and then its failures."""
    if not (output_path.is_file() and failures_path.is_file()):
        return False
    delay_ns = failures_path.stat().st_mtime_ns - output_path.stat().st_mtime_ns
    return 0 <= delay_ns < _MAX_WRITE_DELAY_SECONDS * 1e9
