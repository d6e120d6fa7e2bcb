"""Test-set sampling: short clips, balanced by a field, half of them with a detection."""

import logging
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import soundfile

from fpdetect import audio
from fpdetect.core.grid import SAMPLE_RATE
from fpdetect.core.types import FILLED_PAUSE, SAMPLING_PROBABILITY, Clip, Row
from fpdetect.corpus.annotations import status
from fpdetect.corpus.annotations.sample_keys import SAMPLE_ID, get_key_path
from fpdetect.corpus.checked import PREDICTED_FIELD
from fpdetect.corpus.fields import UNKNOWN, check_field, get_group, get_scalar_fields
from fpdetect.corpus.identity import DRAWN_FROM, PARTICIPANTS, get_audible_speakers
from fpdetect.corpus.segmentation import segment_at_pauses
from fpdetect.corpus.validation import check_times
from fpdetect.errors import FpdetectError
from fpdetect.formats import eaf, manifest
from fpdetect.formats.document import Annotation, Recording, Tier
from fpdetect.utils.files import check_output_directory, create_output_directory
from fpdetect.utils.hashing import hash_values

if TYPE_CHECKING:
    from fpdetect.inference.detector import Detector

MIN_CLIP_SECONDS = 6.0
MAX_CLIP_SECONDS = 20.0
NO_BALANCE = "none"

Stratum = tuple[str, bool]
"""A value of the balanced field, and whether the clips have a detection."""

log = logging.getLogger(__name__)


def sample(
    clips: Iterable[Clip],
    count: int,
    out: str | Path,
    *,
    detector: "Detector | None" = None,
    balance: str | None = None,
    seed: int = 0,
    prefill: bool = False,
) -> list[Clip]:
    """Draw clips of 6 to 20 s, and write each as a WAV file and an ELAN file to annotate.

    The directory `out` has only what an annotator needs. The detections, the source recordings and
    every field go to the key, `{out}.key.jsonl`, from which `prepare` restores the fields.

    Args:
        clips: The corpus. Longer clips are cut at pauses.
        count: The number of clips to draw.
        out: A new or empty directory.
        detector: The model. Without one, the spans of `clips` are the detections.
        balance: The field whose values get equal shares, or "none". By default it is "gender" if
            any clip has that.
        seed: The seed of the draw.
        prefill: Write the detections into the ELAN files, to be corrected.

    Returns:
        The records of the key: the written clips, with their detections.

    Raises:
        FpdetectError: An output exists, a recording cannot be read, or there are too few clips.
    """
    clips = list(clips)
    directory = Path(out)
    key_path = get_key_path(directory)
    check_output_directory(directory)
    if key_path.exists():
        raise FpdetectError(
            f"{key_path}: the key of an earlier sample exists; choose another `out`"
        )
    if count < 2:
        raise FpdetectError(f"`count` must be at least 2, got {count}")
    if balance is None:
        has_gender = any(get_group(clip, "gender") != UNKNOWN for clip in clips)
        balance = "gender" if has_gender else NO_BALANCE
    candidates = _build_candidates(clips, detector, balance)
    drawn = _draw_clips(candidates, count, balance, prefill, random.Random(seed))
    sample_id = hash_values(seed, [(clip.name, clip.spans) for clip in drawn])[:12]
    width = max(4, len(str(count)))
    records = []
    with ExitStack() as rollback:
        with create_output_directory(directory) as staging_directory:
            for number, clip in enumerate(drawn, 1):
                audio_path = directory / f"clip-{number:0{width}}.wav"
                record = _write_audio(clip, staging_directory, audio_path, f"{sample_id}-{number}")
                _write_annotation_file(record, staging_directory, prefill)
                records.append(record)
            manifest.write_manifest(records, key_path)
            rollback.callback(key_path.unlink)
        rollback.pop_all()
    return records


def _build_candidates(clips: list[Clip], detector: "Detector | None", balance: str) -> list[Clip]:
    """Return the distinct segments that can be drawn, with detections as their spans."""
    filters = {
        f"last under {MIN_CLIP_SECONDS:g} s": lambda clip: (
            round(audio.get_clip_duration(clip), 3) >= MIN_CLIP_SECONDS
        )
    }
    if balance != NO_BALANCE:
        check_field(clips, balance, "`balance`")
        filters[f"have no {balance}"] = lambda clip: get_group(clip, balance) != UNKNOWN
    clips = list({(clip.audio, clip.time_range, clip.channel): clip for clip in clips}.values())
    for description, is_eligible in filters.items():
        eligible = list(filter(is_eligible, clips))
        if len(eligible) < len(clips):
            log.warning("%d clips %s, and are left out", len(clips) - len(eligible), description)
        clips = eligible
    if not clips:
        raise FpdetectError(f"no clip lasts {MIN_CLIP_SECONDS:g} s or more")
    if detector:
        clips = [result.clip for result in detector.results(clips)]
    for clip in clips:
        if clip.spans is None:
            raise FpdetectError(f"{clip.name}: it has no detections; pass a `detector`")
    check_times(clips, "sample")
    return [
        segment
        for clip in clips
        for segment in segment_at_pauses(clip, MIN_CLIP_SECONDS, MAX_CLIP_SECONDS)
    ]


def _draw_clips(
    candidates: Sequence[Clip], count: int, balance: str, prefill: bool, rng: random.Random
) -> list[Clip]:
    """Return a stratified sample, shuffled so that a clip's number tells the annotator nothing."""
    strata: dict[Stratum, list[Clip]] = defaultdict(list)
    for clip in candidates:
        group = "" if balance == NO_BALANCE else get_group(clip, balance)
        strata[group, bool(clip.get_spans_in_range())].append(clip)
    drawn = []
    for stratum, quota in _allocate_quotas(strata, count, balance, prefill).items():
        for clip in rng.sample(strata[stratum], quota):
            probability = quota / len(strata[stratum])
            drawn.append(replace(clip, fields={**clip.fields, SAMPLING_PROBABILITY: probability}))
    return rng.sample(drawn, len(drawn))


def _allocate_quotas(
    strata: dict[Stratum, list[Clip]], count: int, balance: str, prefill: bool
) -> dict[Stratum, int]:
    """Return how many clips to draw from each stratum.

    Clips with a detection make up for a shortage of those without. The reverse would give a test
    set with few events, so it happens only with `prefill`, which is for training data.
    """
    groups = sorted({group for group, _ in strata})
    # In this order, a remainder alternates between the groups and between the two halves.
    keys = [
        (group, bool((index + half) % 2)) for half in (0, 1) for index, group in enumerate(groups)
    ]
    if count < len(keys):
        raise FpdetectError(f"{len(groups)} values of {balance} need at least {len(keys)} clips")
    quotas = {key: len(range(index, count, len(keys))) for index, key in enumerate(keys)}
    capacities = {}
    for group in groups:
        detected_count = len(strata[group, True])
        total_count = detected_count + len(strata[group, False])
        capacities[group] = total_count if prefill else min(total_count, 2 * detected_count)
    moved_count = 0
    for group in groups:
        available = {
            has_detection: len(strata[group, has_detection]) for has_detection in (True, False)
        }
        group_quota = quotas[group, True] + quotas[group, False]
        lacks_detections = not prefill and available[True] < quotas[group, True]
        if lacks_detections or sum(available.values()) < group_quota:
            scope = f" whose {balance} is {group}" if group else ""
            raise FpdetectError(
                f"of the clips{scope}, {available[True]} have a detection and {available[False]} "
                f"have none, too few for {group_quota}; a sample can have "
                f"{len(groups) * min(capacities.values())}"
            )
        for has_detection in (True, False):
            shortage = max(quotas[group, has_detection] - available[has_detection], 0)
            quotas[group, has_detection] -= shortage
            quotas[group, not has_detection] += shortage
            moved_count += shortage
    if moved_count:
        detected_count = sum(quotas[group, True] for group in groups)
        log.warning(
            "%d of the %d clips have a detection, not half: the corpus has too few of the others",
            detected_count,
            count,
        )
    return quotas


def _write_audio(clip: Clip, staging_directory: Path, audio_path: Path, sample_id: str) -> Clip:
    """Write the samples of `clip`, and return its record on the clock of the new file."""
    samples = audio.read(clip)
    try:
        soundfile.write(
            staging_directory / audio_path.name, np.clip(samples, -1, 1), SAMPLE_RATE, "PCM_16"
        )
    except soundfile.SoundFileError as error:
        raise FpdetectError(f"{audio_path}: cannot be written ({error})") from error
    offset = clip.time_range[0]
    duration = round(len(samples) / SAMPLE_RATE, 3)
    spans = tuple(
        replace(
            span,
            start=round(span.start - offset, 3),
            end=round(span.end - offset, 3),
            channel=None,
        )
        for span in clip.get_spans_in_range()
    )
    fields: Row = get_scalar_fields(clip.remove_labels())
    fields.pop(PREDICTED_FIELD, None)  # `prepare` adds these fields to a person's labels
    fields |= {SAMPLE_ID: sample_id, DRAWN_FROM: clip.audio.name, "drawn_at": offset}
    participants = [name for name in get_audible_speakers(clip) if name != clip.speaker]
    if participants:
        fields[PARTICIPANTS] = participants
    return Clip(audio_path, spans, duration, fields=fields)


def _write_annotation_file(record: Clip, staging_directory: Path, prefill: bool) -> None:
    """Write an ELAN file that reveals nothing of `record`, except its spans if `prefill` is set."""
    annotations: dict[str, list[Annotation]] = {FILLED_PAUSE: []}
    for span in record.spans or () if prefill else ():
        annotations.setdefault(span.label, []).append(Annotation(span.start, span.end, span.label))
    tiers = [Tier(label, tier_annotations) for label, tier_annotations in annotations.items()]
    fields = {
        SAMPLE_ID: record.fields[SAMPLE_ID],
        status.ORIGINAL_HASH_FIELD: status.hash_tiers(tiers),
    }
    duration = record.duration or 0.0
    tiers.append(Tier(status.STATUS_TIER, [Annotation(0, duration, status.TODO)]))
    path = record.audio.with_suffix(eaf.SUFFIX)
    content = eaf.create(
        path, Recording(record.audio, duration), tiers, fields, absolute_link=False
    )
    (staging_directory / path.name).write_bytes(content)
