"""`formants`: selection of events, and a row of acoustic measurements for each."""

import logging
import random
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Unpack

import parselmouth

from fpdetect import audio
from fpdetect.analysis import acoustics
from fpdetect.analysis.diarization import SpeakerFiles
from fpdetect.analysis.events import describe_event
from fpdetect.analysis.grouping import is_event_type_requested
from fpdetect.analysis.sources import EventSource, read_event_source
from fpdetect.core.grid import SAMPLE_RATE
from fpdetect.core.types import FILLED_PAUSE, Clip, Row, Span, get_reference_type
from fpdetect.corpus.annotations.selection import Selection
from fpdetect.corpus.clip_sets import ClipSet, ClipSource
from fpdetect.corpus.fields import UNKNOWN, check_field, get_group
from fpdetect.corpus.speakers import SpeakerResolver
from fpdetect.errors import FpdetectError
from fpdetect.inference.options import DetectorKeywords, DetectorOptions
from fpdetect.utils.progress import create_progress_bar

if TYPE_CHECKING:
    from fpdetect.inference.detector import Detector

_BATCH_SIZE = 200  # events of one speaker whose audio is in memory together
_MALE_CEILING_HZ = 5000  # Praat's manual: five formants lie under these frequencies.
_FEMALE_CEILING_HZ = 5500
_CHILD_CEILING_HZ = 6500
_MIN_FEMALE_PITCH_HZ = 165
_MIN_CHILD_PITCH_HZ = 290
_CEILING_BY_GENDER = {
    **dict.fromkeys(("m", "male", "man"), _MALE_CEILING_HZ),
    **dict.fromkeys(("f", "female", "woman", "w"), _FEMALE_CEILING_HZ),
}
_VOWEL = re.compile(r"[aeiouyæøœɐɑɒɔəɘɚɛɜɝɞɤɨɪɯɵɶʉʊʌʏаеиоуыэя@{&3679]", re.IGNORECASE)  # noqa: RUF001
_NASAL_ONLY = re.compile(r"h*m[hm]*", re.IGNORECASE)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Event:
    clip: Clip
    span: Span
    speaker: str | None
    group: str


def formants(
    data: ClipSource | Iterable[ClipSource] | EventSource,
    *,
    by: str | None = None,
    balance: str | None = None,
    limit: int | None = None,
    seed: int = 0,
    vowels: bool = False,
    selection: Selection | None = None,
    speakers: SpeakerFiles = (),
    model: "str | Path | Detector | None" = None,
    **options: Unpack[DetectorKeywords],
) -> list[Row]:
    """Measure the pitch of each event, and the formants of its vowel, with Praat.

    Args:
        data: Manifests, annotation files, or recordings to detect in.
        by: The field that gives each row's `group`, such as "type". By default it is the language.
        balance: A field for each of whose values a group gets equally many events.
        limit: The size of a random sample from each group.
        seed: The random seed of that sample.
        vowels: The spans are phones. Those that are vowels are measured, grouped by their symbol.
        selection: How to read annotation files.
        speakers: RTTM or WhisperX files that say who speaks when.
        model: A model whose detections replace any spans. Without it, the default model runs on
            the sources that have no annotated record.
        **options: The fields of `DetectorOptions`.

    Returns:
        A row for each event, with the median `f0`, `f1` and `f2` in Hz or None, the `ceiling` of
        the analysis in Hz, and the measured interval as `vowel_start` and `vowel_end`.

    Raises:
        FpdetectError: An input is invalid, or there is nothing to measure.
    """
    if limit is not None and limit < 1:
        raise FpdetectError(f"`limit` must be at least 1, got {limit}")
    source = read_event_source(data, selection, speakers, None, model, DetectorOptions(**options))
    clip_set = source.load_events([by] if by else [], skip_late_spans=True)
    events = list(_iterate_events(clip_set, by, vowels))
    if balance not in (None, "speaker"):
        check_field(clip_set.clips, str(balance), clip_set.name)
    indices = sorted(_sample_indices(events, balance, limit, random.Random(seed)))
    if not indices:
        raise FpdetectError(f"{clip_set.name}: no {'vowels' if vowels else 'events'} to measure")
    events = [events[index] for index in indices]
    return _measure_events(events, vowels)


def _iterate_events(clip_set: ClipSet, by: str | None, vowels: bool) -> Iterator[_Event]:
    by_type = is_event_type_requested(clip_set, [by])
    if not by_type and by not in (None, "speaker", "label"):
        check_field(clip_set.clips, str(by), clip_set.name)
    for clip in clip_set.clips:
        resolver = SpeakerResolver(clip)
        for span in resolver.get_events():
            speaker = resolver.find_speaker(span)
            if vowels:
                group = _get_vowel_symbol(span)
            elif by_type:
                group = get_reference_type(span) or UNKNOWN
            else:
                group = _get_event_group(clip, span, speaker, by)
            if group:
                yield _Event(clip, span, speaker, group)


def _get_event_group(clip: Clip, span: Span, speaker: str | None, by: str | None) -> str:
    group = span.label if by == "label" else get_group(clip, by or "language", speaker)
    if group == UNKNOWN and not by:
        return span.label
    return group if span.label in (FILLED_PAUSE, group) else f"{group} {span.label}"


def _get_text(span: Span) -> str:
    return str((span.fields or {}).get("text", "")) if span.label == FILLED_PAUSE else span.label


def _get_vowel_symbol(span: Span) -> str | None:
    """Return a vowel's symbol in IPA, SAMPA or ARPAbet without its stress, or None."""
    text = _get_text(span)
    symbol = text.strip("/[]'\"ˈˌ ").rstrip("012") or text
    is_vowel = _VOWEL.match(unicodedata.normalize("NFD", symbol)) and len(symbol) <= 3
    return symbol if is_vowel and symbol != "Y" else None


def _sample_indices(
    events: Sequence[_Event], balance: str | None, limit: int | None, rng: random.Random
) -> Iterator[int]:
    strata_by_group: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, event in enumerate(events):
        stratum = get_group(event.clip, balance, event.speaker) if balance else ""
        strata_by_group[event.group][stratum].append(index)
    for group, strata in strata_by_group.items():
        unknown_count = len(strata.pop(UNKNOWN, ()))
        if unknown_count:
            log.warning("%s: events left out for having no %s: %d", group, balance, unknown_count)
        if not strata:
            continue
        max_size = max(1, (limit or len(events)) // len(strata))
        size = min(max_size, *map(len, strata.values()))
        for indices in strata.values():
            yield from rng.sample(indices, size)


def _measure_events(events: Sequence[_Event], vowels: bool) -> list[Row]:
    indices_by_voice: dict[object, list[int]] = defaultdict(list)
    for index, event in enumerate(events):
        # A recording with no speaker names may hold several voices.
        voice = (event.clip.audio, event.speaker) if event.speaker else index
        indices_by_voice[voice].append(index)
    paths = dict.fromkeys(event.clip.audio for event in events)
    sample_rates = {path: audio.probe_audio(path).sample_rate or SAMPLE_RATE for path in paths}
    rows: dict[int, Row] = {}
    with create_progress_bar("measuring", len(events)) as progress, warnings.catch_warnings():
        warnings.simplefilter("ignore", parselmouth.PraatWarning)
        for indices in indices_by_voice.values():
            sample_rate = sample_rates[events[indices[0]].clip.audio]
            for offset in range(0, len(indices), _BATCH_SIZE):
                batch = indices[offset : offset + _BATCH_SIZE]
                batch_rows = _measure_voice([events[index] for index in batch], sample_rate, vowels)
                rows.update(zip(batch, batch_rows, strict=True))
                progress.update(len(batch))
    return [rows[index] for index in range(len(events))]


def _measure_voice(events: Sequence[_Event], sample_rate: int, vowels: bool) -> Iterator[Row]:
    excerpts = [acoustics.read_excerpt(event.clip, event.span) for event in events]
    pitches = [acoustics.measure_pitch(excerpt) if excerpt else None for excerpt in excerpts]
    median_pitch = median([pitch for pitch in pitches if pitch] or [0.0])
    audible_excerpts = [excerpt for excerpt in excerpts if excerpt]
    bandwidth = (
        acoustics.estimate_bandwidth(audible_excerpts, sample_rate) if audible_excerpts else 0
    )
    for event, excerpt, pitch in zip(events, excerpts, pitches, strict=True):
        row = describe_event(event.clip, event.span, event.speaker)
        row |= {"group": event.group, "f0": pitch}
        row |= dict.fromkeys(("f1", "f2", "ceiling", "vowel_start", "vowel_end"))
        if excerpt and not _NASAL_ONLY.fullmatch(_get_text(event.span)):
            ceiling = _choose_ceiling(get_group(event.clip, "gender", event.speaker), median_pitch)
            interval = excerpt.interval if vowels else acoustics.find_vowel(excerpt)
            row["f1"], row["f2"] = acoustics.measure_formants(excerpt, interval, ceiling, bandwidth)
            row["ceiling"] = min(ceiling, bandwidth)
            row["vowel_start"], row["vowel_end"] = interval
        yield row


def _choose_ceiling(gender: str, median_pitch: float) -> int:
    if gender.casefold() in _CEILING_BY_GENDER:
        return _CEILING_BY_GENDER[gender.casefold()]
    if median_pitch > _MIN_CHILD_PITCH_HZ:
        return _CHILD_CEILING_HZ
    return _FEMALE_CEILING_HZ if median_pitch > _MIN_FEMALE_PITCH_HZ else _MALE_CEILING_HZ
