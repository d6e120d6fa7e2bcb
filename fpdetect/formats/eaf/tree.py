"""The XML tree of an ELAN file, for changes that must keep everything else."""

import bisect
import itertools
import math
from collections.abc import Iterable
from pathlib import Path

from lxml import etree

from fpdetect.errors import FpdetectError
from fpdetect.formats import xml
from fpdetect.formats.eaf.reading import DESCRIPTION, ROOT_TAG
from fpdetect.formats.xml import Element

SLOT_ATTRIBUTES = ("TIME_SLOT_REF1", "TIME_SLOT_REF2")
INDENTATION = "    "

_COUNTER_PROPERTY = "lastUsedAnnotationId"


class EafTree:
    """An ELAN document, with allocation of time slots and annotation identifiers.

    Attributes:
        path: The file, for error messages.
        root: The root element.
        time_order: The parent of the time slots.
    """

    def __init__(self, data: bytes, path: Path) -> None:
        self.path = path
        self.root = xml.parse_tree(data, path, ROOT_TAG, DESCRIPTION)
        header = self.root.find("HEADER")
        time_order = self.root.find("TIME_ORDER")
        if header is None or time_order is None:
            raise FpdetectError(f"{path}: the HEADER or the TIME_ORDER element is missing")
        self._header = header
        self.time_order = time_order
        self._slots = {slot.get("TIME_SLOT_ID"): slot for slot in time_order.iter("TIME_SLOT")}
        self._new_slots: list[tuple[int, Element]] = []
        annotation_ids = {element.get("ANNOTATION_ID") for element in self.root.iter("{*}*")}
        self._slot_ids = xml.generate_ids("ts", annotation_ids | self._slots.keys())
        numbers = [name[1:] for name in filter(None, annotation_ids) if name.startswith("a")]
        numbers.append(self.get_property(_COUNTER_PROPERTY) or "")
        self._last_number = max((int(text) for text in numbers if text.isdecimal()), default=0)

    def get_property(self, name: str) -> str | None:
        """Return the text of a header property, if it exists."""
        element = self._header.find(f"PROPERTY[@NAME='{name}']")
        return None if element is None else xml.get_text(element)

    def set_property(self, name: str, text: str | None) -> None:
        """Set a header property, or remove it if `text` is None."""
        element = self._header.find(f"PROPERTY[@NAME='{name}']")
        if text is None:
            if element is not None:
                self._header.remove(element)
            return
        if element is None:
            element = etree.Element("PROPERTY", NAME=name)
            if len(self._header):
                xml.insert_after(self._header[-1], element)
            else:
                self._header.append(element)
        element.text = text

    def get_slot_time(self, slot_id: str | None) -> float | None:
        """Return the time of a slot in seconds, or None if it is unaligned."""
        milliseconds = xml.get_number(self.path, self._slots[slot_id], "TIME_VALUE")
        return None if milliseconds is None else milliseconds / 1000

    def create_slot(self, seconds: float) -> str:
        """Create an aligned time slot, and return its identifier."""
        slot_id = next(self._slot_ids)
        milliseconds = round(seconds * 1000)
        slot = etree.Element("TIME_SLOT", TIME_SLOT_ID=slot_id, TIME_VALUE=str(milliseconds))
        self._slots[slot_id] = slot
        self._new_slots.append((milliseconds, slot))
        return slot_id

    def create_annotation(self, tag: str, text: str, attributes: dict[str, str]) -> Element:
        """Return a new ANNOTATION element, whose child has `tag` and a new identifier."""
        self._last_number += 1
        wrapper = etree.Element("ANNOTATION")
        attributes = {"ANNOTATION_ID": f"a{self._last_number}", **attributes}
        etree.SubElement(etree.SubElement(wrapper, tag, attributes), "ANNOTATION_VALUE").text = text
        return wrapper

    def create_aligned_annotation(self, start_slot: str, end_slot: str, text: str) -> Element:
        """Return a new ANNOTATION element between two slots."""
        attributes = dict(zip(SLOT_ATTRIBUTES, (start_slot, end_slot), strict=True))
        return self.create_annotation("ALIGNABLE_ANNOTATION", text, attributes)

    def remove_unused_slots(self, slot_ids: Iterable[str | None]) -> None:
        """Remove those of `slot_ids` that no annotation refers to."""
        for slot_id in set(slot_ids) - get_slot_ids(self.root):
            slot = self._slots.pop(slot_id)
            if slot.getparent() is not None:
                self.time_order.remove(slot)

    def serialize(self) -> bytes:
        """Return the file, with the new slots in place."""
        self._insert_new_slots()
        if self.get_property(_COUNTER_PROPERTY) is not None:
            self.set_property(_COUNTER_PROPERTY, str(self._last_number))
        return xml.serialize_tree(self.root)

    def _insert_new_slots(self) -> None:
        """Put each new slot before the first aligned slot with a later time.

        ELAN compares an unaligned slot with others by its position, and its sort throws an
        exception if positions and times disagree.
        """
        slots = list(self.time_order.iterchildren("TIME_SLOT"))
        times = (xml.get_number(self.path, slot, "TIME_VALUE") for slot in slots)
        sortable_times = (-math.inf if time is None else time for time in times)
        max_times = list(itertools.accumulate(sortable_times, max))
        for milliseconds, slot in sorted(self._new_slots, key=lambda pair: pair[0]):
            index = bisect.bisect_right(max_times, milliseconds)
            if slot.get("TIME_SLOT_ID") not in self._slots:
                continue
            if index < len(slots):
                slots[index].addprevious(slot)
            else:
                self.time_order.append(slot)
        self._new_slots.clear()
        etree.indent(self.time_order, INDENTATION, level=1)


def get_slot_ids(element: Element) -> set[str | None]:
    """Return the slots that the annotations under `element` refer to."""
    annotations = element.iter("ALIGNABLE_ANNOTATION")
    return {annotation.get(name) for annotation in annotations for name in SLOT_ATTRIBUTES}
