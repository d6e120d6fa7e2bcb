"""Aggregation of counts into rows of scores with intervals."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from fpdetect.core.types import SAMPLING_PROBABILITY, Clip, Row, Score, is_number
from fpdetect.corpus.fields import get_group
from fpdetect.errors import FpdetectError
from fpdetect.evaluation import bootstrap, tables
from fpdetect.evaluation.bootstrap import Counts
from fpdetect.evaluation.counts import ConfusionCounts, MatchedSpans, compare_types
from fpdetect.evaluation.references import ReferenceSet

ALL = "all"
UTTERANCE_RULE = "utterance"
"""The name of the rule that scores one class for each clip."""


@dataclass(frozen=True)
class Report:
    """The result of `evaluate`.

    Attributes:
        rule: The scoring rule.
        total: The first system's row over all the references, with its own decoding settings.
        rows: A row for each set, group, label, system and decoding.
        differences: Each later system's F1 minus the first system's, with a paired interval.
        left_out: The number of reference records that are not annotated.
        errors: The clips that hold the first system's false alarms and misses.
    """

    rule: str
    total: Row
    rows: list[Row]
    differences: list[Row]
    left_out: int
    errors: Sequence[Clip] = field(repr=False)

    @property
    def score(self) -> Score:
        """The counts of `total`."""
        return Score(self.total["tp"], self.total["fp"], self.total["fn"])

    @property
    def f1(self) -> float:
        """The F1 of `total`."""
        return self.score.f1

    def table(self, style: str = "table") -> str:
        """Format the rows as text. `style` is "table", "markdown" or "latex"."""
        return tables.format_scores(self.rule, self.rows, self.differences, style)

    def format_notes(self) -> str:
        """Return the sentences that explain `table`: the rule and the resampled units."""
        return tables.format_notes(self.rule, self.total)

    def as_dict(self) -> Row:
        """Return `total` with the other attributes, as `--json` prints it."""
        record = {"rule": self.rule, **self.total, "left_out": self.left_out, "rows": self.rows}
        if self.differences:
            record |= {"difference": self.differences[-1], "differences": self.differences}
        return record


@dataclass(frozen=True)
class _Slice:
    names: dict[str, str]
    clip_indices: list[int]
    label_indices: list[int]


def build_report(
    references: ReferenceSet,
    systems: Sequence[Sequence[ConfusionCounts]],
    labels: Sequence[str],
    rule: str,
    by: Sequence[str],
    seed: int,
) -> Report:
    """Aggregate counts by set, group and label.

    Args:
        references: The scored clips.
        systems: The counts of each system with each decoding, of which the last is its own.
        labels: The label of each column of the counts.
        rule: The rule by which they were counted.
        by: The fields to group by.
        seed: The bootstrap's random seed.

    Returns:
        The report.

    Raises:
        FpdetectError: A clip's sampling probability is out of range.
    """
    # One name in two sets is not assumed to be one person.
    names = map(bootstrap.get_speaker_unit, references.clips)
    speakers = [
        (set_name, name) if name else None
        for set_name, name in zip(references.set_names, names, strict=True)
    ]
    recordings = [bootstrap.get_recording_unit(clip) for clip in references.clips]
    rows = []
    differences = []
    for data_slice in _iterate_slices(references, labels, by):
        indices = data_slice.clip_indices
        unit_name, units = bootstrap.choose_units(
            [speakers[index] for index in indices], [recordings[index] for index in indices]
        )
        weights = _get_sampling_weights([references.clips[index] for index in indices])
        scorer = _SliceScorer(data_slice, rule, seed, unit_name, units, weights)
        slice_rows = [scorer.build_row(counts) for system in systems for counts in system]
        total = slice_rows[len(systems[0]) - 1]  # The last slice is the whole data.
        rows += slice_rows
        differences += [scorer.compare(systems[0][-1], system[-1]) for system in systems[1:]]
    return Report(rule, total, rows, differences, references.left_out, systems[0][-1].errors)


def _iterate_slices(
    references: ReferenceSet, labels: Sequence[str], by: Sequence[str]
) -> Iterator[_Slice]:
    indices_by_set = defaultdict(list)
    for index, set_name in enumerate(references.set_names):
        indices_by_set[set_name].append(index)
    set_slices = list(indices_by_set.items())
    if len(set_slices) > 1:
        set_slices.append((ALL, list(range(len(references.clips)))))
    label_slices = [(label, [index]) for index, label in enumerate(labels)]
    if len(labels) > 1:
        label_slices.append((ALL, list(range(len(labels)))))
    for set_name, set_indices in set_slices:
        indices_by_group = defaultdict(list)
        for index in set_indices if by else ():
            group = ", ".join(get_group(references.clips[index], key) for key in by)
            indices_by_group[group].append(index)
        for group, clip_indices in [*sorted(indices_by_group.items()), (ALL, set_indices)]:
            for label, label_indices in label_slices:
                names = {"set": set_name, "group": group, "label": label}
                yield _Slice(names, clip_indices, label_indices)


@dataclass(frozen=True)
class _SliceScorer:
    data_slice: _Slice
    rule: str
    seed: int
    unit_name: str
    units: Sequence[Hashable]
    weights: Counts | None

    def build_row(self, confusion: ConfusionCounts) -> Row:
        counts = self._select_counts(confusion.counts)
        row: Row = {
            **self.data_slice.names,
            "system": confusion.system,
            "decoding": confusion.decoding,
            **_sum_counts(counts),
            **self._compute_metrics(counts),
            "lines": len(counts),
            "resampled": self.unit_name,
            "units": len(set(self.units)),
        }
        if confusion.rule_counts is None:
            row["tn"] = int(counts[:, 3].sum())
        else:
            for rule, rule_counts in confusion.rule_counts.items():
                row[rule.replace("-", "_")] = _sum_counts(self._select_counts(rule_counts))
            row |= _summarize_matches(self._select_matches(confusion))
        if self.weights is not None:
            row["corpus"] = self._compute_metrics(counts * self.weights[:, None])
        return row

    def compare(self, first: ConfusionCounts, second: ConfusionCounts) -> Row:
        """Return the F1 of `second` minus that of `first`, both on the same resamples."""
        counts = np.hstack([self._select_counts(first.counts), self._select_counts(second.counts)])
        resamples = bootstrap.resample_totals(counts, self.units, self.seed)
        interval = None
        if resamples is not None:
            interval = bootstrap.compute_interval(_compute_f1_difference(resamples))
        return {
            **self.data_slice.names,
            "first": first.system,
            "second": second.system,
            "f1": float(_compute_f1_difference(counts.sum(axis=0))),
            "interval": interval,
        }

    def _select_counts(self, counts: Counts) -> Counts:
        return counts[self.data_slice.clip_indices][:, self.data_slice.label_indices].sum(axis=1)

    def _select_matches(self, confusion: ConfusionCounts) -> MatchedSpans:
        return [
            pair
            for clip_index in self.data_slice.clip_indices
            for label_index in self.data_slice.label_indices
            for pair in confusion.matches[clip_index][label_index]
        ]

    def _compute_metrics(self, counts: Counts) -> Row:
        names = ["precision", "recall", "f1"]
        if self.rule == UTTERANCE_RULE:
            names.append("macro_f1")
        metrics = bootstrap.compute_metrics(counts.sum(axis=0))
        row: Row = {name: float(metrics[name]) if metrics[name] > 0 else 0.0 for name in names}
        row["intervals"] = dict.fromkeys(names)
        resamples = bootstrap.resample_totals(counts, self.units, self.seed)
        if resamples is not None:
            resampled_metrics = bootstrap.compute_metrics(resamples)
            for name in names:
                row["intervals"][name] = bootstrap.compute_interval(resampled_metrics[name])
        return row


def _compute_f1_difference(totals: Counts) -> Counts:
    first_f1 = bootstrap.compute_metrics(totals[..., :4])["f1"]
    second_f1 = bootstrap.compute_metrics(totals[..., 4:])["f1"]
    return np.nan_to_num(second_f1) - np.nan_to_num(first_f1)


def _sum_counts(counts: Counts) -> Row:
    return Score(*map(int, counts.sum(axis=0)[:3])).as_dict()


def _summarize_matches(matches: MatchedSpans) -> Row:
    onset_errors = [abs(prediction.start - reference.start) for reference, prediction in matches]
    offset_errors = [abs(prediction.end - reference.end) for reference, prediction in matches]
    type_agreements = compare_types(matches)
    return {
        "onset_error": round(median(onset_errors), 6) if matches else None,
        "offset_error": round(median(offset_errors), 6) if matches else None,
        "type_accuracy": sum(type_agreements) / len(type_agreements) if type_agreements else None,
        "typed_matches": len(type_agreements),
    }


def _get_sampling_weights(clips: Sequence[Clip]) -> Counts | None:
    """Return each clip's inverse sampling probability, or None unless all the clips have one."""
    probabilities = [clip.fields.get(SAMPLING_PROBABILITY) for clip in clips]
    if None in probabilities:
        return None
    for clip, probability in zip(clips, probabilities, strict=True):
        if not (is_number(probability) and 0 < probability <= 1):
            raise FpdetectError(
                f"{clip.name}: {SAMPLING_PROBABILITY} must be over 0 and at most 1, "
                f"got {probability!r}"
            )
    return 1 / np.array(probabilities, float)
