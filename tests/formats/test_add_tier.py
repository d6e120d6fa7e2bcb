"""`detect --add-tier`: everything else in the file is kept."""

import os
import threading
from pathlib import Path

import pytest

import fpdetect
from fpdetect.formats import tier_editing
from fpdetect.formats.document import Annotation, Tier, read_document
from fpdetect.utils.files import lock_file
from tests.formats.builders import (
    EVENTS,
    MODEL,
    SPARSE_EXB,
    format_short_textgrid,
    is_subsequence,
    list_elements,
    list_slot_times,
    read_with_praat,
    write_linking_eaf,
    write_rich_eaf,
)
from tests.support import (
    TYPED_TONE_MODEL,
    assert_cli_error,
    assert_cli_success,
    assert_spans_close,
    read_jsonl,
    write_recording,
)

CHRONOLOGICAL = """"Praat chronological TextGrid text file"
0 6 ! Time domain.
2
"IntervalTier" "words" 0 6
"TextTier" "bell" 0 6
1 0 0.5 "so"
2 0.25 "ding"
1 0.5 6 "" """
TEXTGRIDS = {
    "comment": format_short_textgrid(suffix=" last interval\n"),
    "marked comment": format_short_textgrid(suffix=' ! a "quoted" 1'),
    "no newline": format_short_textgrid(suffix=""),
    "crlf": format_short_textgrid().replace("\n", "\r\n"),
    "points": '"ooTextFile"\n"TextGrid"\n0 6 <exists>\n2\n"IntervalTier" "words" 0 6 2 '
    '0 0.5 "so" 0.5 6 "" "TextTier" "bell" 0 6 0 points coming',
    "chronological": CHRONOLOGICAL,
}


@pytest.fixture(autouse=True)
def recording(tmp_path):
    return write_recording(tmp_path / "a.wav", EVENTS)


def add_and_replace_tier(cli, path):
    """Add a tier, check that the others are kept, and that only `--replace` adds it again."""
    original = read_document(path)
    assert_cli_success(cli("detect", path, "--add-tier", "nový", *MODEL))
    edited = read_document(path)
    assert edited.tiers[:-1] == original.tiers
    assert edited.tiers[-1].is_prediction
    assert not any(tier.role for tier in edited.tiers[:-1])
    assert_spans_close(edited.tiers[-1].annotations, [event[:2] for event in EVENTS])
    data = path.read_bytes()
    assert_cli_error(cli("detect", path, "--add-tier", "nový", *MODEL), "nový", "--replace")
    assert path.read_bytes() == data
    assert_cli_success(cli("detect", path, "--add-tier", "nový", "--replace", *MODEL))
    assert read_document(path) == edited


@pytest.mark.parametrize("name", ["a.eaf", "a.exb"])
def test_every_xml_element_is_kept(cli, tmp_path, name):
    write_rich_eaf(tmp_path / "a.eaf")
    (tmp_path / "a.exb").write_text(SPARSE_EXB)
    elements = list_elements(name)
    add_and_replace_tier(cli, tmp_path / name)
    assert is_subsequence(elements, list_elements(name))


def test_new_slots_precede_the_first_later_aligned_slot(tmp_path):
    path = write_rich_eaf(tmp_path / "a.eaf")
    annotations = [Annotation(0.1, 0.6, "a"), Annotation(1.0, 3.0, "b")]
    path.write_bytes(
        tier_editing.add_tiers(path, [Tier("t", annotations, role="predictions")], False)
    )
    expected = ["100", "500", "600", "600", "900", None, "1000", "2500", None, None, "3000"]
    assert list_slot_times(path) == expected


@pytest.mark.parametrize("form", TEXTGRIDS)
def test_textgrid_text_is_kept(cli, tmp_path, form):
    path = tmp_path / "a.TextGrid"
    path.write_bytes(TEXTGRIDS[form].encode())
    add_and_replace_tier(cli, path)
    original_lines = [line for line in TEXTGRIDS[form].splitlines() if not line.isdigit()]
    assert is_subsequence(original_lines, path.read_text("utf-8").splitlines())


@pytest.mark.phonetics
@pytest.mark.parametrize("form", [*TEXTGRIDS, "text", "short text", "binary", "chronological text"])
def test_praat_opens_the_edited_textgrid(tmp_path, form):
    import parselmouth

    path = tmp_path / "a.TextGrid"
    path.write_bytes(TEXTGRIDS.get(form, format_short_textgrid(text="čəː 😀")).encode())
    if form not in TEXTGRIDS:
        parselmouth.praat.call(parselmouth.read(str(path)), f"Save as {form} file", str(path))
    expected = read_with_praat(path)
    for name, text, replace in [("nový", "a", False), ("b", "b", False), ("nový", 'č"', True)]:
        tier = Tier(name, [Annotation(1, 2, text)], role="predictions")
        path.write_bytes(tier_editing.add_tiers(path, [tier], replace))
        expected[name] = [(1, 2, text)]
        assert read_with_praat(path) == expected


@pytest.mark.parametrize("encoding", ["cp1250", "utf-16-le", "utf-8-sig"])
def test_textgrid_keeps_its_encoding(tmp_path, encoding):
    path = tmp_path / "a.TextGrid"
    path.write_bytes(format_short_textgrid(text="č").encode(encoding))
    data = tier_editing.add_tiers(path, [Tier("đ", [])], False, "cp1250")
    assert data[:10] == path.read_bytes()[:10]
    assert '"č"' in data.decode(encoding) and '"đ"' in data.decode(encoding)


def test_result_that_fails_verification_is_not_written(cli, tmp_path, monkeypatch):
    path = write_rich_eaf(tmp_path / "a.eaf")
    data = path.read_bytes()
    monkeypatch.setattr("fpdetect.formats.eaf.add_tiers", lambda *_: data.replace(b"INTJ", b""))
    assert_cli_error(cli("detect", path, "--add-tier", "new", *MODEL), "'gloss' would change")
    assert path.read_bytes() == data


def test_edit_waits_for_lock_and_keeps_concurrent_tier(tmp_path, monkeypatch):
    path = write_rich_eaf(tmp_path / "a.eaf")
    is_waiting = threading.Event()

    def signal_and_lock(target):
        is_waiting.set()
        return lock_file(target)

    monkeypatch.setattr("fpdetect.batch.annotation_outputs.lock_file", signal_and_lock)
    options = {"model": TYPED_TONE_MODEL, "jobs": 1}
    thread = threading.Thread(target=fpdetect.add_tier, args=(path, "second"), kwargs=options)
    with lock_file(path):
        thread.start()
        assert is_waiting.wait(120)
        path.write_bytes(tier_editing.add_tiers(path, [Tier("first", [])], False))
    thread.join()
    assert [tier.name for tier in read_document(path).tiers[-2:]] == ["first", "second"]


@pytest.mark.posix
def test_permissions_and_owner_are_kept(cli, tmp_path):
    path = write_rich_eaf(tmp_path / "a.eaf")
    path.chmod(0o640)
    owner = (1234, 4321) if os.getuid() == 0 else (os.getuid(), max([os.getgid(), *os.getgroups()]))
    os.chown(path, *owner)
    assert_cli_success(cli("detect", path, "--add-tier", "new", *MODEL))
    status = path.stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (*owner, 0o640)


def test_events_outside_time_domain_are_counted(cli, tmp_path):
    (tmp_path / "a.TextGrid").write_text(format_short_textgrid(start=2))
    result = assert_cli_success(cli("detect", "a.TextGrid", "--add-tier", "new", *MODEL))
    assert "1 of 2 events lie outside" in result.stderr
    assert "1 event in" in result.stderr
    assert len(read_document(tmp_path / "a.TextGrid").tiers[1].annotations) == 1


def test_added_tier_changes_neither_labels_nor_annotated_time(cli, tmp_path):
    (tmp_path / "a.TextGrid").write_text(format_short_textgrid(text="filled_pause"))
    commands = [("prepare", "a.TextGrid"), ("prepare", "a.TextGrid", "--label", "filled_pause")]
    expected = [assert_cli_success(cli(*command)).stdout for command in commands]
    assert_cli_success(cli("detect", "a.TextGrid", "--add-tier", "new", *MODEL))
    assert [cli(*command).stdout for command in commands] == expected


def test_time_origin_applies_in_both_directions(cli, tmp_path):
    path = write_linking_eaf(tmp_path / "a.eaf", 'MEDIA_URL="a.wav" TIME_ORIGIN="500"')
    data = path.read_bytes()
    assert_cli_success(cli("detect", path, "--add-tier", "new", "--out", "b.eaf", *MODEL))
    assert path.read_bytes() == data
    assert_spans_close(read_document(Path("b.eaf")).tiers[1].annotations, [(0.5, 0.9), (2.5, 3.0)])
    (record,) = read_jsonl(cli("prepare", "b.eaf", "--tier", "new").stdout)
    assert_spans_close(record["spans"], [event[:2] for event in EVENTS])


def test_every_linked_recording_is_analyzed(cli, tmp_path):
    write_recording("b.wav", [(5.0, 5.4, "um")], seed=1)
    links = ['MEDIA_URL="a.wav"', 'MEDIA_URL="b.wav" TIME_ORIGIN="500"']
    path = write_linking_eaf(tmp_path / "talk.eaf", *links)
    assert_cli_success(cli("detect", path, "--add-tier", "new", *MODEL))
    annotations = read_document(path).tiers[1].annotations
    assert_spans_close(annotations, [(1.0, 1.4), (3.0, 3.5), (4.5, 4.9)])
    assert annotations[2].text == "filled_pause:um:ch2"
    Path("b.wav").unlink()
    assert_cli_error(cli("detect", path, "--add-tier", "other", *MODEL), "b.wav is missing")


def test_copy_keeps_the_format_and_replaces_no_file(cli, tmp_path):
    for name in ("a.eaf", "b.eaf"):
        write_rich_eaf(tmp_path / name)
    result = cli("detect", "a.eaf", "--add-tier", "new", "--out", "b.eaf", *MODEL)
    assert_cli_error(result, "b.eaf", "--overwrite")
    result = cli("detect", "a.eaf", "--add-tier", "new", "--out", "b.TextGrid", *MODEL)
    assert_cli_error(result, "b.TextGrid", "keeps the format")
