"""Pairing of the recordings of two sets, whose paths may differ because a corpus was moved."""

import filecmp
import logging
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from fpdetect import audio
from fpdetect.corpus.clip_sets import ClipSet
from fpdetect.corpus.validation import END_TOLERANCE_SECONDS
from fpdetect.utils.files import canonicalize_path, resolve_directory

_MAX_SUFFIX_DEPTH = 5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RecordingPairs:
    """The result of `pair_recordings`, keyed by the canonical paths of the queries.

    Attributes:
        paths: The candidate that is the same recording.
        refusals: Why a candidate with the same file name was not paired.
    """

    paths: dict[Path, Path] = field(default_factory=dict)
    refusals: dict[Path, str] = field(default_factory=dict)


class _RecordingIndex:
    """The recordings of one set, by canonical path."""

    def __init__(self, clip_set: ClipSet) -> None:
        self.durations: dict[Path, float | None] = {}
        for clip in clip_set.clips:
            path = canonicalize_path(clip.audio)
            self.durations[path] = clip.duration or self.durations.get(path)
        sources = clip_set.paths or [Path("clips")]
        self._source_directories = {resolve_directory(path.parent) for path in sources}

    def names_directory(self, path: Path) -> bool:
        """Return whether the record says more than a file name beside its own source file."""
        return path.parent not in self._source_directories

    def get_duration(self, path: Path) -> float | None:
        if self.durations[path] is None and path.is_file():
            return audio.get_recording_duration(path)
        return self.durations[path]


def pair_recordings(
    queries: ClipSet, candidates: ClipSet, pair_by_name: bool = False
) -> RecordingPairs:
    """Find the recording among `candidates` that each recording of `queries` is.

    Equal paths pair first, then links to one file, and then paths that are the only ones on both
    sides to end in the same directories and stem, unless there is evidence against them.

    Args:
        queries: The set whose recordings are looked up.
        candidates: The set to search.
        pair_by_name: Pair unique stems whatever their directories and content. Recordings of
            different durations are still refused.

    Returns:
        The pairs, and the cause of each refusal.
    """
    query_index = _RecordingIndex(queries)
    candidate_index = _RecordingIndex(candidates)
    query_paths = query_index.durations.keys()
    candidate_paths = candidate_index.durations.keys()
    result = RecordingPairs({path: path for path in query_paths & candidate_paths})
    unpaired_queries = query_paths - candidate_paths
    unpaired_candidates = candidate_paths - query_paths
    name_pairs = []
    for depth in range(_MAX_SUFFIX_DEPTH + 1):
        if not (unpaired_queries and unpaired_candidates):
            break
        candidates_by_suffix = _group_by_suffix(unpaired_candidates, depth)
        for suffix, paths in _group_by_suffix(unpaired_queries, depth).items():
            other_paths = candidates_by_suffix.get(suffix, [])
            if len(paths) != 1 or len(other_paths) != 1:
                continue
            path = paths[0]
            other_path = other_paths[0]
            if depth:
                cause = _find_conflict(path, query_index, other_path, candidate_index, pair_by_name)
                if cause:
                    result.refusals[path] = f"{other_path} has the same name, but {cause}"
                    continue
                name_pairs.append((path, other_path))
            result.paths[path] = other_path
            unpaired_queries.remove(path)
            unpaired_candidates.remove(other_path)
    if name_pairs:
        log.info(
            "Recordings paired by file name: %d, such as %s with %s",
            len(name_pairs),
            *min(name_pairs),
        )
    return result


def _group_by_suffix(paths: Iterable[Path], depth: int) -> dict[Hashable, list[Path]]:
    """Group by the last `depth` components without the extension; at depth 0, by link target."""
    groups: dict[Hashable, list[Path]] = defaultdict(list)
    for path in paths:
        suffix = unicodedata.normalize("NFC", "/".join([*path.parts[-depth:-1], path.stem]))
        groups[suffix if depth else path.resolve()].append(path)
    return groups


def _find_conflict(
    path: Path,
    index: _RecordingIndex,
    other_path: Path,
    other_index: _RecordingIndex,
    pair_by_name: bool,
) -> str | None:
    """Return the evidence that two paths with one stem are different recordings, if any."""
    both_exist = path.is_file() and other_path.is_file()
    if both_exist and filecmp.cmp(path, other_path, shallow=False):
        return None
    duration = index.get_duration(path)
    other_duration = other_index.get_duration(other_path)
    if duration and other_duration and abs(duration - other_duration) > END_TOLERANCE_SECONDS:
        return f"lasts {other_duration:g} s, not {duration:g} s"
    if pair_by_name:
        return None
    hint = "`pair_by_name` pairs them if they are one recording"
    if both_exist:
        return f"different content; {hint}"
    if not (index.names_directory(path) and other_index.names_directory(other_path)):
        return None
    if path.parent.name == other_path.parent.name:
        return None
    # Sibling directories, such as one for each speaker, often hold recordings of one length.
    are_siblings = path.parent.parent == other_path.parent.parent
    if duration and other_duration and not are_siblings:
        return None
    return f"is in another directory; {hint}"
