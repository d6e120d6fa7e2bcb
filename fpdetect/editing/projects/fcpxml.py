"""FCPXML 1.8, the only format that Final Cut Pro 10 and later imports."""

import bisect

from lxml import etree

from fpdetect.editing.projects.opentimeline import get_start_frame
from fpdetect.editing.projects.project import Project, get_marker_name

_DEFAULT_SIZE = (1920, 1080)


def serialize_project(project: Project) -> str:
    """Return `project` with the picture as the primary storyline and the sound connected to it."""
    media = project.media
    first_frame = get_start_frame(project)

    def format_time(frame_count: float) -> str:
        return (
            f"{int(frame_count) * project.frame_rate.denominator}/{project.frame_rate.numerator}s"
        )

    def add_element(parent: etree._Element, tag: str, **attributes: object) -> etree._Element:
        return etree.SubElement(parent, tag, {key: str(item) for key, item in attributes.items()})

    root = etree.Element("fcpxml", version="1.8")
    resources = add_element(root, "resources")
    width, height = (media.video.width, media.video.height) if media.video else _DEFAULT_SIZE
    add_element(
        resources, "format", id="r1", frameDuration=format_time(1), width=width, height=height
    )
    add_element(
        resources,
        "asset",
        id="r2",
        name=project.name,
        src=media.path.absolute().as_uri(),
        start=format_time(first_frame),
        duration=format_time(project.to_frame(project.duration)),
        hasAudio=1,
        audioSources=len(media.track_channels),
        audioChannels=sum(media.track_channels),
        audioRate=media.sample_rate,
        **({"hasVideo": 1, "format": "r1"} if media.video else {}),
    )
    event = add_element(add_element(root, "library"), "event", name="fpdetect")
    sequence = add_element(
        add_element(event, "project", name=project.name), "sequence", format="r1"
    )
    spine = add_element(sequence, "spine")
    picture = project.to_frame_segments(project.picture)
    parents = []
    for segment in picture:
        parents.append(
            add_element(
                spine,
                "video" if media.video else "gap",
                name=project.name,
                offset=format_time(segment.position),
                start=format_time(first_frame + segment.source_start),
                duration=format_time(segment.duration),
                **({"ref": "r2"} if media.video else {}),
            )
        )
    positions = [segment.position for segment in picture]
    for segment in project.to_frame_segments(project.sound):
        # The offset of a connected clip is on its parent's clock.
        index = bisect.bisect_right(positions, segment.position) - 1
        offset = picture[index].source_start + segment.position - positions[index]
        add_element(
            parents[index],
            "audio",
            ref="r2",
            lane=-1,
            name=project.name,
            offset=format_time(first_frame + offset),
            start=format_time(first_frame + segment.source_start),
            duration=format_time(segment.duration),
            role="dialogue",
        )
    for parent in parents[:1]:
        for span in project.markers:
            start = format_time(first_frame + project.to_frame(span.start))
            name = get_marker_name(span)
            add_element(parent, "marker", start=start, duration=format_time(1), value=name)
    body = etree.tostring(root, encoding="unicode", pretty_print=True)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE fcpxml>\n{body}'
