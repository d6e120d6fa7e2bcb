"""Reading annotation files, and writing new ones."""

import os
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from fpdetect import FpdetectError, formats
from fpdetect.formats.document import Annotation, Recording, Tier, read_document
from fpdetect.formats.event_text import format_event_text, parse_event_text
from tests.formats.builders import (
    EVENTS,
    MODEL,
    SPARSE_EXB,
    format_short_textgrid,
    read_with_praat,
    write_rich_eaf,
)
from tests.support import (
    assert_cli_error,
    assert_cli_success,
    assert_spans_close,
    make_record,
    read_jsonl,
    write_jsonl,
    write_multichannel_recording,
    write_recording,
)

TEXTS = (
    st.text("ab \"'<&>=!čə語😀", min_size=1).map(lambda text: " ".join(text.split())).filter(bool)
)


def write_annotations(path, annotations):
    module = formats.get_format_module(formats.get_annotation_format(path))
    recording = Recording(path.with_suffix(".wav"), 40.0)
    path.write_bytes(module.create(path, recording, [Tier("t", annotations)]))
    return path


@pytest.mark.parametrize("suffix", [".eaf", ".TextGrid", ".exb", ".txt"])
@settings(max_examples=30)
@given(items=st.lists(st.tuples(st.integers(0, 5000), st.integers(1, 900), TEXTS), max_size=6))
def test_annotations_round_trip(suffix, items, tmp_path_factory):
    annotations = []
    end = 0
    for gap, length, text in items:
        start = end + gap
        end = start + length
        annotations.append(Annotation(start / 1000, end / 1000, text))
    path = write_annotations(tmp_path_factory.getbasetemp() / f"round-trip{suffix}", annotations)
    document = read_document(path)
    assert document.tiers[0].annotations == annotations
    assert document.tiers[0].role is None


@given(
    label=st.sampled_from(["filled_pause", "laughter", "a:b", "e:"]),
    span_type=st.sampled_from([None, "uh", "e:m"]),
    channel=st.none() | st.integers(1, 64),
)
def test_event_text_round_trip(label, span_type, channel):
    text = format_event_text(label, span_type, channel)
    assert parse_event_text(text, Tier("t", [], role="events")) == (label, span_type, channel)


def test_colon_in_manual_label_is_not_a_type():
    assert parse_event_text("e:m", Tier("t", [])) == ("e:m", None, None)


@pytest.mark.parametrize("format_name", formats.ANNOTATION_FORMATS)
def test_detections_are_read_back_with_their_types(cli, tmp_path, format_name):
    for directory in ("a", "b č"):
        write_recording(tmp_path / "in" / directory / "talk 1.flac", EVENTS)
    assert_cli_success(cli("detect", "in", "--format", format_name, "--out", "out", *MODEL))
    records = read_jsonl(assert_cli_success(cli("prepare", "out", "--audio-dir", "in")).stdout)
    assert [Path(record["audio"]).parent.name for record in records] == ["a", "b č"]
    assert_spans_close(records[0]["spans"], [event[:2] for event in EVENTS])
    kinds = [(span["label"], span["type"]) for span in records[0]["spans"]]
    assert kinds == [("filled_pause", "uh"), ("filled_pause", "um")]
    path = next((tmp_path / "out" / "a").iterdir())
    assert read_document(path).tiers[0].is_prediction
    path.write_text("corrected")
    result = cli("detect", "in/a", "--format", format_name, "--out", "out/a", *MODEL)
    assert_cli_error(result, path.name, "--overwrite")
    assert path.read_text() == "corrected"


@pytest.mark.parametrize("name", ["a.eaf", "a.TextGrid", "a.exb", "a.txt"])
def test_simultaneous_events_keep_their_channels(cli, name):
    write_multichannel_recording("a.wav", [[(1.0, 1.4, "uh")], [(1.0, 1.4, "um")]])
    assert_cli_success(cli("detect", "a.wav", "--channel", "each", "--out", name, *MODEL))
    (record,) = read_jsonl(assert_cli_success(cli("prepare", name)).stdout)
    assert sorted((span["channel"], span["type"]) for span in record["spans"]) == [
        (1, "uh"),
        (2, "um"),
    ]


def test_time_outside_detected_range_is_ignored(cli):
    write_recording("a.wav", EVENTS)
    write_jsonl("a.jsonl", [make_record("a.wav", start=2.0, end=5.0)])
    assert_cli_success(cli("detect", "a.jsonl", "--out", "a.TextGrid", *MODEL))
    (record,) = read_jsonl(cli("prepare", "a.TextGrid").stdout)
    assert record["ignore"] == [[0, 2], [5, 6]]
    assert_spans_close(record["spans"], [(3.0, 3.5)])


@pytest.mark.dev
def test_other_parsers_read_new_files(cli):
    import pympi
    from praatio import textgrid

    write_recording("a.wav", EVENTS)
    for name in ("a.eaf", "a.TextGrid"):
        assert_cli_success(cli("detect", "a.wav", "--out", name, *MODEL))
    texts = ["filled_pause:uh", "filled_pause:um"]
    annotations = pympi.Eaf("a.eaf").get_annotation_data_for_tier("filled_pause")
    assert [annotation[2] for annotation in annotations] == texts
    tier = textgrid.openTextgrid("a.TextGrid", False).getTier("filled_pause")
    assert [entry.label for entry in tier.entries] == texts
    assert len(pympi.TextGrid("a.TextGrid").get_tier("filled_pause").intervals) == 5


@pytest.mark.phonetics
def test_prediction_tier_is_recognized_after_praat_saves_it(cli, tmp_path):
    import parselmouth

    write_recording("a.wav", EVENTS)
    assert_cli_success(cli("detect", "a.wav", "--format", "textgrid", *MODEL))
    assert len(read_with_praat("a.TextGrid")["filled_pause"]) == 2
    parselmouth.read("a.TextGrid").save_as_text_file("a.TextGrid")
    assert read_document(tmp_path / "a.TextGrid").tiers[0].is_prediction


def test_links_are_spelled_as_each_tool_resolves_them(cli):
    write_recording("č a%20#.wav", EVENTS)
    for name in ("a.eaf", "a.exb"):
        assert_cli_success(cli("detect", "č a%20#.wav", "--out", name, *MODEL))
        assert read_jsonl(cli("prepare", name).stdout)[0]["duration"] == 6
    root = etree.parse("a.eaf").getroot()
    assert root.get("VERSION") == "3.0"
    assert root.find(".//MEDIA_DESCRIPTOR").get("MEDIA_URL").endswith("/č a%20#.wav")
    assert etree.parse("a.exb").find(".//referenced-file").get("url") == "%C4%8D%20a%2520%23.wav"


@pytest.mark.posix
@pytest.mark.parametrize("format_name", ["eaf", "exb"])
def test_link_to_latin1_file_name(tmp_path, format_name):
    from fpdetect.corpus.recordings import AudioLocator

    recording = tmp_path / os.fsdecode(b"caf\xe9.wav")
    try:
        recording.touch()
    except OSError:  # macOS has no such names; the link must still be valid XML.
        recording = tmp_path / "caf\x01.wav"
        recording.touch()
    path = tmp_path / f"a.{format_name}"
    path.write_bytes(formats.load_writer(format_name)(path, Recording(recording, 1.0), []))
    assert AudioLocator().require(path, read_document(path)).path == recording


def test_annotations_without_their_own_times_are_marked(tmp_path):
    tiers = {tier.name: tier for tier in read_document(write_rich_eaf(tmp_path / "a.eaf")).tiers}
    assert tiers["timed"].annotations == [(0.5, 1.5, "so"), (1.5, 2.5, "yes")]
    assert tiers["timed"].unaligned == tiers["parts"].unaligned == {0: (0.5, 2.5), 1: (0.5, 2.5)}
    assert tiers["gloss"].unaligned == {0: (0.5, 2.5)}
    assert tiers["gloss"].speaker == "Ana"
    assert tiers["utterance"].unaligned == tiers["included"].unaligned == {}
    assert (tiers["pending"].annotations, tiers["pending"].untimed) == ([], 1)
    (tmp_path / "a.exb").write_text(SPARSE_EXB)
    (tier,) = read_document(tmp_path / "a.exb").tiers
    assert (tier.unaligned, tier.untimed) == ({0: (0.5, 2.5), 1: (0.5, 2.5)}, 1)


def test_large_eaf_is_read_in_chunks(tmp_path):
    annotations = [Annotation(index, index + 0.5, "uh") for index in range(5000)]
    path = write_annotations(tmp_path / "a.eaf", annotations)
    tracemalloc.start()
    document = read_document(path)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert document.tiers[0].annotations == annotations
    assert peak_bytes < 900 * len(annotations)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_textgrid_encodings(tmp_path, encoding):
    path = tmp_path / "a.TextGrid"
    path.write_bytes(format_short_textgrid(start=2, text="šé").encode(encoding))
    document = read_document(path)
    assert document.tiers[0].annotations == [(2, 2.5, "šé")]
    assert (document.start, document.end) == document.tiers[0].domain == (2, 6)


def test_legacy_encoding_of_labels_is_not_guessed(cli, tmp_path):
    (tmp_path / "a.txt").write_bytes("1\t2\tČ\n".encode("cp1250"))
    assert_cli_error(cli("prepare", "a.txt"), "a.txt", "line 1", "--encoding")
    assert_cli_error(cli("prepare", "a.txt", "--encoding", "nope"), "a.txt", "unknown encoding")
    assert read_document(tmp_path / "a.txt", "cp1250").tiers[0].annotations == [(1, 2, "Č")]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('"1.5"\t"2"\t"a ""b"""\r\n', (1.5, 2, 'a "b"')),
        ("1,5\tuh\n", (1.5, 1.5, "uh")),
        ("start,end,label\n1.5,2,uh\n", (1.5, 2, "uh")),
        ("1\t2\tuh\n\\\t100\t200\n", (1, 2, "uh")),
    ],
)
def test_audacity_variants(tmp_path, content, expected):
    (tmp_path / "a.txt").write_text(content)
    assert read_document(tmp_path / "a.txt").tiers[0].annotations == [expected]


def test_entities_are_not_expanded(cli, tmp_path):
    (tmp_path / "secret").write_text("hidden text")
    path = write_annotations(tmp_path / "a.eaf", [Annotation(1, 2, "uh")])
    declaration, body = path.read_text().split("\n", 1)
    doctype = f'<!DOCTYPE x [<!ENTITY e SYSTEM "{(tmp_path / "secret").as_uri()}">]>'
    path.write_text(declaration + doctype + body.replace(">uh<", ">&e;<"))
    result = cli("prepare", path)
    assert_cli_error(result, "a.eaf", "entity")
    assert "hidden text" not in result.stdout + result.stderr


@pytest.mark.parametrize("name", ["a.eaf", "a.exb", "a.TextGrid"])
def test_truncated_file_error_names_the_line(cli, tmp_path, name):
    path = write_annotations(tmp_path / name, [Annotation(1, 2, "uh")])
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 2])
    assert_cli_error(cli("prepare", name), name, ", line ")


def test_file_over_size_limit_is_refused(tmp_path, monkeypatch):
    path = write_annotations(tmp_path / "a.eaf", [])
    monkeypatch.setattr("fpdetect.formats.text.MAX_FILE_BYTES", 100)
    with pytest.raises(FpdetectError, match="limit"):
        read_document(path)
