"""The live stream against offline detection: agreement, latency and CPU cost.

The audio is the first minutes of each dev set, pushed in 20 ms chunks. Latency is the audio pushed
after an event's end until the event is returned, plus the CPU time of that call.
"""

import time
from dataclasses import replace

import common
import numpy as np
import soxr

import fpdetect
from fpdetect import audio
from fpdetect.core.grid import SAMPLE_RATE

DEV_SETS = ("croatian-dev", "english-dev", "earnings-dev", "bank-dev")
CHUNKS_PER_SECOND = 50


def read_samples(manifest_path, seconds):
    """Return the first `seconds` of a manifest's recordings, joined."""
    parts = []
    for clip in fpdetect.read_manifest(manifest_path):
        remaining_seconds = seconds - sum(map(len, parts)) / SAMPLE_RATE
        if remaining_seconds < 1:
            break
        start, end = clip.time_range
        parts.append(audio.read(replace(clip, end=min(end, start + remaining_seconds))))
    return np.concatenate(parts)


def run_stream(detector, samples, sampling_rate):
    """Return the events, their latencies and the CPU seconds."""
    stream = detector.stream(sampling_rate)
    chunk_size = sampling_rate // CHUNKS_PER_SECOND
    spans = []
    latencies = []
    start_time = time.process_time()
    for end_index in range(chunk_size, len(samples) + chunk_size, chunk_size):
        call_time = time.thread_time()
        for span in stream.push(samples[end_index - chunk_size : end_index]):
            spans.append(span)
            latencies.append(end_index / sampling_rate - span.end + time.thread_time() - call_time)
    spans += stream.flush()
    return spans, latencies, time.process_time() - start_time


def main():
    """Print a row for each dev set, and one for all."""
    parser = common.create_parser(__doc__)
    parser.add_argument("--model", help="a compact model (default: the bundled one)")
    parser.add_argument("--minutes", type=float, default=8, help="of each dev set (default: 8)")
    parser.add_argument("--sampling-rate", type=int, default=48_000, help="(default: 48000)")
    args = common.parse_arguments(parser)
    detector = fpdetect.load(args.model, jobs=1)
    results = {}
    for name in DEV_SETS:
        samples = read_samples(args.data / f"{name}.jsonl", 60 * args.minutes)
        samples = soxr.resample(samples, SAMPLE_RATE, args.sampling_rate)
        duration = len(samples) / args.sampling_rate
        spans, latencies, cpu_seconds = run_stream(detector, samples, args.sampling_rate)
        references = [replace(span, score=None) for span in detector(samples, args.sampling_rate)]
        offline = fpdetect.Clip(name, tuple(references), duration)
        live = replace(offline, spans=tuple(spans))
        score = fpdetect.evaluate([offline], [live], rule="one-to-one").score
        results[name] = (score, latencies, cpu_seconds, duration)
    scores, latency_lists, cpu_times, durations = zip(*results.values(), strict=True)
    all_latencies = [latency for latencies in latency_lists for latency in latencies]
    results["all"] = (sum(scores, fpdetect.Score()), all_latencies, sum(cpu_times), sum(durations))
    rows = [["set", "offline events", "F1", "median latency", "max latency", "share of a core"]]
    for name, (score, latencies, cpu_seconds, duration) in results.items():
        rows.append(
            [
                name,
                score.tp + score.fn,
                f"{score.f1:.3f}",
                f"{np.median(latencies):.2f} s" if latencies else "",
                f"{max(latencies):.2f} s" if latencies else "",
                f"{cpu_seconds / duration:.1%}",
            ]
        )
    common.print_table(rows)


if __name__ == "__main__":
    main()
