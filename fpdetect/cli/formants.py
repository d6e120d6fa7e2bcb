"""Measure the formants of each event's vowel with Praat, and plot them."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fpdetect.cli import options
from fpdetect.cli._analysis import add_event_source, read_source
from fpdetect.errors import require_extra

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of `fpdetect formants`."""
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="for formants.csv and the plot"
    )
    parser.add_argument(
        "--by", metavar="FIELD", help="a contour for each value, such as type (default: language)"
    )
    parser.add_argument(
        "--vowels", metavar="MANIFEST", help="reference vowels: `prepare` of a phone tier"
    )
    parser.add_argument(
        "--balance", metavar="FIELD", help="take equally many events for each value, such as gender"
    )
    parser.add_argument(
        "--limit", type=int, metavar="N", help="measure at most this many events of each group"
    )
    options.add_seed(parser)
    options.add_overwrite(parser)
    add_event_source(parser)


def run(args: Namespace) -> None:
    """Print each group's medians, and write the tables and the plot."""
    require_extra("phonetics", "measuring formants", "parselmouth", "matplotlib")
    from fpdetect.analysis import formant_outputs
    from fpdetect.analysis.formants import formants
    from fpdetect.analysis.sources import read_event_source
    from fpdetect.utils.tables import format_table

    source = read_source(args)
    vowel_source = read_event_source(args.vowels) if args.vowels else None
    inputs = source.inputs + (vowel_source.inputs if vowel_source else [])
    formant_outputs.check_formant_outputs(args.out, bool(args.vowels), args.overwrite, inputs)
    events = formants(source, by=args.by, balance=args.balance, limit=args.limit, seed=args.seed)
    vowels = []
    if vowel_source:
        vowels = formants(vowel_source, limit=args.limit, seed=args.seed, vowels=True)
    summaries = formant_outputs.summarize_formants(events)
    table = [list(summaries[0]), *(list(summary.values()) for summary in summaries)]
    print(format_table(table), end="", flush=True)
    paths = formant_outputs.write_formants(events, vowels, args.out, args.overwrite)
    log.info("Wrote %s", ", ".join(map(str, paths)))
