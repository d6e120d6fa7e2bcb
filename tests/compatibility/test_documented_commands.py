"""The commands in the manual of 0.1.0 that need no torch, copied as it prints them.

Where an upgrade step in CHANGELOG.md applies, the test follows it and says so.
"""

import csv
import json
import shutil
from pathlib import Path

import pytest
import soundfile

import fpdetect
from tests.compatibility.annotation_files import (
    DURATION,
    FILLERS,
    write_annotated_corpus,
    write_eaf,
    write_textgrid,
)
from tests.support import (
    DEFAULT_EVENTS,
    EXAMPLE,
    ROOT,
    TONE_MODEL,
    assert_cli_error,
    assert_cli_success,
    assert_spans_close,
    make_record,
    read_jsonl,
    write_jsonl,
    write_multichannel_recording,
    write_recording,
)

PNG_SIGNATURE = b"\x89PNG"


def read_csv(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_tier(path, tier):
    (clip,) = fpdetect.prepare(path, fpdetect.Selection(tiers=[tier])).clips
    return clip.spans


def test_readme_command_runs_the_bundled_model(cli):
    result = assert_cli_success(cli("detect", EXAMPLE))
    assert "filled_pause" in result.stdout


def test_exit_codes(cli):
    assert_cli_error(cli("detect", "missing.wav", "--model", TONE_MODEL), "missing.wav")
    assert_cli_error(cli("detect", "a.wav", "--no-such-option"), "--no-such-option", exit_code=2)


def test_detect_prints_a_table(run):
    write_recording("talk.mp3")
    result = run("fpdetect detect talk.mp3                         # a table")
    assert result.stdout.count("filled_pause") == 3


def test_detect_writes_a_manifest_and_csv(run):
    write_recording("corpus/day1/talk.wav")
    run("fpdetect detect corpus/ --out found.jsonl        # or .csv, .parquet")
    (record,) = read_jsonl(Path("found.jsonl"))
    assert (record["audio"], record["duration"]) == ("corpus/day1/talk.wav", 6.0)
    assert_spans_close(record["spans"], DEFAULT_EVENTS)
    assert {(span["label"], span["score"]) for span in record["spans"]} == {("filled_pause", 0.95)}
    run("fpdetect detect corpus/ --out found.csv")
    rows = read_csv("found.csv")
    assert_spans_close([(float(row["start"]), float(row["end"])) for row in rows], DEFAULT_EVENTS)
    assert {"audio", "label", "score"} <= rows[0].keys()


@pytest.mark.cluster
def test_detect_writes_parquet(run):
    import pyarrow.parquet

    write_recording("corpus/talk.wav")
    run("fpdetect detect corpus/ --out found.parquet")
    (row,) = pyarrow.parquet.read_table("found.parquet").to_pylist()
    assert row["audio"].endswith("talk.wav")
    assert_spans_close(row["spans"], DEFAULT_EVENTS)


@pytest.mark.parametrize(
    ("name", "suffix"),
    [("eaf", ".eaf"), ("textgrid", ".TextGrid"), ("exb", ".exb"), ("audacity", ".txt")],
)
def test_detect_writes_annotation_files(run, name, suffix):
    write_recording("audio/day1/talk.wav")
    write_recording("audio/day2/talk.wav", [])
    run(f"fpdetect detect audio/ --format {name} --out out/  # in the same subfolders under out/")
    run(f"fpdetect detect audio/ --format {name}                  # beside each recording")
    assert Path(f"out/day1/talk{suffix}").is_file()
    (clip,) = fpdetect.prepare(f"audio/day1/talk{suffix}").clips
    assert_spans_close(clip.spans, DEFAULT_EVENTS)


@pytest.mark.phonetics
def test_detect_plots(run):
    write_recording("talk.mp3")
    run("fpdetect detect talk.mp3 --model large --plot talk.png")
    assert Path("talk.png").read_bytes().startswith(PNG_SIGNATURE)


def test_detect_selects_channels(run):
    write_multichannel_recording("call.wav", [[(1.0, 1.4)], [(3.0, 3.5)]])
    (record,) = read_jsonl(run("fpdetect detect call.wav --channel 2 --format jsonl").stdout)
    assert_spans_close(record["spans"], [(3.0, 3.5)])
    records = read_jsonl(run("fpdetect detect call.wav --channel each --format jsonl").stdout)
    assert [(record["channel"], len(record["spans"])) for record in records] == [(1, 1), (2, 1)]


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("--threshold 0.8", [(0, 0.4), (2.0, 2.3), (2.5, 2.8)]),
        ("--max-gap 0.3", [(0, 0.4), (2.0, 2.8), (4.0, 4.6)]),
        ("--min-duration 0.5", [(4.0, 4.6)]),
        ("--drop-edges", [(2.0, 2.3), (2.5, 2.8), (4.0, 4.6)]),
    ],
)
def test_detect_decoding_options(run, option, expected):
    write_recording("talk.wav", [(0, 0.4), (2.0, 2.3), (2.5, 2.8), (4.0, 4.6, "medium")])
    (record,) = read_jsonl(run(f"fpdetect detect talk.wav --format jsonl {option}").stdout)
    assert_spans_close(record["spans"], expected)


def test_detect_replaces_a_result_with_overwrite(run):
    """Upgrade step: 0.1.0 replaced its own unedited result without the flag."""
    write_recording("talk.wav")
    run("fpdetect detect talk.wav --out found.jsonl")
    run("fpdetect detect talk.wav --out found.jsonl --threshold 0.99 --overwrite")
    assert read_jsonl(Path("found.jsonl"))[0]["spans"] == []


def test_add_tier(run, tmp_path):
    write_annotated_corpus(tmp_path, 1)
    run("fpdetect detect corpus/ --add-tier detected          # into your own files, in place")
    run("fpdetect detect corpus/ --add-tier detected --replace")
    assert_spans_close(read_tier("corpus/talk0.TextGrid", "detected"), DEFAULT_EVENTS)
    assert_spans_close(read_tier("corpus/talk0.TextGrid", "fillers"), FILLERS, tolerance=0)

    write_recording("talk.wav")
    write_eaf("talk.eaf", "talk.wav", {"ana": FILLERS})
    original = Path("talk.eaf").read_bytes()
    run("fpdetect detect talk.eaf --add-tier detected --out copy.eaf")
    assert Path("talk.eaf").read_bytes() == original
    assert_spans_close(read_tier("copy.eaf", "detected"), DEFAULT_EVENTS)


def test_prepare_lists_tiers(cli, tmp_path):
    write_annotated_corpus(tmp_path, 1)
    result = cli("prepare", "corpus/")
    assert all(
        name in result.stdout + result.stderr for name in ("fillers", "words", "turns", "uh")
    )


def test_prepare_maps_labels(run):
    write_recording("corpus/talk.wav", duration=DURATION)
    annotations = [(1, 1.4, "Uh"), (2, 2.4, "um"), (3, 3.4, "long"), (4, 4.4, "cough")]
    tiers = {"disfluencies": annotations, "done": [(0, 5, "yes")]}
    write_textgrid("corpus/talk.TextGrid", tiers)
    run(
        "fpdetect prepare corpus/ --tier 'disfl*' --label uh --label um --label long=lengthening"
        " --out all.jsonl"
    )
    (record,) = read_jsonl(Path("all.jsonl"))
    assert [(span["label"], span["text"]) for span in record["spans"]] == [
        ("filled_pause", "Uh"),
        ("filled_pause", "um"),
        ("lengthening", "long"),
    ]
    command = "fpdetect prepare corpus/ --tier '#1' --audio-dir corpus"
    (record,) = read_jsonl(run(f"{command} --annotated-tier done").stdout)
    assert record["ignore"] == [[5, DURATION]]
    (record,) = read_jsonl(run(f"{command} --whole").stdout)
    assert len(record["spans"]) == 4


def test_split(run, tmp_path):
    def count_clips(directory):
        return [len(read_jsonl(directory / f"{name}.jsonl")) for name in ("train", "dev", "test")]

    write_annotated_corpus(tmp_path, 10)
    run("fpdetect prepare corpus/ --tier fillers --out all.jsonl")
    run("fpdetect split all.jsonl --seed 1    # train.jsonl, dev.jsonl, test.jsonl: 80, 10 and 10%")
    assert count_clips(tmp_path) == [8, 1, 1]
    run("fpdetect split all.jsonl --by recording --out by-recording")
    assert count_clips(tmp_path / "by-recording") == [8, 1, 1]
    names = ["train"] * 5 + ["dev"] * 3 + ["test"] * 2
    rows = [f"talk{index}\t{name}\n" for index, name in enumerate(names)]
    Path("split.tsv").write_text("".join(["file\tsplit\n", *rows]))
    # Upgrade step: a second split in one directory needs --overwrite.
    run("fpdetect split all.jsonl --table split.tsv    # as the table says", "--overwrite")
    assert count_clips(tmp_path) == [5, 3, 2]


def test_evaluate(run, scored_corpus):
    assert "0.727" in run("fpdetect evaluate gold.jsonl --pred found.jsonl").stdout
    result = run("fpdetect evaluate gold.jsonl --model default --errors errors.jsonl --json")
    report = json.loads(result.stdout)
    assert (report["tp"], report["fp"], report["fn"]) == (4, 2, 1)
    assert (report["precision"], report["recall"]) == pytest.approx((4 / 6, 4 / 5), abs=1e-3)
    assert {"f1", "intervals", "onset_error", "offset_error", "rows"} <= report.keys()
    assert sum(len(record["spans"]) for record in read_jsonl(Path("errors.jsonl"))) == 3
    shutil.copytree(TONE_MODEL, "my-model")
    table = run("fpdetect evaluate gold.jsonl --model default --model my-model --by gender").stdout
    assert all(text in table for text in ("my-model", "0.800", "0.667"))


def test_evaluate_prints_latex_for_several_sets(run, scored_corpus):
    shutil.copy("gold.jsonl", "sl.jsonl")
    shutil.copy("gold.jsonl", "hr.jsonl")
    write_recording("pl/talk.wav", duration=DURATION)
    write_textgrid("pl/talk.TextGrid", {"fillers": FILLERS})
    # Upgrade step: the paper's rule is no longer the default.
    command = "fpdetect evaluate sl.jsonl hr.jsonl pl/ --model large --drop-edges --latex"
    table = run(command, "--rule", "paper").stdout
    assert all(text in table for text in (r"\begin{tabular}", "sl", "hr", "pl", "0.727", "1.000"))


@pytest.mark.parametrize(
    ("rule", "expected"), [("paper", (1, 0, 0)), ("one-to-one", (1, 0, 1)), ("collar", (0, 1, 2))]
)
def test_evaluate_rules(run, rule, expected):
    write_jsonl("gold.jsonl", [make_record("a.wav", (1, 2), (3, 4), duration=9)])
    write_jsonl("found.jsonl", [make_record("a.wav", (1, 4), duration=9)])
    command = f"fpdetect evaluate gold.jsonl --pred found.jsonl --rule {rule} --json"
    report = json.loads(run(command, "--only", "filled_pause").stdout)
    assert (report["tp"], report["fp"], report["fn"]) == expected


def test_agree(run):
    write_recording("talk.wav", duration=DURATION)
    write_eaf("talk.eaf", "talk.wav", {"ana": FILLERS, "bo": FILLERS[:2]})
    assert "0.800" in run("fpdetect agree talk.eaf talk.eaf --tier ana --tier-b bo").stdout
    for name, annotations in ("ana", FILLERS), ("bo", FILLERS[:1]):
        Path(name).mkdir()
        shutil.copy("talk.wav", name)
        write_textgrid(f"{name}/talk.TextGrid", {"fillers": annotations})
    assert "0.500" in run("fpdetect agree ana/ bo/ --tier fillers").stdout


def test_tune(run):
    write_recording("a.wav", [(1.0, 1.4), (3.0, 3.4, "weak")])
    write_jsonl("dev.jsonl", [make_record("a.wav", (1.0, 1.4), (3.0, 3.4), duration=6)])
    run("fpdetect tune dev.jsonl --model default --out tuned")
    assert_spans_close(fpdetect.load("tuned")("a.wav"), [(1.0, 1.4), (3.0, 3.4)])
    assert len(list(Path("tuned").glob("*.csv"))) == 1


def test_sample_then_evaluate(run):
    records = []
    for index in range(4):
        events = DEFAULT_EVENTS if index < 2 else ()
        path = write_recording(f"talk{index}.wav", events, DURATION, seed=index)
        records.append(make_record(path, *events, duration=DURATION, gender="FM"[index % 2]))
    write_jsonl("corpus.jsonl", records)
    run("fpdetect sample corpus.jsonl -n 4 --out to-annotate --seed 1 --prefill --balance gender")
    paths = sorted(Path("to-annotate").glob("*.eaf"))
    assert len(paths) == 4
    for path in paths:
        assert soundfile.info(path.with_suffix(".wav")).samplerate == 16_000
        path.write_bytes(path.read_bytes().replace(b">todo<", b">done<"))
    report = json.loads(run("fpdetect evaluate to-annotate --model default", "--json").stdout)
    assert (report["tp"], report["fp"], report["fn"]) == (6, 0, 0)


@pytest.mark.phonetics
def test_stats(run, tmp_path):
    write_annotated_corpus(tmp_path, 2)
    run(
        "fpdetect prepare corpus/ --tier fillers --words-tier words --speaker-tier turns"
        " --metadata people.csv --out all.jsonl"
    )
    run("fpdetect detect all.jsonl --out found.jsonl      # keeps the words, turns and metadata")
    run("fpdetect stats found.jsonl --by speaker --plot rates.png --events events.csv")
    assert Path("rates.png").read_bytes().startswith(PNG_SIGNATURE)
    events = read_csv("events.csv")
    assert [row["speaker"] for row in events] == ["s0"] * 3 + ["s1"] * 3
    assert (events[0]["word_before"], events[0]["word_after"]) == ("so", "we")
    run("fpdetect stats found.jsonl --by language --by gender --out rates.csv")
    rows = read_csv("rates.csv")
    assert [(row["language"], row["gender"], row["count"]) for row in rows] == [
        ("en", "F", "3"),
        ("en", "M", "3"),
    ]
    assert float(rows[0]["per_minute"]) == pytest.approx(3 / DURATION * 60, abs=0.01)
    assert float(rows[0]["per_100_words"]) == 75


@pytest.mark.phonetics
def test_formants(run):
    (example,) = read_jsonl(ROOT / "examples" / "library.jsonl")
    write_jsonl("found.jsonl", [example | {"audio": str(EXAMPLE), "gender": "F"}])
    run("fpdetect formants found.jsonl --out vowels --balance gender --limit 1000")
    rows = read_csv("vowels/formants.csv")
    assert len(rows) == 3
    assert all(float(row["f0"]) < float(row["f1"]) < float(row["f2"]) for row in rows)
    Path("aligned").mkdir()
    shutil.copy(EXAMPLE, "aligned")
    phones = [(0.3, 0.5, "a"), (0.5, 0.6, "t")]
    write_textgrid("aligned/library.TextGrid", {"phones": phones}, example["duration"])
    run("fpdetect prepare aligned/ --tier phones --out phones.jsonl")
    # Upgrade step: the earlier result is replaced only with --overwrite.
    run("fpdetect formants found.jsonl --out vowels --vowels phones.jsonl", "--overwrite")
    assert Path("vowels/vowel-plot.png").read_bytes().startswith(PNG_SIGNATURE)
    assert "<svg" in Path("vowels/vowel-plot.svg").read_text("utf-8")


@pytest.mark.parametrize("options", ["", "--seed 1", "--gold gold.jsonl"])
def test_review_writes_a_page(run, scored_corpus, options):
    run(f"fpdetect review found.jsonl --limit 200 --out review.html {options}")
    page = Path("review.html").read_text("utf-8")
    assert "F.wav" in page
    assert "M.wav" in page
