"""`transcribe()`: timed words from a Whisper or CTC model."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypedDict, Unpack

from fpdetect import audio
from fpdetect.audio import filterbank
from fpdetect.checkpoints.directory import CONFIG_FILE, read_json
from fpdetect.core.grid import SAMPLE_RATE
from fpdetect.core.languages import normalize_language
from fpdetect.core.types import Clip, ClipResult, Word
from fpdetect.corpus.segmentation import segment_at_pauses
from fpdetect.errors import FpdetectError, require_extra
from fpdetect.inference.detector import Detector, load
from fpdetect.transcripts.ctc import load_ctc_model
from fpdetect.transcripts.insertion import FillerInserter, detect_fillers
from fpdetect.transcripts.model_files import fetch_model_files
from fpdetect.utils.concurrency import map_ordered, resolve_job_count
from fpdetect.utils.progress import create_audio_progress_bar

DEFAULT_MODEL = "openai/whisper-base"
MIN_AUDIO_SECONDS = 0.1
"""Shorter audio is within the receptive field of an encoder's convolutions."""
MAX_CUT_SECONDS = 3600

log = logging.getLogger(__name__)


class Recognizer(Protocol):
    """The interface of `CtcModel` and `WhisperModel`, which document its members."""

    max_seconds: float
    max_threads: int | None

    def recognize_words(self, samples: audio.Samples, language: str | None) -> list[Word]:
        """Return the words of 16 kHz `samples`."""


class TranscriptionKeywords(TypedDict, total=False):
    """The fields of `TranscriptionOptions`, as keywords."""

    language: str | None
    cut: float | None
    redo: bool
    verbatim: bool
    detector: str | Path | Detector | None
    token: str | None
    device: str
    jobs: int | None


@dataclass(frozen=True, kw_only=True)
class TranscriptionOptions:
    """How to transcribe.

    Attributes:
        language: The language code. The default is each clip's own; Whisper detects any other.
        cut: Cut the clips at pauses into utterances of at most this many seconds.
        redo: Transcribe clips that have words already. Otherwise they keep them.
        verbatim: Detect the filled pauses and insert them among the words.
        detector: The model that detects them, named as for `load`, or loaded.
        token: One spelling for every inserted filled pause.
        device: "auto", "cpu", "cuda" or "mps".
        jobs: The number of cores to use; None is all of them.
    """

    language: str | None = None
    cut: float | None = None
    redo: bool = False
    verbatim: bool = False
    detector: str | Path | Detector | None = None
    token: str | None = None
    device: str = "auto"
    jobs: int | None = None

    def __post_init__(self) -> None:
        if self.cut is not None and not 1 <= self.cut <= MAX_CUT_SECONDS:
            raise FpdetectError(f"`cut` must be 1 to {MAX_CUT_SECONDS} seconds, got {self.cut:g}")
        if not self.verbatim and (self.detector or self.token):
            raise FpdetectError("`detector` and `token` have no effect without `verbatim`")


def transcribe(
    clips: Iterable[Clip],
    model: str | Path = DEFAULT_MODEL,
    **options: Unpack[TranscriptionKeywords],
) -> Iterator[Clip]:
    """Add timed words to clips.

    Args:
        clips: The clips.
        model: The Hub id or directory of a Whisper or CTC model.
        **options: The fields of `TranscriptionOptions`.

    Returns:
        An iterator over the clips with their `words`, or with `cut` over their utterances.

    Raises:
        FpdetectError: A model cannot be loaded, an option is invalid, or a clip fails.
    """
    results = transcribe_clips(list(clips), model, TranscriptionOptions(**options))
    return (result.get_clip() for result in results)


def transcribe_clips(
    clips: Sequence[Clip], model: str | Path, options: TranscriptionOptions
) -> Iterator[ClipResult]:
    """`transcribe`, in which a clip that fails has its `error` set and does not stop the others."""
    inserter = FillerInserter(options.language, options.token)
    detector = options.detector
    if options.verbatim and not isinstance(detector, Detector):
        detector = load(detector, device=options.device, jobs=options.jobs)
    for result in _recognize_clips(clips, str(model), options):
        try:
            clip = result.get_clip()
            if isinstance(detector, Detector):
                (detections,) = detect_fillers(detector, [clip])
                clip, _ = inserter.insert_into_clip(detections)
            parts = segment_at_pauses(clip, options.cut / 4, options.cut) if options.cut else [clip]
        except FpdetectError as error:
            yield ClipResult(result.clip, error=error)
        else:
            yield from map(ClipResult, parts)


def load_recognizer(name: str, device: str = "auto", language: str | None = None) -> Recognizer:
    """Load a Whisper or a CTC model.

    Args:
        name: Its Hub id or directory.
        device: Where to run it.
        language: A language code that a Whisper model must have.

    Raises:
        FpdetectError: The model cannot be loaded, or lacks the language.
    """
    if read_json(fetch_model_files(name) / CONFIG_FILE).get("model_type") != "whisper":
        return load_ctc_model(name, device)
    require_extra("train", "Whisper", "torch", "safetensors", "tokenizers")
    from fpdetect.transcripts.whisper_model import WhisperModel

    model = WhisperModel(name, device)
    if language and not model.supports_language(language):
        raise FpdetectError(f"{name}: it has no language {language!r}; give a code such as hr")
    return model


def _recognize_clips(
    clips: Sequence[Clip], model: str, options: TranscriptionOptions
) -> Iterator[ClipResult]:
    def needs_words(clip: Clip) -> bool:
        return options.redo or clip.fields.get("words") is None

    pending = list(filter(needs_words, clips))
    if len(pending) < len(clips):
        log.info("%d clips keep the words that they have", len(clips) - len(pending))
    if not pending:
        yield from map(ClipResult, clips)
        return
    language = normalize_language(options.language)
    recognizer = load_recognizer(model, options.device, language)

    def recognize_clip(clip: Clip) -> ClipResult:
        if not needs_words(clip):
            return ClipResult(clip)
        words = []
        try:
            max_seconds = recognizer.max_seconds
            for part in segment_at_pauses(clip, max_seconds / 3, max_seconds):
                words += _recognize_part(recognizer, part, language)
                bar.update(audio.get_clip_duration(part, 0.0))
        except FpdetectError as error:
            return ClipResult(clip, error=error)
        return ClipResult(clip.replace_words(words))

    job_count = resolve_job_count(options.jobs)
    seconds = sum(audio.get_clip_duration(clip, 0.0) for clip in pending)
    with (
        create_audio_progress_bar(seconds, "transcribing") as bar,
        ThreadPoolExecutor(recognizer.max_threads or job_count) as pool,
    ):
        yield from map_ordered(pool, recognize_clip, clips, 4 * job_count)


def _recognize_part(recognizer: Recognizer, clip: Clip, language: str | None) -> list[Word]:
    """Return the words of a clip of at most `max_seconds`, on the recording's clock."""
    samples = audio.read(clip)
    seconds = len(samples) / SAMPLE_RATE
    if seconds < MIN_AUDIO_SECONDS:
        return []
    if not filterbank.find_non_silent_frames(filterbank.compute_mel_energies(samples)).any():
        return []
    offset = clip.time_range[0]
    words = []
    for word in recognizer.recognize_words(samples, language or normalize_language(clip.language)):
        if word.text.strip() and word.start < seconds:
            start = round(offset + word.start, 3)
            end = round(offset + min(max(word.end, word.start), seconds), 3)
            words.append(Word(start, end, word.text.strip()))
    return words
