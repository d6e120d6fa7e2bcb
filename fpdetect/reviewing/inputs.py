"""Reading what is to be reviewed, and running a model on it where that is needed."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, Union

from fpdetect.core.intervals import Timeline
from fpdetect.core.types import Clip, Span, get_labels
from fpdetect.corpus.annotations.selection import Selection
from fpdetect.corpus.clip_sets import ClipSet, ClipSource, read_merged_clip_set, to_source_list
from fpdetect.corpus.detections import read_or_detect
from fpdetect.corpus.inputs import collect_inputs
from fpdetect.evaluation.labels import check_common_labels
from fpdetect.evaluation.pairing import ClipMatcher
from fpdetect.inference.options import DetectorOptions
from fpdetect.reviewing.items import (
    ReviewCorpus,
    ReviewItem,
    list_disagreements,
    list_events,
)

if TYPE_CHECKING:
    from fpdetect.inference.detector import Detector

Sources: TypeAlias = ClipSource | Iterable[ClipSource]
ModelSource: TypeAlias = Union[str, Path, "Detector", None]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReviewSet:
    """Clips with the events that can be decided.

    Attributes:
        corpus: The clips that decisions correct.
        items: Every event, including those that are shown only as context.
        predictions: With gold, the predicted clip for each gold clip's index. Otherwise None.
    """

    corpus: ReviewCorpus
    items: Sequence[ReviewItem]
    predictions: dict[int, Clip] | None = None


def read_review_clips(data: Sources, selection: Selection | None, for_training: bool) -> ClipSet:
    """Read `data`. For training, a directory means its recordings unless tiers are selected.

    Raises:
        FpdetectError: A source is empty or cannot be read.
    """
    sources = to_source_list(data)
    if for_training and not (selection and selection.tiers):
        sources = [_list_recordings(source) for source in sources]
    return read_merged_clip_set(sources, selection)


def _list_recordings(source: ClipSource) -> ClipSource:
    if not isinstance(source, str | Path) or not Path(source).is_dir():
        return source
    inputs = collect_inputs([source])
    if inputs.errors:
        raise inputs.errors[0]
    return ClipSet(str(source), list(inputs))


def collect_events(
    clip_set: ClipSet,
    model: ModelSource,
    options: DetectorOptions,
    candidate_threshold: float | None = None,
) -> ReviewSet:
    """List the events of `clip_set`, which `model` detects if it is given or there are none.

    Args:
        clip_set: The clips.
        model: Detects events and candidates. None is the default model.
        options: The options of `model`.
        candidate_threshold: Add a "candidate" wherever the probability exceeds this and the clip
            has no span.

    Raises:
        FpdetectError: A recording cannot be read, or `options` are set and no model runs.
    """
    if candidate_threshold is None:
        corpus = ReviewCorpus(read_or_detect(clip_set, None, model, options).clips)
        review_set = ReviewSet(corpus, list_events(corpus))
    else:
        review_set = _collect_candidates(clip_set, model, options, candidate_threshold)
    unannotated_count = sum(clip.spans is None for clip in review_set.corpus.clips)
    if unannotated_count:
        log.warning("%s: %d records have no spans to review", clip_set.name, unannotated_count)
    return review_set


def collect_disagreements(
    predicted_set: ClipSet, gold_set: ClipSet, pair_by_name: bool
) -> ReviewSet:
    """List the false alarms and misses of `predicted_set`, and the other gold spans as context.

    Raises:
        FpdetectError: A gold clip has no prediction, or the two sets share no label.
    """
    corpus = ReviewCorpus(gold_set.clips)
    annotated = {index: clip for index, clip in enumerate(corpus.clips) if clip.spans is not None}
    references = list(annotated.values())
    matcher = ClipMatcher(predicted_set, replace(gold_set, clips=references), pair_by_name)
    paired = matcher.match_all(references, predicted_set.name)
    check_common_labels(get_labels(references), get_labels(paired), "the gold", predicted_set.name)
    predictions = dict(zip(annotated, paired, strict=True))
    return ReviewSet(corpus, list_disagreements(corpus, predictions), predictions)


def _collect_candidates(
    clip_set: ClipSet, model: ModelSource, options: DetectorOptions, threshold: float
) -> ReviewSet:
    from fpdetect.inference.detector import load_detector

    detector = load_detector(model, options)
    decoding = replace(detector.settings.decoding, threshold=threshold)
    keeps_spans = model is None and any(clip.spans is not None for clip in clip_set.clips)
    clips = []
    candidates = []
    for clip, result in zip(clip_set.clips, detector.results(clip_set.clips), strict=True):
        clips.append(clip if keeps_spans else result.clip)
        spans = detector.decode(result.frames, clip.time_range[0], decoding)
        candidates.append(_select_new_spans(spans, clips[-1]))
    corpus = ReviewCorpus(clips)
    items = list_events(corpus)
    for clip_index, spans in enumerate(candidates):
        items += [corpus.create_item(clip_index, span, "candidate") for span in spans]
    items.sort(key=lambda item: (item.clip_index, item.span.start))
    return ReviewSet(corpus, items)


def _select_new_spans(spans: Iterable[Span], clip: Clip) -> list[Span]:
    """Return the spans that overlap neither a span nor an `ignore` interval of `clip`."""
    if clip.spans is None:
        return []
    occupied = Timeline([*clip.ignore, *((span.start, span.end) for span in clip.spans)])
    return [span for span in spans if not occupied.overlaps(span.start, span.end)]
