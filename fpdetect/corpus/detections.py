"""Events for analysis: read from manifests and annotation files, or detected in recordings."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from fpdetect.corpus.annotations.selection import Selection
from fpdetect.corpus.clip_sets import ClipSet, ClipSource, read_clip_sets, read_merged_clip_set
from fpdetect.errors import FpdetectError
from fpdetect.inference.options import DetectorOptions

if TYPE_CHECKING:
    from fpdetect.inference.detector import Detector

log = logging.getLogger(__name__)


def read_or_detect(
    data: ClipSource | Iterable[ClipSource],
    selection: Selection | None = None,
    model: "str | Path | Detector | None" = None,
    options: DetectorOptions | None = None,
) -> ClipSet:
    """Read sources as one set, and run a model on each source that has no annotated record.

    To check outputs against `ClipSet.inputs` before the model runs, pass the result of
    `read_clip_sets` as `data`.

    Args:
        data: Recordings, manifests, annotation files or directories of them.
        selection: How to read annotation files.
        model: The model, by default "default". If it is given, it runs on every source, and its
            detections replace any spans.
        options: Overrides of the model's settings.

    Returns:
        The clips of all the sources. Words, turns and other fields are kept.

    Raises:
        FpdetectError: A source cannot be read, or a decoding option is set and no model runs.
    """
    options = options or DetectorOptions()
    clip_sets = read_clip_sets(data, selection)
    detector = None
    for index, clip_set in enumerate(clip_sets):
        if model is None and any(clip.spans is not None for clip in clip_set.clips):
            continue
        from fpdetect.inference.detector import load_detector

        if model is None:
            log.info("%s: no events are annotated; detecting with the default model", clip_set.name)
        detector = detector or load_detector(model, options)
        clips = [result.clip for result in detector.results(clip_set.clips)]
        clip_sets[index] = replace(clip_set, clips=clips)
    merged_set = read_merged_clip_set(clip_sets)
    if detector is None:
        for name, value in vars(options).items():
            if value is not None and name not in ("device", "jobs"):
                raise FpdetectError(f"{merged_set.name} has events already; `{name}` needs `model`")
    return merged_set
