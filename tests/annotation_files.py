"""Annotation files as a person's editor saves them, written without fpdetect's own writers."""

import itertools
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr


def write_textgrid(path, tiers, end=10.0, start=0.0):
    """Write a short-form TextGrid. `tiers` maps a name to `(start, end, text)` annotations."""
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", start, end, "<exists>"]
    lines.append(len(tiers))
    for name, annotations in tiers.items():
        intervals = []
        time = start
        for annotation in annotations:
            if annotation[0] > time:
                intervals.append((time, annotation[0], ""))
            intervals.append(annotation)
            time = annotation[1]
        if time < end:
            intervals.append((time, end, ""))
        lines += ['"IntervalTier"', f'"{name}"', start, end, len(intervals)]
        for interval_start, interval_end, text in intervals:
            lines += [interval_start, interval_end, f'"{text}"']
    return _write_text(path, "".join(f"{line}\n" for line in lines))


def write_eaf(path, tiers, participants=None, subdivisions=None, media=None):
    """Write an ELAN file.

    Args:
        path: The file.
        tiers: The `(start, end, text)` annotations of each tier, by name.
        participants: The participant of some tiers, by tier name.
        subdivisions: For some tiers, the name of a child tier that subdivides it into words.
        media: The linked recordings. By default, the WAV file with the stem of `path`.
    """
    identifiers = itertools.count(1)
    slots = []
    elements = []
    for name, annotations in tiers.items():
        parents = []
        children = []
        for start, end, text in annotations:
            parent_id = next(identifiers)
            slots += [(start, f"s{parent_id}"), (end, f"e{parent_id}")]
            attributes = f'TIME_SLOT_REF1="s{parent_id}" TIME_SLOT_REF2="e{parent_id}"'
            parents.append(_format_annotation("ALIGNABLE", parent_id, attributes, text))
            previous = ""
            for word in text.split():
                child_id = next(identifiers)
                attributes = f'ANNOTATION_REF="a{parent_id}"{previous}'
                children.append(_format_annotation("REF", child_id, attributes, word))
                previous = f' PREVIOUS_ANNOTATION="a{child_id}"'
        participant = quoteattr((participants or {}).get(name, ""))
        elements.append(
            f'<TIER TIER_ID="{name}" LINGUISTIC_TYPE_REF="plain" PARTICIPANT={participant}>'
            f"{''.join(parents)}</TIER>"
        )
        if name in (subdivisions or {}):
            elements.append(
                f'<TIER TIER_ID="{subdivisions[name]}" LINGUISTIC_TYPE_REF="parts" '
                f'PARENT_REF="{name}">{"".join(children)}</TIER>'
            )
    descriptors = "".join(
        f'<MEDIA_DESCRIPTOR MEDIA_URL="file:///moved/{name}" RELATIVE_MEDIA_URL="./{name}" '
        'MIME_TYPE="audio/x-wav"/>'
        for name in media or [f"{Path(path).stem}.wav"]
    )
    time_order = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="{slot}" TIME_VALUE="{round(time * 1000)}"/>'
        for time, slot in sorted(slots)
    )
    return _write_text(
        path,
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<ANNOTATION_DOCUMENT AUTHOR="" DATE="2024-01-01T00:00:00Z" FORMAT="3.0" VERSION="3.0">'
        f'<HEADER TIME_UNITS="milliseconds">{descriptors}</HEADER>'
        f"<TIME_ORDER>{time_order}</TIME_ORDER>{''.join(elements)}"
        '<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="plain" TIME_ALIGNABLE="true"/>'
        '<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="parts" CONSTRAINTS="Symbolic_Subdivision" '
        'TIME_ALIGNABLE="false"/><CONSTRAINT STEREOTYPE="Symbolic_Subdivision"/>'
        "</ANNOTATION_DOCUMENT>\n",
    )


def mark_done(directory):
    """Change `todo` to `done` in each ELAN file of a sample, as its annotator does."""
    for path in Path(directory).glob("*.eaf"):
        path.write_bytes(path.read_bytes().replace(b">todo<", b">done<"))


def _format_annotation(kind, identifier, attributes, text):
    return (
        f'<ANNOTATION><{kind}_ANNOTATION ANNOTATION_ID="a{identifier}" {attributes}>'
        f"<ANNOTATION_VALUE>{escape(text)}</ANNOTATION_VALUE></{kind}_ANNOTATION></ANNOTATION>"
    )


def _write_text(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path
