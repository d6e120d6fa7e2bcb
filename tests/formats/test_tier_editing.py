"""Inserting annotations into an existing tier."""

import pytest
from lxml import etree

from fpdetect.formats.document import Annotation, Insertion, read_document
from fpdetect.formats.tier_editing import edit_tier
from tests.formats.builders import format_short_textgrid, list_slot_times, write_rich_eaf


def edit_file(path, tier_name, changes, *insertions):
    """Edit a tier in place, and return its annotations."""
    index = [tier.name for tier in read_document(path).tiers].index(tier_name)
    changes = {key: Annotation(*value) for key, value in changes.items()}
    insertions = [Insertion(Annotation(*item[:3]), *item[3:]) for item in insertions]
    path.write_bytes(edit_tier(path, index, changes, insertions))
    return read_document(path).tiers[index].annotations


def test_textgrid_changes_only_where_it_is_edited(tmp_path):
    path = tmp_path / "a.TextGrid"
    original = format_short_textgrid(text=" so").replace("\n2\n", "\n3\n")
    original = original.replace('0.5\n6\n""', '0.5\n4\n""\n4\n6\n" "')
    path.write_text(original)
    assert edit_tier(path, 0, {}, []) == path.read_bytes()
    edit_file(path, "words", {0: (0, 0.4, "so")}, (0.4, 0.8, "uh", 0, True))
    expected = original.replace("\n3\n", "\n4\n").replace(
        '0.5\n" so"\n0.5', '0.4\n" so"\n0.4\n0.8\n"uh"\n0.8'
    )
    assert path.read_text() == expected


def test_insertion_of_no_length_joins_its_neighbor(tmp_path):
    path = tmp_path / "a.TextGrid"
    path.write_text(format_short_textgrid())
    insertions = [(0, 0, "uh", 0, False), (0, 0, "um", 0, False), (0.5, 0.5, "er", 0, True)]
    assert edit_file(path, "words", {}, *insertions) == [(0, 0.5, "uh um so er")]


def test_symbolic_subdivision_keeps_its_chain(tmp_path):
    path = write_rich_eaf(tmp_path / "a.eaf")
    insertions = [(1, 1, "um", 0, False), (1, 1, "uh", 0, True), (1, 1, "er", 1, False)]
    annotations = edit_file(path, "parts", {}, *insertions)
    assert [annotation.text for annotation in annotations] == ["um", "so", "uh", "er", "yes"]
    elements = etree.parse(path).findall("TIER[@TIER_ID='parts']//REF_ANNOTATION")
    ids = [element.get("ANNOTATION_ID") for element in elements]
    assert [element.get("PREVIOUS_ANNOTATION") for element in elements] == [None, *ids[:-1]]


def test_time_subdivision_has_no_gaps(tmp_path):
    path = write_rich_eaf(tmp_path / "a.eaf", middle_time=1500)
    changes = {0: (0.5, 1.3, "so"), 1: (1.7, 2.5, "yes")}
    annotations = edit_file(path, "timed", changes, (1.3, 1.7, "uh", 0, True))
    assert annotations == [(0.5, 1.3, "so"), (1.3, 1.7, "uh"), (1.7, 2.5, "yes")]
    assert list_slot_times(path)[:6] == ["500", "600", "900", "1300", "1700", "2500"]


@pytest.mark.parametrize(
    ("tier_name", "insertion", "expected"),
    [
        ("included", (1.0, 1.2, "uh", 0, True), [(0.6, 0.9, "so"), (1.0, 1.2, "uh")]),
        ("included", (0.1, 0.4, "uh", 0, False), [(0.6, 0.9, "uh so")]),
        ("timed", (1.0, 1.2, "uh", 0, True), [(0.5, 1.5, "so uh"), (1.5, 2.5, "yes")]),
        ("gloss", (1.0, 1.2, "uh", 0, True), [(0.5, 2.5, "INTJ uh")]),
        ("utterance", (0.1, 0.4, "uh", 0, False), [(0.1, 0.4, "uh"), (0.5, 2.5, "so yes & č")]),
    ],
)
def test_insertion_respects_tier_constraints(tmp_path, tier_name, insertion, expected):
    assert edit_file(write_rich_eaf(tmp_path / "a.eaf"), tier_name, {}, insertion) == expected


def test_annotation_with_aligned_children_is_not_trimmed(tmp_path):
    path = write_rich_eaf(tmp_path / "a.eaf")
    annotations = edit_file(path, "utterance", {0: (0.8, 2.5, "so")}, (0.4, 0.8, "uh", 0, False))
    assert annotations == [(0.5, 2.5, "uh so")]
