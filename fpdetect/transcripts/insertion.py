"""Detecting the filled pauses of a clip and placing them in its transcript."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fpdetect import audio
from fpdetect.core.languages import normalize_language
from fpdetect.core.types import FILLED_PAUSE, Clip, ClipResult, Row, Span
from fpdetect.errors import FpdetectError
from fpdetect.inference.detector import Detector
from fpdetect.transcripts.activity import SpeechActivity
from fpdetect.transcripts.aligned_placement import Aligner, place_by_alignment
from fpdetect.transcripts.document import Segment, Token, create_word_segment, has_word_times
from fpdetect.transcripts.languages import LANGUAGES
from fpdetect.transcripts.placement import InsertionCounts, TranscriptMismatchError
from fpdetect.transcripts.spelling import FillerSpelling
from fpdetect.transcripts.time_placement import place_by_times
from fpdetect.transcripts.tokenization import locate_tokens, split_tokens
from fpdetect.transcripts.tracks import Track, build_tracks
from fpdetect.transcripts.word_timing import find_timing_mismatch
from fpdetect.utils.concurrency import resolve_job_count
from fpdetect.utils.progress import create_audio_progress_bar

END_TOLERANCE_SECONDS = 1.0
"""How long after the end of its recording a transcript's last word or cue may start."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Detections(ClipResult):
    """The filled pauses of `clip`, which is the input clip.

    Attributes:
        events: The filled pauses in time order.
        levels: The mean square of the samples of each 20 ms frame.
    """

    events: Sequence[Span]
    levels: NDArray[np.float32]


def detect_fillers(detector: Detector, clips: Sequence[Clip]) -> Iterator[Detections]:
    """Yield the detections of each clip in order. A clip that fails has its `error` set."""
    seconds = sum(audio.get_clip_duration(clip, 0.0, probe=len(clips) < 100) for clip in clips)
    with create_audio_progress_bar(seconds) as bar:
        results = detector.run(clips, bar.update, keep_levels=True)
        for clip, result in zip(clips, results, strict=True):
            events = [span for span in result.clip.spans or () if span.label == FILLED_PAUSE]
            events.sort(key=lambda event: event.start)
            levels = np.zeros(0, np.float32) if result.levels is None else result.levels
            yield Detections(clip, events, levels, error=result.error or result.loss)


class FillerInserter:
    """Places detections in transcripts. An aligner is loaded when a transcript first needs it.

    Args:
        language: The language of every transcript, instead of what each one states.
        token: One spelling for every filler.
        aligner: The Hub id or directory of a CTC model, instead of the language's.
        device: Where to run the aligner.
        jobs: The number of cores to use; None is all of them.

    Raises:
        FpdetectError: `token` is not one word.
    """

    def __init__(
        self,
        language: str | None = None,
        token: str | None = None,
        aligner: str | None = None,
        device: str = "auto",
        jobs: int | None = None,
    ) -> None:
        self._spelling = FillerSpelling(normalize_language(language), token)
        self._aligner_name = aligner
        self._device = device
        self._job_count = resolve_job_count(jobs)
        self._aligners: dict[str, Aligner | FpdetectError] = {}

    def resolve_language(self, stated_language: str | None) -> str | None:
        """Return the code of the language to use for a transcript that states one, or none."""
        return self._spelling.language or normalize_language(stated_language)

    def insert_into_segments(
        self,
        segments: Sequence[Segment],
        detections: Detections,
        name: str,
        stated_language: str | None = None,
    ) -> InsertionCounts:
        """Attach the detected fillers to the tokens of `segments`.

        Args:
            segments: The transcript, which is modified.
            detections: The filled pauses of its audio.
            name: The transcript's name, for messages.
            stated_language: The language that the transcript states.

        Returns:
            What became of the detections. Any that are left out are logged as a warning.

        Raises:
            FpdetectError: Detection failed, the transcript does not fit the audio, or it has no
                word times and the aligner cannot be loaded.
        """
        clip = detections.get_clip()
        events = detections.events
        language = self.resolve_language(stated_language or clip.language)
        spelling = replace(self._spelling, language=language)
        activity = SpeechActivity(detections.levels, clip.time_range[0], events)
        tracks = build_tracks(segments, activity.start, activity.end)
        is_word_timed = has_word_times(segments)
        try:
            if clip.end is None:
                _check_end_time(tracks, activity)
            if is_word_timed:
                evidence = find_timing_mismatch(tracks, activity)
                if evidence:
                    raise TranscriptMismatchError(evidence)
                counts = place_by_times(tracks, events, activity, spelling)
            else:
                aligner = self._get_aligner(language, name)
                counts = place_by_alignment(
                    tracks, events, activity, spelling, clip, aligner, self._job_count
                )
        except TranscriptMismatchError as error:
            advice = "" if is_word_timed else "; check the file, and `language` or `aligner`"
            raise FpdetectError(
                f"{name}: the transcript does not fit {clip.name}: {error}{advice}"
            ) from error
        if counts.skipped:
            log.warning(
                "%s: %d of %d filled pauses were left out, since they coincide with a word or "
                "the transcript lacks the speech around them",
                name,
                counts.skipped,
                len(events),
            )
        return counts

    def insert_into_clip(self, detections: Detections) -> tuple[Clip, InsertionCounts]:
        """Insert the detected fillers into a manifest record's `words`, or else its `text`.

        Args:
            detections: The record and its filled pauses.

        Returns:
            The record, with nothing else changed, and what became of the detections.

        Raises:
            FpdetectError: As `insert_into_segments`.
        """
        clip = detections.get_clip()
        text = clip.fields.get("text")
        fields = dict(clip.fields)
        if clip.words:
            segments = [
                create_word_segment(Token(word.text, word.start, word.end, word.speaker))
                for word in clip.words
            ]
            counts = self.insert_into_segments(segments, detections, clip.name)
            tokens = [segment.tokens[0] for segment in segments]
            fields["words"] = list(_update_words(clip.get_timed_records("words"), tokens))
            if isinstance(text, str):
                locate_tokens(tokens, text)
        else:
            tokens = split_tokens(text if isinstance(text, str) else "", self._spelling.token)
            counts = self.insert_into_segments([Segment(tokens)], detections, clip.name)
        if isinstance(text, str):
            fields["text"] = Segment(tokens, text).render_text()
        return replace(clip, fields=fields), counts

    def _get_aligner(self, language: str | None, transcript_name: str) -> Aligner:
        from fpdetect.transcripts.ctc import load_ctc_model

        known_language = LANGUAGES.get(language or "en")
        name = self._aligner_name or (known_language.aligner if known_language else None)
        if name is None:
            raise FpdetectError(
                f"{transcript_name}: it has no word times, and no aligner is known for the "
                f"language {language!r}; `aligner` names a CTC model"
            )
        if name not in self._aligners:
            is_default = language is None and self._aligner_name is None
            log.info("Aligning with %s%s", name, ", since no `language` is given" * is_default)
            try:
                self._aligners[name] = load_ctc_model(name, self._device)
            except FpdetectError as error:
                self._aligners[name] = error
        aligner = self._aligners[name]
        if isinstance(aligner, FpdetectError):
            raise FpdetectError(f"{transcript_name}: it has no word times; {aligner}")
        return aligner


def _check_end_time(tracks: Sequence[Track], activity: SpeechActivity) -> None:
    last_start = max((entry.bounds[0] for track in tracks for entry in track), default=0.0)
    if last_start > activity.end + END_TOLERANCE_SECONDS:
        raise TranscriptMismatchError(
            f"it has words at {last_start:.1f} s, and the recording ends at {activity.end:.1f} s"
        )


def _update_words(records: Iterable[Row], tokens: Iterable[Token]) -> Iterator[Row]:
    for record, token in zip(records, tokens, strict=True):
        yield from map(_create_word_record, token.fillers_before)
        yield {**record, "start": token.start, "end": token.end}
        yield from map(_create_word_record, token.fillers_after)


def _create_word_record(filler: Token) -> Row:
    record = {"start": filler.start, "end": filler.end, "text": filler.text, "inserted": True}
    return record if filler.speaker is None else record | {"speaker": filler.speaker}
