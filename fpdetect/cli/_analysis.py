"""Options that `stats` and `formants` share."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from fpdetect.cli import options

if TYPE_CHECKING:
    from fpdetect.analysis.sources import EventSource


def add_event_source(parser: ArgumentParser) -> None:
    """Add the input paths, and the options for reading them and for detecting in them."""
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="PATH",
        help="manifests, annotation files, or recordings to detect in; or directories",
    )
    options.add_repeated(
        parser, "--speakers", "FILE", "who speaks when: RTTM, WhisperX JSON, or a directory of them"
    )
    parser.add_argument(
        "--language", metavar="CODE", help="the language of records that do not state one"
    )
    parser.add_argument(
        "--model", metavar="M", help=f"detect even where events are annotated: {options.MODEL_HELP}"
    )
    options.add_runtime_options(parser)
    options.add_decoding_options(parser)
    options.add_selection(parser)


def read_source(args: Namespace) -> "EventSource":
    """Read the inputs that the options of `add_event_source` describe."""
    from fpdetect.analysis.sources import read_event_source
    from fpdetect.inference.options import DetectorOptions

    return read_event_source(
        args.paths,
        options.get_selection(args),
        args.speakers,
        args.language,
        args.model,
        DetectorOptions(**options.get_detector_options(args)),
    )
