"""`apply_decisions()`: a corrected manifest, a tally of errors, and estimates from a sample."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from fpdetect.core.types import PREDICTED_FIELD, Clip
from fpdetect.corpus.annotations.selection import Selection
from fpdetect.corpus.checked import extract_checked_clips
from fpdetect.corpus.clip_sets import ClipSource, read_clip_set
from fpdetect.corpus.detections import read_or_detect
from fpdetect.errors import FpdetectError
from fpdetect.inference.options import DetectorKeywords, DetectorOptions
from fpdetect.reviewing.corrections import ResolvedDecision, correct_clips, resolve_decisions
from fpdetect.reviewing.decisions_file import GOLD_ERROR, read_decisions_file
from fpdetect.reviewing.estimates import SampleEstimates, estimate_from_sample
from fpdetect.reviewing.inputs import (
    ModelSource,
    ReviewSet,
    Sources,
    collect_disagreements,
    collect_events,
    read_review_clips,
)
from fpdetect.reviewing.items import ReviewCorpus
from fpdetect.utils.files import to_path_list

HUMAN_FALSE_POSITIVE = "human false positive"
HUMAN_FALSE_NEGATIVE = "human false negative"

_OUTCOMES = {
    ("event", "accept"): "accepted",
    ("event", "reject"): "machine false positive",
    ("candidate", "accept"): "machine false negative",
    ("candidate", "reject"): "candidate rejected",
    ("split", "accept"): "split",
    ("false_alarm", "accept"): HUMAN_FALSE_NEGATIVE,
    ("false_alarm", "reject"): "machine false positive",
    ("miss", "accept"): "machine false negative",
    ("miss", "reject"): HUMAN_FALSE_POSITIVE,
    ("gold", "accept"): "accepted",
    ("gold", "reject"): HUMAN_FALSE_POSITIVE,
}


@dataclass(frozen=True)
class Corrected:
    """The result of applying decisions.

    Attributes:
        clips: The corrected manifest, with the checked intervals in each clip's `checked` field.
            For training, a short clip for each checked part, with everything else in `ignore`.
        tally: How often each `(outcome, cause)` occurred. The cause may be "".
        undecided: The number of events with no decision.
        estimates: Precision, recall and rate, if the page was a random sample.
        for_training: Whether `clips` holds only the checked parts.
        inputs: The files that were read, which no output may replace.
    """

    clips: list[Clip]
    tally: Counter[tuple[str, str]]
    undecided: int
    estimates: SampleEstimates | None = None
    for_training: bool = False
    inputs: Sequence[Path] = ()

    @property
    def gold_error_count(self) -> int:
        """The number of spans that were added to or deleted from the gold."""
        outcomes = (HUMAN_FALSE_POSITIVE, HUMAN_FALSE_NEGATIVE)
        return sum(count for (outcome, _), count in self.tally.items() if outcome in outcomes)


def apply_decisions(
    data: Sources,
    decisions: str | Path | Iterable[str | Path],
    gold: ClipSource | None = None,
    selection: Selection | None = None,
    *,
    for_training: bool = False,
    model: ModelSource = None,
    pair_by_name: bool = False,
    **options: Unpack[DetectorKeywords],
) -> Corrected:
    """Apply what a listener decided on a review page. Undecided events stay as they are.

    Args:
        data: What the page was made from.
        decisions: The downloaded file, or several, of which a later one overrides an earlier one.
        gold: The gold labels that the page was made with. They are then what is corrected.
        selection: How to read annotation files.
        for_training: Return only the checked parts. A page made for training implies it.
        model: The model that the page was made with. A page made for training needs none.
        pair_by_name: Pair recordings with those of `gold` by file name alone.
        **options: The fields of `DetectorOptions`, as the page was made with.

    Returns:
        The corrected clips, the tally, and any estimates.

    Raises:
        FpdetectError: A file is invalid, or was made from other data. For training, nothing is
            checked.
    """
    detector_options = DetectorOptions(**options)
    files = [read_decisions_file(path) for path in dict.fromkeys(to_path_list(decisions))]
    for file in files:
        if file.against_gold != bool(gold):
            usage = "with" if file.against_gold else "without"
            raise FpdetectError(f"{file.path}: the page was made {usage} `gold`; do the same here")
    if gold and for_training:
        raise FpdetectError("`for_training` does not apply to `gold`, all of which is labeled")
    has_training_page = any(file.purpose == "training" for file in files)
    for_training = for_training or has_training_page
    clip_set = read_review_clips(data, None if gold else selection, has_training_page)
    gold_set = read_clip_set(gold, selection) if gold else None
    if all(file.purpose == "training" for file in files):
        review_set = ReviewSet(ReviewCorpus(clip_set.clips), [])
    elif gold_set:
        predicted_set = read_or_detect(clip_set, None, model, detector_options)
        review_set = collect_disagreements(predicted_set, gold_set, pair_by_name)
    else:
        review_set = collect_events(clip_set, model, detector_options)

    resolved = [resolve_decisions(file, review_set) for file in files]
    clips = correct_clips(review_set, zip(files, resolved, strict=True))
    latest = {entry.decision.id: entry for entries in resolved for entry in entries}
    estimates = None
    samples = [file.sample for file in files if file.sample]
    if samples:
        estimates = estimate_from_sample(samples[-1], review_set.corpus, clips)
    if for_training:
        clips = [part for clip in clips for part in extract_checked_clips(clip)]
        if not clips:
            raise FpdetectError(f"{files[-1].path}: nothing is checked, so there are no labels")
    elif not gold and _has_predictions(review_set.corpus.clips):
        clips = [replace(clip, fields={**clip.fields, PREDICTED_FIELD: True}) for clip in clips]
    undecided_count = sum(
        item.kind != "gold" and item.id not in latest for item in review_set.items
    )
    undecided_count += sum(len(file.undecided) for file in files if file.purpose == "training")
    return Corrected(
        clips,
        Counter(_classify_outcome(entry, bool(gold)) for entry in latest.values()),
        undecided_count,
        estimates,
        for_training,
        [*(file.path for file in files), *clip_set.inputs, *(gold_set.inputs if gold_set else ())],
    )


def _has_predictions(clips: Sequence[Clip]) -> bool:
    """Only labels by people have spans and no score."""
    spans = [span for clip in clips for span in clip.spans or ()]
    return not spans or any(span.score is not None for span in spans)


def _classify_outcome(entry: ResolvedDecision, against_gold: bool) -> tuple[str, str]:
    kind = entry.item.kind
    decision = entry.decision
    if decision.verdict == "merge":
        return "merged", ""
    if kind == "added":
        return HUMAN_FALSE_NEGATIVE if against_gold else "machine false negative", "added"
    outcome = _OUTCOMES.get((kind, decision.verdict), "rejected")
    if outcome == "accepted" and decision.corrected:
        return outcome, "corrected"
    return outcome, "" if decision.cause == GOLD_ERROR else decision.cause
