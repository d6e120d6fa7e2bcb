"""Combine two heads, with the weight that scores best on dev data."""

from argparse import ArgumentParser, Namespace

from fpdetect.cli import options


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of `fpdetect fuse`."""
    parser.add_argument("first", metavar="AUDIO_MODEL", help="the model that gets the weight w")
    parser.add_argument("second", metavar="TEXT_MODEL", help="the model that gets 1 - w")
    parser.add_argument(
        "--dev", nargs="+", required=True, metavar="MANIFEST", help="the records that choose w"
    )
    parser.add_argument(
        "--out", required=True, metavar="DIR", help="a new directory for the fused model"
    )
    options.add_runtime_options(parser)


def run(args: Namespace) -> None:
    """Write the fused model, and print the dev F1 at each weight."""
    from fpdetect.tuning.fusion import fuse
    from fpdetect.utils.tables import format_table

    result = fuse(args.first, args.second, args.dev, args.out, **options.get_detector_options(args))
    notes = {
        1.0: f"{args.first} alone",
        0.0: f"{args.second} alone",
        result.weight: f"chosen: {args.out}",
    }
    rows = [
        [weight, f"{score.f1:.3f}", notes.get(weight, "")]
        for weight, score in result.scores.items()
    ]
    print(format_table([["w", "dev F1", ""], *rows]), end="")
