"""Reading an ELAN file in one streaming pass, which never holds its XML tree."""

import json
from array import array
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from fpdetect.core.types import FILLED_PAUSE, Interval
from fpdetect.errors import FpdetectError
from fpdetect.formats import xml
from fpdetect.formats.document import Annotation, Document, Medium, Tier
from fpdetect.formats.provenance import ANNOTATOR, apply_provenance
from fpdetect.formats.xml import Element

ROOT_TAG = "ANNOTATION_DOCUMENT"
DESCRIPTION = "an ELAN file"
FIELDS_PROPERTY = "fpdetect.fields"
ANNOTATION_TAGS = ("ALIGNABLE_ANNOTATION", "REF_ANNOTATION")

_LEGACY_TYPE = "fpdetect"
"""The linguistic type of the tiers that fpdetect 0.1 wrote."""
_NO_SLOT = -1


@dataclass
class _RawTier:
    """The annotations of a tier as parallel columns, which take a fraction of the memory."""

    attributes: dict[str, str] = field(default_factory=dict)
    ids: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    start_slots: "array[int]" = field(default_factory=lambda: array("i"))
    end_slots: "array[int]" = field(default_factory=lambda: array("i"))
    references: dict[int, str] = field(default_factory=dict)
    """The parent's identifier, by the index of each reference annotation."""


def parse(file: BinaryIO, path: Path, encoding: str | None = None) -> Document:
    """Read an ELAN file. XML declares its encoding, so `encoding` is unused.

    Raises:
        FpdetectError: The file is malformed or inconsistent, or has no aligned time slot.
    """
    reader = _Reader(path)
    handlers = {
        "HEADER": reader.read_header,
        "TIME_SLOT": reader.read_slot,
        "ALIGNABLE_ANNOTATION": reader.read_alignable_annotation,
        "REF_ANNOTATION": reader.read_reference_annotation,
        "TIER": reader.finish_tier,
    }
    for element in xml.iterate_elements(file, path, ROOT_TAG, DESCRIPTION, tuple(handlers)):
        handlers[element.tag](element)
    return reader.create_document()


class _Reader:
    """Collects the elements of one file, and then resolves their times."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._media: list[Medium] = []
        self._properties: dict[str | None, str] = {}
        self._slot_indices: dict[str | None, int] = {}
        self._times: list[float | None] = []
        self._bounds: dict[int, Interval] = {}
        """The aligned times that enclose each interpolated slot."""
        self._tiers: list[_RawTier] = []
        self._tier = _RawTier()
        self._distinct_texts: dict[str, str] = {}

    def read_header(self, header: Element) -> None:
        units = header.get("TIME_UNITS", "milliseconds")
        if units != "milliseconds":
            cause = f"its times are in {units}; ELAN uses milliseconds"
            raise xml.create_error(self._path, header, cause)
        self._media = _read_media(header, self._path)
        for element in header.iterchildren("PROPERTY"):
            self._properties[element.get("NAME")] = xml.get_text(element)

    def read_slot(self, slot: Element) -> None:
        milliseconds = xml.get_number(self._path, slot, "TIME_VALUE")
        self._slot_indices[slot.get("TIME_SLOT_ID")] = len(self._times)
        self._times.append(None if milliseconds is None else milliseconds / 1000)

    def read_alignable_annotation(self, element: Element) -> None:
        try:
            start_slot = self._slot_indices[element.get("TIME_SLOT_REF1")]
            end_slot = self._slot_indices[element.get("TIME_SLOT_REF2")]
        except KeyError as error:
            raise xml.create_error(self._path, element, f"there is no time slot {error}") from None
        start = self._times[start_slot]
        end = self._times[end_slot]
        if start is not None and end is not None and end < start:
            raise xml.create_error(self._path, element, "an annotation ends before it starts")
        self._append_annotation(element, start_slot, end_slot)

    def read_reference_annotation(self, element: Element) -> None:
        self._tier.references[len(self._tier.ids)] = element.get("ANNOTATION_REF", "")
        self._append_annotation(element, _NO_SLOT, _NO_SLOT)

    def finish_tier(self, element: Element) -> None:
        self._tier.attributes = {str(key): str(value) for key, value in element.items()}
        self._tiers.append(self._tier)
        self._tier = _RawTier()

    def create_document(self) -> Document:
        self._slot_indices.clear()
        fields = self._parse_fields()
        tiers_by_name = {tier.attributes.get("TIER_ID"): tier for tier in self._tiers}
        lineages = [_get_lineage(tier, tiers_by_name) for tier in self._tiers]
        if None in self._times:
            self._interpolate_slots([lineage[0] for lineage in sorted(lineages, key=len)])
        subdivided_ids = self._resolve_references()
        tiers = [self._create_tier(lineage, subdivided_ids) for lineage in lineages]
        document = Document(tiers, self._media, fields=fields)
        return apply_provenance(self._path, self._properties.get(ANNOTATOR), document)

    def _append_annotation(self, element: Element, start_slot: int, end_slot: int) -> None:
        text = xml.get_text(next(element.iterchildren("ANNOTATION_VALUE"), None))
        self._tier.ids.append(element.get("ANNOTATION_ID", ""))
        self._tier.texts.append(self._distinct_texts.setdefault(text, text))
        self._tier.start_slots.append(start_slot)
        self._tier.end_slots.append(end_slot)

    def _parse_fields(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._properties.get(FIELDS_PROPERTY, "{}")))
        except (ValueError, TypeError, RecursionError) as error:
            cause = f"the property {FIELDS_PROPERTY} is damaged"
            raise FpdetectError(f"{self._path}: {cause}") from error

    def _interpolate_slots(self, tiers: list[_RawTier]) -> None:
        """Space unaligned slots evenly, as ELAN shows them. Parents precede children in `tiers`."""
        times = self._times
        if all(time is None for time in times):
            raise FpdetectError(f"{self._path}: no times at all; no annotation is aligned")
        predicted_slots: set[int] = set()
        for tier in tiers:
            if tier.attributes.get("ANNOTATOR") == ANNOTATOR:
                predicted_slots.update(tier.start_slots, tier.end_slots)
            next_slots = dict(zip(tier.start_slots, tier.end_slots, strict=True))
            next_slots.pop(_NO_SLOT, None)
            for first_slot in [slot for slot in next_slots if times[slot] is not None]:
                chain = [first_slot, next_slots.pop(first_slot)]
                while times[chain[-1]] is None and chain[-1] in next_slots:
                    chain.append(next_slots.pop(chain[-1]))
                bounds = self._get_enclosing_interval(chain[0], chain[-1])
                self._interpolate_sequence(chain, bounds)
        # What no chain of annotations encloses follows the order of slots. Predictions are
        # excluded, so that adding a tier of them moves no annotation.
        self._interpolate_sequence(
            [slot for slot in range(len(times)) if slot not in predicted_slots], None
        )

    def _interpolate_sequence(self, slots: list[int], bounds: Interval | None) -> None:
        interpolated = xml.interpolate_times([self._times[slot] for slot in slots])
        for index, (time, neighbor_times) in interpolated.items():
            self._times[slots[index]] = time
            self._bounds[slots[index]] = bounds or neighbor_times

    def _get_enclosing_interval(self, start_slot: int, end_slot: int) -> Interval | None:
        start = self._times[start_slot]
        end = self._times[end_slot]
        if start is None or end is None:
            return None
        return self._bounds.get(start_slot, (start,))[0], self._bounds.get(end_slot, (end,))[-1]

    def _resolve_references(self) -> set[str]:
        """Give each reference annotation the slots of its aligned ancestor.

        Returns:
            The identifiers of those that share the ancestor's interval with other annotations.
        """
        parent_ids = {}
        subdivided_ids: set[str] = set()
        for tier in self._tiers:
            child_counts = Counter(tier.references.values())
            for index, parent_id in tier.references.items():
                parent_ids[tier.ids[index]] = parent_id
                if child_counts[parent_id] > 1:
                    subdivided_ids.add(tier.ids[index])
        referenced_ids = set(parent_ids.values())
        slots_by_id = {
            annotation_id: (tier.start_slots[index], tier.end_slots[index])
            for tier in self._tiers
            for index, annotation_id in enumerate(tier.ids)
            if annotation_id in referenced_ids and index not in tier.references
        }
        for tier in self._tiers:
            for index in tier.references:
                chain: dict[str, None] = {}
                ancestor_id = tier.ids[index]
                while ancestor_id not in slots_by_id:
                    if ancestor_id in chain or ancestor_id not in parent_ids:
                        cause = f"{tier.ids[index]} refers to {ancestor_id}, which has no time"
                        raise FpdetectError(f"{self._path}: the annotation {cause}")
                    chain[ancestor_id] = None
                    ancestor_id = parent_ids[ancestor_id]
                slots = slots_by_id[ancestor_id]
                for annotation_id in reversed(chain):
                    if parent_ids[annotation_id] in subdivided_ids:
                        subdivided_ids.add(annotation_id)
                    if annotation_id in referenced_ids:
                        slots_by_id[annotation_id] = slots
                tier.start_slots[index], tier.end_slots[index] = slots
        return subdivided_ids

    def _create_tier(self, lineage: list[_RawTier], subdivided_ids: set[str]) -> Tier:
        tier = lineage[0]
        annotations: list[Annotation] = []
        unaligned = {}
        untimed_count = 0
        columns = zip(tier.ids, tier.texts, tier.start_slots, tier.end_slots, strict=True)
        for annotation_id, text, start_slot, end_slot in columns:
            if not text:
                continue
            start = self._times[start_slot]
            end = self._times[end_slot]
            if start is None or end is None:
                untimed_count += 1
                continue
            is_interpolated = start_slot in self._bounds or end_slot in self._bounds
            if is_interpolated or annotation_id in subdivided_ids:
                bounds = self._get_enclosing_interval(start_slot, end_slot)
                unaligned[len(annotations)] = bounds or (start, end)
            annotations.append(Annotation(start, end, text))
        participants = (item.attributes.get("PARTICIPANT", "").strip() for item in lineage)
        return Tier(
            tier.attributes.get("TIER_ID", ""),
            annotations,
            speaker=next(filter(None, participants), None),
            untimed=untimed_count,
            role="predictions" if self._is_prediction(tier) else None,
            unaligned=unaligned,
        )

    def _is_prediction(self, tier: _RawTier) -> bool:
        """Recognize a prediction tier that was renamed, or that fpdetect 0.1 wrote."""
        if tier.attributes.get("ANNOTATOR") == ANNOTATOR:
            return True
        return (
            tier.attributes.get("LINGUISTIC_TYPE_REF") == _LEGACY_TYPE
            and "ANNOTATOR" not in tier.attributes
            and FIELDS_PROPERTY not in self._properties
            and set(tier.texts) == {FILLED_PAUSE}
        )


def _get_lineage(tier: _RawTier, tiers_by_name: dict[str | None, _RawTier]) -> list[_RawTier]:
    """Return `tier` and its ancestors."""
    lineage = {id(tier): tier}
    while "PARENT_REF" in tier.attributes:
        tier = tiers_by_name.get(tier.attributes["PARENT_REF"], tier)
        if id(tier) in lineage:
            break
        lineage[id(tier)] = tier
    return list(lineage.values())


def _read_media(header: Element, path: Path) -> list[Medium]:
    """Return sound files first, since the sound of a video is often the worse one."""
    descriptors = header.findall("MEDIA_DESCRIPTOR")
    descriptors.sort(key=lambda descriptor: not descriptor.get("MIME_TYPE", "").startswith("audio"))
    media = [
        Medium(
            tuple(filter(None, map(descriptor.get, ("RELATIVE_MEDIA_URL", "MEDIA_URL")))),
            origin=(xml.get_number(path, descriptor, "TIME_ORIGIN") or 0) / 1000,
            is_video=descriptor.get("MIME_TYPE", "").startswith("video"),
        )
        for descriptor in descriptors
    ]
    legacy_link = header.get("MEDIA_FILE")
    return media or ([Medium((legacy_link,))] if legacy_link else [])
