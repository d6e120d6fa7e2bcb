"""A split that a table prescribes, such as a corpus's official one."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from fpdetect.core.types import Clip
from fpdetect.corpus.annotations.summary import format_names
from fpdetect.corpus.identity import get_speaker_names
from fpdetect.corpus.metadata_table import MetadataTable
from fpdetect.corpus.splits import SET_NAMES, Split, find_independent_groups
from fpdetect.errors import FpdetectError

_SET_SPELLINGS = {
    "train": "train",
    "training": "train",
    "dev": "dev",
    "development": "dev",
    "val": "dev",
    "valid": "dev",
    "validation": "dev",
    "test": "test",
    "testing": "test",
}

log = logging.getLogger(__name__)


def split_by_table(
    clips: Sequence[Clip],
    path: str | Path,
    metadata_keys: Sequence[str] = (),
    encoding: str | None = None,
) -> Split:
    """Divide clips as a table prescribes.

    Warnings name the clips that the table omits, and the speakers and recordings that it puts in
    more than one set.

    Args:
        clips: The clips.
        path: A CSV or TSV file that gives the set of each recording or speaker.
        metadata_keys: The columns that name recordings or speakers, where that is ambiguous.
        encoding: The table's encoding, if it is not Unicode.

    Returns:
        The three sets, and the clips that the table omits.

    Raises:
        FpdetectError: The table is unreadable, or gives a clip no set or several.
    """
    table = MetadataTable(Path(path), clips, key_columns=metadata_keys, encoding=encoding)
    log.info("%s", table.describe_join())
    set_names = [_find_set_name(table, index, clip) for index, clip in enumerate(clips)]
    sets: dict[str | None, list[Clip]] = defaultdict(list)
    for clip, set_name in zip(clips, set_names, strict=True):
        sets[set_name].append(clip)
    result = Split({name: sets[name] for name in SET_NAMES}, sets[None])
    shared_recordings = [
        clips[group[0]].audio.name
        for group in find_independent_groups(clips, "recording")
        if len({set_names[index] for index in group} - {None}) > 1
    ]
    shared_speakers = [
        f"{speaker} ({', '.join(names)})"
        for speaker, names in result.find_shared_speakers().items()
    ]
    for title, names in (
        ("Speakers in more than one set", shared_speakers),
        ("Recordings in more than one set", shared_recordings),
        ("Not in the table, and left out", [clip.audio.name for clip in result.left_out]),
    ):
        if names:
            log.warning("%s: %s", title, format_names(names))
    return result


def _find_set_name(table: MetadataTable, clip_index: int, clip: Clip) -> str | None:
    rows = table.find_recording_rows(clip_index) or [
        row
        for speaker in get_speaker_names(clip)
        for row in table.find_speaker_rows(clip_index, speaker)
    ]
    if not rows:
        return None
    key_columns = (table.speaker_column, table.recording_column)
    cells = [cell for row in rows for column, cell in row.items() if column not in key_columns]
    set_names = sorted(filter(None, {_SET_SPELLINGS.get(cell.casefold()) for cell in cells}))
    if not set_names:
        raise FpdetectError(
            f"{table.path}: {clip.audio.name} has no train, dev or test in its row: {cells}"
        )
    if len(set_names) > 1:
        raise FpdetectError(f"{table.path}: {clip.audio.name} is in {' and '.join(set_names)}")
    return set_names[0]
