"""Decoding: time ranges in every container, and files as recorders and transfers leave them."""

import functools
import io
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import fpdetect
from fpdetect import Clip, audio
from fpdetect.audio import ffmpeg_decoder
from tests.support import (
    SAMPLE_RATE,
    TONE_MODEL,
    assert_spans_close,
    encode_audio,
    synthesize_audio,
    write_recording,
)

DURATION = 9.0
EVENTS = [(1.0, 1.4), (5.5, 5.9), (7.6, 8.0)]
SAMPLES = synthesize_audio(EVENTS, DURATION)
SEAM = 4 * SAMPLE_RATE

# name: codec, sampling rate, muxer options
CONTAINERS = {
    "a.wav": ("pcm_s24le", 44_100, {}),
    "a.flac": ("flac", 22_050, {}),
    "g722.wav": ("g722", 16_000, {}),
    "a.mp3": ("libmp3lame", 22_050, {}),
    "headerless.mp3": ("libmp3lame", 16_000, {"write_xing": "0"}),
    "a.opus": ("libopus", 16_000, {}),
    "a.webm": ("libopus", 16_000, {}),
    "a.m4a": ("aac", 16_000, {"movflags": "faststart"}),
    "a.aac": ("aac", 16_000, {}),
    "a.mka": ("flac", 11_025, {}),
    "a.ts": ("mp2", 32_000, {}),
}
# name: the codec and sampling rate of each of two files that are joined end to end
JOINED = {
    "joined.opus": [("libopus", 16_000)] * 2,
    "joined.mp3": [("libmp3lame", 16_000)] * 2,
    "joined.wav": [("pcm_s16le", 16_000), ("pcm_s24le", 8000)],
    "joined.ts": [("mp2", 32_000)] * 2,
    "joined.aac": [("aac", 16_000), ("aac", 44_100)],
}
SNDFILE = {"a.ogg": "VORBIS", "gsm.wav": "GSM610", "stereo.wav": "FLOAT"}


@pytest.fixture(scope="module")
def get_path(tmp_path_factory):
    """A function that returns the recording of a name above, and encodes it on first use."""
    directory = tmp_path_factory.mktemp("containers")

    @functools.cache
    def create(name):
        path = directory / name
        if name in CONTAINERS:
            return encode_audio(path, SAMPLES, *CONTAINERS[name])
        if name in JOINED:
            parts = zip(np.split(SAMPLES, [SEAM]), JOINED[name], strict=True)
            data = [encode_audio(path, part, *codec).read_bytes() for part, codec in parts]
            path.write_bytes(b"".join(data))
        elif name == "stereo.wav":
            left = soxr.resample(SAMPLES, SAMPLE_RATE, 11_025)
            soundfile.write(path, np.stack([left, -0.5 * left], axis=1), 11_025, SNDFILE[name])
        else:
            soundfile.write(path, SAMPLES, SAMPLE_RATE, SNDFILE[name])
        return path

    return create


@pytest.fixture(scope="module")
def detector():
    return fpdetect.load(TONE_MODEL, jobs=2)


def run_on(detector, path, **attributes):
    (result,) = detector.run([Clip(path, **attributes)])
    assert result.error is None
    return result


def write_timestamped(path, timestamps):
    """Write a Matroska file with a second of noise at each timestamp."""
    with av.open(path, "w") as container:
        stream = container.add_stream("pcm_s16le", SAMPLE_RATE, layout="mono")
        for timestamp in timestamps:
            frame = av.AudioFrame.from_ndarray(SAMPLES[None, :SAMPLE_RATE], "fltp", "mono")
            frame.sample_rate = SAMPLE_RATE
            frame.time_base = Fraction(1, SAMPLE_RATE)
            frame.pts = timestamp * SAMPLE_RATE
            container.mux(stream.encode(frame))
    return path


@pytest.mark.parametrize("name", [*CONTAINERS, *JOINED, *SNDFILE])
def test_every_container_is_read_whole(detector, get_path, name):
    result = run_on(detector, get_path(name))
    assert result.loss is None
    # These store no encoder delay, so a player shows it too.
    has_delay = name.endswith((".aac", ".ts")) or name in ("headerless.mp3", "joined.mp3")
    tolerance = 0.2 if has_delay else 0.041
    assert_spans_close(result.clip.spans, EVENTS, tolerance)
    assert audio.get_recording_duration(get_path(name)) == pytest.approx(DURATION, abs=0.3)


@pytest.mark.parametrize("name", [*CONTAINERS, *JOINED, *SNDFILE])
def test_time_range_has_the_samples_of_a_whole_decode(get_path, monkeypatch, name):
    monkeypatch.setattr(ffmpeg_decoder, "_MIN_SEEK_SECONDS", 0)
    whole = audio.read(Clip(get_path(name)))
    # AAC replaces noise-like bands with random noise, whose generator restarts at a seek. A shift
    # of one sample would give an error of 0.08.
    tolerance = 0.02 if name.endswith((".aac", ".m4a")) else 1e-3

    @settings(max_examples=6)
    @given(st.floats(0, 3.5), st.floats(2.2, 6))
    def check_range(time_before_event, length):
        start = 7.7 - time_before_event**1.6
        samples = audio.read(Clip(get_path(name), start=start, end=start + length))
        expected = whole[round(start * SAMPLE_RATE) : round((start + length) * SAMPLE_RATE)]
        assert samples.shape == expected.shape
        assert abs(samples - expected).max() < tolerance

    check_range()


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "aac"), ("a.mkv", "flac")])
def test_audio_that_starts_late_keeps_the_clock_of_the_video(detector, tmp_path, name, codec):
    spans = detector(encode_audio(tmp_path / name, SAMPLES, codec, delay=2.0))
    assert_spans_close(spans, [(start + 2, end + 2) for start, end in EVENTS], 0.061)


def test_video_that_outlasts_its_audio_is_not_damaged(detector, tmp_path):
    path = tmp_path / "a.mkv"
    with av.open(path, "w") as container:
        video = container.add_stream("mpeg4", 5)
        video.codec_context.width = 16
        video.codec_context.height = 16
        stream = container.add_stream("flac", SAMPLE_RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(SAMPLES[None, :SEAM], "fltp", "mono")
        frame.sample_rate = SAMPLE_RATE
        frame.time_base = Fraction(1, SAMPLE_RATE)
        frame.pts = 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
        for _ in range(50):
            container.mux(video.encode(av.VideoFrame(16, 16, "yuv420p")))
        container.mux(video.encode(None))
    assert run_on(detector, path, duration=audio.get_recording_duration(path)).loss is None


def test_chained_opus_may_change_its_channel_count(detector, tmp_path):
    links = [io.BytesIO(), io.BytesIO()]
    parts = SAMPLES[:SEAM], np.stack([SAMPLES[SEAM:]] * 2, axis=1)
    for link, samples in zip(links, parts, strict=True):
        soundfile.write(link, samples, SAMPLE_RATE, "OPUS", format="OGG")
    data = b"".join(link.getvalue() for link in links)
    assert_spans_close(detector(data), EVENTS)
    assert_spans_close(detector(data, channel=2), EVENTS)


@pytest.mark.parametrize("name", ["a.wav", "a.aiff"])
@pytest.mark.parametrize("header_samples", [0, SEAM])
def test_header_that_a_recorder_did_not_update_is_ignored(tmp_path, name, header_samples):
    path = tmp_path / name
    soundfile.write(path, SAMPLES[:header_samples], SAMPLE_RATE)
    stale_start = path.read_bytes()
    soundfile.write(path, SAMPLES, SAMPLE_RATE)
    expected = audio.read(Clip(path))
    path.write_bytes(stale_start + path.read_bytes()[len(stale_start) :])
    assert np.array_equal(audio.read(Clip(path)), expected)


def test_metadata_after_the_samples_is_not_audio(tmp_path):
    path = write_recording(tmp_path / "a.wav")
    expected = audio.read(Clip(path))
    path.write_bytes(path.read_bytes() + b"id3 " + (5000).to_bytes(4, "little") + b"\x7f" * 5000)
    assert np.array_equal(audio.read(Clip(path)), expected)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3", "a.m4a", "a.webm"])
def test_truncated_file_gives_its_readable_part(detector, get_path, tmp_path, name):
    data = get_path(name).read_bytes()
    path = tmp_path / name
    path.write_bytes(data[: len(data) * 4 // 10])
    result = run_on(detector, path)
    assert_spans_close(result.clip.spans, EVENTS[:1])
    ((start, end),) = result.clip.ignore
    assert 2 < start < 5
    assert end == pytest.approx(DURATION, abs=0.1)
    for read_whole in detector, audio.read:
        with pytest.raises(audio.AudioLossError, match=f"{name}: .* s of audio are lost"):
            read_whole(Clip(path))
    assert len(audio.read(result.clip)) <= 5 * SAMPLE_RATE
    assert len(audio.read(Clip(path, end=1.5))) == 1.5 * SAMPLE_RATE


@pytest.mark.parametrize("fill", ["zeros", "noise"])
@pytest.mark.parametrize("name", ["a.mp3", "vbr.mp3", "headerless.mp3", "a.flac", "a.opus"])
def test_hole_keeps_the_times_of_later_events(
    detector, get_path, tmp_path, monkeypatch, name, fill
):
    path = tmp_path / name
    if name == "vbr.mp3":
        soundfile.write(path, SAMPLES, SAMPLE_RATE, bitrate_mode="VARIABLE", compression_level=0.5)
    else:
        path.write_bytes(get_path(name).read_bytes())
    expected = detector(path)
    data = bytearray(path.read_bytes())
    size = len(data) // 10
    junk = bytes(size) if fill == "zeros" else np.random.default_rng(0).bytes(size)
    data[3 * size : 4 * size] = junk
    path.write_bytes(data)
    result = run_on(detector, path)
    assert_spans_close(result.clip.spans, expected)
    ((start, end),) = result.clip.ignore
    assert 1.5 < start < end < 5.4
    monkeypatch.setattr(ffmpeg_decoder, "_MIN_SEEK_SECONDS", 0)
    whole = audio.read(result.clip)
    assert np.allclose(audio.read(Clip(path, start=7.5)), whole[120_000:], atol=1e-3)


def test_tags_between_joined_mp3_files_are_not_lost_audio(detector, get_path, tmp_path):
    data = get_path("headerless.mp3").read_bytes()
    cover = np.random.default_rng(0).bytes(1 << 14)
    path = tmp_path / "a.mp3"
    path.write_bytes(data + b"TAG".ljust(128) + b"ID3\3\0\0\0\1\0\0" + cover + data)
    result = run_on(detector, path)
    assert (result.loss, len(result.clip.spans)) == (None, 6)
    assert result.clip.duration == pytest.approx(2 * DURATION, abs=0.4)


@pytest.mark.parametrize("attribute", ["duration", "end"])
def test_recording_shorter_than_the_manifest_is_reported(detector, get_path, attribute):
    assert run_on(detector, get_path("a.flac"), **{attribute: 9.6}).loss is None
    assert run_on(detector, get_path("a.flac"), **{attribute: 20.0}).clip.ignore == ((9.0, 20.0),)


def test_range_after_the_end_is_an_error(get_path):
    with pytest.raises(fpdetect.FpdetectError, match="ends before 50 s"):
        audio.read(Clip(get_path("a.mp3"), start=50.0, end=51.0))


def test_dropout_in_the_timestamps_is_lost_audio(detector, tmp_path):
    result = run_on(detector, write_timestamped(tmp_path / "a.mka", [0, 1, 5, 6]))
    assert (result.clip.ignore, result.clip.duration) == (((2.0, 5.0),), 7.0)


@pytest.mark.parametrize(("step", "limit"), [(9000, "2 hours"), (400_000, "7 days")])
def test_huge_timestamp_gaps_are_refused(detector, tmp_path, step, limit):
    with pytest.raises(fpdetect.FpdetectError, match=f"limit of {limit}"):
        detector(write_timestamped(tmp_path / "a.mka", range(0, 3 * step, step)))


def test_compressed_sphere_names_sph2pipe(tmp_path):
    header = (
        "NIST_1A\n   1024\nchannel_count -i 1\nsample_count -i 8000\nsample_rate -i 8000\n"
        "sample_n_bytes -i 1\nsample_coding -s27 ulaw,embedded-shorten-v2.00\nend_head\n"
    )
    path = Path(tmp_path, "a.sph")
    path.write_bytes(header.encode().ljust(1024) + b"ajkg" * 1000)
    with pytest.raises(fpdetect.FpdetectError, match="sph2pipe"):
        audio.read(Clip(path))
