"""Train on each language and on all but each, and score on every language's held-out speakers."""

import logging
from argparse import ArgumentParser, Namespace

from fpdetect.cli import options
from fpdetect.errors import require_extra

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of `fpdetect crossval`."""
    parser.add_argument(
        "paths", nargs="+", metavar="MANIFEST", help="annotated manifests or annotation files"
    )
    parser.add_argument(
        "--by", default="language", metavar="FIELD", help="any field (default: language)"
    )
    parser.add_argument(
        "--out", required=True, metavar="DIR", help="a new directory, or that of a run to resume"
    )
    parser.add_argument("--recipe", metavar="FILE", help="as for train (default: adapt `large`)")
    parser.add_argument("--base", metavar="MODEL", help=f"start from {options.MODEL_HELP}")
    options.add_repeated(parser, "--set", "KEY=VALUE", "override the recipe", "overrides")
    parser.add_argument(
        "--test-share",
        type=float,
        default=0.25,
        metavar="FRACTION",
        help="of each value's annotated time (default: 0.25)",
    )
    parser.add_argument(
        "--split-by",
        choices=("speaker", "recording"),
        help="what is held out whole (default: speaker)",
    )
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or mps (default: auto)")
    options.add_style(parser)
    options.add_seed(parser)
    options.add_selection(parser)


def run(args: Namespace) -> None:
    """Run the experiment, and print its matrix."""
    require_extra("train", "crossval", "torch", "transformers", "datasets", "accelerate", "msgspec")
    from fpdetect.training.cross_validation import crossval

    matrix = crossval(
        args.paths,
        args.out,
        by=args.by,
        recipe=args.recipe,
        base=args.base,
        overrides=args.overrides,
        test_share=args.test_share,
        split_by=args.split_by,
        seed=args.seed,
        device=args.device,
        selection=options.get_selection(args),
    )
    if args.format == "json":
        options.print_json(matrix.as_dict())
    else:
        print(matrix.table(args.format), end="", flush=True)
    log.info("One-to-one F1 with 95%% bootstrap intervals. The files are in %s", matrix.directory)
