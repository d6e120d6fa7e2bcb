"""lhotse, Kaldi, NeMo and CTM, as their own tools read and write them."""

import warnings
from pathlib import Path

import numpy as np
import pytest
import soundfile

import fpdetect
from fpdetect import Clip, Span
from fpdetect.corpus.recordings import read_clip_list
from tests.formats.builders import EVENTS, MODEL
from tests.support import (
    assert_cli_error,
    assert_cli_success,
    assert_spans_close,
    read_jsonl,
    write_jsonl,
    write_multichannel_recording,
    write_recording,
)


@pytest.fixture
def lhotse():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import lhotse
    return lhotse


@pytest.fixture
def manifest(tmp_path):
    """A time range of a mono recording with one event, and a whole stereo recording."""
    mono = write_recording(tmp_path / "a.wav", EVENTS)
    stereo = write_multichannel_recording(tmp_path / "b.wav", [[], []])
    span = Span(3.0, 3.5, score=0.9, type="um")
    fields = {"speaker": "ana", "text": "so yes", "speakers": {"ana": {"age": 30}}}
    clips = [Clip(mono, (span,), start=2.0, end=5.0, fields=fields), Clip(stereo, ())]
    fpdetect.write_manifest(clips, tmp_path / "a.jsonl")
    return tmp_path / "a.jsonl"


@pytest.mark.dev
def test_lhotse_loads_and_validates_cuts(cli, manifest, lhotse):
    assert_cli_success(cli("convert", manifest, "--format", "lhotse", "--out", "cuts.jsonl.gz"))
    cuts = lhotse.load_manifest("cuts.jsonl.gz")
    lhotse.validate(cuts, read_data=True)
    speech, event = cuts[0].supervisions
    assert (speech.text, speech.speaker, speech.duration) == ("so yes", "ana", 3.0)
    assert (event.start, event.duration, event.label, event.type) == (1, 0.5, "filled_pause", "um")
    samples = soundfile.read("a.wav", dtype="float32")[0]
    np.testing.assert_array_equal(cuts[0].load_audio()[0], samples[32_000:80_000])
    assert cuts[1].load_audio().shape == (2, 96_000)
    lhotse.CutSet([cuts[0].truncate(offset=0.5, duration=2.0)]).to_file("shorter.jsonl")
    (clip,) = fpdetect.read_manifest("shorter.jsonl")
    assert (clip.time_range, clip.spans) == ((2.5, 4.5), (Span(3.0, 3.5, score=0.9, type="um"),))


@pytest.mark.dev
def test_manifests_written_by_lhotse_are_read(cli, manifest, lhotse):
    recordings = lhotse.RecordingSet.from_recordings(
        map(lhotse.Recording.from_file, ["a.wav", "b.wav"])
    )
    alignment = {"word": [lhotse.supervision.AlignmentItem("so", 2.1, 0.3)]}
    supervisions = lhotse.SupervisionSet.from_segments(
        [
            lhotse.SupervisionSegment(
                "u1", "a", 2, 3, text="so", speaker="ana", alignment=alignment
            ),
            lhotse.SupervisionSegment("u2", "b", 1, 1.5, channel=1, speaker="bo"),
        ]
    )
    recordings.to_file("x_recordings.jsonl.gz")
    supervisions.to_file("x_supervisions.jsonl.gz")
    cuts = lhotse.CutSet.from_manifests(recordings, supervisions)
    cuts.to_file("whole.jsonl")
    cuts.trim_to_supervisions().to_file("cuts.jsonl")
    for name in ("cuts.jsonl", "x_supervisions.jsonl.gz"):
        first, second = fpdetect.read_manifest(name)
        assert (first.time_range, first.speaker, first.spans) == ((2, 5), "ana", None)
        assert first.words == [(2.1, 2.4, "so", None)]
        assert (second.audio.name, second.time_range, second.channel) == ("b.wav", (1, 2.5), 2)
    assert fpdetect.read_manifest("whole.jsonl")[0].turns == [(2, 5, "ana")]
    assert [clip.duration for clip in fpdetect.read_manifest("x_recordings.jsonl.gz")] == [6, 6]
    result = assert_cli_success(cli("detect", "cuts.jsonl", "--format", "jsonl", *MODEL))
    assert_spans_close(read_jsonl(result.stdout)[0]["spans"], [(3.0, 3.5)])


@pytest.mark.dev
def test_lhotse_loads_kaldi_directory(cli, manifest, lhotse):
    assert_cli_success(cli("convert", manifest, "--format", "kaldi", "--out", "data"))
    recordings, supervisions, _ = lhotse.kaldi.load_kaldi_data_dir("data", 16_000)
    assert [(recording.id, recording.duration) for recording in recordings] == [("a", 6), ("b", 6)]
    speech = supervisions[0]
    assert (speech.start, speech.duration, speech.speaker, speech.text) == (2, 3, "ana", "so yes")
    for name in ("wav.scp", "segments", "text", "utt2spk", "spk2utt"):
        lines = Path("data", name).read_bytes().splitlines()
        assert lines == sorted(lines)
    lhotse.kaldi.export_to_kaldi(recordings, supervisions, "exported")
    clip = read_clip_list(Path("exported"))[0]
    assert (clip.audio.name, clip.time_range, clip.speaker) == ("a.wav", (2, 5), "ana")


def test_nemo_record_has_offset_duration_and_text(cli, manifest):
    assert_cli_success(cli("convert", manifest, "--format", "nemo", "--out", "nemo.json"))
    first, second = read_jsonl(Path("nemo.json"))
    assert (first["offset"], first["duration"], first["text"]) == (2, 3, "so yes")
    assert Path(first["audio_filepath"]).is_absolute()
    assert (second["duration"], "offset" in second) == (6, False)


@pytest.mark.dev
def test_meeteval_reads_ctm(cli, manifest):
    from meeteval.io.ctm import CTM

    assert_cli_success(cli("convert", manifest, "--out", "a.ctm"))
    (line,) = CTM.load("a.ctm").lines
    assert (line.filename, line.begin_time, line.duration, line.word) == ("a", 3, 0.5, "um")


def test_nemo_duration_without_offset(manifest):
    durations = [{"duration": 6.0}, {"duration": 2.0}, {"offset": 1, "duration": 2.0}]
    write_jsonl(manifest, [{"audio_filepath": "a.wav", **fields} for fields in durations])
    actual = [(clip.start, clip.end, clip.duration) for clip in fpdetect.read_manifest(manifest)]
    assert actual == [(None, None, 6), (None, 2, None), (1, 3, None)]


@pytest.mark.parametrize(
    ("source", "channel"),
    [
        ("audio/a b.flac", None),
        ("flac -c -d -s 'audio/a b.flac' |", None),
        ('/opt/sph2pipe -f wav -p -c 2 "audio/a b.flac" |', 2),
        ("sox 'audio/a b.flac' -r 16000 -t wav - remix 1 |", 1),
    ],
)
def test_kaldi_decoder_command_gives_its_file(tmp_path, source, channel):
    recording = write_recording(tmp_path / "audio" / "a b.flac")
    directory = tmp_path / "data" / "train"
    directory.mkdir(parents=True)
    (directory / "wav.scp").write_text(f"r {source}\n")
    (directory / "segments").write_text("u r 1.5 -1\n")
    (clip,) = read_clip_list(directory)
    assert (clip.audio, clip.channel, clip.start, clip.end) == (recording, channel, 1.5, None)


@pytest.mark.parametrize("source", ["sox a.wav -t wav - speed 0.9 |", "touch marker |"])
def test_other_kaldi_commands_are_refused(cli, source):
    Path("wav.scp").write_text(f"r {source}\n")
    assert_cli_error(cli("convert", "wav.scp"), "wav.scp", "commands are not run")
    assert not Path("marker").exists()


def test_ctm_of_words_is_a_transcript(tmp_path):
    write_recording(tmp_path / "audio" / "a.flac")
    (tmp_path / "a.ctm").write_text("a A 0.5 0.25 so\n")
    (clip,) = read_clip_list(tmp_path / "a.ctm", tmp_path / "audio")
    assert (clip.audio.name, clip.spans, clip.words) == ("a.flac", None, [(0.5, 0.75, "so", None)])
