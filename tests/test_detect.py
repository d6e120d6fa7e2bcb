"""Detection through the API and the command line."""

import copy
import csv
import io
import os
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
import threadpoolctl

import fpdetect
from fpdetect import audio
from fpdetect.audio import filterbank
from fpdetect.checkpoints.settings import read_settings
from fpdetect.inference.base import BaseDetector
from fpdetect.inference.detector import load_detector
from fpdetect.inference.options import DetectorOptions
from tests.support import (
    DEFAULT_EVENTS,
    SAMPLE_RATE,
    TONE_MODEL,
    TYPED_TONE_MODEL,
    assert_cli_error,
    assert_cli_success,
    assert_spans_close,
    build_command,
    get_span_times,
    make_record,
    read_jsonl,
    synthesize_audio,
    write_jsonl,
    write_recording,
)


@pytest.fixture(scope="module")
def detector():
    return fpdetect.load(TONE_MODEL)


@pytest.fixture
def detect(cli):
    """Run `detect` with the tone model, in a directory that has talk.wav."""
    write_recording("talk.wav")
    return lambda *args: cli("detect", "--model", TONE_MODEL, *args)


def to_pcm16(samples):
    return (samples * 2**15).astype(np.int16)


@pytest.mark.parametrize(
    "convert",
    [
        lambda samples: samples,
        lambda samples: samples * 10 ** (-30 / 20),
        lambda samples: samples.tolist(),
        lambda samples: np.stack([to_pcm16(samples)] * 2),
        lambda samples: to_pcm16(samples).tolist(),
        lambda samples: to_pcm16(samples).astype(np.int32),
        lambda samples: to_pcm16(samples).astype(np.int32) << 16,
        lambda samples: (to_pcm16(samples).astype(np.int32) + 2**15).astype(np.uint16),
    ],
    ids="float quiet list stereo int-list narrow-int32 int32 unsigned".split(),
)
def test_samples_in_memory(detector, convert):
    samples = convert(soxr.resample(synthesize_audio(), SAMPLE_RATE, 44_100))
    assert_spans_close(detector(samples, sampling_rate=44_100), DEFAULT_EVENTS)


def test_bytes_file_objects_cells_and_gradio_tuples(detector, tmp_path):
    path = write_recording(tmp_path / "talk.mp3")
    data = path.read_bytes()
    expected = detector(path)
    assert_spans_close(expected, DEFAULT_EVENTS)
    with path.open("rb") as file:
        for source in data, io.BytesIO(data), file, {"bytes": data}, {"path": str(path)}:
            assert detector(source) == expected
    samples = synthesize_audio()
    cell = {"array": samples, "sampling_rate": SAMPLE_RATE}
    for source in cell, (SAMPLE_RATE, np.stack([to_pcm16(samples)] * 2, axis=1)):
        assert_spans_close(detector(source), DEFAULT_EVENTS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros(100),), "need their rate"),
        ((np.zeros(100), 10), "2 to 768 kHz"),
        ((np.full(900, np.nan), 16_000), "not finite"),
        (([[1.0], [1.0, 2.0]], 16_000), "not an array"),
        ((None, 16_000), "not audio"),
        ((b"plain text, not audio",), "^bytes: not readable as audio"),
        ((io.StringIO("text"),), "text mode"),
        (({"array": None},), "audio cell"),
    ],
)
def test_invalid_source_is_refused(detector, arguments, message):
    with pytest.raises(fpdetect.FpdetectError, match=message):
        detector(*arguments)


def test_windows_have_no_seam_and_jobs_have_no_effect(detector):
    samples = np.tile(synthesize_audio(), 40)
    frames = detector.frames(samples, SAMPLE_RATE)
    assert np.array_equal(frames, fpdetect.load(TONE_MODEL, jobs=1).frames(samples, SAMPLE_RATE))
    shifted = detector.frames(samples[1500 * 320 :], SAMPLE_RATE)
    assert np.allclose(frames[1800:], shifted[300:], atol=2e-3)


@pytest.mark.parametrize("screen", [0, 0.5])
def test_network_inputs_start_on_even_frames(screen):
    """A network that halves the frame rate is shift-invariant only for even offsets."""
    samples = np.random.default_rng(0).standard_normal(200 * SAMPLE_RATE, np.float32)
    reference = filterbank.compute_features(samples, "sliding")
    offsets = []

    def record_offset(features):
        middle = len(features) // 2
        offsets.append(abs(reference - features[middle]).sum(axis=1).argmin() - middle)
        return np.tile(np.float32([1, 0]), (len(features), 1))

    def select_frames(features):
        return np.eye(2, dtype=np.float32)[(features[:, 40] > 0.5).astype(int)]

    settings = replace(read_settings(TONE_MODEL), screen=screen)
    BaseDetector(record_offset, settings, select_frames if screen else None)(samples, SAMPLE_RATE)
    assert len(offsets) > 5
    assert all(offset % 2 == 0 for offset in offsets)


def test_screened_model_is_zero_away_from_candidates():
    detector = fpdetect.load(TONE_MODEL)
    settings = DetectorOptions(screen=0.4).override_settings(detector.settings)
    backend = detector._scorer.backend
    screened = BaseDetector(backend, settings, backend)
    samples = synthesize_audio([(1.0, 1.4), (8.0, 8.4, "weak")], 12)
    assert_spans_close(screened(samples, SAMPLE_RATE), [(1.0, 1.4)])
    assert screened.frames(samples, SAMPLE_RATE)[200:].max() == 0
    assert detector.frames(samples, SAMPLE_RATE)[200:].max() > 0.3


def test_detector_is_copied_as_its_description(detector):
    samples = synthesize_audio()
    assert copy.deepcopy(detector)(samples, SAMPLE_RATE) == detector(samples, SAMPLE_RATE) != []


def test_options_apply_to_an_open_detector(detector):
    assert load_detector(detector, DetectorOptions()) is detector
    strict = load_detector(detector, DetectorOptions(threshold=1.0))
    assert strict(synthesize_audio(), SAMPLE_RATE) == []
    assert len(detector(synthesize_audio(), SAMPLE_RATE)) == 3


def test_threads_that_share_a_detector_restore_the_blas_limit(detector):
    """The first call ends while the second is running, which is the order that loses the limit."""
    started = [threading.Event(), threading.Event()]
    released = [threading.Event(), threading.Event()]

    def call_detector(index):
        def run_model(features):
            started[index].set()
            released[index].wait(30)
            return detector._scorer.backend(features)

        BaseDetector(run_model, detector.settings)(synthesize_audio(), SAMPLE_RATE)

    def get_thread_counts():
        return [pool["num_threads"] for pool in controller.info()]

    controller = threadpoolctl.ThreadpoolController().select(internal_api="openblas")
    threads = [threading.Thread(target=call_detector, args=(index,)) for index in range(2)]
    with controller.limit(limits=2):
        expected = get_thread_counts()
        for thread, event in zip(threads, started, strict=True):
            thread.start()
            assert event.wait(30)
        for thread, event in zip(threads, released, strict=True):
            event.set()
            thread.join()
        assert get_thread_counts() == expected


def test_levels_have_a_value_for_each_frame(detector, tmp_path):
    clip = fpdetect.Clip(write_recording(tmp_path / "talk.wav", duration=10), start=0.5)
    (result,) = detector.run([clip], keep_levels=True)
    assert np.array_equal(result.levels, audio.compute_frame_levels(clip))
    expected = np.square(audio.read(clip)[: 320 * len(result.frames)]).reshape(-1, 320).mean(axis=1)
    assert np.allclose(result.levels, expected, rtol=1e-4)


@pytest.mark.parametrize("samples", [np.zeros(5 * SAMPLE_RATE), np.full(300, 0.1), np.zeros(0)])
def test_silent_and_very_short_recordings_have_no_events(detect, samples):
    soundfile.write("a.wav", samples, SAMPLE_RATE)
    result = assert_cli_success(detect("a.wav", "--format", "jsonl"))
    assert read_jsonl(result.stdout)[0]["spans"] == []


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("bad.wav", b"", "empty"),
        ("bad.wav", b"not audio at all", "not readable as audio"),
        ("bad.flac", b"not audio at all\n" * 9, "not readable as audio"),
        ("bad.mp3", b"<html>404</html>\n" * 90, "not readable as audio"),
        ("bad.flac", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("bad.wav", b"RIFF\0\0\0\0WAVEjunk", "not readable as audio"),
        ("bad.wav", None, "No such file"),
    ],
)
def test_unreadable_file_does_not_stop_the_others(detect, name, content, cause):
    if content is not None:
        Path(name).write_bytes(content)
    result = detect(name, "talk.wav", "--format", "jsonl")
    assert_cli_error(result, f"fpdetect: {name}: ", cause)
    assert "detecting" not in result.stderr
    assert [len(record["spans"]) for record in read_jsonl(result.stdout)] == [3]


def test_directory_counts_the_files_that_it_skips(detect):
    write_recording("corpus/a.wav").rename("corpus/a.bwf")
    Path("corpus/b.xyz").write_text("?")
    result = assert_cli_success(detect("corpus", "--format", "jsonl"))
    assert [Path(record["audio"]).name for record in read_jsonl(result.stdout)] == ["a.bwf"]
    assert "skipped 1 file(s) with no audio suffix: 1 .xyz" in result.stderr


def test_unreadable_subdirectory_does_not_stop_the_search(detect, monkeypatch):
    for name in "abc":
        write_recording(f"corpus/{name}/talk.wav")
    scandir = os.scandir

    def deny_one_directory(path):
        if Path(str(path)).name == "b":
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", deny_one_directory)
    result = detect("corpus", "--format", "jsonl")
    assert_cli_error(result, str(Path("corpus/b")), "Permission denied")
    assert len(read_jsonl(result.stdout)) == 2


@pytest.mark.parametrize(
    "arguments",
    [["-", "--channel", "each"], pytest.param(["/dev/stdin", "talk.mp3"], marks=pytest.mark.posix)],
)
def test_pipe_gives_the_events_of_the_file(detector, tmp_path, arguments):
    path = write_recording(tmp_path / "talk.mp3")
    command = build_command("detect", *arguments, "--model", TONE_MODEL, "--format", "jsonl")
    process = subprocess.run(
        command, input=path.read_bytes(), capture_output=True, check=True, cwd=tmp_path
    )
    record = read_jsonl(process.stdout.decode())[0]
    assert record["audio"].endswith("stdin")
    assert get_span_times(record["spans"]) == get_span_times(detector(path))


@pytest.mark.parametrize("output", [[], ["--out", "out.jsonl"]])
def test_labels_are_not_copied_into_predictions(detect, output):
    words = [{"start": 2.0, "end": 2.3, "text": "well"}]
    fields = {"start": 2.0, "end": 6.0, "speaker": "s1", "words": words}
    labels = {"filled_pause": False, "ignore": [[2.1, 2.2], [4.0, 6.0]]}
    write_jsonl("in.jsonl", [make_record("talk.wav", (3.0, 3.2), **fields, **labels)])
    result = assert_cli_success(detect("in.jsonl", "--format", "jsonl", *output))
    (record,) = read_jsonl(Path("out.jsonl") if output else result.stdout)
    assert_spans_close(record.pop("spans"), DEFAULT_EVENTS[1:])
    assert record == {"audio": record["audio"], **fields, "untranscribed": [[4.0, 6.0]]}


def test_types_and_presets_reach_the_output_file(cli):
    write_recording("a.wav", [(1, 1.4, "uh"), (2.5, 2.9, "um"), (4, 4.4, "weak")])
    command = ["detect", "a.wav", "--model", TYPED_TONE_MODEL, "--preset", "recall"]
    assert_cli_success(cli(*command, "--out", "a.jsonl"))
    spans = read_jsonl(Path("a.jsonl"))[0]["spans"]
    assert len(spans) == 3
    assert [span["type"] for span in spans[:2]] == ["uh", "um"]


def test_table_and_csv(detect):
    shutil.copy("talk.wav", "=SUM(1).wav")
    assert len(assert_cli_success(detect("=SUM(1).wav")).stdout.splitlines()) == 4
    assert_cli_success(detect("=SUM(1).wav", "--out", "a.csv"))
    with Path("a.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert_spans_close([(float(row["start"]), float(row["end"])) for row in rows], DEFAULT_EVENTS)
    assert rows[0]["audio"] == "'=SUM(1).wav"


@pytest.mark.parametrize("name", ["a.srt", "a.xlsx"])
def test_unknown_output_suffix_lists_the_formats(detect, name):
    assert_cli_error(detect("talk.wav", "--out", name), name, ".jsonl", ".csv", ".eaf")
    assert [path.name for path in Path().iterdir()] == ["talk.wav"]


def test_existing_output_is_replaced_only_with_overwrite(detect):
    assert_cli_success(detect("talk.wav", "--out", "a.jsonl"))
    original = Path("a.jsonl").read_text()
    command = ["talk.wav", "--out", "a.jsonl", "--threshold", "1"]
    assert_cli_error(detect(*command), "a.jsonl", "--overwrite")
    assert Path("a.jsonl").read_text() == original
    assert not Path("a.jsonl.unfinished").exists()
    assert_cli_success(detect(*command, "--overwrite"))
    assert read_jsonl(Path("a.jsonl"))[0]["spans"] == []


def test_input_is_never_the_output(detect):
    original = write_jsonl("gold.jsonl", [make_record("talk.wav", (1, 2))]).read_text()
    result = detect("gold.jsonl", "--out", "./gold.jsonl", "--overwrite")
    assert_cli_error(result, "gold.jsonl", "also an input")
    assert Path("gold.jsonl").read_text() == original


@pytest.mark.phonetics
def test_plots_of_recordings_with_one_name_are_numbered(detect):
    write_recording("other/talk.wav")
    assert_cli_success(detect("talk.wav", "other", "--plot", "plots"))
    assert sorted(path.name for path in Path("plots").iterdir()) == ["talk-2.png", "talk.png"]
    result = detect("talk.wav", "--plot", "plots")
    assert_cli_error(result, "talk.png", "--overwrite")
    assert len(result.stdout.splitlines()) == 4


@pytest.mark.parametrize(
    "arguments",
    [
        ("--threshold", "2"),
        ("--threshold", "nan"),
        ("--jobs", "0"),
        ("--replace",),
        ("--sampling-rate", "8000"),
    ],
)
def test_invalid_option_is_named(detect, arguments):
    assert_cli_error(detect("talk.wav", *arguments), arguments[0])


def test_unknown_keyword_is_a_type_error():
    with pytest.raises(TypeError, match="treshold"):
        fpdetect.detect("talk.wav", treshold=0.5)


def test_help_and_detection_import_no_heavy_module(tmp_path):
    arguments = ["detect", str(write_recording(tmp_path / "a.wav")), "--model", str(TONE_MODEL)]
    code = (
        "import sys; from fpdetect.cli import build_parser, main; build_parser();"
        "assert 'numpy' not in sys.modules;"
        f"assert main({arguments!r}) == 0;"
        "heavy = {'torch', 'transformers', 'scipy', 'av', 'lxml', 'pyarrow', 'huggingface_hub'};"
        "assert not heavy & set(sys.modules), heavy & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.torch
@pytest.mark.parametrize("kind", ["dataset", "iterable", "parquet"])
def test_detect_reads_an_audio_column(tmp_path, kind):
    import datasets

    paths = [write_recording(tmp_path / f"{n}.flac", DEFAULT_EVENTS[:n]) for n in (1, 3)]
    cells = [{"bytes": path.read_bytes(), "path": None} for path in paths]
    source = datasets.Dataset.from_dict({"id": ["first", "second"], "audio": cells})
    if kind == "iterable":
        source = source.to_iterable_dataset()
    elif kind == "parquet":
        source.to_parquet(tmp_path / "data.parquet")
        source = tmp_path / "data.parquet"
    summary = fpdetect.detect(source, tmp_path / "out.jsonl", model=TONE_MODEL, jobs=1)
    assert not summary.errors
    records = read_jsonl(tmp_path / "out.jsonl")
    assert [(row["id"], len(row["spans"])) for row in records] == [("first", 1), ("second", 3)]
