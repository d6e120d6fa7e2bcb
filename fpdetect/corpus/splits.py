"""Train, dev and test sets that share no speaker and no recording."""

import logging
import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fpdetect.core.intervals import get_annotated_seconds
from fpdetect.core.types import Clip
from fpdetect.corpus.identity import (
    DRAWN_FROM,
    get_audible_speakers,
    get_recording_key,
    normalize_name,
)
from fpdetect.errors import FpdetectError
from fpdetect.formats import manifest
from fpdetect.utils.files import Inputs, open_output_paths, open_text_file

SET_NAMES = ("train", "dev", "test")
GROUPING_KEYS = ("speaker", "recording")
_MAX_ATTEMPTS = 20

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Split:
    """The result of a split.

    Attributes:
        sets: The clips of "train", "dev" and "test".
        left_out: The clips that a split table does not mention.
    """

    sets: dict[str, list[Clip]]
    left_out: Sequence[Clip] = ()

    def find_shared_speakers(self) -> dict[str, list[str]]:
        """Return the speakers who are in more than one set, each with the names of those sets."""
        spellings: dict[str, str] = {}
        set_names: dict[str, dict[str, None]] = defaultdict(dict)
        for set_name, clips in self.sets.items():
            for clip in clips:
                for speaker in get_audible_speakers(clip):
                    spelling = spellings.setdefault(normalize_name(speaker), speaker)
                    set_names[spelling][set_name] = None
        return {speaker: list(names) for speaker, names in set_names.items() if len(names) > 1}


def split(
    clips: Sequence[Clip],
    shares: Sequence[float] = (0.8, 0.1, 0.1),
    seed: int = 0,
    by: str = "speaker",
    shared_speakers: Sequence[str] = (),
) -> Split:
    """Divide clips by annotated duration, keeping each speaker and each recording in one set.

    Args:
        clips: The clips.
        shares: The relative sizes of train, dev and test.
        seed: The seed of the random assignment.
        by: "speaker", or "recording" for a corpus whose speakers are A and B in every file.
        shared_speakers: Speakers who may be in several sets, such as an interviewer.

    Returns:
        The three sets.

    Raises:
        FpdetectError: An argument is invalid, or there are fewer independent groups than sets.
    """
    is_in_range = all(0 <= share < 1e9 for share in shares)
    if len(shares) != len(SET_NAMES) or not is_in_range or not any(shares):
        raise FpdetectError(
            f"`shares` must be 3 non-negative numbers (train, dev, test), got {tuple(shares)}"
        )
    fractions = {
        name: share / sum(shares) for name, share in zip(SET_NAMES, shares, strict=True) if share
    }
    groups = find_independent_groups(clips, by, shared_speakers)
    if len(groups) < len(fractions):
        raise FpdetectError(
            f"the clips form {len(groups)} groups with no {by} in common, too few for "
            f"{len(fractions)} sets{_describe_linking_speaker(clips, by, shared_speakers)}"
        )
    anonymous_count = sum(not get_audible_speakers(clip) for clip in clips)
    if by == "speaker" and anonymous_count:
        log.warning(
            "%d of %d clips name no speaker and are kept apart by recording only, so one person "
            "may be in several sets",
            anonymous_count,
            len(clips),
        )
    assignment = _assign_groups(groups, clips, fractions, random.Random(seed))
    sets: dict[str, list[Clip]] = {name: [] for name in SET_NAMES}
    for index, clip in enumerate(clips):
        sets[assignment[index]].append(clip)
    return Split(sets)


def write_split(
    result: Split, directory: str | Path, overwrite: bool = False, inputs: Inputs = ()
) -> dict[str, Path]:
    """Write `train.jsonl`, `dev.jsonl` and `test.jsonl`: all of them, or none.

    Args:
        result: The split.
        directory: Where the manifests go.
        overwrite: Whether existing manifests may be replaced.
        inputs: The files that were read, which are never replaced.

    Returns:
        The path of each set's manifest.

    Raises:
        FpdetectError: A manifest exists, is an input, or cannot be written.
    """
    directory = Path(directory)
    paths = {name: _get_manifest_path(directory, name) for name in result.sets}
    with open_output_paths(list(paths.values()), overwrite, inputs) as temporary_paths:
        for temporary_path, clips in zip(temporary_paths, result.sets.values(), strict=True):
            with open_text_file(temporary_path) as file:
                manifest.dump_manifest(clips, file, directory)
    return paths


def read_held_out_clips(train_manifest: str | Path) -> list[Clip]:
    """Read the recordings that `split` put in dev and test beside a training manifest.

    Args:
        train_manifest: The manifest that is trained on.

    Returns:
        A clip without labels for each whole recording of the `dev.jsonl` and `test.jsonl` in the
        same directory. It is empty if there are no such manifests.

    Raises:
        FpdetectError: One of the two manifests is invalid.
    """
    train_path = Path(train_manifest)
    recordings: dict[Path, None] = {}
    for name in SET_NAMES[1:]:
        path = _get_manifest_path(train_path.parent, name)
        if path.is_file() and path.name != train_path.name:
            recordings |= dict.fromkeys(clip.audio for clip in manifest.read_manifest(path))
    return [Clip(path) for path in recordings]


def find_independent_groups(
    clips: Sequence[Clip], by: str, shared_speakers: Sequence[str] = ()
) -> list[list[int]]:
    """Group the clips that are linked, directly or through others.

    Args:
        clips: The clips.
        by: "recording" links the clips of one recording, its other encodings and the excerpts that
            `sample` cut from it. "speaker" also links those with a speaker in common.
        shared_speakers: Speakers who link no clips.

    Returns:
        The indices of each group's clips.

    Raises:
        FpdetectError: `by` is invalid.
    """
    if by not in GROUPING_KEYS:
        raise FpdetectError(f"`by` must be 'speaker' or 'recording', got {by!r}")
    parents = list(range(len(clips)))

    def find_root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    source_names = {str(clip.fields[DRAWN_FROM]) for clip in clips if DRAWN_FROM in clip.fields}
    first_indices: dict[Hashable, int] = {}
    for index, clip in enumerate(clips):
        keys: list[Hashable] = [get_recording_key(clip.audio)]
        source_name = str(clip.fields.get(DRAWN_FROM, clip.audio.name))
        if source_name in source_names:
            keys.append((DRAWN_FROM, Path(source_name).stem))
        if by == "speaker":
            keys += _get_linking_speakers(clip, shared_speakers)
        for key in keys:
            parents[find_root(index)] = find_root(first_indices.setdefault(key, index))
    groups = defaultdict(list)
    for index in range(len(clips)):
        groups[find_root(index)].append(index)
    return list(groups.values())


def _get_manifest_path(directory: Path, set_name: str) -> Path:
    return directory / f"{set_name}.jsonl"


def _get_linking_speakers(clip: Clip, shared_speakers: Iterable[str]) -> list[str]:
    excluded = {normalize_name(speaker) for speaker in shared_speakers}
    speakers = map(normalize_name, get_audible_speakers(clip))
    return [speaker for speaker in speakers if speaker not in excluded]


def _describe_linking_speaker(
    clips: Sequence[Clip], by: str, shared_speakers: Iterable[str]
) -> str:
    counts = Counter(
        speaker for clip in clips for speaker in set(_get_linking_speakers(clip, shared_speakers))
    )
    if by != "speaker" or not counts:
        return ""
    speaker = max(sorted(counts), key=counts.__getitem__)
    return (
        f"; {speaker!r} is in {counts[speaker]} of {len(clips)} clips. `shared_speakers` names an "
        "interviewer, and `by` recording suits names such as A and B that repeat in every file"
    )


def _assign_groups(
    groups: list[list[int]],
    clips: Sequence[Clip],
    fractions: Mapping[str, float],
    rng: random.Random,
) -> dict[int, str]:
    """Return the set of each clip index, from the best of several random greedy assignments.

    The best one gives events to the most sets, and then comes nearest to `fractions`.
    """
    durations = [sum(_estimate_duration(clips[index]) for index in group) for group in groups]
    has_events = [any(clips[index].spans for index in group) for group in groups]
    total_duration = sum(durations)
    attempts = []
    for _ in range(max(1, min(_MAX_ATTEMPTS, 100_000 // len(groups)))):
        assigned = dict.fromkeys(fractions, 0.0)
        group_sets = {}
        for group_index in rng.sample(range(len(groups)), len(groups)):
            set_name = min(fractions, key=lambda name: assigned[name] / fractions[name])
            group_sets[group_index] = set_name
            assigned[set_name] += durations[group_index] / total_duration
        sets_with_events = {name for index, name in group_sets.items() if has_events[index]}
        deviation = sum(abs(assigned[name] - fractions[name]) for name in fractions)
        attempts.append(((-len(sets_with_events), deviation), group_sets))
    _, best_sets = min(attempts, key=lambda attempt: attempt[0])
    return {index: name for group_index, name in best_sets.items() for index in groups[group_index]}


def _estimate_duration(clip: Clip) -> float:
    """Return the annotated seconds, at least 1, without opening the recording."""
    seconds = get_annotated_seconds(clip)
    if seconds is None:
        spans = clip.get_spans_in_range()
        seconds = spans[-1].end - spans[0].start if spans else 0.0
    return max(seconds, 1.0)
