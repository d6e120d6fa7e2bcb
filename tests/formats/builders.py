"""Annotation files as other tools write them, and independent checks of the results."""

from pathlib import Path

from lxml import etree

from tests.support import TYPED_TONE_MODEL

MODEL = ("--model", TYPED_TONE_MODEL, "--jobs", 1)
EVENTS = [(1.0, 1.4, "uh"), (3.0, 3.5, "um")]

# Every tier constraint, unaligned slots, a controlled vocabulary and external references.
RICH_EAF = """<?xml version="1.0" encoding="UTF-8"?>
<!-- a comment -->
<ANNOTATION_DOCUMENT AUTHOR="Ana" DATE="2024-01-01T00:00:00+00:00" FORMAT="3.0" VERSION="3.0">
<HEADER TIME_UNITS="milliseconds">
<MEDIA_DESCRIPTOR MEDIA_URL="file:///old/a.wav" RELATIVE_MEDIA_URL="./a.wav"
 MIME_TYPE="audio/x-wav"/>
<PROPERTY NAME="URN">urn:x</PROPERTY><PROPERTY NAME="lastUsedAnnotationId">20</PROPERTY></HEADER>
<TIME_ORDER>{slots}</TIME_ORDER>
<TIER TIER_ID="utterance" LINGUISTIC_TYPE_REF="plain" PARTICIPANT="Ana">{utterances}</TIER>
<TIER TIER_ID="timed" PARENT_REF="utterance" LINGUISTIC_TYPE_REF="timed">{timed}</TIER>
<TIER TIER_ID="included" PARENT_REF="utterance" LINGUISTIC_TYPE_REF="included">{included}</TIER>
<TIER TIER_ID="parts" PARENT_REF="utterance" LINGUISTIC_TYPE_REF="parts">{parts}</TIER>
<TIER TIER_ID="gloss" PARENT_REF="parts" LINGUISTIC_TYPE_REF="gloss">{gloss}</TIER>
<TIER TIER_ID="pending" LINGUISTIC_TYPE_REF="plain">{pending}</TIER>
<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="plain" TIME_ALIGNABLE="true"/>
<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="timed" CONSTRAINTS="Time_Subdivision" TIME_ALIGNABLE="true"/>
<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="included" CONSTRAINTS="Included_In" TIME_ALIGNABLE="true"/>
<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="parts" CONSTRAINTS="Symbolic_Subdivision"/>
<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="gloss" CONSTRAINTS="Symbolic_Association"
 CONTROLLED_VOCABULARY_REF="cv"/>
<CONTROLLED_VOCABULARY CV_ID="cv"><CV_ENTRY_ML CVE_ID="c1" EXT_REF="e1"/></CONTROLLED_VOCABULARY>
<EXTERNAL_REF EXT_REF_ID="e1" TYPE="iso12620" VALUE="x"/>
</ANNOTATION_DOCUMENT>"""

SPARSE_EXB = """<basic-transcription><head><meta-information><referenced-file url="a.wav"/>
<ud-meta-information><ud-information attribute-name="place">Split</ud-information>
</ud-meta-information></meta-information><speakertable><speaker id="S0">
<abbreviation>Ana</abbreviation></speaker></speakertable></head><basic-body><common-timeline>
<tli id="T0" time="0.5"/><tli id="T1"/><tli id="T2" time="2.5"/><tli id="T3"/></common-timeline>
<tier id="TIE0" speaker="S0" category="v" type="t"><event start="T0" end="T1">so</event>
<event start="T1" end="T2">yes</event><event start="T2" end="T3">later</event></tier>
</basic-body></basic-transcription>"""


def format_aligned(annotation_id, start_slot, end_slot, text):
    return (
        f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="{annotation_id}" '
        f'TIME_SLOT_REF1="ts{start_slot}" TIME_SLOT_REF2="ts{end_slot}">'
        f"<ANNOTATION_VALUE>{text}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>"
    )


def format_reference(annotation_id, parent_id, text, attributes=""):
    return (
        f'<ANNOTATION><REF_ANNOTATION ANNOTATION_ID="{annotation_id}" '
        f'ANNOTATION_REF="{parent_id}" {attributes}>'
        f"<ANNOTATION_VALUE>{text}</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION>"
    )


def write_rich_eaf(path, middle_time=None):
    """The utterance runs from 0.5 to 2.5 s; its time subdivision is split at `middle_time`."""
    times = [500, 600, 900, middle_time, 2500, None, None]
    slots = (
        f'<TIME_SLOT TIME_SLOT_ID="ts{index}"' + (f' TIME_VALUE="{time}"/>' if time else "/>")
        for index, time in enumerate(times)
    )
    text = RICH_EAF.format(
        slots="".join(slots),
        utterances=format_aligned("a1", 0, 4, "so yes &amp; č"),
        timed=format_aligned("a2", 0, 3, "so") + format_aligned("a3", 3, 4, "yes"),
        included=format_aligned("a4", 1, 2, "so"),
        parts=format_reference("a5", "a1", "so")
        + format_reference("a6", "a1", "yes", 'PREVIOUS_ANNOTATION="a5"'),
        gloss=format_reference("a7", "a6", "INTJ", 'CVE_REF="c1" EXT_REF="e1"'),
        pending=format_aligned("a8", 5, 6, "not aligned yet"),
    )
    Path(path).write_text(text, encoding="utf-8")
    return Path(path)


def write_linking_eaf(path, *descriptors):
    """Write a file with one tier, and a media descriptor for each string of attributes."""
    media = "".join(f"<MEDIA_DESCRIPTOR {attributes}/>" for attributes in descriptors)
    Path(path).write_text(
        f"<ANNOTATION_DOCUMENT><HEADER>{media}</HEADER><TIME_ORDER/>"
        '<TIER TIER_ID="t" LINGUISTIC_TYPE_REF="plain"/>'
        '<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="plain"/></ANNOTATION_DOCUMENT>',
        encoding="utf-8",
    )
    return Path(path)


def format_short_textgrid(start=0, end=6, text="so", suffix="\n"):
    """Return a grid whose tier "words" has `text` in the first half second."""
    values = [start, end, "<exists>", 1, '"IntervalTier"', '"words"', start, end, 2]
    values += [start, start + 0.5, f'"{text}"', start + 0.5, end, '""']
    header = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n'
    return header + "\n".join(map(str, values)) + suffix


def list_elements(path):
    """Return the tag, attributes and text of each XML element but ELAN's identifier counter."""
    return [
        (element.tag, dict(element.items()), (element.text or "").strip())
        for element in etree.parse(path).iter("{*}*")
        if element.get("NAME") != "lastUsedAnnotationId"
    ]


def is_subsequence(expected, actual):
    remaining = iter(actual)
    return all(item in remaining for item in expected)


def list_slot_times(path):
    return [slot.get("TIME_VALUE") for slot in etree.parse(path).iter("TIME_SLOT")]


def read_with_praat(path):
    """Return the labeled intervals of each tier by name, as Praat itself reads them."""
    import parselmouth
    from parselmouth.praat import call

    grid = parselmouth.read(str(Path(path).absolute()))
    tiers = {}
    for tier in range(1, call(grid, "Get number of tiers") + 1):
        is_interval_tier = call(grid, "Is interval tier", tier)
        count = call(grid, "Get number of intervals", tier) if is_interval_tier else 0
        queries = (
            "Get start time of interval",
            "Get end time of interval",
            "Get label of interval",
        )
        intervals = [
            tuple(call(grid, query, tier, number) for query in queries)
            for number in range(1, count + 1)
        ]
        tiers[call(grid, "Get tier name", tier)] = [item for item in intervals if item[2]]
    return tiers
