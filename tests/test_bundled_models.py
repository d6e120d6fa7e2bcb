"""The bundled weights. These are the only tests that retraining may affect."""

import shutil

import numpy as np
import pytest

import fpdetect
from fpdetect.checkpoints.directory import read_json
from fpdetect.checkpoints.download import resolve_model_directory
from tests.support import (
    EXAMPLE,
    ROOT,
    SAMPLE_RATE,
    SHARED,
    assert_spans_close,
    download_hub_model,
    read_example_audio,
)

EXAMPLE_MANIFEST = ROOT / "examples" / "library.jsonl"
QUANTIZATION_TOLERANCE = 0.1
"""How far 8-bit rounding may move one frame's probability."""


@pytest.fixture(scope="module")
def detector():
    return fpdetect.load()


def test_default_finds_the_fillers_of_the_example():
    assert fpdetect.evaluate(EXAMPLE_MANIFEST, model="default").score == fpdetect.Score(tp=3)


def test_gain_has_no_effect(detector):
    assert_spans_close(detector(read_example_audio() / 30, SAMPLE_RATE), detector(EXAMPLE))


def test_live_stream_finds_the_offline_events(detector):
    stream = detector.stream(SAMPLE_RATE)
    assert_spans_close(stream.push(read_example_audio()) + stream.flush(), detector(EXAMPLE), 0.15)


def test_first_pass_skips_most_of_the_example_and_keeps_its_events(detector):
    unscreened = fpdetect.load(screen=0)
    assert unscreened.frames(EXAMPLE).all()
    assert (detector.frames(EXAMPLE) == 0).mean() > 0.5
    assert_spans_close(detector(EXAMPLE), unscreened(EXAMPLE))


@pytest.mark.parametrize("frame_count", [1, 2, 3, 51])
def test_first_pass_takes_any_number_of_frames(detector, frame_count):
    samples = read_example_audio()[3 * SAMPLE_RATE :][: 320 * frame_count + 240]
    assert detector.frames(samples, SAMPLE_RATE).shape == (frame_count, 1)


@pytest.mark.torch
def test_torch_and_onnx_agree(tmp_path):
    detector = fpdetect.load(screen=0)
    source = resolve_model_directory("default")
    assert (source / "model.onnx").stat().st_size < 5e6
    without_onnx = shutil.copytree(source, tmp_path / "m", ignore=shutil.ignore_patterns("*.onnx"))
    torch_detector = fpdetect.load(without_onnx, screen=0)
    frames = torch_detector.frames(EXAMPLE)
    float_detector = fpdetect.load(fpdetect.export("default", tmp_path / "fp32"), screen=0)
    assert np.allclose(float_detector.frames(EXAMPLE), frames, atol=1e-4)
    assert np.allclose(detector.frames(EXAMPLE), frames, atol=QUANTIZATION_TOLERANCE)
    assert_spans_close(torch_detector(EXAMPLE), detector(EXAMPLE))
    samples = np.tile(read_example_audio(), 24)
    whole = float_detector.frames(samples, SAMPLE_RATE)
    shifted = float_detector.frames(samples[1500 * 320 :], SAMPLE_RATE)
    assert np.allclose(whole[1800:], shifted[300:], atol=2e-3)


@pytest.mark.torch
def test_models_that_may_be_trained_further_do_not_screen(detector, tmp_path):
    assert detector.settings.screen > 0
    fpdetect.load_pretrained("default").save_pretrained(tmp_path / "saved")
    exported = fpdetect.export("default", tmp_path / "exported", format="transformers")
    assert fpdetect.load(tmp_path / "saved").settings.screen == 0
    assert fpdetect.load(exported).settings.screen == 0


@pytest.mark.torch
@pytest.mark.download
def test_large_finds_the_fillers_of_the_example():
    download_hub_model(read_json(resolve_model_directory("large") / "config.json")["backbone"])
    assert fpdetect.evaluate(EXAMPLE_MANIFEST, model="large").f1 == 1


@pytest.mark.shared_data
def test_accuracy_on_real_speech():
    assert fpdetect.evaluate(SHARED / "data/speech/croatian-dev.jsonl", model="default").f1 >= 0.88


@pytest.mark.shared_data
def test_first_pass_changes_few_events(detector):
    clips = fpdetect.read_manifest(SHARED / "data/speech/english-dev.jsonl")[:1]
    unscreened = [result.clip for result in fpdetect.load(screen=0).run(clips)]
    assert fpdetect.evaluate(unscreened, model=detector).f1 > 0.95


@pytest.mark.shared_data
def test_cutting_the_start_changes_few_events(detector):
    path = fpdetect.read_manifest(SHARED / "data/speech/english-dev.jsonl")[0].audio
    whole, cut = (
        fpdetect.Clip(path, tuple(detector(fpdetect.Clip(path, start=start))), start=3.33)
        for start in (0, 3.33)
    )
    score = fpdetect.evaluate([whole], [cut], rule="one-to-one").score
    assert score.fp + score.fn < 0.04 * (score.tp + score.fn)
