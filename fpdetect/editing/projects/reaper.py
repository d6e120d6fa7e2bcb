"""REAPER projects."""

from fpdetect.editing.projects.project import Project, get_marker_name
from fpdetect.editing.time_map import CROSSFADE_SECONDS
from fpdetect.errors import FpdetectError

_SOURCE_TYPES = {
    **dict.fromkeys((".wav", ".w64", ".aif", ".aiff"), "WAVE"),
    ".mp3": "MP3",
    ".flac": "FLAC",
    ".ogg": "VORBIS",
    ".opus": "OPUS",
}
_FALLBACK_SOURCE_TYPE = "VIDEO"  # REAPER's video decoder also opens .m4a and other audio.


def serialize_project(project: Project) -> str:
    """Return `project` as one track of items, with a region for each marker.

    Raises:
        FpdetectError: The format cannot quote the recording's path.
    """
    path = project.media.path.absolute()
    source_type = _SOURCE_TYPES.get(path.suffix.lower(), _FALLBACK_SOURCE_TYPE)
    quoted_path = _quote_text(str(path))
    lines = ['<REAPER_PROJECT 0.1 "6.0" 0']
    for number, span in enumerate(project.markers, 1):
        lines.append(f"  MARKER {number} {span.start:.6f} {_quote_text(get_marker_name(span))} 1")
        lines.append(f'  MARKER {number} {span.end:.6f} "" 1')
    lines += ["  <TRACK", f"    NAME {_quote_text(project.name)}"]
    for index, segment in enumerate(project.sound):
        # Each item extends under the fade-in of the next, which makes a crossfade.
        fade_in = CROSSFADE_SECONDS if index else 0
        fade_out = CROSSFADE_SECONDS if index + 1 < len(project.sound) else 0
        lines += [
            "    <ITEM",
            f"      POSITION {segment.position:.6f}",
            f"      LENGTH {segment.duration + fade_out:.6f}",
            f"      FADEIN 1 {fade_in} 0",
            f"      FADEOUT 1 {fade_out} 0",
            f"      NAME {_quote_text(project.name)}",
            f"      SOFFS {segment.source_start:.6f}",
            f"      <SOURCE {source_type}",
            f"        FILE {quoted_path}",
            "      >",
            "    >",
        ]
    return "\n".join([*lines, "  >", ">", ""])


def _quote_text(text: str) -> str:
    """The format has no escapes: a string is delimited by a quote character that it lacks."""
    for quote in "\"'`":
        if not {quote, "\n", "\r"} & set(text):
            return f"{quote}{text}{quote}"
    raise FpdetectError(
        f"{text!r}: a REAPER project cannot hold a line break, or all three kinds of quote"
    )
