"""`convert`, and the round trip of every output format."""

import csv
import gzip
import io
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import fpdetect
from fpdetect import Clip, Span
from fpdetect.corpus.recordings import read_clip_list
from fpdetect.formats import tables
from fpdetect.formats.document import read_document
from fpdetect.formats.rttm import read_rttm
from tests.formats.builders import EVENTS, MODEL, write_rich_eaf
from tests.support import (
    assert_cli_error,
    assert_cli_success,
    make_record,
    read_jsonl,
    write_jsonl,
    write_multichannel_recording,
    write_recording,
)

SPANS = (
    Span(1.0, 1.4, score=0.9, speaker="Ana", type="uh", channel=1),
    Span(1.2, 1.6, score=0.8, speaker="Bo", type="um", channel=2),
    Span(3.0, 3.5, "long pause", 0.5, "Ana", channel=2),
)


@pytest.fixture
def clips(tmp_path):
    """Clips with every attribute, which are also saved as `all.jsonl`."""
    mono = write_recording(tmp_path / "ana" / "a b.wav", EVENTS)
    stereo = write_multichannel_recording(tmp_path / "bo" / "a b.wav", [[], []], sample_rate=8000)
    words = [{"start": 2.1, "end": 2.4, "text": "čaj"}]
    fields = {"speaker": "Ana B", "language": "hr", "age": 30, "text": "čaj", "words": words}
    turns = [{"start": 0.5, "end": 2.0, "speaker": "Ana"}, {"start": 1, "end": 4, "speaker": "Bo"}]
    span = Span(3.0, 3.5, type="um", fields={"text": "=um"})
    result = [
        Clip(mono, (span,), 6.0, ((4.0, 4.5),), 2.0, 5.0, fields=fields),
        Clip(mono, (), 6.0, start=5.0, end=6.0),
        Clip(stereo, SPANS, 6.0, fields={"turns": turns}),
        Clip(stereo, None, 6.0, channel=2),
    ]
    fpdetect.write_manifest(result, tmp_path / "all.jsonl")
    return result


@pytest.mark.parametrize(
    ("format_name", "name"),
    [
        ("jsonl", "out/x.jsonl.gz"),
        ("lhotse", "out/cuts.jsonl.gz"),
        ("nemo", "out/x.json"),
        ("kaldi", "out/data"),
        pytest.param("parquet", "out/x.parquet", marks=pytest.mark.cluster),
    ],
)
def test_manifest_formats_are_lossless(cli, clips, format_name, name):
    assert_cli_success(cli("convert", "all.jsonl", "--format", format_name, "--out", name))
    assert_cli_success(cli("convert", name, "--out", "back.jsonl"))
    records = read_jsonl(Path("back.jsonl"))
    for record in records:
        record.pop("id", None)
    expected = read_jsonl(Path("all.jsonl"))
    assert len(records) == len(expected)
    assert [record for record in expected if record not in records] == []


@pytest.mark.parametrize("name", ["x.csv", "x.tsv", "x.ctm"])
def test_event_lists_round_trip(cli, clips, name):
    result = assert_cli_success(cli("convert", "all.jsonl", "--out", name))
    assert "2 without events" in result.stderr
    mono, stereo = read_clip_list(Path(name))
    assert (mono.audio.resolve(), stereo.audio.resolve()) == (clips[0].audio, clips[2].audio)
    assert [(span.start, span.end, span.type) for span in mono.spans] == [(3.0, 3.5, "um")]
    expected = [replace(span, speaker=None) if name == "x.ctm" else span for span in SPANS]
    assert list(stereo.spans) == expected


@pytest.mark.parametrize("format_name", ["eaf", "textgrid", "exb"])
def test_annotation_formats_round_trip(cli, clips, format_name):
    fpdetect.write_manifest(clips[:3], "three.jsonl")
    assert_cli_success(cli("convert", "three.jsonl", "--format", format_name))
    mono, stereo = fpdetect.prepare(["ana", "bo"]).clips
    assert [(span.start, span.type, span.speaker) for span in mono.spans] == [(3.0, "um", "Ana B")]
    assert mono.ignore == ((0.0, 2.0), (4.0, 4.5))
    assert [word.text for word in mono.words] == ["čaj"]
    actual = [replace(span, fields=None) for span in stereo.spans]
    assert actual == [replace(span, score=None) for span in SPANS]
    assert stereo.turns == clips[2].turns


def test_every_tier_is_copied_between_annotation_formats(cli, tmp_path):
    write_rich_eaf(tmp_path / "a.eaf")
    result = assert_cli_success(cli("convert", "a.eaf", "--format", "textgrid"))
    assert "1 annotations of 'pending' have no times" in result.stderr
    tiers = {tier.name: tier for tier in read_document(tmp_path / "a.TextGrid").tiers}
    assert list(tiers) == ["utterance", "timed", "included", "parts", "gloss", "pending"]
    assert tiers["parts"].annotations == [(0.5, 1.5, "so"), (1.5, 2.5, "yes")]
    assert not any(tier.role for tier in tiers.values())
    assert_cli_success(cli("convert", "a.eaf", "--tier", "included", "--out", "b.eaf"))
    assert read_document(tmp_path / "b.eaf").tiers[0].annotations == [(0.6, 0.9, "filled_pause")]


def test_predictions_stay_marked_and_labels_do_not_become_predictions(cli, clips):
    fpdetect.write_manifest(clips[:2], "labels.jsonl")
    assert_cli_success(cli("convert", "labels.jsonl", "--out", "labels.eaf"))
    assert read_document(Path("labels.eaf")).tiers[0].role == "events"
    fpdetect.write_manifest(clips[2:3], "scored.jsonl")
    assert_cli_success(cli("convert", "scored.jsonl", "--out", "a.eaf"))
    assert_cli_success(cli("convert", "a.eaf", "--tier", "filled_pause", "--out", "a.exb"))
    assert read_document(Path("a.exb")).tiers[0].is_prediction


def test_convert_replaces_neither_an_input_nor_an_earlier_result(cli, clips, tmp_path):
    assert_cli_error(cli("convert", "all.jsonl", "--out", "all.jsonl", "--overwrite"), "an input")
    write_rich_eaf(tmp_path / "a.eaf")
    assert_cli_error(cli("convert", "a.eaf", "--format", "eaf", "--overwrite"), "an input")
    command = ("convert", "all.jsonl", "--format", "kaldi", "--out", "data")
    assert_cli_success(cli(*command))
    assert_cli_error(cli(*command), "wav.scp", "--overwrite")
    assert_cli_success(cli(*command, "--overwrite"))
    assert_cli_error(cli("convert", "data", *command[2:], "--overwrite"), "an input")


def test_damaged_input_does_not_stop_the_others(clips, tmp_path):
    (tmp_path / "bad.jsonl").write_text("{")
    summary = fpdetect.convert([tmp_path / "bad.jsonl", tmp_path / "all.jsonl"], tmp_path / "x.csv")
    assert (summary.annotation_count, summary.output_paths) == (4, [tmp_path / "x.csv"])
    assert [str(error).split(":")[-2][-17:] for error in summary.errors] == ["bad.jsonl, line 1"]


@pytest.mark.parametrize("command", [("convert", "all.jsonl"), ("detect", "ana", *MODEL)])
def test_output_suffix_selects_the_format_or_is_refused(cli, clips, command):
    for name in ("x.srt", "x.xlsx"):
        assert_cli_error(cli(*command, "--out", name), name, "tsv (.tsv)", "eaf (.eaf)")
        assert not Path(name).exists()
    assert_cli_error(cli(*command, "--format", "csv", "--out", "x.jsonl"), "x.jsonl", "--format")
    assert_cli_success(cli(*command, "--out", "x.tsv"))
    with Path("x.tsv").open(encoding="utf-8", newline="") as file:
        assert "um" in [row["type"] for row in csv.DictReader(file, delimiter="\t")]


def test_table_shows_type_and_channel(cli, clips):
    rows = cli("convert", "all.jsonl", "--format", "table").stdout.splitlines()
    assert rows[1].split()[:6] == ["3.00", "3.50", "0.50", "-", "filled_pause", "um"]
    assert rows[3].endswith("(channel 2)")


def test_formula_stays_text_and_is_read_back(cli):
    write_jsonl("a.jsonl", [make_record("a.wav", (1, 2, "=1+1"))])
    assert_cli_success(cli("convert", "a.jsonl", "--out", "a.csv"))
    assert ",'=1+1," in Path("a.csv").read_text()
    assert read_clip_list(Path("a.csv"))[0].spans[0].label == "=1+1"


def test_csv_on_windows_standard_output_has_one_carriage_return(monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), newline="\r\n")
    monkeypatch.setattr(sys, "stdout", stream)
    tables.write_rows(stream, [["a", "b"]])
    stream.flush()
    assert stream.buffer.getvalue() == b"a,b\r\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b'{"audio": "a.wav", "words": 5}', '"words" must be a list'),
        ("a.jsonl", b'{"audio": "a.wav", "x": ' + b"[" * 500 + b"]" * 500 + b"}", "nested deeper"),
        ("a.jsonl", b'{"x": ' + b"[" * 100_000, "line 1"),
        ("a.jsonl", b"RIFF" + bytes(100_000), "not a JSON object"),
        ("a.jsonl.gz", gzip.compress(b'{"audio": "a.wav"}\n')[:-10], "a.jsonl.gz"),
        ("a.csv", b"file,start,end\na.wav,1,2\n", "no 'audio'"),
        ("a.csv", b"audio,start,end\na.wav,1,x\n", "data row 1"),
        ("a.csv", "audio,start,end\nČ.wav,1,2\n".encode("cp1250"), "--encoding"),
        ("a.csv", b"audio,start,end\na.wav,1,2\nTotal,1,2\n", "'Total'"),
        ("a.csv", b"PK\3\4\xff", "workbook"),
        ("a.txt", b"1\t2\tuh\n\t4\tum\n", "line 2"),
        ("a.ctm", b";; comment\na 1 0.5 uh\n", "line 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_input_is_refused(cli, name, content, message):
    Path(name).write_bytes(content)
    assert_cli_error(cli("convert", name), name, message)


def test_control_character_in_xml_is_refused(cli):
    write_jsonl("a.jsonl", [make_record("a.wav", (1, 2, "a\x01b"))])
    assert_cli_error(cli("convert", "a.jsonl", "--out", "a.eaf"), "a.eaf", "XML forbids")


def test_record_with_many_spans_round_trips(tmp_path):
    clip = Clip(tmp_path / "a.wav", tuple(Span(index, index + 0.5) for index in range(10_001)))
    clip = replace(clip, ignore=((0.5, 1.0),), fields={"speaker": "Ana"})
    fpdetect.write_manifest([clip], tmp_path / "a.jsonl")
    assert fpdetect.read_manifest(tmp_path / "a.jsonl") == [clip]


def test_rttm_gives_turns_by_recording(tmp_path):
    (tmp_path / "a.rttm").write_text(
        "SPKR-INFO a 1 <NA> <NA> <NA> unknown Bo <NA> <NA>\n"
        "SPEAKER a 1 2.0 0.1 <NA> <NA> Bo <NA> <NA>\n"
        "SPEAKER\ta\t1\t0.5\t1\t<NA>\t<NA>\tAna\t<NA>\n"
    )
    assert read_rttm(tmp_path / "a.rttm") == {"a": [(0.5, 1.5, "Ana"), (2.0, 2.1, "Bo")]}
