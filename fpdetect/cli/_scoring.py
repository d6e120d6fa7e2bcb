"""Options that the scoring commands share."""

from argparse import ArgumentParser

from fpdetect.cli.options import EVENT_RULES


def add_rule(parser: ArgumentParser, *extra_rules: str) -> None:
    """Add `--rule`, with the event rules and `extra_rules` as its choices."""
    parser.add_argument(
        "--rule",
        choices=(*EVENT_RULES, *extra_rules),
        default="one-to-one",
        help="how spans are matched (default: one-to-one)",
    )


def add_pair_by_name(parser: ArgumentParser) -> None:
    """Add `--pair-by-name`."""
    parser.add_argument(
        "--pair-by-name",
        action="store_true",
        help="pair recordings of one file name even if their directories or encodings differ",
    )
