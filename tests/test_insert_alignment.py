"""`insert` on transcripts that have no word times."""

from pathlib import Path

import numpy as np
import pytest

from fpdetect.formats.document import read_document
from fpdetect.transcripts import ctc
from tests.compatibility.annotation_files import write_eaf, write_textgrid
from tests.spelled_speech import ToneAligner, remove_fillers, write_speech
from tests.support import TYPED_TONE_MODEL, assert_cli_error, assert_cli_success

SPEECH = "so uh we walked for twenty um minutes ... uh back home"

# Each filler is in braces, with its space.
TEMPLATES = {
    "srt": "1\r\n00:00:00,500 --> 00:00:03,500\r\n- So, {uh }<i>we</i> walked\r\n"
    "for 20 [sighs]{ um} minutes.\r\n\r\n2\r\n00:00:04,500 --> 00:00:06,000 X1:5\r\n"
    "ANA: {uh }Back home.\r\n",
    "vtt": "WEBVTT\n\nNOTE so we\n\nfirst\n00:00.500 --> 00:03.500 align:start\n"
    "<v Ana B>So {uh }we walked for twenty {um }minutes\n\n00:04.500 --> 00:06.000\n{uh }back home",
    "txt": "Ana: So {uh }we walked\n\nfor twenty {um }minutes {uh }back home.\n",
    "cha": "@Begin\n@Languages:\teng\n*ANA:\tso {&-uh }<we walked> [//] &=laughs for\n\ttwenty (.) "
    "{&-um }minutes . \x15500_3500\x15\n%com:\tso we\n*ANA:\t{&-uh }back home !\n@End\n",
    "json": '{{"segments": [{{"start": 0.5, "end": 6.0, '
    '"text": " So {uh }we walked for twenty {um }minutes {uh }back home"}}]}}',
}


@pytest.fixture
def aligner(monkeypatch):
    tone_aligner = ToneAligner()
    monkeypatch.setattr(ctc, "load_ctc_model", lambda name, device: tone_aligner)
    return tone_aligner


@pytest.fixture
def insert(cli, aligner):
    write_speech("talk.wav", SPEECH)

    def run_insert(transcript, output, *options):
        arguments = ["--transcript", transcript, "--out", output, "--model", TYPED_TONE_MODEL]
        return cli("insert", "talk.wav", *arguments, *options)

    return run_insert


def fill_template(template, has_fillers):
    """Keep or drop each `{filler}`. Doubled braces are literal."""

    class Fillers(dict):
        def __missing__(self, key):
            return key if has_fillers else ""

    return template.format_map(Fillers())


def normalize_spaces(text):
    """A filler may be on either side of the markup between its neighbors."""
    for markup in "[sighs]", "(.)", "<i>":
        text = text.replace(markup, "")
    return text.split()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("suffix", TEMPLATES)
def test_only_the_fillers_are_added(insert, suffix, encoding):
    original = fill_template(TEMPLATES[suffix], has_fillers=False)
    Path(f"in.{suffix}").write_bytes(original.encode(encoding))
    assert_cli_success(insert(f"in.{suffix}", f"once.{suffix}"))
    data = Path(f"once.{suffix}").read_bytes()
    text = data.decode(encoding)
    assert normalize_spaces(text) == normalize_spaces(fill_template(TEMPLATES[suffix], True))
    for filler in "uh", "um":
        spelling = f"&-{filler}" if suffix == "cha" else filler
        text = text.replace(f" {spelling}", "").replace(f"{spelling} ", "")
    assert text == original and data[:2] == original.encode(encoding)[:2]
    assert_cli_success(insert(f"once.{suffix}", f"twice.{suffix}"))
    assert Path(f"twice.{suffix}").read_bytes() == data


@pytest.mark.parametrize("token", ["[FP]", "<fp>", "*"])
@pytest.mark.parametrize("suffix", ["srt", "vtt"])
def test_token_that_looks_like_markup_is_not_doubled(insert, suffix, token):
    Path(f"in.{suffix}").write_bytes(fill_template(TEMPLATES[suffix], False).encode())
    assert "3 filled pauses inserted" in insert(f"in.{suffix}", "once", "--token", token).stderr
    Path("once").rename(f"once.{suffix}")
    assert "3 already written" in insert(f"once.{suffix}", "twice", "--token", token).stderr


@pytest.mark.parametrize("suffix", ["eaf", "TextGrid"])
def test_utterance_tiers_keep_their_times(insert, suffix):
    tiers = {"ana": [(0.5, 3.5, "so we walked for 20 minutes")], "bo": [(4.5, 6, "back home")]}
    write_eaf("in.eaf", "talk.wav", tiers)
    write_textgrid("in.TextGrid", tiers)
    assert_cli_success(insert(f"in.{suffix}", f"out.{suffix}", "--tier", "*"))
    assert [list(tier.annotations) for tier in read_document(Path(f"out.{suffix}")).tiers] == [
        [(0.5, 3.5, "so uh we walked for 20 um minutes")],
        [(4.5, 6, "uh back home")],
    ]


def test_long_text_is_aligned_only_near_the_detections(insert, aligner):
    rng = np.random.default_rng(0)
    spoken = ["".join(rng.choice(list("bcdfgiklnopst"), 5)) for _ in range(400)]
    for index in range(390, 0, -55):
        spoken.insert(index, "uh")
    words = write_speech("talk.wav", " ".join(spoken))
    Path("in.txt").write_text(" ".join(text for _, _, text in remove_fillers(words)))
    assert_cli_success(insert("in.txt", "out.txt"))
    assert Path("out.txt").read_text().split() == spoken
    assert aligner.seconds < 0.15 * words[-1][1]


@pytest.mark.parametrize("speech", [SPEECH, "so we walked for twenty minutes back home"])
def test_another_recordings_text_is_an_error(insert, speech):
    write_speech("talk.wav", speech)
    Path("in.txt").write_text("pigs jump quickly, giving jazz a vivid pizzazz")
    assert_cli_error(insert("in.txt", "out.txt"), "in.txt", "does not fit talk.wav", "--language")
    assert not Path("out.txt").exists()


def test_missing_aligner_or_times_are_named(insert):
    Path("in.txt").write_text("so we walked")
    assert_cli_error(insert("in.txt", "out.txt", "--language", "sl"), "'sl'", "--aligner")
    assert_cli_error(insert("in.txt", "out.srt"), "in.txt", "no utterance times")
