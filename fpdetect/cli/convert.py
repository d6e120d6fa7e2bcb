"""Write manifests or annotation files in another format, without running a model."""

import logging
from argparse import ArgumentParser, Namespace

from fpdetect.cli import options
from fpdetect.formats import OUTPUT_FORMATS

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="PATH",
        help="manifests in any format, Kaldi data directories, or annotation files or directories",
    )
    parser.add_argument(
        "--format",
        choices=OUTPUT_FORMATS,
        type=str.lower,
        help="the output format (default: by the suffix of --out, else jsonl)",
    )
    parser.add_argument(
        "--out",
        metavar="PATH",
        help="a file, or a directory for Kaldi or several annotation files (default: standard "
        "output; an annotation file goes beside its source)",
    )
    options.add_overwrite(parser)
    options.add_selection(parser)


def run(args: Namespace) -> int:
    from fpdetect.corpus.format_conversion import convert

    summary = convert(
        args.paths,
        args.out,
        format=args.format,
        selection=options.get_selection(args),
        overwrite=args.overwrite,
    )
    paths = summary.output_paths
    if paths:
        destination = paths[0] if len(paths) == 1 else f"{len(paths)} files"
        noun = "annotation" if summary.annotation_count == 1 else "annotations"
        log.info("Wrote %d %s to %s", summary.annotation_count, noun, destination)
    return int(bool(summary.errors))
