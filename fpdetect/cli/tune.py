"""Choose a model's threshold, minimum duration, gap and presets on dev data."""

import logging
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path

from fpdetect.cli import options

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of `fpdetect tune`."""
    parser.add_argument(
        "dev",
        nargs="+",
        metavar="DEV",
        help="manifests, annotation files or directories; each has equal weight",
    )
    parser.add_argument("--model", metavar="M", help=options.MODEL_HELP)
    parser.add_argument(
        "--out", metavar="DIR", help="a new directory for the tuned copy (default: NAME-tuned)"
    )
    parser.add_argument(
        "--drop-edges", action=BooleanOptionalAction, help="tune with this setting, and store it"
    )
    parser.add_argument("--screen", type=float, metavar="P", help="likewise, as for detect")
    parser.add_argument("--json", action="store_true", help="print JSON")
    options.add_runtime_options(parser)
    options.add_selection(parser)


def run(args: Namespace) -> None:
    """Write the tuned copy, and print its presets."""
    from fpdetect.evaluation.tables import format_cells
    from fpdetect.tuning.api import tune

    result = tune(
        args.dev,
        args.out or f"{Path(args.model or 'default').resolve().name}-tuned",
        args.model,
        selection=options.get_selection(args),
        **options.get_detector_options(args),
    )
    if args.json:
        options.print_json(result.as_dict())
        return
    rows = []
    for name, preset in {"(before)": result.initial, **result.presets}.items():
        row = {
            "preset": name,
            "threshold": f"{preset.decoding.threshold:.2f}",
            "max gap": f"{preset.decoding.max_gap:.2f}",
            "min duration": f"{preset.decoding.min_duration:.2f}",
            "recall": f"{preset.pooled_score.recall:.3f}",
            "precision": f"{preset.pooled_score.precision:.3f}",
            "mean F1": f"{preset.mean_f1:.3f}",
        }
        rows.append(row)
    print(format_cells(rows, "table"), end="", flush=True)
    log.info("Scores are one-to-one, on the dev data that chose the settings.")
    log.info(
        "%s has the model with these presets, and its precision-recall curve", result.directory
    )
