"""Add timed words to a manifest, with a Whisper or CTC model."""

import logging
from argparse import ArgumentParser, Namespace

from fpdetect.cli import options

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="manifests, recordings or directories")
    add("--model", metavar="M", help="a Hub id or a directory (default: openai/whisper-base)")
    add("--language", metavar="CODE", help="(default: each record's own; Whisper detects others)")
    add(
        "--cut",
        type=float,
        nargs="?",
        const=12,
        metavar="SECONDS",
        help="cut at pauses into utterances up to this long (12)",
    )
    add("--redo", action="store_true", help="replace words that a record has already")
    add("--verbatim", action="store_true", help="detect filled pauses and insert them as words")
    add("--detector", metavar="M", help=f"the model for --verbatim: {options.MODEL_HELP}")
    add("--token", metavar="WORD", help="with --verbatim, write this for every filled pause")
    options.add_manifest_out(parser)
    options.add_runtime_options(parser)


def run(args: Namespace) -> int:
    from fpdetect.corpus.inputs import collect_inputs
    from fpdetect.formats.clip_lists import check_clip_list_output, write_clips
    from fpdetect.transcripts.asr import DEFAULT_MODEL, TranscriptionOptions, transcribe_clips

    transcription_options = TranscriptionOptions(
        language=args.language,
        cut=args.cut,
        redo=args.redo,
        verbatim=args.verbatim,
        detector=args.detector,
        token=args.token,
        device=args.device,
        jobs=args.jobs,
    )
    inputs = collect_inputs(args.paths)
    clips = list(inputs)
    input_paths = [*args.paths, *(clip.audio for clip in clips)]
    check_clip_list_output(args.out, None, overwrite=args.overwrite, inputs=input_paths)
    results = list(transcribe_clips(clips, args.model or DEFAULT_MODEL, transcription_options))
    errors = [*inputs.errors, *(result.error for result in results if result.error)]
    for error in errors:
        log.error("%s", error)
    transcribed = [result.clip for result in results if not result.error]
    if transcribed:
        write_clips(transcribed, args.out, overwrite=args.overwrite, inputs=input_paths)
    return int(bool(errors))
