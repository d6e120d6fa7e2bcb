"""Files that ELAN, Praat, EXMARaLDA, Audacity and other tools wrote."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
from lxml import etree

from fpdetect.formats import tier_editing
from fpdetect.formats.document import Annotation, Tier, read_document
from tests.formats.builders import EVENTS, MODEL, is_subsequence, list_elements, read_with_praat
from tests.support import SHARED, assert_cli_error, assert_cli_success, read_jsonl, write_recording

pytestmark = pytest.mark.shared_data

DIRECTORY = SHARED / "formats"
EXPECTED = json.loads((DIRECTORY / "expected.json").read_bytes()) if DIRECTORY.exists() else {}
TIMED_NAMES = [name for name in EXPECTED if "no_times" not in name]


def is_valid_eaf(path):
    tree = etree.parse(path)
    version = "3.0" if tree.getroot().get("VERSION") == "3.0" else "2.8"
    return etree.XMLSchema(file=str(DIRECTORY / f"schema/EAFv{version}.xsd")).validate(tree)


@pytest.mark.parametrize("name", TIMED_NAMES)
def test_annotations_match_expected_values(name):
    tiers = read_document(DIRECTORY / name).tiers
    for expected in EXPECTED[name]["tiers"]:
        tier_name = expected.get("tier_id", expected["tier"])
        if "tier_number" in expected:
            tier_name = f"#{expected['tier_number']}"
        (tier,) = [tier for tier in tiers if tier_name in (None, tier.name, *tier.aliases)]
        assert len(tier.annotations) == expected["count"]
        if expected["count"]:
            times = [annotation[:2] for annotation in tier.annotations]
            assert min(times) == pytest.approx(expected["first"][:2])
            assert max(times) == pytest.approx(expected["last"][:2])
            texts = {annotation.text for annotation in tier.annotations}
            assert {expected["first"][2], expected["last"][2]} <= texts


def test_file_without_times_is_refused(cli):
    path = DIRECTORY / "exb/no_times_at_all.exb"
    assert_cli_error(cli("prepare", path), path.name, "no times")


def test_new_eaf_is_valid(cli):
    write_recording("č a.wav", EVENTS)
    assert_cli_success(cli("detect", "č a.wav", "--out", "a.eaf", *MODEL))
    assert is_valid_eaf("a.eaf")


@pytest.mark.phonetics
@pytest.mark.parametrize("name", [name for name in TIMED_NAMES if "audacity" not in name])
def test_added_tier_keeps_everything(tmp_path, name):
    original = DIRECTORY / name
    path = Path(shutil.copyfile(original, tmp_path / original.name))
    tier = Tier("new", [Annotation(0.4, 0.45, "uh")], role="predictions")
    for replace in (False, True):
        path.write_bytes(tier_editing.add_tiers(path, [tier], replace))
        assert read_document(path).tiers[:-1] == read_document(original).tiers
    if name.startswith("textgrid"):
        assert read_with_praat(path) == read_with_praat(original) | {"new": [(0.4, 0.45, "uh")]}
    else:
        assert is_subsequence(list_elements(original), list_elements(path))
    if name.startswith("eaf"):
        assert is_valid_eaf(path) or not is_valid_eaf(original)


def test_rog_as_distributed(cli, tmp_path):
    with tarfile.open(SHARED / "data/rog-annotations.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    selection = ("--tier", "nonverbalDisfluency", "--label", "filledPause")
    result = assert_cli_success(cli("prepare", "ROG", *selection, "--out", "rog.jsonl"))
    assert "1857 events" in result.stderr
    table = "ROG/ROG-Art/ROG-Art-TrainDevTest-split.tsv"
    assert_cli_success(cli("split", "rog.jsonl", "--table", table))
    event_counts = [
        sum(len(record["spans"]) for record in read_jsonl(tmp_path / f"{name}.jsonl"))
        for name in ("train", "dev", "test")
    ]
    assert event_counts == [1135, 170, 552]
    records = read_jsonl(tmp_path / "rog.jsonl")
    assert any(record.get("ignore", [[0, 0]])[0][1] > 2000 for record in records)
