"""`insert` on transcripts that have word times, and its inputs and outputs."""

import json
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fpdetect
from fpdetect import Clip, Span
from fpdetect.formats.document import read_document
from fpdetect.transcripts.insertion import Detections, FillerInserter
from tests.compatibility.annotation_files import write_eaf, write_textgrid
from tests.spelled_speech import remove_fillers, write_speech
from tests.support import (
    TYPED_TONE_MODEL,
    assert_cli_error,
    assert_cli_success,
    read_jsonl,
    write_jsonl,
    write_multichannel_recording,
)

SPEECH = "so uh we went ... um home today"
VERBATIM = "so uh we went um home today"


@pytest.fixture
def words(cli):
    """The words of talk.wav, without its fillers."""
    return remove_fillers(write_speech("talk.wav", SPEECH))


@pytest.fixture
def insert(cli):
    def run_insert(transcript, output, *options, audio="talk.wav"):
        arguments = ["--transcript", transcript, "--out", output, "--model", TYPED_TONE_MODEL]
        return cli("insert", audio, *arguments, *options)

    return run_insert


def stretch_words(words, direction):
    """Extend each word over the following ("forward") or preceding ("backward") gap."""
    if direction == "forward":
        return [(word[0], after[0], word[2]) for word, after in pairwise(words)] + words[-1:]
    return words[:1] + [(before[1], word[1], word[2]) for before, word in pairwise(words)]


def write_whisper(path, words, **fields):
    records = [
        {"word": f" {text}", "start": start, "end": end, "probability": 0.5}
        for start, end, text in words
    ]
    text = "".join(record["word"] for record in records)
    segment = {"id": 0, "start": words[0][0], "end": words[-1][1], "text": text, "words": records}
    Path(path).write_text(json.dumps({"text": text, "segments": [segment], **fields}))


def write_ctm(path, words, name="talk"):
    lines = [f"{name} 1 {start} {end - start:.2f} {text}\n" for start, end, text in words]
    Path(path).write_text("".join(lines))


def write_chat(path, words):
    timed = [f"{text} \x15{start * 1000:.0f}_{end * 1000:.0f}\x15" for start, end, text in words]
    main_tier = " ".join(text for _, _, text in words)
    Path(path).write_text(f"@Begin\n*PAR:\t{main_tier} .\n%wor:\t{' '.join(timed)} .\n@End\n")


WRITERS = {
    "json": write_whisper,
    "ctm": write_ctm,
    "cha": write_chat,
    "eaf": lambda path, words: write_eaf(path, "talk.wav", {"words": words}),
    "TextGrid": lambda path, words: write_textgrid(path, {"words": words}),
}


def read_ctm_words(path):
    rows = [line.split() for line in Path(path).read_text().splitlines()]
    return [(float(row[2]), round(float(row[2]) + float(row[3]), 3), row[4]) for row in rows]


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("suffix", WRITERS)
def test_stretched_words_are_trimmed_and_a_second_run_changes_nothing(
    words, insert, suffix, direction
):
    WRITERS[suffix](f"in.{suffix}", stretch_words(words, direction))
    assert "2 filled pauses inserted" in insert(f"in.{suffix}", f"once.{suffix}").stderr
    assert "0 filled pauses inserted, 2 already" in insert(f"once.{suffix}", f"2.{suffix}").stderr
    assert Path(f"2.{suffix}").read_bytes() == Path(f"once.{suffix}").read_bytes()
    assert_cli_success(insert(f"once.{suffix}", "out.ctm"))
    result = read_ctm_words("out.ctm")
    assert " ".join(text for _, _, text in result) == VERBATIM
    assert all(left[0] < left[1] <= right[0] for left, right in pairwise(result))
    assert result[1][:2] == pytest.approx((0.72, 1.02), abs=0.041)


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r"])
def test_chat_keeps_its_line_ends(words, insert, line_end):
    write_chat("unix.cha", words)
    Path("other.cha").write_bytes(line_end.join(Path("unix.cha").read_bytes().splitlines()))
    assert_cli_success(insert("unix.cha", "expected.cha"))
    assert "2 filled pauses inserted" in insert("other.cha", "actual.cha").stderr
    expected_lines = Path("expected.cha").read_bytes().splitlines()
    assert Path("actual.cha").read_bytes() == line_end.join(expected_lines)


def test_whisperx_keeps_its_keys_speakers_and_untimed_numerals(words, insert):
    records = [{"word": text, "start": start, "end": end, "score": 1} for start, end, text in words]
    records[-1] = {"word": "2021."}
    segments = [
        {"start": 0.5, "end": words[2][1], "text": " so we went", "words": records[:3]},
        {"start": words[3][0], "end": words[4][1], "text": "home 2021.", "words": records[3:]},
    ]
    records[3]["speaker"] = "B"
    original = {"segments": segments, "word_segments": records, "language": "de", "extra": [1]}
    Path("in.json").write_text(json.dumps(original, indent=2))
    assert_cli_success(insert("in.json", "out.json"))
    result = json.loads(Path("out.json").read_text())
    first, second = result["segments"]
    assert (first["text"], second["text"]) == (" so äh we went", "ähm home 2021.")
    filler = second["words"][0]
    assert filler.keys() == records[3].keys() and filler["speaker"] == "B"
    assert second["start"] == filler["start"] < words[3][0]
    assert [word for word in result["word_segments"] if "äh" not in word["word"]] == records
    assert result["extra"] == [1] and Path("out.json").read_text().startswith('{\n  "segments"')


def test_word_that_whisper_starts_early_and_ends_in_the_filler_follows_it(insert):
    words = remove_fillers(write_speech("talk.wav", "yesterday uh to look around"))
    boundaries = [0.4, 1.05, 1.5, 2.05, 2.5]
    write_whisper(
        "in.json",
        [(*times, word[2]) for times, word in zip(pairwise(boundaries), words, strict=True)],
    )
    assert_cli_success(insert("in.json", "out.txt"))
    assert Path("out.txt").read_text() == "yesterday uh to look around\n"


def test_written_filler_with_inexact_times_is_not_doubled(words, insert):
    write_whisper("in.json", [words[0], (0.66, 0.68, "Uh,"), *words[1:]])
    assert_cli_success(insert("in.json", "out.txt"))
    assert Path("out.txt").read_text() == "so Uh, we went um home today\n"


def test_german_um_is_a_word(words, insert):
    write_ctm("in.ctm", [words[0], (*words[1][:2], "um"), *words[2:]])
    assert_cli_success(insert("in.ctm", "out.txt", "--language", "de"))
    assert Path("out.txt").read_text("utf-8").split()[:3] == ["so", "äh", "um"]


@pytest.mark.parametrize(
    ("suffix", "expected"),
    [
        ("srt", "1\n00:00:00,500 --> 00:00:01,620\nso uh we went\n\n2\n"),
        ("vtt", "WEBVTT\n\n00:00:00.500 --> 00:00:01.620\nso uh we went\n\n"),
        ("cha", "*PAR0:\tso &-uh we went . \x15500_1620\x15\n*PAR0:\t&-um home today ."),
        ("txt", "so uh we went\num home today\n"),
        ("json", '{"text": " so uh we went um home today", "segments": [{"id": 0, "start": 0.5'),
    ],
)
def test_conversion_to_text_formats(words, insert, suffix, expected):
    write_ctm("in.ctm", words)
    assert_cli_success(insert("in.ctm", f"out.{suffix}"))
    assert expected in Path(f"out.{suffix}").read_text()


@pytest.mark.parametrize("suffix", ["eaf", "TextGrid"])
def test_conversion_to_a_tier_keeps_words_of_zero_length(words, insert, suffix):
    write_whisper("in.json", [(0.5, 0.5, "and"), *words])
    assert_cli_success(insert("in.json", f"out.{suffix}"))
    (tier,) = read_document(Path(f"out.{suffix}")).tiers
    assert " ".join(annotation.text for annotation in tier.annotations) == f"and {VERBATIM}"


@pytest.mark.parametrize("suffix", ["eaf", "TextGrid"])
def test_filler_goes_to_the_tier_of_the_nearest_speaker(words, insert, suffix):
    tiers = {"words-ana": words[:3], "words-bo": words[3:], "notes": [(0, 4, "a note")]}
    write_eaf("in.eaf", "talk.wav", tiers)
    write_textgrid("in.TextGrid", tiers)
    assert_cli_error(insert(f"in.{suffix}", f"out.{suffix}"), "--tier", "'words-bo'")
    assert_cli_success(insert(f"in.{suffix}", f"out.{suffix}", "--tier", "words-*"))
    result = read_document(Path(f"out.{suffix}")).tiers
    texts = [" ".join(item.text for item in sorted(tier.annotations)) for tier in result]
    assert texts == ["so uh we went", "um home today", "a note"]


def test_ctm_keeps_its_other_lines_and_follows_the_channel(insert):
    write_multichannel_recording("call.wav", [[(1.0, 1.4)], [(3.0, 3.4, "um")]])
    lines = [";; note", "call A 0.1 0.8 so", "call A 2.9 0.1 yes", "call B 4 1 no", "x A 0 1 hi"]
    Path("in.ctm").write_bytes("\r\n".join(lines).encode())
    assert_cli_success(insert("in.ctm", "out.ctm", "--token", "<fp>", audio="call.wav"))
    result = Path("out.ctm").read_bytes().decode().split("\r\n")
    assert [line for line in result if "<fp>" not in line] == lines
    assert [result[index][:9] for index in (2, 4)] in (
        ["call A 1.", "call B 3."],
        ["call A 0.", "call B 2."],
    )


def test_directory_continues_after_a_failure(cli, insert):
    for directory in "audio/a", "audio/b", "text/a", "text/b":
        Path(directory).mkdir(parents=True)
    for name, speech in {"a/x": "one uh two", "b/x": "three um four", "lone": "five"}.items():
        words = remove_fillers(write_speech(f"audio/{name}.wav", speech))
        if name != "lone":
            write_ctm(f"text/{name}.ctm", words)
            write_whisper(f"text/{name}.json", words)
    assert "--transcript-format" in insert("text", "out", audio="audio").stderr
    result = insert("text", "out", "--transcript-format", "ctm", "--format", "txt", audio="audio")
    assert_cli_error(result, "lone.wav", "no transcript")
    assert Path("out/a/x.txt").read_text() == "one uh two\n"
    assert Path("out/b/x.txt").read_text() == "three um four\n"


def test_manifest_records_keep_their_other_fields(words):
    records = [{"start": start, "end": end, "text": text, "pos": 1} for start, end, text in words]
    record = {"audio": "talk.wav", "words": records, "text": "So, we went home today.", "age": 7}
    write_jsonl("in.jsonl", [record])
    summary = fpdetect.insert("in.jsonl", out="out.jsonl", model=TYPED_TONE_MODEL)
    assert (summary.counts.inserted, summary.errors) == (2, [])
    (result,) = read_jsonl(Path("out.jsonl"))
    assert result["text"] in ("So, uh we went um home today.", "So uh, we went um home today.")
    assert [word for word in result["words"] if not word.get("inserted")] == records
    assert result["age"] == 7 and result.get("spans") is None


def test_transcribe_verbatim_inserts_into_existing_words(cli, words):
    records = [{"start": start, "end": end, "text": text} for start, end, text in words]
    write_jsonl("in.jsonl", [{"audio": "talk.wav", "words": records}])
    result = cli("transcribe", "in.jsonl", "--verbatim", "--detector", TYPED_TONE_MODEL)
    assert " ".join(word["text"] for word in read_jsonl(result.stdout)[0]["words"]) == VERBATIM


def test_word_times_need_no_torch(words, insert, monkeypatch):
    write_whisper("in.json", words)
    for name in [name for name in sys.modules if name.startswith("fpdetect.transcripts")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setattr(fpdetect, "transcripts", fpdetect.transcripts)
    for name in "torch", "transformers":
        monkeypatch.setitem(sys.modules, name, None)
    assert_cli_success(insert("in.json", "out.json"))


def test_outputs_never_replace_inputs(words, insert):
    write_ctm("in.ctm", words)
    Path("old.ctm").write_text("old")
    assert_cli_error(insert("in.ctm", "in.ctm", "--overwrite"), "also an input")
    assert_cli_error(insert("in.ctm", "old.ctm"), "--overwrite")
    assert_cli_error(insert("in.ctm", "out.docx"), ".srt", "not a transcript format")
    assert Path("old.ctm").read_text() == "old"


def test_times_that_do_not_fit_the_audio_are_an_error(insert):
    rng = np.random.default_rng(0)
    words = write_speech("talk.wav", " ".join(rng.choice(["so", "we", "..."], 150)))
    write_ctm("right.ctm", words)
    assert_cli_success(insert("right.ctm", "out.ctm"))
    write_ctm("late.ctm", [(start + 100, end + 100, text) for start, end, text in words])
    assert_cli_error(insert("late.ctm", "a.ctm"), "late.ctm", "does not fit", "recording ends")
    write_ctm("other.ctm", [(start * 0.8, end * 0.8, text) for start, end, text in words])
    assert_cli_error(insert("other.ctm", "a.ctm"), "does not fit", "silent")
    assert not Path("a.ctm").exists()


def test_filler_outside_the_transcribed_part_is_reported(insert):
    write_ctm("in.ctm", write_speech("talk.wav", "so we" + " ..." * 6 + " uh")[:2])
    result = insert("in.ctm", "out.ctm")
    assert result.exit_code == 0 and "1 of 1 filled pauses were left out" in result.stderr


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", b'{"segments": [{"text": "a", "start": "x", "end": 1}]}', "must be seconds"),
        ("a.json", b"[" * 100_000, "not a Whisper transcript"),
        ("a.srt", b"1\n00:00:02,000 --> 00:00:01,000\nhi\n", "line 2"),
        ("a.srt", b"1\n00:00:01,000 --> 00:00:02,000\n\xc8akovec\n", "--encoding"),
        ("a.cha", b"hello", "not a CHAT transcript"),
        ("a.txt", b"\n", "no words"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_transcript_is_one_line(words, insert, name, content, cause):
    Path(name).write_bytes(content)
    assert_cli_error(insert(name, f"out{name[1:]}"), name, cause)


INTERVALS = st.lists(st.tuples(st.integers(0, 20), st.integers(1, 30)), min_size=1, max_size=12)


def accumulate_intervals(gaps_and_lengths):
    frames = np.cumsum(gaps_and_lengths).reshape(-1, 2)
    return (frames / 50).tolist()


@given(INTERVALS, INTERVALS)
def test_insertion_keeps_the_order_and_is_idempotent(word_frames, event_frames):
    records = [
        {"start": start, "end": end, "text": f"w{index}"}
        for index, (start, end) in enumerate(accumulate_intervals(word_frames))
    ]
    events = [Span(*interval) for interval in accumulate_intervals(event_frames)]

    def insert_events(clip):
        detections = Detections(clip, events, np.ones(700, np.float32))
        return FillerInserter().insert_into_clip(detections)[0]

    result = insert_events(Clip(Path("a.wav"), fields={"words": records}))
    texts = [word.text for word in result.words if word.text != "uh"]
    assert texts == [record["text"] for record in records]
    assert all(left.start < left.end <= right.start for left, right in pairwise(result.words))
    assert insert_events(result) == result
