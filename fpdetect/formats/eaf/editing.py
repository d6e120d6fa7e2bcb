"""Changing the annotations of one ELAN tier, within the constraints of its parent and children."""

import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from lxml import etree

from fpdetect.core.intervals import IntervalIndex
from fpdetect.errors import FpdetectError
from fpdetect.formats import xml
from fpdetect.formats.document import Annotation, Insertion
from fpdetect.formats.eaf.reading import ANNOTATION_TAGS, parse
from fpdetect.formats.eaf.tree import INDENTATION, SLOT_ATTRIBUTES, EafTree, get_slot_ids
from fpdetect.formats.text import read_bytes
from fpdetect.formats.xml import Element

_START, _END = SLOT_ATTRIBUTES
_MIN_SECONDS = 0.001


def edit_tier(
    path: Path,
    tier_index: int,
    changes: Mapping[int, Annotation],
    insertions: Sequence[Insertion],
    encoding: str | None = None,
) -> bytes:
    """Return the edited file. See `fpdetect.formats.tier_editing.edit_tier`."""
    data = read_bytes(path)
    tier = parse(io.BytesIO(data), path).tiers[tier_index]
    tree = EafTree(data, path)
    editor = _TierEditor(tree, list(tree.root.iterchildren("TIER"))[tier_index])
    if len(editor.elements) != len(tier.annotations):
        raise FpdetectError(f"{path}: the tier {tier.name!r} has annotations without any time")
    groups: dict[int, tuple[list[Annotation], list[Annotation]]] = defaultdict(lambda: ([], []))
    for insertion in insertions:
        groups[insertion.neighbor_index][insertion.after].append(insertion.annotation)
    with xml.report_invalid_text(path):
        for index in sorted({*changes, *groups}, key=lambda index: tier.annotations[index].start):
            original = tier.annotations[index]
            editor.edit(editor.elements[index], changes.get(index, original), *groups[index])
    return editor.finish()


class _TierEditor:
    """Applies edits to the annotations of `tier`.

    Attributes:
        elements: The non-blank annotations in file order.
    """

    def __init__(self, tree: EafTree, tier: Element) -> None:
        self._tree = tree
        self._tier = tier
        self._original_slot_ids = get_slot_ids(tier)
        annotations = list(tier.iter(*ANNOTATION_TAGS))
        self.elements = [item for item in annotations if xml.get_text(item)]
        self._successors = {item.get("PREVIOUS_ANNOTATION"): item for item in annotations}
        self._by_start_slot = {item.get(_START): item for item in annotations}
        type_id = tier.get("LINGUISTIC_TYPE_REF")
        constraints = {
            item.get("LINGUISTIC_TYPE_ID"): item.get("CONSTRAINTS")
            for item in tree.root.iterchildren("LINGUISTIC_TYPE")
        }
        self._constraint = constraints.get(type_id)
        tiers = list(tree.root.iterchildren("TIER"))
        self._parents = self._index_annotations(
            [item for item in tiers if item.get("TIER_ID") == tier.get("PARENT_REF")]
        )
        children = [item for item in tiers if item.get("PARENT_REF") == tier.get("TIER_ID")]
        self._children = self._index_annotations(children)
        self._child_slot_ids = {slot_id for child in children for slot_id in get_slot_ids(child)}
        self._blanks = self._index_annotations([tier], blank_only=True)

    def edit(
        self,
        element: Element,
        edited: Annotation,
        before: list[Annotation],
        after: list[Annotation],
    ) -> None:
        """Give `element` the text and times of `edited`, and insert its new neighbors."""
        sequence = [*before, edited, *after]
        if self._constraint == "Symbolic_Subdivision":
            self._insert_symbolic(element, before, after)
        elif not self._place_in_time(element, sequence, len(before)):
            edited = edited._replace(text=" ".join(item.text for item in sequence))
        value = element.find("ANNOTATION_VALUE")
        if value is not None and xml.get_text(value) != edited.text:
            del value[:]
            value.text = edited.text

    def finish(self) -> bytes:
        """Return the edited file."""
        self._tree.remove_unused_slots(self._original_slot_ids)
        return self._tree.serialize()

    def _insert_symbolic(
        self, element: Element, before: list[Annotation], after: list[Annotation]
    ) -> None:
        attributes = {"ANNOTATION_REF": element.get("ANNOTATION_REF", "")}
        wrappers = [
            self._tree.create_annotation("REF_ANNOTATION", item.text, attributes)
            for item in (*before, *after)
        ]
        self._insert_wrappers(element, wrappers, len(before))
        chain = [wrapper[0] for wrapper in wrappers]
        chain.insert(len(before), element)
        successor = self._successors.get(element.get("ANNOTATION_ID"))
        previous_id = element.get("PREVIOUS_ANNOTATION")
        for item in chain if successor is None else [*chain, successor]:
            if previous_id is not None:
                item.set("PREVIOUS_ANNOTATION", previous_id)
                self._successors[previous_id] = item
            previous_id = item.get("ANNOTATION_ID")

    def _place_in_time(self, element: Element, sequence: list[Annotation], position: int) -> bool:
        """Lay out `sequence`, whose item at `position` is `element`. False if it does not fit."""
        interval = self._get_interval(element)
        if interval is None:
            return False
        edited = sequence[position]
        if len(sequence) == 1 and _is_same_interval(interval, edited):
            return True
        if self._constraint == "Time_Subdivision":
            slots = self._subdivide(element, interval, sequence)
        else:
            slots = self._allocate_slots(element, interval, sequence, position)
        if slots is None:
            return False
        element.set(_START, slots[position][0])
        element.set(_END, slots[position][1])
        wrappers = [
            self._tree.create_aligned_annotation(*slots[index], item.text)
            for index, item in enumerate(sequence)
            if index != position
        ]
        self._insert_wrappers(element, wrappers, position)
        return True

    def _subdivide(
        self, element: Element, interval: tuple[float, float], sequence: list[Annotation]
    ) -> list[tuple[str, str]] | None:
        """Split the interval of `element` among `sequence`, since a subdivision has no gaps.

        An item that continues into the next annotation moves the boundary that the two share.
        """
        inner_times = [item.start for item in sequence[1:]]
        end_slot = element.get(_END, "")
        end = interval[1]
        successor = self._by_start_slot.get(end_slot)
        successor_interval = None if successor is None else self._get_interval(successor)
        parents = self._parents.find_overlapping(*interval)
        moves_end = (
            len(sequence) > 1
            and successor is not None
            and successor_interval is not None
            and end < sequence[-1].end < successor_interval[1] - _MIN_SECONDS
            and any(successor_interval[1] <= parent[1] for parent in parents)
            and not self._has_children(successor, successor_interval)
        )
        if moves_end:
            end = sequence[-1].end
        if not _is_increasing([interval[0], *inner_times, end]):
            return None
        if len(sequence) > 1 and self._has_children(element, interval):
            return None
        boundaries = [element.get(_START, ""), *map(self._tree.create_slot, inner_times)]
        if moves_end and successor is not None:
            end_slot = self._tree.create_slot(end)
            successor.set(_START, end_slot)
        return list(zip(boundaries, [*boundaries[1:], end_slot], strict=True))

    def _allocate_slots(
        self,
        element: Element,
        interval: tuple[float, float],
        sequence: list[Annotation],
        position: int,
    ) -> list[tuple[str, str]] | None:
        is_trimmed = not _is_same_interval(interval, sequence[position])
        if is_trimmed and self._has_children(element, interval):
            return None
        for index, (start, end, _) in enumerate(sequence):
            parents = self._parents.find_overlapping(start, end)
            is_in_parent = any(parent[0] <= start and end <= parent[1] for parent in parents)
            if not _is_increasing([start, end]) or (self._constraint and not is_in_parent):
                return None
            if index != position and self._blanks.find_overlapping(start, end):
                return None
        slots = []
        for index, item in enumerate(sequence):
            if index == position and not is_trimmed:
                slots.append((element.get(_START, ""), element.get(_END, "")))
            else:
                slots.append((self._tree.create_slot(item.start), self._tree.create_slot(item.end)))
        return slots

    def _has_children(self, element: Element, interval: tuple[float, float]) -> bool:
        """Return whether aligned annotations depend on the times of `element`."""
        shares_slot = element.get(_START) in self._child_slot_ids
        return shares_slot or bool(self._children.find_overlapping(*interval))

    def _insert_wrappers(self, element: Element, wrappers: list[Element], position: int) -> None:
        anchor = next(element.iterancestors("ANNOTATION"))
        for index, wrapper in enumerate(wrappers):
            etree.indent(wrapper, INDENTATION, level=2)
            if index < position:
                xml.insert_before(anchor, wrapper)
            else:
                xml.insert_after(anchor, wrapper)
                anchor = wrapper

    def _get_interval(self, element: Element) -> tuple[float, float] | None:
        if element.tag != "ALIGNABLE_ANNOTATION":
            return None
        start = self._tree.get_slot_time(element.get(_START))
        end = self._tree.get_slot_time(element.get(_END))
        return None if start is None or end is None else (start, end)

    def _index_annotations(
        self, tiers: list[Element], blank_only: bool = False
    ) -> IntervalIndex[tuple[float, float]]:
        intervals = (
            self._get_interval(element)
            for tier in tiers
            for element in tier.iter("ALIGNABLE_ANNOTATION")
            if not (blank_only and xml.get_text(element))
        )
        return IntervalIndex(filter(None, intervals))


def _is_same_interval(interval: tuple[float, float], annotation: Annotation) -> bool:
    return [round(time * 1000) for time in interval] == [
        round(time * 1000) for time in (annotation.start, annotation.end)
    ]


def _is_increasing(times: list[float]) -> bool:
    """Return whether `times` increase strictly at ELAN's resolution of a millisecond."""
    milliseconds = [round(time * 1000) for time in times]
    return milliseconds == sorted(set(milliseconds))
