"""`split`: proportions, leaks between sets, and its output files."""

import errno
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fpdetect
from fpdetect import Clip, Span
from fpdetect.corpus import splits
from tests.support import assert_cli_error, assert_cli_success, make_record, read_jsonl, write_jsonl

SET_NAMES = ("train", "dev", "test")


def make_clip(audio, duration=10.0, **fields):
    return Clip(Path(audio), (Span(0, 1),), duration, fields=fields)


def write_corpus(count=20):
    records = [make_record(f"{n}.wav", (0, 1), duration=10, speaker=f"s{n}") for n in range(count)]
    return write_jsonl("all.jsonl", records)


def read_sets():
    return [Path(f"{name}.jsonl").read_text() for name in SET_NAMES]


@given(st.lists(st.lists(st.integers(0, 40), max_size=2), max_size=30), st.integers(0, 9))
def test_no_speaker_is_in_two_sets(speakers, seed):
    clips = [
        Clip(Path(f"{index}.wav"), tuple(Span(0, 1, speaker=str(name)) for name in names), 5.0)
        for index, names in enumerate([[], [], [], *speakers])
    ]
    result = fpdetect.split(clips, seed=seed)
    speaker_sets = [
        {span.speaker for clip in subset for span in clip.spans} for subset in result.sets.values()
    ]
    assert sum(map(len, speaker_sets)) == len(set().union(*speaker_sets))
    assert all(result.sets.values())
    assigned = [clip.audio for subset in result.sets.values() for clip in subset]
    assert sorted(assigned) == sorted(clip.audio for clip in clips)
    assert result == fpdetect.split(clips, seed=seed)


@pytest.mark.parametrize("shares", [(80, 10, 10), (0.5, 0.2, 0.3), (3, 1, 0)])
def test_sets_have_the_requested_shares_of_the_duration(shares):
    clips = [make_clip(f"{n}.wav", 10.0 + 7 * (n % 9), speaker=n // 2) for n in range(200)]
    sets = fpdetect.split(clips, shares).sets
    durations = [sum(clip.duration for clip in sets[name]) for name in SET_NAMES]
    expected = [share / sum(shares) for share in shares]
    assert [duration / sum(durations) for duration in durations] == pytest.approx(
        expected, abs=0.01
    )


@pytest.mark.parametrize(
    "linked",
    [
        [make_clip("a.wav", speaker="Ana"), make_clip("b.wav", speaker="ana ")],
        [make_clip("a.wav", speaker="\u0160ime"), make_clip("b.wav", speaker="S\u030cime")],
        [make_clip("a.wav", speaker_id=7), make_clip("b.wav", speaker_id="7")],
        [make_clip("a.wav", participants=["Ana", "Bo"]), make_clip("b.wav", speaker="Bo")],
        [make_clip("a.wav"), make_clip("a.mp3")],
        [make_clip("1/clip.wav", drawn_from="a.wav"), make_clip("2/clip.wav", drawn_from="a.wav")],
        [make_clip("clip.wav", drawn_from="a.wav"), make_clip("corpus/a.wav")],
    ],
)
def test_linked_clips_stay_together(linked):
    others = [make_clip("x/other.wav"), make_clip("y/other.wav")]
    sets = fpdetect.split([*linked, *others], (1, 1, 1)).sets
    assert linked in sets.values()
    assert sorted(map(len, sets.values())) == [1, 1, 2]


def test_split_says_when_it_knows_no_speakers(cli):
    write_jsonl("all.jsonl", [make_record(f"{name}.wav") for name in "abc"])
    assert "3 of 3 clips name no speaker" in assert_cli_success(cli("split", "all.jsonl")).stderr


def test_interviewer_links_every_clip_unless_shared(cli):
    records = [make_record(f"{n}.wav", participants=["Host", f"s{n // 2}"]) for n in range(6)]
    write_jsonl("all.jsonl", records)
    assert_cli_error(cli("split", "all.jsonl"), "'host' is in 6 of 6", "--shared-speaker")
    assert_cli_success(cli("split", "all.jsonl", "--shared-speaker", "Host"))
    for text in read_sets():
        assert len({record["participants"][1] for record in read_jsonl(text)}) == 1


def test_invalid_shares_are_refused(cli):
    assert_cli_error(cli("split", write_corpus(), "--shares", 0, 0, 0), "--shares", "(0.0, 0.0")


def test_second_split_needs_overwrite(cli):
    assert_cli_success(cli("split", write_corpus()))
    original = read_sets()
    assert [len(read_jsonl(text)) for text in original] == [16, 2, 2]
    assert_cli_error(cli("split", "all.jsonl", "--seed", 1), "train.jsonl", "--overwrite")
    assert read_sets() == original
    assert_cli_success(cli("split", "all.jsonl", "--seed", 1, "--overwrite"))
    assert read_sets() != original


def test_split_never_replaces_its_input(cli):
    assert_cli_success(cli("split", write_corpus()))
    original = read_sets()
    assert_cli_error(cli("split", "train.jsonl", "--overwrite"), "also an input")
    assert read_sets() == original


def test_full_disk_leaves_the_old_sets(cli, monkeypatch):
    assert_cli_success(cli("split", write_corpus()))
    original = read_sets()
    dump_manifest = splits.manifest.dump_manifest

    def dump_until_full(clips, *args):
        if len(clips) < 16:
            raise OSError(errno.ENOSPC, "No space left on device")
        dump_manifest(clips, *args)

    monkeypatch.setattr(splits.manifest, "dump_manifest", dump_until_full)
    assert_cli_error(cli("split", "all.jsonl", "--seed", 1, "--overwrite"), "No space left")
    assert read_sets() == original
    assert len(list(Path().iterdir())) == 4


def test_held_out_clips_are_the_dev_and_test_recordings(cli):
    assert splits.read_held_out_clips(write_corpus()) == []
    assert_cli_success(cli("split", "all.jsonl"))
    expected = [Clip(record["audio"]) for text in read_sets()[1:] for record in read_jsonl(text)]
    assert splits.read_held_out_clips("train.jsonl") == expected


def test_split_table_is_followed_and_leaks_are_named(cli):
    speakers = {"a": "Ana", "b": "ana", "c": "Bo"}
    write_jsonl("all.jsonl", [make_record(f"{k}.wav", speaker=v) for k, v in speakers.items()])
    Path("t.csv").write_text("file,split\na.wav,Train\nb,TEST\n")
    result = assert_cli_success(cli("split", "all.jsonl", "--table", "t.csv"))
    assert "Ana (train, test)" in result.stderr
    assert "left out: c.wav" in result.stderr
    assert [record["audio"] for record in read_jsonl(Path("test.jsonl"))] == ["b.wav"]
