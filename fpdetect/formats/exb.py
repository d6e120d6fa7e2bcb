"""EXMARaLDA basic transcriptions, the format of the ROG corpus."""

import bisect
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from lxml import etree

from fpdetect.core.types import Interval
from fpdetect.errors import FpdetectError
from fpdetect.formats import xml
from fpdetect.formats.document import (
    Annotation,
    Document,
    Medium,
    Recording,
    Tier,
    find_tier_to_replace,
)
from fpdetect.formats.links import format_uri, get_relative_link
from fpdetect.formats.provenance import (
    ANNOTATOR,
    apply_provenance,
    get_stored_annotations,
    update_provenance,
)
from fpdetect.formats.text import read_bytes
from fpdetect.formats.xml import Element

SUFFIX = ".exb"

_EMPTY_DOCUMENT = """<basic-transcription><head><meta-information><project-name/>
<transcription-name/><ud-meta-information/><comment/><transcription-convention/></meta-information>
<speakertable/></head><basic-body><common-timeline/></basic-body></basic-transcription>"""
_PROVENANCE_PATH = f".//ud-meta-information/ud-information[@attribute-name='{ANNOTATOR}']"
_ADDED_POINT_TYPE = "othr"
"""Marks a point that fpdetect added. It is EXMARaLDA's type for any other source of a time."""


@dataclass(frozen=True)
class _Timeline:
    """The points of a file.

    Attributes:
        times: The time of each point by identifier, interpolated if it has none.
        bounds: For each interpolated point, the times of its neighbors that have one.
    """

    times: dict[str | None, float | None]
    bounds: dict[str | None, Interval]


def parse(file: BinaryIO, path: Path, encoding: str | None = None) -> Document:
    """Read a transcription. A tier's identifier and category are its aliases.

    Raises:
        FpdetectError: The file is malformed or inconsistent, or has no times.
    """
    root = _parse_tree(file.read(), path)
    timeline = _read_timeline(root, path)
    if set(timeline.times.values()) == {None}:
        raise FpdetectError(f"{path}: no times at all; no point of its timeline has one")
    speakers = {
        speaker.get("id"): xml.get_text(speaker.find("abbreviation")) or speaker.get("id")
        for speaker in root.iter("speaker")
    }
    tiers = [_read_tier(element, timeline, speakers, path) for element in root.iter("tier")]
    links = (element.get("url") for element in root.iter("referenced-file"))
    document = Document(tiers, [Medium((link,)) for link in links if link])
    return apply_provenance(path, xml.get_text(root.find(_PROVENANCE_PATH)), document)


def create(
    path: Path, recording: Recording, tiers: Sequence[Tier], fields: Mapping[str, Any] | None = None
) -> bytes:
    """Return a new transcription, to be saved at `path`.

    Raises:
        FpdetectError: A text has a character that XML forbids, or a tier name repeats.
    """
    root = etree.fromstring(_EMPTY_DOCUMENT)
    name_element = next(root.iter("transcription-name"))
    name = os.fsencode(recording.path.stem).decode(errors="replace")
    name_element.text = "".join(filter(str.isprintable, name))
    # The format has no offset for a link, so only recordings on the same clock are linked.
    paths = [recording.path, *(linked for linked, offset in recording.linked if not offset)]
    for media_path in reversed(paths):
        url = format_uri(get_relative_link(media_path, path.parent))
        name_element.addnext(etree.Element("referenced-file", url=url))
    _add_points(root, {0.0, recording.duration, *_get_times(tiers)}, path, is_new_file=True)
    _add_tiers(root, tiers, False, path, fields)
    etree.indent(root)
    return xml.serialize_tree(root)


def add_tiers(
    path: Path, tiers: Sequence[Tier], replace: bool, encoding: str | None = None
) -> bytes:
    """Return the file at `path` with `tiers`.

    Raises:
        FpdetectError: The file is invalid, or a tier exists and may not be replaced.
    """
    root = _parse_tree(read_bytes(path), path)
    _add_tiers(root, tiers, replace, path, None)
    return xml.serialize_tree(root)


def _parse_tree(data: bytes, path: Path) -> Element:
    return xml.parse_tree(data, path, "basic-transcription", "an EXMARaLDA basic transcription")


def _find_timeline(root: Element, path: Path) -> Element:
    timeline = root.find("basic-body/common-timeline")
    if timeline is None:
        raise FpdetectError(f"{path}: no times at all; it has no timeline")
    return timeline


def _read_timeline(root: Element, path: Path) -> _Timeline:
    points = list(_find_timeline(root, path).iterchildren("tli"))
    times = {point.get("id"): xml.get_number(path, point, "time") for point in points}
    # Points that fpdetect added are no anchors, so that adding a tier moves no annotation.
    point_ids = [point.get("id") for point in points if point.get("type") != _ADDED_POINT_TYPE]
    bounds = {}
    interpolated = xml.interpolate_times([times[point_id] for point_id in point_ids])
    for index, (time, neighbor_times) in interpolated.items():
        times[point_ids[index]] = time
        bounds[point_ids[index]] = neighbor_times
    return _Timeline(times, bounds)


def _read_tier(
    element: Element, timeline: _Timeline, speakers: Mapping[str | None, str | None], path: Path
) -> Tier:
    annotations: list[Annotation] = []
    unaligned = {}
    untimed_count = 0
    for event in element.iterchildren("event"):
        start_id = event.get("start")
        end_id = event.get("end")
        try:
            start = timeline.times[start_id]
            end = timeline.times[end_id]
        except KeyError as error:
            raise xml.create_error(path, event, f"there is no timeline point {error}") from None
        # The text of an event follows any user-defined information inside it.
        text = "".join([event.text or "", *(child.tail or "" for child in event)]).strip()
        if start is None or end is None:
            untimed_count += bool(text)
        elif text:
            if start_id in timeline.bounds or end_id in timeline.bounds:
                unaligned[len(annotations)] = (
                    timeline.bounds.get(start_id, (start,))[0],
                    timeline.bounds.get(end_id, (end,))[-1],
                )
            annotations.append(Annotation(start, end, text))
    name, *aliases = [*filter(None, map(element.get, ("display-name", "id", "category")))] or [""]
    speaker = speakers.get(element.get("speaker"), element.get("speaker"))
    return Tier(name, annotations, speaker, tuple(aliases), untimed_count, unaligned=unaligned)


def _add_tiers(
    root: Element,
    tiers: Sequence[Tier],
    replace: bool,
    path: Path,
    fields: Mapping[str, Any] | None,
) -> None:
    point_ids = _add_points(root, _get_times(tiers), path, is_new_file=False)
    for tier in tiers:
        with xml.report_invalid_text(path):
            element = _prepare_tier(root, tier.name, replace, path)
            for start, end, text in get_stored_annotations(tier):
                event = etree.SubElement(element, "event", start=point_ids[start])
                event.set("end", point_ids[end])
                event.text = text
                event.tail = "\n"
    _store_provenance(root, tiers, path, fields)


def _get_times(tiers: Sequence[Tier]) -> set[float]:
    annotations = (annotation for tier in tiers for annotation in get_stored_annotations(tier))
    return {time for annotation in annotations for time in (annotation.start, annotation.end)}


def _prepare_tier(root: Element, name: str, replace: bool, path: Path) -> Element:
    """Return a new tier, or the tier to replace without its events."""
    elements = list(root.iter("tier"))
    # A category selects tiers too, so it may not be reused, but it is never what is replaced.
    attributes = ("id", "display-name") if replace else ("id", "display-name", "category")
    names = [[element.get(attribute) for attribute in attributes] for element in elements]
    index = find_tier_to_replace(path, names, name, replace)
    if index is not None:
        etree.strip_elements(elements[index], "event")
        elements[index].set("display-name", name)
        return elements[index]
    tier_id = next(xml.generate_ids("TIE", {item.get("id") for item in root.iter("{*}*")}, 0))
    # A description tier is the only type that needs neither a speaker nor a transcription tier.
    element = etree.Element("tier", id=tier_id, category=name, type="d")
    element.set("display-name", name)
    xml.insert_after([_find_timeline(root, path), *elements][-1], element)
    return element


def _store_provenance(
    root: Element, tiers: Sequence[Tier], path: Path, fields: Mapping[str, Any] | None
) -> None:
    element = root.find(_PROVENANCE_PATH)
    provenance = update_provenance(path, xml.get_text(element), tiers, fields)
    if element is None and provenance:
        parent = root
        for tag in ("head", "meta-information", "ud-meta-information"):
            child = parent.find(tag)
            parent = etree.SubElement(parent, tag) if child is None else child
        element = etree.SubElement(parent, "ud-information", {"attribute-name": ANNOTATOR})
    if element is not None:
        element.text = provenance


def _add_points(
    root: Element, times: set[float], path: Path, is_new_file: bool
) -> dict[float, str]:
    """Return the identifier of a point at each of `times`, inserting new ones in time order."""
    timeline = _find_timeline(root, path)
    known_times = _read_timeline(root, path).times
    timed_points = sorted(
        (
            (time, point)
            for point in timeline.iterchildren("tli")
            if (time := known_times[point.get("id")]) is not None
        ),
        key=lambda pair: pair[0],
    )
    point_times = [time for time, _ in timed_points]
    point_ids = {time: point.get("id", "") for time, point in timed_points if point.get("time")}
    new_ids = xml.generate_ids("T", {element.get("id") for element in root.iter("{*}*")}, 0)
    previous = timed_points[-1][1] if timed_points else next(reversed(list(timeline)), None)
    for time in sorted(times - point_ids.keys()):
        point_ids[time] = next(new_ids)
        point = etree.Element("tli", id=point_ids[time], time=repr(float(time)))
        if not is_new_file:
            point.set("type", _ADDED_POINT_TYPE)
        index = bisect.bisect(point_times, time)
        if index < len(timed_points):
            xml.insert_before(timed_points[index][1], point)
            continue
        if previous is None:
            timeline.append(point)
        else:
            xml.insert_after(previous, point)
        previous = point
    return point_ids
