"""Find the filled pauses in recordings."""

import io
import logging
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import nullcontext
from pathlib import Path

from fpdetect.cli import options
from fpdetect.errors import FpdetectError
from fpdetect.formats import OUTPUT_FORMATS

_LIVE_FORMATS = ("table", "jsonl", "csv", "tsv")

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="PATH",
        help="recordings, directories, manifests, Parquet or annotation files; - is standard input",
    )
    parser.add_argument("--model", metavar="M", help=options.MODEL_HELP)
    parser.add_argument(
        "--format",
        choices=OUTPUT_FORMATS,
        type=str.lower,
        help="(default: by the suffix of --out, or else a table)",
    )
    parser.add_argument(
        "--out",
        metavar="PATH",
        help="a file; for an annotation format, a directory (default: beside the audio)",
    )
    parser.add_argument(
        "--channel",
        type=_parse_channel,
        metavar="N|each",
        help="only this channel, counted from 1, or a record for each (default: all, merged)",
    )
    parser.add_argument(
        "--add-tier",
        metavar="NAME",
        help="add a tier to the annotation files, in place unless --out is given",
    )
    parser.add_argument(
        "--replace", action="store_true", help="with --add-tier, replace a tier of that name"
    )
    parser.add_argument(
        "--plot",
        nargs="?",
        const=".",
        metavar="PATH",
        help="plot each recording: to a .png, .svg or .pdf, or into a directory (default: .)",
    )
    parser.add_argument(
        "--live",
        action="store_true",
        help="read one stream as it arrives, and print each event when it has ended",
    )
    parser.add_argument(
        "--sampling-rate",
        type=int,
        metavar="HZ",
        help="with --live, the input is raw 16-bit little-endian mono PCM at this rate",
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    options.add_overwrite(parser)
    options.add_audio_dir(parser)
    options.add_encoding(parser)
    options.add_runtime_options(parser)
    options.add_decoding_options(parser)


def run(args: Namespace) -> int:
    if args.replace and args.add_tier is None:
        raise FpdetectError("--replace needs --add-tier; --overwrite replaces whole files")
    if args.live:
        return _run_live(args)
    if args.sampling_rate is not None:
        raise FpdetectError("--sampling-rate needs --live; a file has its rate in its header")
    from fpdetect.batch.api import add_tier, detect

    names = ("model", "channel", "audio_dir", "encoding", "overwrite", "scheduler")
    keywords = {name: getattr(args, name) for name in names} | options.get_detector_options(args)
    if args.add_tier is None:
        summary = detect(args.paths, args.out, format=args.format, plot=args.plot, **keywords)
    elif args.format or args.plot:
        raise FpdetectError("--add-tier keeps each file's format, and takes no --format or --plot")
    else:
        summary = add_tier(args.paths, args.add_tier, args.out, replace=args.replace, **keywords)
    if summary.clips:
        log.info("%s", summary.describe())
    return int(bool(summary.errors))


def _run_live(args: Namespace) -> int:
    from fpdetect.core.types import Clip
    from fpdetect.formats.clip_lists import dump_clips
    from fpdetect.inference.detector import load
    from fpdetect.inference.live_input import detect_live

    if len(args.paths) > 1:
        raise FpdetectError(f"--live reads one stream, got {len(args.paths)} paths")
    for name in "out", "add_tier", "plot", "scheduler":
        if getattr(args, name) is not None:
            raise FpdetectError(f"--live prints to standard output, and takes no `{name}`")
    if args.format not in (None, *_LIVE_FORMATS):
        raise FpdetectError(f"--live prints one of {', '.join(_LIVE_FORMATS)}, got {args.format}")
    if args.channel == "each":
        raise FpdetectError("--live merges the channels, and takes no --channel each")
    detector = load(args.model, **options.get_detector_options(args))
    is_standard_input = args.paths == ["-"]
    path = Path("/dev/stdin" if is_standard_input else args.paths[0])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    with nullcontext(sys.stdin.buffer) if is_standard_input else path.open("rb") as file:
        spans = detect_live(detector, file, args.sampling_rate, args.channel)
        clips = (Clip(path, (span,), start=span.start, end=span.end) for span in spans)
        dump_clips(clips, sys.stdout, args.format or "table")
    return 0


def _parse_channel(text: str) -> int | str:
    if text == "each":
        return text
    if not (text.isdecimal() and int(text)):
        raise ArgumentTypeError(f"expected 'each' or a channel number from 1, got {text!r}")
    return int(text)
