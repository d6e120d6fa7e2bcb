"""What `fpdetect cut` removes, and what it damages, on a set whose words are all timed.

The command sees only the audio. The reference fillers and words are used for scoring alone.

  gone     a reference filler that the model (balanced preset) detects in the source, and does not
           detect at the mapped time of the output
  damaged  a word, other than a filler, of which edits cover more than 40 ms
  ASR      word errors, without fillers, in the same excerpts around edits before and after
"""

import itertools
from pathlib import Path

import numpy as np
import soundfile
from common import SAMPLE_RATE, create_parser, parse_arguments, print_table

import fpdetect
from fpdetect import Clip, audio
from fpdetect.core.intervals import Timeline
from fpdetect.core.words import WordIndex, normalize_token
from fpdetect.corpus.filler_words import get_filler_pattern

MAX_WORD_LOSS_SECONDS = 0.04
EXCERPT_MARGIN_SECONDS = 2.5
FILLER_PATTERN = get_filler_pattern("en")


def convert_to_wav(clip: Clip, work_directory: Path) -> Path:
    """Return a 16 kHz copy of a recording, so that no codec differs between source and output."""
    path = work_directory / f"{clip.audio.stem}.wav"
    if not path.exists():
        soundfile.write(path, audio.read(Clip(clip.audio)), SAMPLE_RATE)
    return path


def count_outcomes(clip: Clip, summary, source_spans: list, output_spans: list) -> dict[str, int]:
    """Count the fillers and words of one recording."""
    map_time = summary.time_map.map_time
    edits = Timeline((edit.start, edit.end) for edit in summary.edits)
    before = Timeline((span.start, span.end) for span in source_spans)
    after = Timeline((span.start, span.end) for span in output_spans)
    detected = [span for span in clip.spans if before.overlaps(span.start, span.end)]
    edited = [span for span in detected if edits.overlaps(span.start, span.end)]
    remaining = {
        span for span in detected if after.overlaps(map_time(span.start), map_time(span.end))
    }
    words = WordIndex(clip, FILLER_PATTERN.pattern).items
    losses = [
        word.end - word.start - sum(end - start for start, end in edits.find_gaps(*word[:2]))
        for word in words
    ]
    return {
        "fillers": len(clip.spans),
        "detected": len(detected),
        "detected_gone": len(detected) - len(remaining),
        "edited": len(edited),
        "edited_gone": len(set(edited) - remaining),
        "source_detections": len(source_spans),
        "output_detections": len(output_spans),
        "words": len(words),
        "damaged": sum(loss > MAX_WORD_LOSS_SECONDS + 1e-6 for loss in losses),
    }


def list_excerpts(clip: Clip, summary, source_path: Path, output_path: Path) -> list[tuple]:
    """Return the source clip, output clip and reference words of disjoint excerpts around edits."""
    index = WordIndex(clip, FILLER_PATTERN.pattern)
    map_time = summary.time_map.map_time
    excerpts = []
    previous_end = 0.0
    for edit in summary.edits:
        words = index.find_overlapping(
            edit.start - EXCERPT_MARGIN_SECONDS, edit.end + EXCERPT_MARGIN_SECONDS
        )
        if words and previous_end <= words[0].start < edit.start and edit.end < words[-1].end:
            source = Clip(source_path, start=words[0].start, end=words[-1].end)
            output = Clip(output_path, start=map_time(source.start), end=map_time(source.end))
            excerpts.append((source, output, words))
            previous_end = source.end
    return excerpts


def count_word_errors(reference: list, hypothesis: list) -> int:
    """Return the edit distance between two lists of words, without their fillers."""
    expected, actual = (
        [
            token
            for token in (normalize_token(word.text) for word in words)
            if token and not FILLER_PATTERN.fullmatch(token)
        ]
        for words in (reference, hypothesis)
    )
    distances = list(range(len(actual) + 1))
    for expected_token in expected:
        row = [distances[0] + 1]
        for index, token in enumerate(actual):
            substitution = distances[index] + (token != expected_token)
            row.append(min(substitution, distances[index + 1] + 1, row[-1] + 1))
        distances = row
    return distances[-1]


def compare_recognition(excerpts: list[tuple], model: str, max_minutes: float) -> list[list]:
    """Return table rows for a seeded sample of `excerpts`, with a bootstrap over them."""
    rng = np.random.default_rng(0)
    shuffled = [excerpts[index] for index in rng.permutation(len(excerpts))]
    totals = itertools.accumulate(source.end - source.start for source, _, _ in shuffled)
    sample = shuffled[: max(sum(total <= 60 * max_minutes for total in totals), 1)]
    sources, outputs, references = zip(*sample, strict=True)
    transcripts = fpdetect.transcribe([*sources, *outputs], model)
    errors = [
        count_word_errors(reference, transcript.words)
        for reference, transcript in zip(references * 2, transcripts, strict=True)
    ]
    before, after = np.reshape(errors, (2, -1))
    word_counts = np.array([len(reference) for reference in references])
    indices = rng.integers(len(sample), size=(2000, len(sample)))
    changes = (after - before)[indices].sum(axis=1) / word_counts[indices].sum(axis=1)
    low, high = 100 * np.percentile(changes, (2.5, 97.5))
    return [
        ["ASR errors in the source", *format_ratio(before.sum(), word_counts.sum())],
        ["ASR errors in the output", *format_ratio(after.sum(), word_counts.sum())],
        ["their change, 95% interval", f"{len(sample)} excerpts", f"{low:+.1f} to {high:+.1f}"],
    ]


def format_ratio(count: int, total: int) -> list[str]:
    return [f"{count} of {total}", f"{100 * count / max(total, 1):.2f}"]


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--set", default="earnings-dev", help="a manifest's name in DATA")
    parser.add_argument("--model", help="the detector (default: default)")
    parser.add_argument("--preset", help="for cutting (default: that of `fpdetect cut`)")
    parser.add_argument(
        "--asr-minutes", type=float, default=0, help="audio to recognize, such as 4"
    )
    parser.add_argument("--asr-model", default="facebook/wav2vec2-base-960h")
    args = parse_arguments(parser)
    detector = fpdetect.load(args.model)
    counts = []
    excerpts = []
    for clip in fpdetect.read_manifest(args.data / f"{args.set}.jsonl"):
        source_path = convert_to_wav(clip, args.work)
        output_path = source_path.with_suffix(".cut.wav")
        summary = fpdetect.cut(
            source_path, output_path, model=args.model, preset=args.preset, overwrite=True
        )
        counts.append(count_outcomes(clip, summary, detector(source_path), detector(output_path)))
        excerpts += list_excerpts(clip, summary, source_path, output_path)
    total = {key: sum(count[key] for count in counts) for key in counts[0]}
    measures = [
        ("reference fillers that are detected", "detected", "fillers"),
        ("of those, gone", "detected_gone", "detected"),
        ("of those that were edited, gone", "edited_gone", "edited"),
        ("detections in the output, to the source", "output_detections", "source_detections"),
        ("damaged words", "damaged", "words"),
    ]
    rows = [[name, *format_ratio(total[part], total[whole])] for name, part, whole in measures]
    header = [args.set, "count", "%"]
    print_table([header, *rows])
    if args.asr_minutes and excerpts:
        print()
        print_table([header, *compare_recognition(excerpts, args.asr_model, args.asr_minutes)])


if __name__ == "__main__":
    main()
