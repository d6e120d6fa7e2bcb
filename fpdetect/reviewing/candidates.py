"""Intervals that may be worth labeling, and three rankings of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from fpdetect.audio.filterbank import Array
from fpdetect.checkpoints.settings import Settings
from fpdetect.core import grid
from fpdetect.core.decoding import decode_spans
from fpdetect.core.intervals import Timeline
from fpdetect.core.types import Clip, Span
from fpdetect.reviewing.vowels import VowelTrack

WEAK_THRESHOLD = 0.1
NEIGHBOR_COUNT = 3
MAX_EXEMPLARS = 1000


@dataclass(frozen=True, slots=True)
class Candidate:
    """An interval on which to center an excerpt.

    Attributes:
        clip_index: The index of its clip.
        span: The interval. Its `score` is the model's mean probability, or None for a vowel.
        is_detection: Whether the model reports it as an event.
        steadiness: The highest `VowelTrack.steadiness` in it.
        embedding: Its mean spectral shape.
    """

    clip_index: int
    span: Span
    is_detection: bool
    steadiness: float
    embedding: Array


def find_candidates(
    clip_index: int, clip: Clip, frames: Array, settings: Settings, track: VowelTrack
) -> list[Candidate]:
    """Return a clip's detections, its events below the threshold, and its other steady vowels.

    Args:
        clip_index: Stored in each candidate.
        clip: The clip with the model's detections.
        frames: The model's probabilities.
        settings: The model's settings.
        track: The clip's acoustic measures.
    """
    offset = clip.time_range[0]
    weak_decoding = replace(settings.decoding, threshold=WEAK_THRESHOLD)
    weak_spans = decode_spans(frames, settings.labels, weak_decoding, offset, settings.types)
    vowels = [
        Span(
            grid.frame_to_seconds(start, offset),
            grid.frame_to_seconds(end, offset),
            settings.labels[0],
        )
        for start, end in track.find_steady_vowels()
    ]
    spans = clip.get_spans_in_range()
    detection_count = len(spans)
    for additional_spans in (weak_spans, vowels):
        occupied = Timeline((span.start, span.end) for span in spans)
        spans += [span for span in additional_spans if not occupied.overlaps(span.start, span.end)]
    candidates = []
    for span_index, span in enumerate(spans):
        start, end = grid.get_frame_range(span.start - offset, span.end - offset)
        if start < len(track.spectra):
            candidates.append(
                Candidate(
                    clip_index,
                    span,
                    is_detection=span_index < detection_count,
                    steadiness=track.get_steadiness(start, end),
                    embedding=track.compute_embedding(start, end),
                )
            )
    return candidates


def embed_spans(spans: Iterable[Span], clip: Clip, track: VowelTrack) -> list[Array]:
    """Return the embedding of each of `spans` that lies in the time range of `clip`."""
    offset = clip.time_range[0]
    ranges = (grid.get_frame_range(span.start - offset, span.end - offset) for span in spans)
    return [
        track.compute_embedding(start, end)
        for start, end in ranges
        if start < min(end, len(track.spectra))
    ]


def rank_candidates(
    candidates: Sequence[Candidate], accepted_embeddings: Sequence[Array], threshold: float
) -> list[list[Candidate]]:
    """Rank `candidates` in three ways, each with the best first.

    Args:
        candidates: The candidates of every clip.
        accepted_embeddings: Those of events that a listener accepted. If there are none, the
            model's most confident detections stand in.
        threshold: The model's decoding threshold.

    Returns:
        The model's events by closeness to `threshold`; the undetected candidates by steadiness;
        and the undetected candidates by similarity to accepted events.
    """
    scored = [candidate for candidate in candidates if candidate.span.score is not None]
    scored.sort(key=lambda candidate: abs((candidate.span.score or 0) - threshold))
    undetected = [candidate for candidate in candidates if not candidate.is_detection]
    undetected.sort(key=lambda candidate: -candidate.steadiness)
    detections = [candidate for candidate in scored if candidate.is_detection]
    confident_embeddings = [candidate.embedding for candidate in detections[len(detections) // 2 :]]
    exemplars = list(accepted_embeddings or confident_embeddings)[-MAX_EXEMPLARS:]
    return [scored, undetected, _rank_by_similarity(undetected, exemplars)]


def _rank_by_similarity(candidates: list[Candidate], exemplars: list[Array]) -> list[Candidate]:
    """Many ordinary vowels have a filler's spectrum, so distance is divided by steadiness."""
    if not candidates or not exemplars:
        return []
    neighbor_ranks = list(range(1, min(NEIGHBOR_COUNT, len(exemplars)) + 1))
    embeddings = [candidate.embedding for candidate in candidates]
    distances, _ = KDTree(exemplars).query(embeddings, neighbor_ranks)
    steadiness = np.array([candidate.steadiness for candidate in candidates])
    costs = np.square(distances).mean(axis=1) / (steadiness + 1e-6)
    return [candidates[index] for index in np.argsort(costs, kind="stable")]
