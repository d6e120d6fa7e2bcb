"""Finding the recording of an annotation file or of a manifest record."""

import unicodedata
from pathlib import Path

import pytest

import fpdetect
from fpdetect import FpdetectError
from fpdetect.corpus import audio_tree
from fpdetect.corpus.recordings import AudioLocator
from fpdetect.formats.document import Document, Medium
from tests.support import make_record, write_jsonl


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()


@pytest.mark.parametrize(
    ("annotation", "recordings"),
    [
        ("grids/ana/talk.TextGrid", ["ana/talk.flac", "bo/talk.flac"]),
        ("grids/ana/day1/talk.TextGrid", ["2019/ana/day1/talk.flac", "2019/bo/day1/talk.flac"]),
        ("study/ana/textgrids/talk.TextGrid", ["ana/wav/talk.wav", "bo/wav/talk.wav"]),
        ("study/talk.TextGrid", ["talk.flac", "talk.mp3"]),
        ("textgrids/talk.TextGrid", ["2019/talk.flac"]),
        ("study/ana_01.TextGrid", ["ana/ana_01.flac"]),
    ],
)
def test_audio_dir_finds_the_matching_directory(tmp_path, annotation, recordings):
    create_files(tmp_path / "audio", *recordings)
    located = AudioLocator(tmp_path / "audio").require(tmp_path / annotation, Document([]))
    assert located.path == tmp_path / "audio" / recordings[0]


@pytest.mark.parametrize(
    ("annotation", "recordings", "message"),
    [
        ("ana/talk.TextGrid", ["bo/talk.flac"], "another directory"),
        ("ana/day1/talk.TextGrid", ["bo/day1/talk.flac"], "another directory"),
        ("ana/textgrids/talk.TextGrid", ["bo/talk.flac", "ana/other.flac"], "another directory"),
        ("grids/talk.TextGrid", ["ana/talk.flac", "bo/talk.flac"], "both"),
    ],
)
def test_audio_dir_refuses_a_namesake(tmp_path, annotation, recordings, message):
    create_files(tmp_path / "audio", *recordings)
    with pytest.raises(FpdetectError, match=message):
        AudioLocator(tmp_path / "audio").locate(tmp_path / annotation, Document([]))


def test_lookup_among_namesakes_compares_one_candidate(tmp_path, monkeypatch):
    create_files(tmp_path / "audio", *(f"s{index}/talk.wav" for index in range(50)))
    candidate_counts = []

    def count_candidates(candidates, *_):
        candidate_counts.append(len(candidates))
        return candidates[0]

    monkeypatch.setattr(audio_tree, "_choose_one", count_candidates)
    locator = AudioLocator(tmp_path / "audio")
    for index in range(50):
        located = locator.require(tmp_path / f"s{index}" / "talk.eaf", Document([]))
        assert located.path.parent.name == f"s{index}"
    assert candidate_counts == [1] * 50


def test_missing_video_is_not_an_error_but_missing_microphone_is(tmp_path):
    create_files(tmp_path, "a.wav")
    media = [Medium(("a.wav",)), Medium(("camera.mp4",), is_video=True), Medium(("a.mp3",))]
    (located,) = AudioLocator().require_all(tmp_path / "a.eaf", Document([], media))
    assert located.path == tmp_path / "a.wav"
    with pytest.raises(FpdetectError, match=r"b\.wav is missing"):
        AudioLocator().require_all(tmp_path / "a.eaf", Document([], [*media, Medium(("b.wav",))]))


@pytest.mark.parametrize(
    ("on_disk", "spelling"),
    [
        (unicodedata.normalize("NFD", "čaj/é.flac"), "čaj/é.flac"),
        ("čaj/é.flac", unicodedata.normalize("NFD", "čaj/é.flac")),
        ("audio/a.flac", "audio\\a.flac"),
        ("my audio/a\xa0b.flac", "my\xa0audio/a b.flac"),
    ],
)
def test_spellings_of_a_file_name(tmp_path, on_disk, spelling):
    create_files(tmp_path, on_disk)
    (clip,) = fpdetect.read_manifest(write_jsonl(tmp_path / "a.jsonl", [make_record(spelling)]))
    located = AudioLocator().require(tmp_path / "x.eaf", Document([], [Medium((spelling,))]))
    assert clip.audio.samefile(tmp_path / on_disk)
    assert Path(located.path).samefile(tmp_path / on_disk)
