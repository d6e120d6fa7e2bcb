"""Put the filled pauses of recordings into their transcripts."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fpdetect.cli import options

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add = parser.add_argument
    add("paths", nargs="+", metavar="AUDIO", help="recordings, directories or manifests")
    add(
        "--transcript",
        type=Path,
        metavar="T",
        help="a Whisper or WhisperX .json, .srt, .vtt, .ctm, .cha, .txt, .eaf or .TextGrid file, "
        "or a directory of them (default: the words or text in the manifest)",
    )
    add("--out", type=Path, required=True, help="a file, or a directory if T is one")
    add("--format", metavar="F", help="the output format (default: by --out's suffix, else T's)")
    add("--transcript-format", metavar="F", help="which format to read, where T has several")
    options.add_repeated(parser, "--tier", "NAME", "an ELAN or Praat tier of words or utterances")
    add(
        "--language",
        metavar="CODE",
        help="chooses the spelling and the aligner (default: the transcript's own, else en)",
    )
    add("--token", metavar="WORD", help="write this for every filled pause")
    add("--aligner", metavar="M", help="a CTC model, for transcripts that have no word times")
    add("--model", metavar="M", help=f"the detector: {options.MODEL_HELP}")
    options.add_encoding(parser)
    options.add_overwrite(parser)
    options.add_decoding_options(parser)
    options.add_runtime_options(parser)


def run(args: Namespace) -> int:
    """Run the command, and return its exit code."""
    from fpdetect.transcripts.api import insert

    summary = insert(
        args.paths,
        args.transcript,
        out=args.out,
        format=args.format,
        transcript_format=args.transcript_format,
        tier=args.tier,
        language=args.language,
        token=args.token,
        aligner=args.aligner,
        encoding=args.encoding,
        model=args.model,
        overwrite=args.overwrite,
        **options.get_detector_options(args),
    )
    for error in summary.errors:
        log.error("%s", error)
    if summary.outputs:
        counts = summary.counts
        log.info(
            "%s: %d filled pauses inserted, %d already written, %d left out",
            args.out if len(summary.outputs) == 1 else f"{args.out} ({len(summary.outputs)} files)",
            counts.inserted,
            counts.already_written,
            counts.skipped,
        )
    return int(bool(summary.errors))
