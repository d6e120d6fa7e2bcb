"""Cut lists and markers for editing programs, chosen by file suffix."""

from pathlib import Path

from fpdetect.editing.projects import fcpxml, opentimeline, reaper
from fpdetect.editing.projects.project import Project
from fpdetect.errors import FpdetectError, require_extra

_SERIALIZERS = {
    ".otio": opentimeline.serialize_otio,
    ".xml": opentimeline.serialize_xml,
    ".edl": opentimeline.serialize_edl,
    ".fcpxml": fcpxml.serialize_project,
    ".rpp": reaper.serialize_project,
}
_REQUIRED_MODULES = {
    ".otio": ("opentimelineio",),
    ".xml": ("opentimelineio", "otio_fcp_adapter"),
    ".edl": ("opentimelineio", "otio_cmx3600_adapter"),
    ".fcpxml": ("opentimelineio",),
}


def check_project_path(path: Path) -> None:
    """Raise `FpdetectError` if the suffix of `path` is unknown, or needs a missing package."""
    suffix = path.suffix.lower()
    if suffix not in _SERIALIZERS:
        raise FpdetectError(f"{path}: the suffix must be one of {' '.join(_SERIALIZERS)}")
    require_extra("editing", f"{path}: writing {suffix}", *_REQUIRED_MODULES.get(suffix, ()))


def is_frame_based(path: Path) -> bool:
    """Return whether the format of `path` counts time in whole video frames."""
    return path.suffix.lower() != ".rpp"


def serialize_project(project: Project, path: Path) -> bytes:
    """Return `project` in the format that the suffix of `path` names."""
    return _SERIALIZERS[path.suffix.lower()](project).encode(errors="surrogateescape")
