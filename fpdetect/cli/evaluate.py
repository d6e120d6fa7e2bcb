"""Score predictions or a model against reference labels, with intervals."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fpdetect.cli import options
from fpdetect.cli._scoring import add_pair_by_name, add_rule

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of `fpdetect evaluate`."""
    parser.add_argument(
        "gold",
        nargs="+",
        metavar="GOLD",
        help="manifests, annotation files or directories: a row each",
    )
    options.add_repeated(parser, "--pred", "P", "stored predictions")
    options.add_repeated(parser, "--model", "M", options.MODEL_HELP)
    add_rule(parser, "frame", "utterance")
    options.add_repeated(parser, "--by", "FIELD", "group the scores by a field")
    options.add_repeated(parser, "--only", "LABEL", "score only this label")
    parser.add_argument(
        "--score-types",
        action="store_true",
        help="match only events of the same type, such as uh or um, with a row for each type",
    )
    options.add_repeated(parser, "--pred-tier", "T", "the predictions' tier, if it is not --tier")
    add_pair_by_name(parser)
    parser.add_argument(
        "--errors",
        type=Path,
        metavar="FILE",
        help="write the false alarms and misses as a manifest",
    )
    options.add_aggregate(parser)
    options.add_style(parser)
    options.add_seed(parser)
    options.add_overwrite(parser)
    options.add_runtime_options(parser)
    options.add_decoding_options(parser)
    options.add_selection(parser)


def run(args: Namespace) -> None:
    """Print the scores."""
    from fpdetect.evaluation.api import evaluate

    report = evaluate(
        args.gold,
        args.pred,
        args.model,
        rule=args.rule,
        by=args.by,
        only=args.only,
        score_types=args.score_types,
        pair_by_name=args.pair_by_name,
        seed=args.seed,
        aggregate=args.aggregate,
        selection=options.get_selection(args),
        pred_selection=options.get_selection(args, args.pred_tier),
        errors=args.errors,
        overwrite=args.overwrite,
        **options.get_detector_options(args),
    )
    if args.format == "json":
        options.print_json(report.as_dict())
    else:
        print(report.table(args.format), end="", flush=True)
    log.info("%s", report.format_notes())
