"""`cut` on containers: synchronization, and the streams and tags that are kept."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from av.stream import Disposition

import fpdetect
from fpdetect import audio
from tests import cut_media
from tests.cut_media import make_events, read_click_times, read_frames, read_packets
from tests.support import (
    SAMPLE_RATE,
    assert_cli_error,
    assert_cli_success,
    make_record,
    synthesize_audio,
    write_jsonl,
    write_recording,
)

NTSC_RATE = Fraction(30_000, 1001)
TONES = [(0.5, 1.0, "laughter"), (1.0, 1.5), (1.5, 2.0, "laughter")]
FILLERS = [(1.0, 1.5)]


def assert_synchronized(path, flash_count, tolerance):
    times, is_white = read_frames(path)
    click_times = read_click_times(path)
    assert len(click_times) == is_white.sum() == flash_count
    assert abs(times[is_white] - click_times).max() < tolerance


@pytest.mark.parametrize(("name", "codec", "delay"), [("a.mp4", "aac", 0), ("a.mkv", "flac", 0.3)])
def test_constant_frame_rate_stays_constant_and_synchronized(tmp_path, name, codec, delay):
    times = [float(index / NTSC_RATE) for index in range(300)]
    path = cut_media.write_sync_video(
        tmp_path / name, times, times[30::60], frame_rate=NTSC_RATE, codec=codec, delay=delay
    )
    output_path = path.with_stem("b")
    events = make_events(path, [(start + 0.61, start + 0.97) for start in (1, 3, 5, 7)])
    summary = fpdetect.cut(path, output_path, events=events, jobs=1)
    assert summary.count_fillers("removed") == 4
    assert_synchronized(output_path, 5, 0.003)
    output_times, _ = read_frames(output_path)
    assert abs(np.diff(output_times) - float(1 / NTSC_RATE)).max() < 0.002
    assert len(output_times) == 300 - round(summary.time_map.removed_seconds * NTSC_RATE)


def test_variable_frame_rate_is_synchronized_after_an_hour_and_500_cuts(tmp_path):
    rng = np.random.default_rng(0)
    period_starts = 7.2 * np.arange(500)
    offsets = np.array([0, 1, 3, 3.5, 5, 7]) + rng.uniform(0, 0.1, (500, 6))
    times = (period_starts[:, None] + offsets).round(3)
    times[0, 0] = 0
    path = cut_media.write_sync_video(
        tmp_path / "a.mp4", times.ravel(), times[:, 4], frame_rate=1, codec="alac"
    )
    starts = period_starts + rng.uniform(2.5, 3.2, 500)
    events = make_events(path, zip(starts, starts + rng.uniform(0.2, 0.7, 500), strict=True))
    summary = fpdetect.cut(path, tmp_path / "b.mp4", events=events, jobs=1)
    assert len(summary.time_map.removed) == 500
    assert_synchronized(tmp_path / "b.mp4", 500, 0.002)


def test_picture_that_changes_inside_a_cut_is_shown_after_it(tmp_path):
    path = tmp_path / "a.mp4"
    with av.open(path, "w") as container:
        video = cut_media.add_video_track(container, 1)
        sound = cut_media.add_audio_track(container, "flac", SAMPLE_RATE)
        cut_media.mux_frames(container, video, [0, 1.3, 2.9], [1.3])
        cut_media.mux_samples(container, sound, synthesize_audio(TONES, 3))
    summary = fpdetect.cut(path, tmp_path / "b.mp4", events=make_events(path, FILLERS), jobs=1)
    times, is_white = read_frames(tmp_path / "b.mp4")
    assert times[is_white] == pytest.approx([summary.time_map.removed[0][0]], abs=0.002)


def write_rich_video(path):
    """Write 3 s of rotated video with two audio tracks, subtitles, tags and chapters."""
    subtitle_path = path.with_suffix(".srt")
    subtitle_path.write_text("1\n00:00:02,000 --> 00:00:02,500\nHello\n")
    with av.open(path, "w") as container, av.open(subtitle_path) as subtitle_file:
        container.metadata["title"] = "Žaba"
        chapter = {"time_base": Fraction(1, 1000), "metadata": {"title": "Part"}}
        container.set_chapters(
            [
                {"id": index + 1, "start": 2000 * index, "end": 2000 + 1000 * index} | chapter
                for index in (0, 1)
            ]
        )
        video = cut_media.add_video_track(container)
        video.set_display_rotation(90)
        tracks = [cut_media.add_audio_track(container, "aac", rate) for rate in (16_000, 8000)]
        tracks[1].metadata["language"] = "slv"
        if path.suffix == ".mkv":
            subtitles = container.add_stream_from_template(subtitle_file.streams[0], opaque=True)
            container.add_attachment("notes.txt", "text/plain", b"notes")
            packet = next(subtitle_file.demux())
            packet.stream = subtitles
            container.mux(packet)
        cut_media.mux_frames(container, video, np.arange(75) / 25)
        for track in tracks:
            samples = synthesize_audio(TONES, 3, sample_rate=track.codec_context.sample_rate)
            cut_media.mux_samples(container, track, samples)
    return path


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv"])
def test_tracks_tags_chapters_and_rotation_are_kept(cli, suffix):
    path = write_rich_video(Path(f"a{suffix}"))
    write_jsonl(Path("a.jsonl"), [make_record(path.name, *FILLERS)])
    result = assert_cli_success(
        cli("cut", path, "--events=a.jsonl", f"--out=b{suffix}", "--jobs=1")
    )
    assert len(result.stderr.splitlines()) == 2, result.stderr
    removed_seconds = (75 - len(read_frames(f"b{suffix}")[0])) / 25
    assert 0.25 < removed_seconds < 0.45
    with av.open(f"b{suffix}") as container:
        assert container.metadata["title"] == "Žaba"
        assert [track.codec_context.sample_rate for track in container.streams.audio] == [
            16000,
            8000,
        ]
        assert container.streams.audio[1].language == "slv"
        assert next(container.decode(video=0)).rotation == 90
        chapter = container.chapters()[1]
        assert chapter["metadata"]["title"] == "Part"
        chapter_start = chapter["start"] * float(chapter["time_base"])
        assert chapter_start == pytest.approx(2 - removed_seconds, abs=0.002)
        if suffix == ".mkv":
            assert container.streams.attachments[0].data == b"notes"
            (subtitle,) = read_packets("b.mkv", "subtitles")
            assert subtitle == (pytest.approx(2 - removed_seconds), 0.5, b"Hello")


def test_mute_copies_the_video_packets(tmp_path):
    path = write_rich_video(tmp_path / "a.mp4")
    fpdetect.cut(path, tmp_path / "b.mp4", events=make_events(path, FILLERS), mute=True)
    assert read_packets(tmp_path / "b.mp4", "video") == read_packets(path, "video")


def test_what_a_format_cannot_hold_is_reported(cli):
    write_rich_video(Path("a.mkv"))
    write_jsonl(Path("a.jsonl"), [make_record("a.mkv", *FILLERS)])
    arguments = "cut", "a.mkv", "--events=a.jsonl", "--jobs=1"
    assert_cli_error(cli(*arguments, "--out=b.wav"), "holds one audio track")
    stderr = assert_cli_success(cli(*arguments, "--out=b.m4a")).stderr
    assert "(video, h264) was left out" in stderr
    assert "(subtitle, " in stderr
    assert_cli_success(cli(*arguments, "--out=b.webm"))
    assert 60 < len(read_frames("b.webm")[0]) < 75


@pytest.mark.parametrize(
    ("suffix", "output_suffix", "codec"),
    [
        (".mp3", ".mp3", "mp3"),
        (".m4a", ".m4a", "aac"),
        (".flac", ".flac", "flac"),
        (".flac", ".mka", "flac"),
    ],
)
def test_podcast_keeps_cover_art_and_tags(tmp_path, suffix, output_suffix, codec):
    path = tmp_path / f"a{suffix}"
    with av.open(path, "w", "mp4" if suffix == ".m4a" else None) as container:
        container.metadata["artist"] = "Ana"
        track = cut_media.add_audio_track(container, codec, SAMPLE_RATE)
        cover = container.add_stream("png", 1)
        cover.codec_context.format = av.VideoFormat("rgb24", 16, 16)
        cover.disposition = Disposition.attached_pic
        container.mux(cover.encode(av.VideoFrame.solid(16, 16, "white")) + cover.encode(None))
        cut_media.mux_samples(container, track, synthesize_audio(TONES, 3))
    output_path = tmp_path / f"b{output_suffix}"
    fpdetect.cut(path, output_path, events=make_events(path, FILLERS))
    assert read_packets(output_path, "video")[0][2] == read_packets(path, "video")[0][2]
    with av.open(output_path) as container:
        assert container.metadata["ARTIST" if output_suffix == ".mka" else "artist"] == "Ana"
        assert container.streams.video[0].disposition & Disposition.attached_pic
        assert container.streams.audio[0].codec_context.codec.canonical_name == codec


@pytest.mark.parametrize("suffix", [".mp3", ".m4a", ".opus", ".ogg", ".mka"])
def test_lossy_output_has_the_mapped_times(tmp_path, suffix):
    path = write_recording(tmp_path / "a.wav", TONES, 3)
    summary = fpdetect.cut(path, tmp_path / f"b{suffix}", events=make_events(path, FILLERS))
    samples = audio.read(fpdetect.Clip(tmp_path / f"b{suffix}"))
    last_loud_time = np.flatnonzero(abs(samples) > 0.15)[-1] / SAMPLE_RATE
    assert last_loud_time == pytest.approx(summary.time_map.map_time(2.0), abs=0.01)


@pytest.mark.parametrize(
    ("codec", "pixel_format", "size", "expected_format"),
    [("png", "rgb24", 16, "yuv420p"), ("mjpeg", "yuvj420p", 17, "yuv444p")],
)
def test_other_video_codec_becomes_h264_with_the_same_colors(
    tmp_path, codec, pixel_format, size, expected_format
):
    path = tmp_path / "a.mov"
    with av.open(path, "w") as container:
        video = container.add_stream(codec, 1)
        video.codec_context.format = av.VideoFormat(pixel_format, size, size)
        sound = cut_media.add_audio_track(container, "pcm_s16be", SAMPLE_RATE)
        frame = av.VideoFrame.solid(size, size, (220, 30, 90), "rgb24")
        container.mux(video.encode(frame) + video.encode(None))
        cut_media.mux_samples(container, sound, synthesize_audio(TONES, 3))
    fpdetect.cut(path, tmp_path / "b.mp4", events=make_events(path, FILLERS), jobs=1)
    with av.open(tmp_path / "b.mp4") as container:
        frame = next(container.decode(video=0))
        assert (container.streams.video[0].name, frame.format.name) == ("h264", expected_format)
    assert frame.to_ndarray(format="rgb24")[8, 8].tolist() == pytest.approx([220, 30, 90], abs=5)
