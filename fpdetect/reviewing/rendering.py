"""The review page as one HTML file that holds its data, audio, style and script."""

import base64
import io
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import soundfile

from fpdetect import audio
from fpdetect.core.grid import SAMPLE_RATE
from fpdetect.core.types import FILLED_PAUSE, FILLER_TYPES, Clip, get_labels
from fpdetect.core.words import WordIndex
from fpdetect.errors import FpdetectError
from fpdetect.reviewing import decisions_file
from fpdetect.reviewing.decisions_file import Purpose, SampleDesign
from fpdetect.reviewing.excerpts import Excerpt, ItemIndex
from fpdetect.reviewing.inputs import ReviewSet
from fpdetect.reviewing.items import ReviewCorpus, ReviewItem
from fpdetect.utils.concurrency import get_core_count, map_ordered
from fpdetect.utils.hashing import hash_bytes, hash_values
from fpdetect.utils.progress import create_progress_bar

PEAK_AMPLITUDE = 0.8
STATIC_DIRECTORY = Path(__file__).with_name("static")
SCRIPT_NAMES = "data store decisions audio spectrogram commands view pointer main".split()
"""The files of `STATIC_DIRECTORY` that make up the script, in the order in which they run."""


@dataclass(frozen=True)
class PageContent:
    """What a page shows.

    Attributes:
        review_set: The clips and all their events.
        excerpts: In the order in which they are played.
        purpose: How the excerpts were selected.
        sample: The design, if they are a random sample.
    """

    review_set: ReviewSet
    excerpts: Sequence[Excerpt]
    purpose: Purpose = "events"
    sample: SampleDesign | None = None


def write_page(file: TextIO, content: PageContent) -> None:
    """Write the page, one excerpt's audio at a time.

    Text from manifests reaches the page only as JSON, and the script sets it only as text.

    Raises:
        FpdetectError: A recording cannot be read, or ends before an event.
    """
    scripts = (_read_static_file(f"{name}.js") for name in SCRIPT_NAMES)
    script = "\n".join(['"use strict";', *scripts])
    script_digest = base64.b64encode(bytes.fromhex(hash_bytes([script.encode()]))).decode()
    head, tail = _read_static_file("index.html").split("{content}")
    file.write(head.format(style=_read_static_file("style.css"), script_digest=script_digest))
    clips = content.review_set.corpus.clips
    trimmed_excerpts = []
    with (
        ThreadPoolExecutor(get_core_count()) as pool,
        create_progress_bar("encoding excerpts", len(content.excerpts)) as progress_bar,
    ):
        encoded = map_ordered(
            pool,
            lambda excerpt: _encode_excerpt(excerpt, clips[excerpt.clip_index]),
            content.excerpts,
            4 * get_core_count(),
        )
        for index, (excerpt, mp3) in enumerate(encoded):
            text = base64.b64encode(mp3).decode()
            file.write(f'<script id="audio-{index}" type="text/plain">{text}</script>\n')
            trimmed_excerpts.append(excerpt)
            progress_bar.update()
    data = json.dumps(_build_page_data(replace(content, excerpts=trimmed_excerpts)))
    escaped = data.replace("<", "\\u003c")
    file.write(f'<script id="data" type="application/json">{escaped}</script>')
    file.write(tail.format(script=script))


def _read_static_file(name: str) -> str:
    return (STATIC_DIRECTORY / name).read_text("utf-8")


def _encode_excerpt(excerpt: Excerpt, clip: Clip) -> tuple[Excerpt, bytes]:
    """Return the excerpt, cut at the end of the recording, and its audio as MP3."""
    channel = excerpt.channel or clip.channel
    samples = audio.read(replace(clip, start=excerpt.start, end=excerpt.end, channel=channel))
    end = round(excerpt.start + len(samples) / SAMPLE_RATE, 3)
    latest_start = max((item.span.start for item in excerpt.targets), default=excerpt.start)
    if not len(samples) or latest_start > end:
        raise FpdetectError(f"{clip.audio}: the recording ends before {latest_start:g} s")
    samples = samples * (PEAK_AMPLITUDE / max(np.abs(samples).max(), 1e-3))
    mp3 = io.BytesIO()
    soundfile.write(mp3, samples, SAMPLE_RATE, format="MP3", compression_level=0.5)
    return replace(excerpt, end=end), mp3.getvalue()


def _build_page_data(content: PageContent) -> dict[str, Any]:
    review_set = content.review_set
    corpus = review_set.corpus
    item_index = ItemIndex(review_set.items)

    @cache
    def get_word_index(clip_index: int) -> WordIndex:
        clip = corpus.clips[clip_index]
        if "words" not in clip.fields and review_set.predictions:
            return WordIndex(review_set.predictions[clip_index])
        return WordIndex(clip)

    events = {}
    excerpt_records = []
    for excerpt in content.excerpts:
        nearby = item_index.find_overlapping(excerpt.clip_index, excerpt.start, excerpt.end)
        audible = [
            item
            for item in nearby
            if excerpt.channel is None or item.span.channel in (None, excerpt.channel)
        ]
        visible = {item.id: _serialize_item(item, corpus) for item in (*excerpt.targets, *audible)}
        events.update(visible)
        words = get_word_index(excerpt.clip_index).find_overlapping(excerpt.start, excerpt.end)
        excerpt_records.append(
            _serialize_excerpt(excerpt, corpus)
            | {"visibleIds": list(visible), "words": [word[:3] for word in words]}
        )
    types = (*FILLER_TYPES, *(event["type"] for event in events.values()))
    return {
        # Decisions are stored under this key, so a page has only those that it shows.
        "key": hash_values(content.purpose, excerpt_records),
        "format": decisions_file.FORMAT,
        "version": decisions_file.VERSION,
        "gold": review_set.predictions is not None,
        "purpose": content.purpose,
        "sample": decisions_file.serialize_sample(content.sample) if content.sample else None,
        "causes": decisions_file.CAUSES,
        "goldError": decisions_file.GOLD_ERROR,
        "labels": get_labels(corpus.clips) or (FILLED_PAUSE,),
        "types": list(dict.fromkeys(filter(None, types))),
        "events": events,
        "excerpts": excerpt_records,
    }


def _serialize_excerpt(excerpt: Excerpt, corpus: ReviewCorpus) -> dict[str, Any]:
    clip = corpus.clips[excerpt.clip_index]
    clip_start, clip_end = clip.time_range
    return {
        "clip": corpus.clip_ids[excerpt.clip_index],
        "recording": corpus.recording_names[excerpt.clip_index],
        "channel": excerpt.channel or clip.channel,
        "eventChannel": excerpt.channel,
        "start": excerpt.start,
        "end": excerpt.end,
        "editable": {"start": max(excerpt.start, clip_start), "end": min(excerpt.end, clip_end)},
        "targetIds": [item.id for item in excerpt.targets],
    }


def _serialize_item(item: ReviewItem, corpus: ReviewCorpus) -> dict[str, Any]:
    attributes = ("start", "end", "label", "type", "score", "channel")
    return {
        "id": item.id,
        "clip": corpus.clip_ids[item.clip_index],
        "recording": corpus.recording_names[item.clip_index],
        "kind": item.kind,
        **{name: getattr(item.span, name) for name in attributes},
    }
