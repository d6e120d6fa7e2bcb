"""F1 after training on excerpts that `review --for-training` selects, against random excerpts.

A simulated listener labels each excerpt from the reference, with exact boundaries and no mistakes.

croatian: excerpts come from croatian-train, and scores are on croatian-dev (model-labelled).
fieldwork: each speaker of fieldwork-dev is scored by a model that is adapted on the others.

`--base english` starts from the model of new_language.py, which has seen no Croatian. The bundled
models have been trained on croatian-train. Selection is deterministic, so for selected excerpts a
seed changes only the training and its held-out dev data.
"""

import random
import statistics
from collections import defaultdict
from dataclasses import replace
from functools import cache, lru_cache

import common
import new_language
import numpy as np

import fpdetect
from fpdetect.checkpoints.download import resolve_model_directory
from fpdetect.checkpoints.settings import read_settings
from fpdetect.core.decoding import decode_spans
from fpdetect.core.intervals import Timeline
from fpdetect.core.types import CHECKED_FIELD, Score
from fpdetect.corpus.checked import extract_checked_clips
from fpdetect.evaluation.clip_scoring import score_clip
from fpdetect.inference.detector import DetectionResult
from fpdetect.reviewing.active_learning import EXCERPT_SECONDS, select_training_excerpts
from fpdetect.reviewing.vowels import compute_vowel_track
from fpdetect.utils.hashing import hash_values

_cache_vowel_track = cache(compute_vowel_track)


def get_vowel_track(clip):
    """Return the clip's acoustic measures, which do not depend on its detections."""
    return _cache_vowel_track(fpdetect.Clip(clip.audio))


@cache
def detect_clip(model, clip):
    """Return the model's result. Heads run on cached encoder states, which all the runs share."""
    detector = load_heads(model)
    if isinstance(detector, fpdetect.Detector):
        return next(detector.results([clip]))
    settings = read_settings(model)
    frames = detector(clip)
    spans = decode_spans(frames, settings.labels, settings.decoding, 0, settings.types)
    return DetectionResult(replace(clip.remove_labels(), spans=tuple(spans)), frames)


@lru_cache(maxsize=1)
def load_heads(model):
    """Return a function from a clip to frame probabilities, or a compact model's detector."""
    settings = read_settings(model)
    if settings.is_compact:
        return fpdetect.load(model, screen=0)
    import torch

    from fpdetect.models.backbone import TrainableLayers
    from fpdetect.models.serialization import load_model
    from fpdetect.training.cached_detection import predict_cached_frames
    from fpdetect.training.data.cache import SpeedPerturbedClip
    from fpdetect.training.data.extractors import get_state_extractor

    network = load_model(model)
    extractor = get_state_extractor(network, settings, torch.device("cpu"))
    heads = TrainableLayers(network).eval()

    def compute_logits(states):
        return heads(torch.from_numpy(states).float()[None])

    def compute_probabilities(clip):
        extractor.fill_cache([SpeedPerturbedClip(clip)])
        states = extractor.get_array(SpeedPerturbedClip(clip))
        return predict_cached_frames(compute_logits, states, settings)

    return compute_probabilities


def select_excerpts(model, pool, count, earlier_excerpts):
    """Return `(clip index, start, end)` for the excerpts that the page would show."""
    results = [detect_clip(model, clip) for clip in pool]
    labeled_clips = label_excerpts(pool, earlier_excerpts)
    selection = select_training_excerpts(
        results, read_settings(model), count, labeled_clips, get_vowel_track
    )
    return [(excerpt.clip_index, excerpt.start, excerpt.end) for excerpt in selection.excerpts]


def draw_random_excerpts(pool, seconds, seed):
    """Return random excerpts that do not overlap and last `seconds` in total."""
    excerpts = [
        (clip_index, start, start + EXCERPT_SECONDS)
        for clip_index, clip in enumerate(pool)
        for start in np.arange(0, clip.duration - EXCERPT_SECONDS, EXCERPT_SECONDS).tolist()
    ]
    return random.Random(seed).sample(excerpts, round(seconds / EXCERPT_SECONDS))


def label_excerpts(pool, excerpts, whole_records=False):
    """Return the training clips that a perfect listener's decisions would give."""
    intervals = defaultdict(list)
    for clip_index, start, end in excerpts:
        intervals[clip_index].append((start, end))
    clips = []
    for clip_index, checked in sorted(intervals.items()):
        clip = pool[clip_index]
        timeline = Timeline(checked)
        spans = tuple(
            span
            for start, end in timeline
            for span in replace(clip, start=start, end=end).get_spans_in_range()
        )
        clip = replace(clip, spans=spans)
        if whole_records:
            clips.append(replace(clip, ignore=tuple(timeline.find_gaps(0, clip.duration))))
        else:
            clips += extract_checked_clips(
                replace(clip, fields={**clip.fields, CHECKED_FIELD: checked})
            )
    return clips


def adapt_model(args, base, pool, excerpts, seed):
    """Return the directory of `base` trained on the excerpts, or `base` with `--no-training`."""
    if args.no_training:
        return base
    overrides = [f"seed={seed}", *args.set]
    clips = label_excerpts(pool, excerpts, args.whole_records)
    directory = args.work / f"adapted-{hash_values(base, clips, overrides)}"
    return common.train_if_missing(directory, None, train=clips, base=base, overrides=overrides)


def run_trial(args, base, pool, strategy, count, seed):
    """Return the adapted model and the excerpts that it was trained on."""
    if strategy == "random":
        excerpts = draw_random_excerpts(pool, count * EXCERPT_SECONDS, seed)
        return adapt_model(args, base, pool, excerpts, seed), excerpts
    model = base
    excerpts = []
    for round_number in range(1, args.rounds + 1):
        round_count = count * round_number // args.rounds - len(excerpts)
        excerpts += select_excerpts(model, pool, round_count, excerpts)
        model = adapt_model(args, base, pool, excerpts, seed)
    return model, excerpts


def score_model(model, clips):
    """Return the one-to-one counts on `clips`."""
    scores = (
        score_clip(clip, detect_clip(model, clip).clip.spans, ["filled_pause"], "one-to-one")
        for clip in clips
    )
    return sum(scores, Score())


def read_folds(data_directory, corpus, fold_count=None):
    """Return `(pool, scored clips)` for each fold. By default each speaker is one fold."""
    if corpus == "croatian":
        paths = (data_directory / f"croatian-{name}.jsonl" for name in ("train", "dev"))
        return [tuple(map(fpdetect.read_manifest, paths))]
    clips = fpdetect.read_manifest(data_directory / "fieldwork-dev.jsonl")
    speakers = sorted({clip.speaker for clip in clips})
    fold_count = fold_count or len(speakers)
    return [
        (
            [clip for clip in clips if clip.speaker not in speakers[index::fold_count]],
            [clip for clip in clips if clip.speaker in speakers[index::fold_count]],
        )
        for index in range(fold_count)
    ]


def measure_strategy(args, base, folds, strategy, count):
    """Return a table row. F1 is pooled over the folds."""
    f1_scores = []
    minutes = []
    event_counts = []
    for seed in args.seeds:
        total = Score()
        for pool, scored_clips in folds:
            model, excerpts = run_trial(args, base, pool, strategy, count, seed)
            total += score_model(model, scored_clips)
            minutes.append(sum(end - start for _, start, end in excerpts) / 60)
            event_counts.append(sum(len(clip.spans) for clip in label_excerpts(pool, excerpts)))
        f1_scores.append(total.f1)
    row = [strategy, count, f"{statistics.mean(minutes):.1f}", round(statistics.mean(event_counts))]
    if args.no_training:
        return [*row, "", ""]
    return [*row, " ".join(f"{f1:.3f}" for f1 in f1_scores), f"{statistics.mean(f1_scores):.3f}"]


def main():
    """Print a row for each strategy and number of excerpts."""
    parser = common.create_parser(__doc__)
    parser.add_argument("--corpus", choices=("croatian", "fieldwork"), default="croatian")
    parser.add_argument("--base", default="english", help="english, default, large or a directory")
    parser.add_argument("--selected", type=int, nargs="*", default=[75, 150], metavar="COUNT")
    parser.add_argument("--random", type=int, nargs="*", default=[150, 300], metavar="COUNT")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--folds", type=int, help="for fieldwork, this many groups of speakers")
    parser.add_argument("--rounds", type=int, default=1, help="select in this many equal rounds")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument(
        "--whole-records",
        action="store_true",
        help="train on whole records with `ignore`, so that runs share encoder states",
    )
    parser.add_argument("--no-training", action="store_true", help="only count the labeled events")
    args = common.parse_arguments(parser)
    is_english = args.base == "english"
    base = (
        new_language.train_english_model(args) if is_english else resolve_model_directory(args.base)
    )
    folds = read_folds(args.data, args.corpus, args.folds)
    initial_score = sum((score_model(base, clips) for _, clips in folds), Score())
    rows = [["strategy", "excerpts", "minutes", "events", "F1 by seed", "mean F1"]]
    rows.append(["none", 0, "0.0", 0, "", f"{initial_score.f1:.3f}"])
    for strategy in ("selected", "random"):
        for count in getattr(args, strategy):
            rows.append(measure_strategy(args, base, folds, strategy, count))
    common.print_table(rows)


if __name__ == "__main__":
    main()
