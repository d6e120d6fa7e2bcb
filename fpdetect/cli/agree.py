"""Measure how well two annotators agree."""

from argparse import ArgumentParser, Namespace

from fpdetect.cli import options
from fpdetect.cli._scoring import add_pair_by_name, add_rule


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of `fpdetect agree`."""
    parser.add_argument("first", metavar="A", help="a manifest, an annotation file or a directory")
    parser.add_argument("second", metavar="B", help="the same, by the other annotator")
    add_rule(parser)
    options.add_repeated(parser, "--tier-b", "T", "B's tier, if it is not --tier")
    add_pair_by_name(parser)
    options.add_style(parser)
    options.add_seed(parser)
    options.add_selection(parser)


def run(args: Namespace) -> None:
    """Print the agreement."""
    from dataclasses import replace

    from fpdetect.evaluation.agreement import agree
    from fpdetect.evaluation.tables import format_cells
    from fpdetect.utils.tables import format_with_interval

    selection = options.get_selection(args)
    agreement = agree(
        args.first,
        args.second,
        rule=args.rule,
        pair_by_name=args.pair_by_name,
        seed=args.seed,
        selection=selection,
        second_selection=replace(selection, tiers=args.tier_b or selection.tiers),
    )
    if args.format == "json":
        options.print_json(agreement)
        return
    cells = {
        "records": agreement["lines"],
        "left out": agreement["left_out"],
        "matched": agreement["matched"],
        "only A": agreement["only_first"],
        "only B": agreement["only_second"],
        "F1": format_with_interval(agreement["f1"], agreement["f1_interval"]),
    }
    if args.rule == "one-to-one":
        cells["paper F1"] = f"{agreement['paper_f1']:.3f}"
    else:
        cells["one-to-one F1"] = f"{agreement['one_to_one_f1']:.3f}"
    cells["alpha"] = format_with_interval(agreement["alpha"], None)
    cells["frame alpha"] = format_with_interval(agreement["frame_alpha"], None)
    print(format_cells([cells], args.format), end="")
