"""Count events, and give their durations and rates, by speaker, type or any field."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from fpdetect.cli import options
from fpdetect.cli._analysis import add_event_source, read_source
from fpdetect.errors import FpdetectError, require_extra


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of `fpdetect stats`."""
    options.add_repeated(parser, "--by", "FIELD", "speaker, type, gender, audio or any field")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="write the table as .csv, .tsv, .json, .md or .tex"
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help="plot it as .png, .svg or .pdf")
    parser.add_argument(
        "--events", type=Path, metavar="FILE", help="write a row for each event as .csv or .tsv"
    )
    options.add_style(parser, "csv")
    parser.set_defaults(format=None)
    options.add_seed(parser)
    options.add_overwrite(parser)
    add_event_source(parser)


def run(args: Namespace) -> None:
    """Write the rates, and any plot and event table."""
    from fpdetect.analysis.events import COLUMNS, iterate_event_rows
    from fpdetect.analysis.rate_tables import resolve_table_style, write_rates
    from fpdetect.analysis.rates import compute_rates
    from fpdetect.formats import tables
    from fpdetect.utils.files import check_output_path

    style = resolve_table_style(args.out, args.format)
    tables.get_table_delimiter(args.events)
    if args.plot:
        require_extra("phonetics", "--plot", "matplotlib")
        from fpdetect.plotting.figure import check_plot_path

        check_plot_path(args.plot, overwrite=True)
    if args.out and args.events and args.out.resolve() == args.events.resolve():
        raise FpdetectError(f"{args.out}: `out` and `events` must be different files")
    source = read_source(args)
    for path in filter(None, (args.out, args.plot, args.events)):
        check_output_path(path, args.overwrite, source.inputs)
    keys = args.by or (["speaker"] if args.speakers else [])
    clip_set = source.load_events(keys)
    rows = compute_rates(clip_set, keys, args.seed)
    write_rates(rows, args.out, style, args.overwrite)
    if args.events:
        event_rows = list(iterate_event_rows(clip_set.clips))
        tables.write_table(args.events, event_rows, COLUMNS, overwrite=args.overwrite)
    if args.plot:
        from fpdetect.plotting.rates import draw_rates

        draw_rates(rows, args.plot, args.overwrite)
