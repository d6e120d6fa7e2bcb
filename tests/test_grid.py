"""The time grid, windows and decoding."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fpdetect import Clip, Decoding, Span
from fpdetect.audio import filterbank
from fpdetect.core import grid
from fpdetect.core.decoding import decode_spans, merge_type_classes
from fpdetect.core.windowing import Windowing
from tests.support import get_span_times, read_example_audio

LABELS = ["filled_pause"]


def parse_frame_diagram(text):
    return np.array([[0.9 if mark == "#" else 0.1] for mark in text], np.float32)


@given(st.lists(st.booleans(), min_size=1, max_size=200), st.integers(0, 10**7))
def test_frames_and_spans_round_trip(is_active, milliseconds):
    offset = milliseconds / 1000
    spans = decode_spans(np.array(is_active, np.float32)[:, None], LABELS, Decoding().raw(), offset)
    clip = Clip(Path("a.wav"), tuple(spans), start=offset)
    assert grid.build_label_vector(clip, len(is_active), LABELS).tolist() == is_active


@given(st.integers(0, 100_000))
def test_min_duration_compares_whole_frames(start_frame):
    frames = np.zeros((start_frame + 9, 1), np.float32)
    frames[start_frame : start_frame + 4] = frames[start_frame + 6 :] = 1
    assert [span.duration for span in decode_spans(frames, LABELS, Decoding())] == [0.08]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (Decoding(), [(0, 0.08), (0.2, 0.28), (0.32, 0.4)]),
        (Decoding(min_duration=0), [(0, 0.08), (0.1, 0.12), (0.2, 0.28), (0.32, 0.4)]),
        (Decoding(drop_edges=True), [(0.2, 0.28)]),
        (Decoding(max_gap=0.04), [(0, 0.12), (0.2, 0.4)]),
        (Decoding(threshold=0.95), []),
    ],
)
def test_decoding_settings(settings, expected):
    assert (
        get_span_times(decode_spans(parse_frame_diagram("####.#....####..####"), LABELS, settings))
        == expected
    )


def test_ignored_and_unannotated_frames_have_no_label():
    clip = Clip(Path("a.wav"), (Span(0.02, 0.06), Span(0.1, 0.12, "other")), ignore=((0.06, 0.1),))
    assert grid.build_label_vector(clip, 6, LABELS).tolist() == [0, 1, 1, -100, -100, 0]
    assert grid.build_label_vector(Clip(Path("a.wav")), 2, LABELS).tolist() == [-100, -100]


@given(st.integers(0, 400), st.integers(1, 90), st.integers(0, 9))
def test_windows_keep_every_frame_once(length, block_size, context):
    frames = np.arange(length)
    windows = Windowing(30, context).over_frames(
        frames[n : n + block_size] for n in range(0, length, block_size)
    )
    assert [n for window in windows for n in window.data[window.keep]] == frames.tolist()


@pytest.mark.torch
@pytest.mark.parametrize("length", [560, 879, 880, 48_000])
def test_features_match_the_transformers_extractor(length):
    import transformers

    samples = read_example_audio()[20_000:][:length]
    expected = transformers.SeamlessM4TFeatureExtractor()(
        samples, sampling_rate=16_000, pad_to_multiple_of=None
    )
    features = filterbank.normalize_energies(filterbank.compute_mel_energies(samples), "stock")
    assert features.shape == expected.input_features[0].shape == (grid.count_frames(length), 160)
    if length > 1000:
        assert np.allclose(features, expected.input_features[0], atol=0.01)


def test_event_is_decoded_from_the_sum_of_its_types():
    classes = np.array([[0.9, 0.05, 0.05]] + [[0.3, 0.3, 0.4]] * 4, np.float32)
    spans = decode_spans(merge_type_classes(classes, 2), LABELS, Decoding(), types=("uh", "um"))
    assert spans == [Span(0.02, 0.1, score=0.7, type="um")]


@pytest.mark.parametrize(
    ("text", "expected"), [("Uh", 0), ("er", 0), ("uhm", 1), ("um", 1), ("a", -1), ("well", -1)]
)
def test_type_is_read_from_the_transcript_text(text, expected):
    clip = Clip("a.wav", (Span(0.02, 0.04, fields={"text": text}),))
    assert grid.build_type_vector(clip, 3, ("uh", "um")).tolist() == [-1, expected, -1]
