"""How well `insert` restores the fillers of people's verbatim transcripts, and at what cost.

"uh" and "um" are removed from the `words` of a manifest, the recording's detections are inserted,
and each is scored by its position among the other words. The conditions are:

  given        the manifest's word times
  forward      each word's end stretched to the next word's start
  backward     each word's start stretched to the previous word's end, much as Whisper does
  midpoint     both words stretched to the middle of each gap
  cues         no word times, and cues of up to 14 words that also end at a pause of 1 s
  text         no times at all

"timed" counts the fillers that are `spans` of the manifest and overlap a detection. "all" adds the
fillers whose reference times are interpolated, and so may overlap the wrong detection. Precision
and recall are by position alone, over every insertion and every removed filler.
"""

import itertools
import logging
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import common
import soundfile

import fpdetect
from fpdetect import audio
from fpdetect.core.intervals import Timeline
from fpdetect.core.types import FILLER_TYPES, Clip, Score, Word
from fpdetect.core.words import normalize_token
from fpdetect.formats.document import Recording
from fpdetect.transcripts.document import Segment, Token
from fpdetect.transcripts.formats import get_format
from fpdetect.transcripts.insertion import Detections, FillerInserter, detect_fillers
from fpdetect.transcripts.tokenization import join_tokens

CONDITIONS = ("given", "forward", "backward", "midpoint", "cues", "text")
MAX_CUE_WORDS = 14
MAX_CUE_PAUSE_SECONDS = 1.0


def remove_fillers(clip: Clip) -> tuple[list[Word], list[tuple[Word, int]]]:
    """Return the other words, and each filler with the number of those that precede it."""
    words: list[Word] = []
    fillers = []
    for word in clip.words:
        if word.end > clip.time_range[1]:
            break
        if normalize_token(word.text) in FILLER_TYPES:
            fillers.append((word, len(words)))
        else:
            words.append(word)
    return words, fillers


def build_segments(words: list[Word], condition: str) -> list[Segment]:
    """Return the words as a transcript with the times of `condition`."""
    tokens = [Token(word.text, word.start, word.end) for word in words]
    segments: list[Segment] = []
    for token in tokens:
        is_new_cue = (
            not segments
            or len(segments[-1].tokens) == MAX_CUE_WORDS
            or token.start - segments[-1].end >= MAX_CUE_PAUSE_SECONDS
        )
        if is_new_cue:
            segments.append(Segment([], start=token.start))
        segments[-1].tokens.append(token)
        segments[-1].end = token.end
    for previous, following in itertools.pairwise(tokens):
        if condition == "forward":
            previous.end = max(previous.end, following.start)
        elif condition == "backward":
            following.start = min(following.start, previous.end)
        elif condition == "midpoint":
            previous.end = following.start = round((previous.end + following.start) / 2, 3)
    for segment in segments:
        segment.text = join_tokens(segment.tokens)
        if condition in ("cues", "text"):
            segment.tokens = [replace(token, start=None, end=None) for token in segment.tokens]
        if condition == "text":
            segment.start = None
            segment.end = None
    return segments


def score_clip(detections: Detections, condition: str, inserter: FillerInserter) -> Counter:
    """Insert one recording's detections, and count the outcomes."""
    clip = detections.clip
    words, fillers = remove_fillers(clip)
    segments = build_segments(words, condition)
    inserter.insert_into_segments(segments, detections, clip.name)
    insertions = []
    tokens = (token for segment in segments for token in segment.iterate_tokens())
    for index, token in enumerate(tokens):
        if token.is_inserted:
            insertions.append((token, index - len(insertions)))
    timed_spans = Timeline((span.start, span.end) for span in clip.spans)
    counts: Counter = Counter()
    for filler, position in fillers:
        event = max(detections.events, key=lambda e: measure_overlap(e, filler), default=None)
        if event is None or measure_overlap(event, filler) <= 0:
            continue
        is_correct = any(
            index == position and measure_overlap(token, event) > 0 for token, index in insertions
        )
        for subset in ["all", *["timed"] * timed_spans.overlaps(filler.start, filler.end)]:
            counts[subset] += 1
            counts[f"{subset} correct"] += is_correct
    positions = [Counter(index for _, index in items) for items in (fillers, insertions)]
    counts["matched"] = (positions[0] & positions[1]).total()
    return counts + Counter(removed=len(fillers), inserted=len(insertions))


def measure_overlap(first, second) -> float:
    return min(first.end, second.end) - max(first.start, second.start)


def format_row(condition: str, counts: Counter) -> list[str]:
    matched = counts["matched"]
    score = Score(matched, counts["inserted"] - matched, counts["removed"] - matched)
    cells = [
        f"{counts[f'{subset} correct'] / max(counts[subset], 1):.1%} of {counts[subset]}"
        for subset in ("timed", "all")
    ]
    return [condition, *cells, f"{score.precision:.2f}", f"{score.recall:.2f}"]


def measure_speed(clip: Clip, work: Path, model: str, conditions: list[str]) -> None:
    """Time whole commands, start-up included, on one recording as a WAV file."""
    path = work / "insertion.wav"
    samples = audio.read(clip)
    soundfile.write(path, samples, common.SAMPLE_RATE)
    recording = Recording(path, len(samples) / common.SAMPLE_RATE)
    words, _ = remove_fillers(clip)

    def time_command(run_count: int, *arguments: object) -> float:
        arguments = (*arguments, path, "--model", model, "--overwrite")
        return min(common.measure_command(*arguments).seconds for _ in range(run_count))

    detect_seconds = time_command(3, "detect", "--out", work / "insertion.jsonl")
    rows = [["command", "seconds", "against detect", "times real time"]]
    timings = {"detect": detect_seconds}
    for condition, name, run_count in ("forward", "json", 3), ("cues", "srt", 1):
        if condition in conditions:
            transcript = work / f"insertion.{name}"
            module = get_format(name, name).import_module()
            segments = build_segments(words, condition)
            transcript.write_bytes(module.create_file(transcript, segments, recording, "en"))
            arguments = ["--transcript", transcript, "--out", work / f"verbatim.{name}"]
            timings[f"insert, {name}"] = time_command(run_count, "insert", *arguments)
    for name, seconds in timings.items():
        ratios = [f"{seconds / detect_seconds:.2f}", f"{recording.duration / seconds:.0f}"]
        rows.append([name, f"{seconds:.2f}", *ratios])
    common.print_table(rows)


def main() -> None:
    parser = common.create_parser(__doc__)
    parser.add_argument("--set", default="earnings-dev", help="the manifest (earnings-dev)")
    parser.add_argument("--model", default="default", help="the detector")
    parser.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=list(CONDITIONS))
    parser.add_argument("--minutes", type=float, help="score only this much of each recording")
    parser.add_argument("--no-speed", action="store_true", help="skip the timing")
    args = common.parse_arguments(parser)
    logging.getLogger("fpdetect").setLevel(logging.ERROR)
    whole_clips = fpdetect.read_manifest(args.data / f"{args.set}.jsonl")
    clips = [replace(clip, end=args.minutes and 60 * args.minutes) for clip in whole_clips]
    results = list(detect_fillers(fpdetect.load(args.model), clips))
    inserter = FillerInserter()
    rows = [[args.set, "right position, timed", "all", "precision", "recall", "CPU seconds"]]
    for condition in args.conditions:
        start_time = time.process_time()
        counts = sum((score_clip(result, condition, inserter) for result in results), Counter())
        rows.append([*format_row(condition, counts), f"{time.process_time() - start_time:.1f}"])
    common.print_table(rows)
    if not args.no_speed:
        measure_speed(whole_clips[0], args.work, args.model, args.conditions)


if __name__ == "__main__":
    main()
