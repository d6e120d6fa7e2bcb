"""Write a page on which to hear and correct events, or apply the decisions made on it."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from fpdetect.cli import options
from fpdetect.cli._scoring import add_pair_by_name

if TYPE_CHECKING:
    from fpdetect.reviewing.decisions import Corrected
    from fpdetect.reviewing.estimates import SampleEstimates

DEFAULT_TRAINING_EXCERPTS = 150

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="detections, labels, or recordings in which to detect first",
    )
    parser.add_argument("--gold", help="show only the disagreements with these labels")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="(default: review.html, or corrected.jsonl)"
    )
    options.add_overwrite(parser)
    add_pair_by_name(parser)

    group = parser.add_argument_group("what the page shows (default: every event)")
    group.add_argument("--limit", type=int, metavar="N", help="the N least certain events")
    group.add_argument(
        "--candidates",
        type=float,
        metavar="P",
        help="also undetected intervals whose probability exceeds P, such as 0.1",
    )
    group.add_argument(
        "--sample",
        type=int,
        metavar="N",
        help="N random intervals of 5 s, to estimate precision, recall and the true rate",
    )
    group.add_argument(
        "--seed",
        type=options.parse_non_negative_int,
        help="for --sample (0); makes --limit a random sample, which estimates precision",
    )
    group.add_argument(
        "--for-training",
        type=int,
        nargs="?",
        const=DEFAULT_TRAINING_EXCERPTS,
        metavar="N",
        help=f"the N excerpts of 3 s that should teach the model most ({DEFAULT_TRAINING_EXCERPTS})"
        "; with --decisions, write only what was checked",
    )
    options.add_repeated(
        group, "--exclude", "FILE", "an earlier round's decisions, or a manifest, to leave out"
    )

    group = parser.add_argument_group("applying decisions")
    options.add_repeated(
        group, "--decisions", "FILE", "the page's download: write the manifest, print the tally"
    )
    parser.add_argument("--model", help=f"detect with this model first: {options.MODEL_HELP}")
    options.add_runtime_options(parser)
    options.add_decoding_options(parser)
    options.add_selection(parser)


def run(args: Namespace) -> None:
    """Apply the decisions if there are any, and otherwise write the page."""
    if args.decisions:
        _apply_decisions(args)
    else:
        _write_page(args)


def _write_page(args: Namespace) -> None:
    from fpdetect.reviewing.page import review

    output_path = args.out or Path("review.html")
    excerpt_count = review(
        args.inputs,
        output_path,
        args.gold,
        limit=args.limit,
        seed=args.seed,
        candidates=args.candidates,
        sample=args.sample,
        for_training=args.for_training,
        exclude=args.exclude,
        model=args.model,
        pair_by_name=args.pair_by_name,
        selection=options.get_selection(args),
        overwrite=args.overwrite,
        **options.get_detector_options(args),
    )
    print(output_path)
    log.info(
        "The page holds %d audio excerpts: share it only as you would the recordings. "
        "Open it in a browser, then apply its download with `decisions`.",
        excerpt_count,
    )


def _apply_decisions(args: Namespace) -> None:
    from fpdetect.core.intervals import get_annotated_seconds
    from fpdetect.formats import resolve_output_format
    from fpdetect.formats.clip_lists import write_clips
    from fpdetect.reviewing.decisions import apply_decisions
    from fpdetect.utils.files import check_output_path

    output_path = args.out or Path("corrected.jsonl")
    check_output_path(output_path, args.overwrite, [*args.inputs, *args.decisions, args.gold])
    resolve_output_format(output_path, allowed=("jsonl",))  # Tables would lose `checked`.
    corrected = apply_decisions(
        args.inputs,
        args.decisions,
        args.gold,
        options.get_selection(args),
        for_training=args.for_training is not None,
        model=args.model,
        pair_by_name=args.pair_by_name,
        **options.get_detector_options(args),
    )
    write_clips(corrected.clips, output_path, overwrite=args.overwrite, inputs=corrected.inputs)
    _print_tally(corrected, against_gold=bool(args.gold))
    if corrected.estimates:
        _print_estimates(corrected.estimates)
    if corrected.for_training:
        log.info(
            "The manifest for training is %s: %d events in %.1f checked minutes",
            output_path,
            sum(len(clip.spans or ()) for clip in corrected.clips),
            sum(get_annotated_seconds(clip) or 0 for clip in corrected.clips) / 60,
        )
    else:
        log.info("The corrected manifest is %s", output_path)


def _print_tally(corrected: "Corrected", against_gold: bool) -> None:
    from fpdetect.utils.tables import format_table

    rows: list[list[object]] = [["outcome", "cause", "events"]]
    rows += [[outcome, cause, count] for (outcome, cause), count in sorted(corrected.tally.items())]
    if against_gold:
        rows.append(["gold errors", "", corrected.gold_error_count])
    rows.append(["undecided", "", corrected.undecided])
    print(format_table(rows), end="")


def _print_estimates(estimates: "SampleEstimates") -> None:
    from fpdetect.utils.tables import format_table, format_with_interval

    figures = {
        "precision": estimates.precision,
        "recall": estimates.recall,
        "corrected rate per minute": estimates.rate,
    }
    rows = [[f"{estimates.label}, sample of {estimates.sample_size}", "estimate [95%]"]]
    for name, figure in figures.items():
        if figure:
            rows.append([name, format_with_interval(figure.value, figure.interval)])
    if estimates.detected_rate is None:
        log.info("A sample of events holds no misses; recall and the rate need `sample`")
    else:
        rows.append(["detected rate per minute", f"{estimates.detected_rate:.3f}"])
    print("\n" + format_table(rows), end="")
