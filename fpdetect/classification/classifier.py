"""`load_classifier()` and `Classifier`: any model as a classifier of whole clips."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import numpy as np

from fpdetect.checkpoints.directory import CONFIG_FILE, FUSION_PARTS, read_json
from fpdetect.checkpoints.download import resolve_model_directory
from fpdetect.checkpoints.settings import HeadSettings, read_head_settings
from fpdetect.classification.examples import Example, iterate_audio_examples, iterate_text_examples
from fpdetect.classification.numpy_heads import NumpyHead
from fpdetect.classification.segments import AGGREGATES, aggregate_probabilities
from fpdetect.classification.tokens import build_vocabulary
from fpdetect.core.types import FILLED_PAUSE, FILLER_WORDS, Clip, ClipResult
from fpdetect.errors import FpdetectError, require_extra
from fpdetect.inference.detector import Detector, load_detector
from fpdetect.inference.options import DetectorKeywords, DetectorOptions
from fpdetect.utils.concurrency import limit_blas_threads, map_ordered, resolve_job_count
from fpdetect.utils.progress import create_progress_bar

Probabilities = np.ndarray


@dataclass(frozen=True)
class ClassificationResult(ClipResult):
    """A clip with its predicted class and "probability" as fields, and no reference label.

    Attributes:
        probabilities: The probability of each class. It is empty if `error` is set.
    """

    probabilities: Probabilities


@dataclass(frozen=True)
class Classifier:
    """Gives a clip a probability for each class. It may be called from several threads.

    Attributes:
        settings: The target and its classes.
        predict: Maps a clip to the probability of each of `settings.classes`.
        jobs: The number of threads for a batch; None is one for each core.
    """

    settings: HeadSettings
    predict: Callable[[Clip], Probabilities]
    jobs: int | None = None

    def __call__(self, source: Clip | str | Path) -> float:
        """Classify one clip or recording.

        Args:
            source: A manifest record, or the path of a recording.

        Returns:
            The probability of a filled pause, or for another target that of the best class.

        Raises:
            FpdetectError: The audio cannot be read, or a text head finds no words.
        """
        clip = source if isinstance(source, Clip) else Clip(Path(source))
        probabilities = self.predict(clip)
        return float(probabilities[1] if self.settings.detects else probabilities.max())

    def run(self, clips: Sequence[Clip]) -> Iterator[ClassificationResult]:
        """Classify `clips` in parallel, and yield their results in order.

        A clip that fails has its `error` set, and does not stop the others.
        """
        job_count = resolve_job_count(self.jobs)
        with (
            limit_blas_threads(),
            ThreadPoolExecutor(job_count) as pool,
            create_progress_bar("classifying", len(clips)) as bar,
        ):
            for result in map_ordered(pool, self._classify_clip, clips, 4 * job_count):
                bar.update()
                yield result

    def probabilities(self, clips: Sequence[Clip]) -> Probabilities:
        """Return the class probabilities of `clips`, with shape `(clips, classes)`.

        Raises:
            FpdetectError: A clip fails.
        """
        rows = []
        for result in self.run(clips):
            if result.error:
                raise result.error
            rows.append(result.probabilities)
        return np.array(rows, float).reshape(len(clips), len(self.settings.classes))

    def _classify_clip(self, clip: Clip) -> ClassificationResult:
        try:
            probabilities = self.predict(clip)
        except FpdetectError as error:
            return ClassificationResult(clip, np.zeros(0), error=error)
        best_index = int(probabilities.argmax())
        is_detection = self.settings.detects
        prediction = {
            self.settings.target: (
                bool(best_index) if is_detection else self.settings.classes[best_index]
            ),
            "probability": round(float(probabilities[1 if is_detection else best_index]), 4),
        }
        unlabeled = clip.remove_labels()
        labeled = replace(unlabeled, fields={**unlabeled.fields, **prediction})
        return ClassificationResult(labeled, probabilities)


def load_classifier(
    model: str | Path | Detector | None = None,
    *,
    aggregate: str = "max",
    **options: Unpack[DetectorKeywords],
) -> Classifier:
    """Load a classifier of whole clips.

    Args:
        model: A CNN, a text head, a fusion or a frame model, named as for `load`, or a loaded
            detector. A frame model gives the score of its best event.
        aggregate: How a head combines the segments of a longer clip: "max", or "vote" as in
            Chatziagapi et al. (2022).
        **options: The fields of `DetectorOptions`.

    Returns:
        The classifier.

    Raises:
        FpdetectError: The model cannot be found or read, or an option is invalid.
    """
    if aggregate not in AGGREGATES:
        raise FpdetectError(f"`aggregate` must be {' or '.join(AGGREGATES)}, got {aggregate!r}")
    detector_options = DetectorOptions(**options)
    if isinstance(model, Detector):
        return _wrap_detector(model, detector_options.jobs)
    return _load_directory(resolve_model_directory(model), aggregate, detector_options)


def mix_probabilities(first: Probabilities, second: Probabilities, weight: float) -> Probabilities:
    """Return the weighted mean of two models' probabilities. `weight` is that of `first`."""
    return weight * first + (1 - weight) * second


def _load_directory(directory: Path, aggregate: str, options: DetectorOptions) -> Classifier:
    settings = read_head_settings(directory)
    if settings is None:
        return _wrap_detector(load_detector(directory, options), options.jobs)
    if settings.head != "fusion":
        return _load_head(directory, settings, aggregate, options)
    first, second = (
        _load_directory(resolve_model_directory(directory / part), aggregate, options)
        for part in FUSION_PARTS
    )

    def predict(clip: Clip) -> Probabilities:
        return mix_probabilities(first.predict(clip), second.predict(clip), settings.weight)

    return Classifier(settings, predict, options.jobs)


def _wrap_detector(detector: Detector, jobs: int | None) -> Classifier:
    labels = detector.settings.labels
    if FILLED_PAUSE not in labels:
        raise FpdetectError(f"the model detects {', '.join(labels)}, not {FILLED_PAUSE}")

    def predict(clip: Clip) -> Probabilities:
        scores = [span.score or 0 for span in detector(clip) if span.label == FILLED_PAUSE]
        best_score = max(scores, default=0.0)
        return np.array([1 - best_score, best_score])

    return Classifier(HeadSettings("frames"), predict, jobs)


def _load_head(
    directory: Path, settings: HeadSettings, aggregate: str, options: DetectorOptions
) -> Classifier:
    predict_segments = _open_network(directory, settings.head, options.device)
    config = read_json(directory / CONFIG_FILE)
    vocabulary = build_vocabulary(config.get("vocabulary", ()))

    def predict(clip: Clip) -> Probabilities:
        if settings.head == "text":
            filler_pattern = config.get("filler_words", FILLER_WORDS)
            examples = iterate_text_examples(clip, vocabulary, filler_pattern)
        else:
            examples = iterate_audio_examples(clip)
        return aggregate_probabilities(predict_segments(examples), aggregate, settings.detects)

    return Classifier(settings, predict, options.jobs)


def _open_network(
    directory: Path, kind: str, device: str
) -> Callable[[Iterable[Example]], Probabilities]:
    """The heads are small, so torch is used only for a device that is requested by name."""
    if device in ("auto", "cpu"):
        return NumpyHead(directory, kind).predict_segments
    require_extra("train", f"device {device!r}", "torch", "transformers")
    from fpdetect.classification import heads
    from fpdetect.models.devices import choose_device

    model = heads.load_head(directory, kind).to(choose_device(device))
    return lambda examples: heads.predict_segments(model, examples)
