"""Cut lists, markers and retimed subtitles, each read back."""

import re
import shlex
from fractions import Fraction

import av
import numpy as np
import pytest
from lxml import etree

import fpdetect
from tests import cut_media
from tests.cut_media import make_events
from tests.support import SAMPLE_RATE, synthesize_audio, write_recording

# The second filler adjoins two words, so its cut needs room tone.
TONES = [(1.0, 1.4), (2.0, 2.4, "laughter"), (2.4, 3.0), (3.0, 3.4, "laughter")]
FILLERS = [(1.0, 1.4), (2.4, 3.0)]
NTSC_RATE = Fraction(30_000, 1001)
ONE_HOUR_FRAMES = 108_000


@pytest.fixture(scope="module")
def video_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "Q&A 'one'.mov"
    with av.open(path, "w") as container:
        video = cut_media.add_video_track(container, NTSC_RATE)
        video.metadata["timecode"] = "01:00:00:00"
        sound = cut_media.add_audio_track(container, "pcm_s16le", SAMPLE_RATE)
        cut_media.mux_frames(container, video, np.arange(120) / float(NTSC_RATE))
        cut_media.mux_samples(container, sound, synthesize_audio(TONES, 3.7))  # Ends early.
    return path


def read_timeline(path, rate):
    import opentimelineio as otio

    return otio.adapters.read_from_file(
        str(path), **({"rate": rate} if path.suffix == ".edl" else {})
    )


def get_frame_ranges(track):
    ranges = [clip.source_range for clip in track.find_clips()]
    return [
        (round(item.start_time.value), round(item.end_time_exclusive().value)) for item in ranges
    ]


def get_expected_ranges(summary, rate, first_frame=0):
    return [
        (first_frame + round(start * rate), first_frame + round(end * rate))
        for start, end in summary.time_map.get_kept_intervals()
    ]


@pytest.mark.dev
@pytest.mark.parametrize("suffix", [".otio", ".xml", ".edl"])
def test_video_cut_list_and_markers(tmp_path, video_path, suffix):
    cut_list = tmp_path / f"cuts{suffix}"
    markers = tmp_path / f"markers{suffix}"
    events = make_events(video_path, FILLERS)
    summary = fpdetect.cut(video_path, events=events, cut_list=cut_list, markers=markers)
    timeline = read_timeline(cut_list, float(NTSC_RATE))
    (video,) = timeline.video_tracks()
    (sound,) = timeline.audio_tracks()
    expected = get_expected_ranges(summary, NTSC_RATE, ONE_HOUR_FRAMES)
    assert (len(expected), expected[-1][1]) == (3, ONE_HOUR_FRAMES + 120)
    assert get_frame_ranges(video) == expected
    sound_ranges = get_frame_ranges(sound)
    assert (len(sound_ranges), sound_ranges[-1]) == (4, expected[-1])
    assert sound.duration().value == pytest.approx(video.duration().value)
    assert video[0].name == video_path.name
    if suffix != ".edl":
        assert video[0].media_reference.target_url == video_path.as_uri()
    (clip,) = read_timeline(markers, float(NTSC_RATE)).video_tracks()[0]
    marker_frames = [round(marker.marked_range.start_time.value) for marker in clip.markers]
    assert marker_frames == [ONE_HOUR_FRAMES + 30, ONE_HOUR_FRAMES + 72]


@pytest.mark.dev
@pytest.mark.parametrize("suffix", [".otio", ".xml", ".edl"])
def test_audio_cut_list(tmp_path, suffix):
    path = write_recording(tmp_path / "a.flac", TONES, 4)
    cut_list = tmp_path / f"cuts{suffix}"
    summary = fpdetect.cut(path, events=make_events(path, FILLERS[:1]), cut_list=cut_list)
    timeline = read_timeline(cut_list, 30)
    assert not timeline.video_tracks()
    assert get_frame_ranges(timeline.audio_tracks()[0]) == get_expected_ranges(summary, 30)


@pytest.mark.dev
def test_fcpxml_cut_list_and_markers(tmp_path, video_path):
    paths = {"cut_list": tmp_path / "cuts.fcpxml", "markers": tmp_path / "markers.fcpxml"}
    summary = fpdetect.cut(video_path, events=make_events(video_path, FILLERS), **paths)

    def get_frames(element, attribute):
        return Fraction(element.get(attribute).removesuffix("s")) * NTSC_RATE

    tree = etree.parse(paths["cut_list"])
    assert tree.find("resources/asset").get("src") == video_path.as_uri()
    clips = tree.findall(".//spine/video")
    ranges = [
        (get_frames(clip, "start"), get_frames(clip, "start") + get_frames(clip, "duration"))
        for clip in clips
    ]
    assert ranges == get_expected_ranges(summary, NTSC_RATE, ONE_HOUR_FRAMES)
    for clip in clips:
        assert clip[0].get("offset") == clip[0].get("start") == clip.get("start")
        assert sum(get_frames(sound, "duration") for sound in clip) == get_frames(clip, "duration")
    markers = etree.parse(paths["markers"]).iterfind(".//marker")
    assert [get_frames(marker, "start") - ONE_HOUR_FRAMES for marker in markers] == [30, 72]


@pytest.mark.parametrize("mute", [False, True])
def test_reaper_project_and_regions(tmp_path, mute):
    path = write_recording(tmp_path / "it's a talk.wav", TONES, 4)
    paths = {"cut_list": tmp_path / "cuts.rpp", "markers": tmp_path / "markers.rpp"}
    summary = fpdetect.cut(path, events=make_events(path, FILLERS), mute=mute, **paths)
    text = paths["cut_list"].read_text(encoding="utf-8")
    assert len(re.findall(r"^ *<", text, re.MULTILINE)) == len(
        re.findall(r">$", text, re.MULTILINE)
    )
    position = 0.0
    for block in text.split("<ITEM")[1:]:
        item = {key: values for key, *values in map(shlex.split, block.strip().splitlines())}
        assert item["FILE"] == [str(path)]
        assert float(item["POSITION"][0]) == pytest.approx(position, abs=1e-5)
        source_start = float(item["SOFFS"][0])
        duration = float(item["LENGTH"][0]) - float(item["FADEOUT"][1])
        for start, end in FILLERS:
            assert min(end, source_start + duration) - max(start, source_start) < 0.05
        position += duration
    assert position == pytest.approx(summary.time_map.map_time(4), abs=1e-5)
    marker_times = re.findall(r"MARKER \d+ (\S+)", paths["markers"].read_text(encoding="utf-8"))
    assert list(map(float, marker_times)) == [1.0, 1.4, 2.4, 3.0]


@pytest.mark.parametrize(
    ("name", "encoding", "template"),
    [
        (
            "a.srt",
            "utf-16",
            "1\r\n00:00:00,200 --> 00:00:0{0},{1}\r\n<i>Žaba</i> at 00:00:03,000\r\n",
        ),
        (
            "a.vtt",
            "utf-8",
            "WEBVTT\n\n00:00:00.200 --> 00:00:0{0}.{1} line:0\na <00:00:0{0}.{1}>b\n",
        ),
    ],
)
def test_only_subtitle_times_change(tmp_path, name, encoding, template):
    path = write_recording(tmp_path / "a.wav", TONES, 4)
    subtitles = tmp_path / name
    subtitles.write_bytes(template.format(3, 500).encode(encoding))
    events = make_events(path, FILLERS)
    summary = fpdetect.cut(path, tmp_path / "b.wav", events=events, subtitles=subtitles)
    assert summary.time_map.removed_seconds > 0.5
    expected = f"{3.5 - summary.time_map.removed_seconds:.3f}".split(".")
    assert subtitles.with_stem("b").read_bytes() == template.format(*expected).encode(encoding)
