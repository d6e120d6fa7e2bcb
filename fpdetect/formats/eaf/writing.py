"""Creating an ELAN file, and adding tiers to one."""

import datetime
import json
import mimetypes
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lxml import etree

from fpdetect.errors import FpdetectError
from fpdetect.formats import xml
from fpdetect.formats.document import Recording, Tier, find_tier_to_replace
from fpdetect.formats.eaf.reading import ANNOTATION_TAGS, FIELDS_PROPERTY
from fpdetect.formats.eaf.tree import INDENTATION, EafTree, get_slot_ids
from fpdetect.formats.links import format_elan_url, get_relative_link
from fpdetect.formats.provenance import ANNOTATOR, get_stored_annotations, update_provenance
from fpdetect.formats.text import read_bytes
from fpdetect.formats.xml import Element
from fpdetect.utils.files import canonicalize_path

# Version 3.0 is the only one that the R package act accepts.
_EMPTY_DOCUMENT = b"""<ANNOTATION_DOCUMENT AUTHOR="fpdetect" DATE="" FORMAT="3.0" VERSION="3.0"
 xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
 xsi:noNamespaceSchemaLocation="http://www.mpi.nl/tools/elan/EAFv3.0.xsd">
<HEADER MEDIA_FILE="" TIME_UNITS="milliseconds"><PROPERTY NAME="lastUsedAnnotationId">0</PROPERTY>
</HEADER><TIME_ORDER/>
<LINGUISTIC_TYPE GRAPHIC_REFERENCES="false" LINGUISTIC_TYPE_ID="default-lt" TIME_ALIGNABLE="true"/>
<CONSTRAINT DESCRIPTION="Time subdivision of the parent, without gaps"
 STEREOTYPE="Time_Subdivision"/>
<CONSTRAINT DESCRIPTION="Ordered subdivision of the parent" STEREOTYPE="Symbolic_Subdivision"/>
<CONSTRAINT DESCRIPTION="1-1 association with the parent" STEREOTYPE="Symbolic_Association"/>
<CONSTRAINT DESCRIPTION="Aligned within the parent, with gaps" STEREOTYPE="Included_In"/>
</ANNOTATION_DOCUMENT>"""
_MIME_TYPES = {
    ".wav": "audio/x-wav",
    ".mp4": "video/mp4",
    ".mpg": "video/mpeg",
    ".mov": "video/quicktime",
}
"""The types that ELAN knows by name. It takes the others as `audio/*` or `video/*`."""


def create(
    path: Path,
    recording: Recording,
    tiers: Sequence[Tier],
    fields: Mapping[str, Any] | None = None,
    *,
    absolute_link: bool = True,
) -> bytes:
    """Return a new ELAN file.

    Args:
        path: Where the file will be saved; relative links start there.
        recording: The recording to link to.
        tiers: The tiers. The annotations of one tier must not overlap.
        fields: Manifest fields to store, which come back as `Document.fields`.
        absolute_link: Whether to store the recording's absolute path beside the relative one.

    Raises:
        FpdetectError: A text has a character that XML forbids, or a tier name repeats.
    """
    tree = EafTree(_EMPTY_DOCUMENT, path)
    tree.root.set("DATE", datetime.datetime.now().astimezone().isoformat(timespec="seconds"))
    for index, (media_path, origin) in enumerate([(recording.path, 0.0), *recording.linked]):
        tree.root[0].insert(index, _create_descriptor(media_path, origin, path, absolute_link))
    if fields:
        tree.set_property(FIELDS_PROPERTY, json.dumps(dict(fields)))
    _add_tiers(tree, tiers, replace=False)
    etree.indent(tree.root, INDENTATION)
    return tree.serialize()


def add_tiers(
    path: Path, tiers: Sequence[Tier], replace: bool, encoding: str | None = None
) -> bytes:
    """Return the file at `path` with `tiers`, whose times are on the file's clock.

    Raises:
        FpdetectError: The file is invalid, or a tier exists and may not or cannot be replaced.
    """
    tree = EafTree(read_bytes(path), path)
    _add_tiers(tree, tiers, replace)
    return tree.serialize()


def _create_descriptor(media_path: Path, origin: float, path: Path, absolute_link: bool) -> Element:
    relative_url = format_elan_url(get_relative_link(media_path, path.parent))
    absolute_url = format_elan_url(canonicalize_path(media_path).as_posix())
    is_video = (mimetypes.guess_type(media_path.name)[0] or "").startswith("video")
    descriptor = etree.Element(
        "MEDIA_DESCRIPTOR",
        MEDIA_URL=absolute_url if absolute_link else relative_url,
        MIME_TYPE=_MIME_TYPES.get(media_path.suffix.lower(), "video/*" if is_video else "audio/*"),
        RELATIVE_MEDIA_URL=relative_url,
    )
    if origin:
        descriptor.set("TIME_ORIGIN", str(round(origin * 1000)))
    return descriptor


def _add_tiers(tree: EafTree, tiers: Sequence[Tier], replace: bool) -> None:
    for tier in tiers:
        elements = list(tree.root.iterchildren("TIER"))
        names = [[element.get("TIER_ID")] for element in elements]
        index = find_tier_to_replace(tree.path, names, tier.name, replace)
        with xml.report_invalid_text(tree.path):
            element = _create_tier(tree, tier)
        if index is None:
            xml.insert_after([tree.time_order, *elements][-1], element)
        else:
            _replace_tier(tree, elements[index], element)
    tree.set_property(ANNOTATOR, update_provenance(tree.path, tree.get_property(ANNOTATOR), tiers))


def _create_tier(tree: EafTree, tier: Tier) -> Element:
    type_id = _ensure_linguistic_type(tree.root, "default-lt")
    element = etree.Element("TIER", LINGUISTIC_TYPE_REF=type_id, TIER_ID=tier.name)
    if tier.is_prediction:
        element.set("ANNOTATOR", ANNOTATOR)
    if tier.speaker:
        element.set("PARTICIPANT", tier.speaker)
    for start, end, text in get_stored_annotations(tier):
        start_slot = tree.create_slot(start)
        end_slot = tree.create_slot(end)
        element.append(tree.create_aligned_annotation(start_slot, end_slot, text))
    etree.indent(element, INDENTATION, level=1)
    return element


def _ensure_linguistic_type(root: Element, preferred_id: str) -> str:
    """Return the identifier of a type with no constraint and no vocabulary, adding it if needed."""
    attributes = {"GRAPHIC_REFERENCES": "false", "TIME_ALIGNABLE": "true"}
    types = {
        element.get("LINGUISTIC_TYPE_ID"): dict(element.items())
        for element in root.iterchildren("LINGUISTIC_TYPE")
    }
    unsuitable_ids = {
        type_id
        for type_id, items in types.items()
        if items != {"LINGUISTIC_TYPE_ID": type_id, **attributes}
    }
    type_id = preferred_id
    if type_id in unsuitable_ids:
        type_id = next(xml.generate_ids(f"{preferred_id}-", unsuitable_ids))
    if type_id not in types:
        anchor = list(root.iterchildren("TIME_ORDER", "TIER", "LINGUISTIC_TYPE"))[-1]
        element = etree.Element("LINGUISTIC_TYPE", attributes, LINGUISTIC_TYPE_ID=type_id)
        xml.insert_after(anchor, element)
    return type_id


def _replace_tier(tree: EafTree, old_tier: Element, new_tier: Element) -> None:
    name = old_tier.get("TIER_ID")
    for child in tree.root.iterchildren("TIER"):
        if child.get("PARENT_REF") == name:
            cause = f"the tier {child.get('TIER_ID')!r} depends on {name!r}"
            raise FpdetectError(f"{tree.path}: {cause}, which therefore cannot be replaced")
    annotation_ids = {element.get("ANNOTATION_ID") for element in old_tier.iter(*ANNOTATION_TAGS)}
    for link in tree.root.iter("CROSS_REF_LINK", "GROUP_REF_LINK"):
        if annotation_ids & {*link.get("REFS", "").split(), link.get("REF1"), link.get("REF2")}:
            cause = f"a link refers to {name!r}, so it cannot be replaced"
            raise xml.create_error(tree.path, link, cause)
    for attribute in ("PARTICIPANT", "LANG_REF", "DEFAULT_LOCALE"):
        if old_tier.get(attribute) and not new_tier.get(attribute):
            new_tier.set(attribute, old_tier.get(attribute, ""))
    slot_ids = get_slot_ids(old_tier)
    new_tier.tail = old_tier.tail
    old_tier.clear()
    tree.root.replace(old_tier, new_tier)
    tree.remove_unused_slots(slot_ids)
