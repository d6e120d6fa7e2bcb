"""`review()`: select excerpts, and write the page on which they are heard and corrected."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from fpdetect.core.types import CHECKED_FIELD, Clip
from fpdetect.corpus.annotations.selection import Selection
from fpdetect.corpus.checked import (
    extract_checked_clips,
    remove_unchecked_predictions,
)
from fpdetect.corpus.clip_sets import ClipSet, ClipSource, read_clip_set, to_source_list
from fpdetect.corpus.detections import read_or_detect
from fpdetect.errors import FpdetectError
from fpdetect.inference.options import DetectorKeywords, DetectorOptions
from fpdetect.reviewing.corrections import correct_clips, resolve_decisions
from fpdetect.reviewing.decisions_file import read_decisions_file
from fpdetect.reviewing.estimates import describe_event_sample, draw_time_sample
from fpdetect.reviewing.excerpts import create_event_excerpt, limit_items
from fpdetect.reviewing.inputs import (
    ModelSource,
    ReviewSet,
    Sources,
    collect_disagreements,
    collect_events,
    read_review_clips,
)
from fpdetect.reviewing.items import ReviewCorpus, list_events
from fpdetect.reviewing.rendering import PageContent, write_page
from fpdetect.utils.files import canonicalize_path, check_output_path, open_text_output

MAX_EXCERPTS = 10_000

log = logging.getLogger(__name__)


def review(
    data: Sources,
    out: str | Path,
    gold: ClipSource | None = None,
    *,
    limit: int | None = None,
    seed: int | None = None,
    candidates: float | None = None,
    sample: int | None = None,
    for_training: int | None = None,
    exclude: ClipSource | Iterable[ClipSource] = (),
    model: ModelSource = None,
    selection: Selection | None = None,
    pair_by_name: bool = False,
    overwrite: bool = False,
    **options: Unpack[DetectorKeywords],
) -> int:
    """Write an offline HTML page on which to hear and correct events. It holds audio excerpts.

    Args:
        data: Manifests, annotation files or recordings. In recordings, `model` detects first.
        out: The HTML file.
        gold: Show only the disagreements with these labels.
        limit: Show this many events: the least certain or, with `seed`, a random sample.
        seed: For `limit` and `sample`.
        candidates: Also show undetected intervals whose probability exceeds this.
        sample: Show this many random intervals, from which precision, recall and rate follow.
        for_training: Show this many excerpts, selected to teach `model` most.
        exclude: With `for_training`, decisions files or manifests whose labeled time is left out.
        model: A detector, or what `load` takes. It replaces any spans with its detections.
            None runs the default model only where needed.
        selection: How to read annotation files.
        pair_by_name: Pair recordings with those of `gold` by file name alone.
        overwrite: Whether an existing `out` may be replaced.
        **options: The fields of `DetectorOptions`.

    Returns:
        The number of excerpts on the page.

    Raises:
        FpdetectError: The arguments conflict, an input cannot be read, there is nothing to review
            or more than `MAX_EXCERPTS`, or `out` cannot be written.
    """
    output_path = Path(out)
    detector_options = DetectorOptions(**options)
    excluded_sources = to_source_list(exclude)
    _check_counts({"limit": limit, "sample": sample, "for_training": for_training})
    _check_combination(bool(gold), candidates, sample, for_training, bool(excluded_sources))
    if seed is not None and limit is None and sample is None:
        log.warning("`seed` has no effect without `limit` or `sample`")
    clip_set = read_review_clips(data, None if gold else selection, for_training is not None)
    gold_set = read_clip_set(gold, selection) if gold else None
    inputs = [*clip_set.inputs, *(gold_set.inputs if gold_set else ()), *excluded_sources]
    check_output_path(output_path, overwrite, inputs)
    if output_path.suffix.lower() not in ("", ".html", ".htm"):
        raise FpdetectError(
            f"{output_path}: a review page is an .html file; a manifest needs `decisions`"
        )

    if for_training:
        labeled_clips = _read_labeled_clips(excluded_sources, clip_set, selection)
        content = _select_for_training(
            clip_set, for_training, labeled_clips, model, detector_options
        )
    elif gold_set:
        predicted_set = read_or_detect(clip_set, None, model, detector_options)
        review_set = collect_disagreements(predicted_set, gold_set, pair_by_name)
        content = _select_events(review_set, limit, seed)
    else:
        review_set = collect_events(clip_set, model, detector_options, candidates)
        if sample:
            excerpts, design = draw_time_sample(review_set, sample, seed or 0)
            content = PageContent(review_set, excerpts, "sample", design)
        else:
            content = _select_events(review_set, limit, seed)

    count = len(content.excerpts)
    if not count:
        missing = "disagreements" if gold else "excerpts" if sample or for_training else "events"
        raise FpdetectError(f"{clip_set.name}: nothing to review; there are no {missing}")
    if count > MAX_EXCERPTS:
        raise FpdetectError(
            f"{clip_set.name}: {count} events, and a page holds {MAX_EXCERPTS}; set `limit`"
        )
    if count < (sample or for_training or 0):
        log.warning("Only %d of the %d requested excerpts exist", count, sample or for_training)
    with open_text_output(output_path, overwrite, inputs) as file:
        write_page(file, content)
    return count


def _check_counts(counts: dict[str, int | None]) -> None:
    given = {name: count for name, count in counts.items() if count is not None}
    if len(given) > 1:
        raise FpdetectError(" and ".join(f"`{name}`" for name in given) + " exclude each other")
    for name, count in given.items():
        if count < 1:
            raise FpdetectError(f"`{name}` must be at least 1, got {count}")
        if count > MAX_EXCERPTS and name != "limit":
            raise FpdetectError(f"`{name}` is {count}, and a page holds {MAX_EXCERPTS} excerpts")


def _check_combination(
    has_gold: bool,
    candidates: float | None,
    sample: int | None,
    for_training: int | None,
    has_exclusions: bool,
) -> None:
    if has_gold and (candidates, sample, for_training) != (None, None, None):
        raise FpdetectError(
            "`gold` cannot be combined with `candidates`, `sample` or `for_training`"
        )
    if candidates is not None and not 0 < candidates < 1:
        raise FpdetectError(f"`candidates` must be a probability between 0 and 1, got {candidates}")
    if candidates is not None and for_training:
        raise FpdetectError("`for_training` selects its own candidates; omit `candidates`")
    if has_exclusions and not for_training:
        raise FpdetectError("`exclude` needs `for_training`")
    if sample == 1:
        raise FpdetectError("`sample` must be at least 2, got 1")


def _select_events(review_set: ReviewSet, limit: int | None, seed: int | None) -> PageContent:
    items = [item for item in review_set.items if item.kind != "gold"]
    if limit is not None:
        items = limit_items(items, limit, seed)
    content = PageContent(review_set, list(map(create_event_excerpt, items)))
    if limit is None or seed is None or review_set.predictions is not None:
        return content
    return replace(content, sample=describe_event_sample(review_set, content.excerpts))


def _select_for_training(
    clip_set: ClipSet,
    count: int,
    labeled_clips: Sequence[Clip],
    model: ModelSource,
    options: DetectorOptions,
) -> PageContent:
    from fpdetect.inference.detector import load_detector
    from fpdetect.reviewing.active_learning import select_training_excerpts

    if model is None and any(clip.spans for clip in clip_set.clips):
        log.warning("%s: its spans are not used; the default `model` detects again", clip_set.name)
    # What screening skips is what the bundled models cannot hear, and so is worth labeling.
    detector = load_detector(model, replace(options, screen=options.screen or 0))
    results = detector.results(clip_set.clips)
    selected = select_training_excerpts(results, detector.settings, count, labeled_clips)
    return PageContent(selected.review_set, selected.excerpts, "training")


def _read_labeled_clips(
    sources: Iterable[ClipSource], clip_set: ClipSet, selection: Selection | None
) -> list[Clip]:
    """Return the labels in `sources`, and those that `clip_set` itself records as checked."""
    recordings = {canonicalize_path(clip.audio) for clip in clip_set.clips}
    reviewed_clips = [clip for clip in clip_set.clips if CHECKED_FIELD in clip.fields]
    labeled_clips = [part for clip in reviewed_clips for part in extract_checked_clips(clip)]
    for source in sources:
        if isinstance(source, str | Path) and Path(source).suffix.lower() == ".json":
            labeled_clips += _read_checked_clips(Path(source), ReviewCorpus(clip_set.clips))
            continue
        excluded_set = read_clip_set(source, selection)
        clips = remove_unchecked_predictions(excluded_set.clips)
        if recordings.isdisjoint(canonicalize_path(clip.audio) for clip in clips):
            log.warning("%s: none of its recordings is in %s", excluded_set.name, clip_set.name)
        labeled_clips += clips
    return labeled_clips


def _read_checked_clips(path: Path, corpus: ReviewCorpus) -> list[Clip]:
    """Read a decisions file as one for training, which does not depend on any model's events."""
    file = replace(read_decisions_file(path), purpose="training")
    review_set = ReviewSet(corpus, list_events(corpus))
    clips = correct_clips(review_set, [(file, resolve_decisions(file, review_set))])
    return [part for clip in clips for part in extract_checked_clips(clip)]
