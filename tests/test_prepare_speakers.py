"""`prepare`: speakers, turns, words and metadata tables."""

import json
from pathlib import Path

import pytest

import fpdetect
from tests.annotation_files import write_eaf, write_textgrid
from tests.support import assert_cli_error, assert_cli_success, read_jsonl, write_recording

ANA_UTTERANCES = [(0, 3, "So we went to the library."), (9, 12, "It was [laughs] closed, I think")]
BO_UTTERANCES = [(4, 7, "Why did you go?")]
FILLERS = [(1, 1.3, "uh"), (5, 5.3, "um"), (10, 10.3, "uh")]


def prepare_record(cli, *args):
    (record,) = read_jsonl(assert_cli_success(cli("prepare", *args)).stdout)
    return record


def write_conversation(kind):
    write_recording("talk.wav", duration=12)
    if kind == "praat":
        tiers = {"Ana": ANA_UTTERANCES, "Bo": BO_UTTERANCES, "fp": FILLERS}
        return write_textgrid("talk.TextGrid", tiers, end=12)
    tiers = {"A": ANA_UTTERANCES, "B": BO_UTTERANCES, "fp": FILLERS}
    return write_eaf("talk.eaf", tiers, participants={"A": "Ana", "B": "Bo"})


@pytest.mark.parametrize("kind", ["praat", "elan"])
@pytest.mark.parametrize("option", ["--utterance-tier", "--speaker-tier", "--words-tier"])
def test_utterance_tiers_give_turns_and_words(cli, kind, option):
    record = prepare_record(cli, write_conversation(kind), "--tier", "fp", option, "*")
    assert list(record["speakers"]) == ["Ana", "Bo"]
    assert [turn["speaker"] for turn in record["turns"]] == ["Ana", "Bo", "Ana"]
    assert [span["speaker"] for span in record["spans"]] == ["Ana", "Bo", "Ana"]
    assert [word["speaker"] for word in record["words"]] == ["Ana"] * 6 + ["Bo"] * 4 + ["Ana"] * 5
    expected = {"start": 0.5, "end": 1.0, "text": "we", "speaker": "Ana", "interpolated": True}
    assert record["words"][1] == expected


@pytest.mark.parametrize("kind", ["praat", "elan"])
def test_one_stats_command_gives_rates_per_speaker(cli, kind):
    args = ("--tier", "fp", "--utterance-tier", "*", "--by", "speaker", "--json")
    result = assert_cli_success(cli("stats", write_conversation(kind), *args))
    rates = {
        row["speaker"]: (row["per_minute"], row["per_100_words"])
        for row in json.loads(result.stdout)
    }
    assert rates == {"Ana": pytest.approx((20, 200 / 11), abs=1e-3), "Bo": (20, 25)}


@pytest.mark.parametrize("names", [("ana", "bo"), ("Jan van Dijk", "speaker 2"), ("A.", "Dr. B")])
def test_speaker_tier_of_names_gives_turns_and_no_words(cli, names):
    turns = [(0, 4, names[0]), (4, 8, names[1])]
    write_textgrid("a.TextGrid", {"fp": FILLERS[:2], "turns": turns})
    record = prepare_record(cli, "a.TextGrid", "--speaker-tier", "turns")
    assert tuple(span["speaker"] for span in record["spans"]) == names
    assert "words" not in record


def test_word_tier_keeps_its_times_and_drops_pause_marks(cli):
    words = [(0, 1, "so"), (1, 2, "[0.3]"), (2, 3, ","), (3, 4, "yes")]
    write_textgrid("a.TextGrid", {"fp": [], "words": words})
    assert prepare_record(cli, "a.TextGrid", "--words-tier", "words")["words"] == [
        {"start": 0, "end": 1, "text": "so"},
        {"start": 3, "end": 4, "text": "yes"},
    ]


def test_only_tier_is_not_events_when_it_holds_the_words(cli):
    write_textgrid("a.TextGrid", {"Ana": ANA_UTTERANCES}, end=12)
    record = prepare_record(cli, "a.TextGrid", "--words-tier", "Ana")
    assert record["spans"] is None
    assert len(record["words"]) == 11


def test_participant_of_a_speech_tier_is_recorded(cli):
    write_eaf("a.eaf", {"text": ANA_UTTERANCES, "fp": FILLERS}, participants={"text": "Ana"})
    assert prepare_record(cli, "a.eaf", "--tier", "fp")["speaker"] == "Ana"
    record = prepare_record(cli, write_conversation("elan"), "--tier", "fp")
    assert record["participants"] == ["Ana", "Bo"]


def test_one_side_of_a_conversation_is_not_the_only_speaker(cli):
    write_recording("a.wav")
    write_eaf("a.eaf", {"A": FILLERS[:1], "B": FILLERS[:1]}, participants={"A": "Ana", "B": "Bo"})
    clips = fpdetect.prepare("a.eaf", fpdetect.Selection(tiers="A")).clips
    (row,) = fpdetect.stats(clips, "speaker")
    assert (row["speaker"], row["count"], row["per_minute"]) == ("Ana", 1, None)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("speaker,gender,age\nAna,F,30\nBo,F,41\n", "utf-8"),
        ("Our speakers\r\n\r\nName;Sex;Age\r\n;;\r\n ana ;F;30\r\nBO;F;41\r\n", "utf-8-sig"),
        ("ID\tGender\tAge\nAna\tF\t30\nBo\tF\t41\n", "utf-16"),
        ("name;sex;age\nAna;F;30,0\nBo;f;41\nCy;F;9\n", "utf-8"),
    ],
)
def test_metadata_joins_each_speaker(cli, text, encoding):
    Path("t.csv").write_bytes(text.encode(encoding))
    args = ("--tier", "fp", "--utterance-tier", "*", "--metadata", "t.csv")
    record = prepare_record(cli, write_conversation("praat"), *args)
    assert record["gender"] == "F"
    assert record["speakers"] == {
        "Ana": {"gender": "F", "age": 30},
        "Bo": {"gender": "F", "age": 41},
    }


def join_table(cli, table, speakers, *args, encoding="utf-8"):
    """Prepare `1.eaf` and `2.eaf`, with one of `speakers` in each."""
    for number, speaker in enumerate(speakers, 1):
        write_eaf(f"corpus/{number}.eaf", {"fp": FILLERS}, participants={"fp": speaker})
    Path("t.csv").write_text(table, encoding=encoding)
    return cli("prepare", "corpus", "--metadata", "t.csv", *args)


@pytest.mark.parametrize(
    ("table", "speakers", "key"),
    [
        ("partner,speaker,city\nBo,Ana,Split\nAna,Bo,Zadar\n", ["Ana", "Bo"], "speaker"),
        ("id,speaker,city\n1,Bo,Zadar\n2,Ana,Split\n", ["Ana", "Bo"], "speaker"),
        ("no,code,city\n1,2,Zadar\n2,1,Split\n", ["1", "2"], "code"),
        ("file,partner,city\n1.wav,Bo,Split\n2.wav,Ana,Zadar\n", ["Ana", "Bo"], "file"),
        ("order,file,city\n1,2,Zadar\n2,1,Split\n", ["", ""], "file"),
    ],
)
def test_named_key_column_wins_and_is_reported(cli, table, speakers, key):
    result = assert_cli_success(join_table(cli, table, speakers))
    assert [record["city"] for record in read_jsonl(result.stdout)] == ["Split", "Zadar"]
    assert f"t.csv: column {key!r} names the" in result.stderr


def test_missing_value_markers_and_unicode_forms_make_no_extra_groups(cli):
    table = "speaker,gender,age,city\nAna,NA,n/a,\u0160ibenik\nBo,M,41,S\u030cibenik\n"
    ana, bo = read_jsonl(assert_cli_success(join_table(cli, table, ["Ana", "Bo"])).stdout)
    assert not ana.keys() & {"gender", "age"}
    assert ana["city"] == bo["city"]


def test_tied_key_columns_need_an_option(cli):
    table = "partner,person,city\nBo,Ana,Split\nAna,Bo,Zadar\n"
    speakers = ["Ana", "Bo"]
    assert_cli_error(join_table(cli, table, speakers), "'partner'", "'person'", "--metadata-key")
    assert_cli_error(join_table(cli, table, speakers, "--metadata-key", "x"), "partner, person")
    result = assert_cli_success(join_table(cli, table, speakers, "--metadata-key", "Person"))
    assert [record["city"] for record in read_jsonl(result.stdout)] == ["Split", "Zadar"]


def test_speaker_column_names_recordings_that_are_named_after_speakers(cli):
    result = assert_cli_success(join_table(cli, "speaker,city\n1,Split\n2,Zadar\n", ["", ""]))
    assert [record["speaker"] for record in read_jsonl(result.stdout)] == ["1", "2"]


def test_table_in_a_legacy_encoding_needs_the_option(cli):
    args = (cli, "speaker,city\nAna,Čakovec\n", ["Ana"])
    assert_cli_error(join_table(*args, encoding="cp1250"), "t.csv", "--encoding")
    result = assert_cli_success(join_table(*args, "--encoding", "cp1250", encoding="cp1250"))
    assert read_jsonl(result.stdout)[0]["city"] == "Čakovec"
